//! The same look-ups for a Cluster of our class, with the tenant's own credentials.

use serde_json::Value;

use super::{CINDER, Checker, Item, list, zones};
use crate::{
    class::values::is_set,
    diagnostics::Diagnostics,
    json::{at, items_at},
    message,
    platform::{
        Identity, Inputs, SecretData,
        openstack::{
            Connection, NEUTRON,
            class::{
                CLOUD_NAME, DISK_IN_ZONE, EXTERNAL_ID, IMAGE_PREFIX, SECURITY_GROUPS, SERVER_GROUP, SSH_KEY,
                WORKER_FLAVOR, WORKER_IMAGE, WORKER_ROOT_DISK,
            },
            workers::{Port, Reference, Server, Volume, Worker, distinct},
        },
    },
    problem::Problem,
};

pub struct Question<'a> {
    /// For messages.
    pub secret_name: String,
    pub secret: SecretData,
    /// The Cluster's, with the class's defaults.
    pub values: &'a Value,
    pub pools: Vec<Pool<'a>>,
    /// False once the cluster has its router.
    pub needs_an_external_network: bool,
}

pub struct Pool<'a> {
    pub values: &'a Value,
    pub version: &'a str,
    pub zone: Option<&'a str>,
}

pub struct Answer {
    /// Everything that is missing or ambiguous, a sentence each.
    pub faults: Vec<String>,
    /// Empty unless a pool has a root disk and a zone.
    pub volume_zones: Vec<String>,
}

pub async fn look_up(question: Question<'_>, diagnostics: &mut Diagnostics) -> Result<Answer, Problem> {
    let identity = Identity {
        origin: question.secret_name,
        data: Some(question.secret),
        cloud_name: text(question.values, CLOUD_NAME),
        ..Identity::default()
    };
    let inputs = Inputs { identity: Some(identity), ..Inputs::default() };
    let connection = Connection::new(&inputs, diagnostics)?;
    let session = connection.log_in().await?;
    let mut checker = Checker { connection: &connection, session: &session, diagnostics, faults: Vec::new() };
    for pool in &question.pools {
        checker.worker(&mut pool.worker()).await?;
    }
    if question.needs_an_external_network {
        checker.external_network(text(question.values, EXTERNAL_ID)).await?;
    }
    let mut volume_zones = Vec::new();
    if question.pools.iter().any(|pool| pool.zone.is_some() && is_set(at(pool.values, WORKER_ROOT_DISK))) {
        let cinder = checker.service(&CINDER)?;
        volume_zones.extend(zones(&cinder).await?.into_iter().filter_map(|zone| zone.name));
    }
    Ok(Answer { faults: distinct(checker.faults), volume_zones })
}

impl Pool<'_> {
    /// As far as the look-ups need it. The class makes the network itself.
    fn worker(&self) -> Worker {
        let text = |variable| text(self.values, variable);
        let groups = items_at(self.values, SECURITY_GROUPS).iter();
        let security_groups =
            groups.filter_map(|name| Some(Reference::by_name(name.as_str()?.into()))).collect();
        let disk = at(self.values, WORKER_ROOT_DISK).as_u64().and_then(|size| u32::try_from(size).ok());
        let disk_in_zone = disk.filter(|size| *size > 0 && is_set(at(self.values, DISK_IN_ZONE)));
        let server = Server {
            flavor: text(WORKER_FLAVOR).unwrap_or_default(),
            image: text(WORKER_IMAGE).unwrap_or_else(|| format!("{IMAGE_PREFIX}{}", self.version)),
            key_name: text(SSH_KEY),
            group: text(SERVER_GROUP).map(Reference::Id),
            root_volume: disk_in_zone.map(|size| (size, Volume { r#type: None, zone: None })),
            ports: vec![Port { security_groups, ..Port::default() }],
            ..Server::default()
        };
        Worker { server, zone: self.zone.map(Into::into), ..Worker::default() }
    }
}

impl Checker<'_> {
    /// With none named, CAPO takes the only one, and refuses to choose among several.
    async fn external_network(&mut self, id: Option<String>) -> Result<(), Problem> {
        let neutron = self.service(&NEUTRON)?;
        let all = list(&neutron, "networks", "networks", &[("router:external", "true")]).await?;
        let named =
            |network: &Item| format!("{} ({})", network.id, network.name.as_deref().unwrap_or_default());
        let offered = message::some_of(&all.iter().map(named).collect::<Vec<_>>(), super::NAMES_SHOWN);
        match (id, all.len()) {
            (Some(id), _) if all.iter().all(|network| network.id != id) => {
                self.faults.push(format!("There is no external network with the id {id}. The cloud has {offered}."));
            }
            (None, 0) => self.diagnostics.warn(
                "The cloud has no external network, so the workers get no router, and may not reach their control plane.",
            ),
            (None, 2..) => self.faults.push(format!(
                "The cloud has several external networks: {offered}. Name one with --set {EXTERNAL_ID}=ID."
            )),
            _ => {}
        }
        Ok(())
    }
}

fn text(values: &Value, variable: &str) -> Option<String> {
    at(values, variable).as_str().map(Into::into)
}
