//! Looks in the tenant's cloud for what a Cluster of our class names.

use serde_json::Value;

use super::openstack::{
    CLOUD_NAME, DISK_IN_ZONE, EXTERNAL_ID, IMAGE_PREFIX, SECURITY_GROUPS, SERVER_GROUP, SSH_KEY,
    WORKER_FLAVOR, WORKER_IMAGE, WORKER_ROOT_DISK,
};
use crate::{
    object::json::{at, items_at},
    platform::{
        CredentialSource, Identity, SecretData,
        tenant_cloud::{self, Inventory, Network, Request, ServerNeeds},
    },
    report::{diagnostics::Diagnostics, problem::Problem},
    tenant::parts::values::is_set,
    text::message,
};

const NETWORKS_SHOWN: usize = 12;

pub struct Question<'a> {
    /// For messages.
    pub secret_name: CredentialSource,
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

/// It has the zones of volumes only if a pool has a root disk and a zone.
pub async fn look_up(question: Question<'_>, diagnostics: &mut Diagnostics) -> Result<Inventory, Problem> {
    let has_a_zoned_disk = |pool: &Pool| pool.zone.is_some() && is_set(at(pool.values, WORKER_ROOT_DISK));
    let request = Request {
        identity: Identity {
            cloud_name: text(question.values, CLOUD_NAME),
            ..Identity::new(question.secret_name, Some(question.secret))
        },
        servers: question.pools.iter().map(Pool::needs).collect(),
        lists_external_networks: question.needs_an_external_network,
        lists_volume_zones: question.pools.iter().any(has_a_zoned_disk),
    };
    let mut inventory = tenant_cloud::look_up(request, diagnostics).await?;
    if question.needs_an_external_network {
        let id = text(question.values, EXTERNAL_ID);
        inventory.faults.extend(external_network_fault(id, &inventory.external_networks, diagnostics));
    }
    Ok(inventory)
}

impl Pool<'_> {
    fn needs(&self) -> ServerNeeds {
        let text = |variable| text(self.values, variable);
        let groups = items_at(self.values, SECURITY_GROUPS).iter();
        let disk = at(self.values, WORKER_ROOT_DISK).as_u64().and_then(|size| u32::try_from(size).ok());
        ServerNeeds {
            flavor: text(WORKER_FLAVOR).unwrap_or_default(),
            image: text(WORKER_IMAGE).unwrap_or_else(|| format!("{IMAGE_PREFIX}{}", self.version)),
            key_name: text(SSH_KEY),
            server_group_id: text(SERVER_GROUP),
            security_groups: groups.filter_map(|name| Some(name.as_str()?.into())).collect(),
            zone: self.zone.map(Into::into),
            disk_in_zone: disk.filter(|size| *size > 0 && is_set(at(self.values, DISK_IN_ZONE))),
        }
    }
}

/// With none named, CAPO takes the only one, and refuses to choose among several.
fn external_network_fault(
    id: Option<String>,
    all: &[Network],
    diagnostics: &mut Diagnostics,
) -> Option<String> {
    let named: Vec<_> = all.iter().map(|network| format!("{} ({})", network.id, network.name)).collect();
    let offered = message::some_of(&named, NETWORKS_SHOWN);
    match (id, all.len()) {
        (Some(id), _) if all.iter().all(|network| network.id != id) => {
            Some(format!("There is no external network with the id {id}. The cloud has {offered}."))
        }
        (None, 0) => {
            diagnostics.warn(
                "The cloud has no external network, so the workers get no router, and may not reach their control plane.",
            );
            None
        }
        (None, 2..) => Some(format!(
            "The cloud has several external networks: {offered}. Name one with --set {EXTERNAL_ID}=ID."
        )),
        _ => None,
    }
}

fn text(values: &Value, variable: &str) -> Option<String> {
    at(values, variable).as_str().map(Into::into)
}
