//! What every Machine needs of the cluster. Cluster API waits for each without saying so.

use std::collections::{BTreeMap, BTreeSet};

use serde::Deserialize;
use serde_json::Value;
use tokio::try_join;

use super::controllers::{self, CLUSTER_API};
use crate::{
    api::{
        self,
        core::{SECRET, SecretData},
        machine,
        workers::Status,
    },
    cluster::{
        status_patches::{self, CLUSTER_READY},
        targets::Target,
    },
    diagnostics::Diagnostics,
    k8s::{Error, Query, Reader},
    platform::Platform,
    shell,
};

/// In the order in which a Machine meets them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    Server,
    /// Cluster API finds the server's Node.
    Node,
    Drain,
    /// The provider deletes the server.
    Deletion,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Unmet {
    pub holds_up: &'static [Stage],
    /// With the remedy.
    pub message: String,
    /// Every new Cluster passes through it.
    pub may_pass: bool,
}

impl Unmet {
    pub fn new(holds_up: &'static [Stage], message: String) -> Self {
        Self { holds_up, message, may_pass: false }
    }
}

#[derive(Default)]
pub struct Needs {
    of_all: Vec<Unmet>,
    /// By the name of the Secret.
    user_data: BTreeMap<String, Unmet>,
}

const ALL: &[Stage] = &[Stage::Server, Stage::Node, Stage::Drain, Stage::Deletion];

impl Needs {
    /// Each of the `user_data` Secrets is read once, however often it is named.
    pub async fn read<'a>(
        reader: Reader<'_>,
        platform: &Platform,
        cluster: &Target,
        user_data: impl IntoIterator<Item = &'a str>,
    ) -> Result<Self, Error> {
        let mut needs = Self { of_all: of_the_controllers(reader, platform).await?, ..Self::default() };
        needs.of_all.extend(of_the_cluster(cluster));
        let kubeconfig = secret(&format!("{}-kubeconfig", cluster.query.object_name()), api::NAMESPACE);
        if let Some(lack) = lacks_a_value(reader, &kubeconfig).await? {
            let message = format!("{lack} cluster-capi-operator makes it, so read its log.");
            needs.of_all.push(Unmet::new(&[Stage::Node, Stage::Drain], message));
        } else {
            needs.of_all.extend(connection(cluster));
        }
        for name in BTreeSet::from_iter(user_data) {
            if let Some(lack) = lacks_a_value(reader, &secret(name, api::NAMESPACE)).await? {
                let message = format!(
                    "{lack} cluster-capi-operator copies only worker-user-data from {}; copy any other yourself, \
                     with its key userData named value.",
                    machine::NAMESPACE
                );
                needs.user_data.insert(name.into(), Unmet::new(&[Stage::Server], message));
            }
        }
        Ok(needs)
    }

    /// For a Machine with that user data.
    pub fn unmet(&self, user_data: Option<&str>) -> impl Iterator<Item = &Unmet> {
        self.of_all.iter().chain(user_data.and_then(|name| self.user_data.get(name)))
    }

    pub fn holding_up(&self, stage: Stage, user_data: Option<&str>) -> Option<&str> {
        self.unmet(user_data).find(|need| need.holds_up.contains(&stage)).map(|need| need.message.as_str())
    }

    pub fn holding_up_a_removal(&self) -> Option<&str> {
        self.holding_up(Stage::Drain, None).or(self.holding_up(Stage::Deletion, None))
    }

    #[cfg(test)]
    pub fn lacking(unmet: Unmet) -> Self {
        Self { of_all: vec![unmet], ..Self::default() }
    }
}

/// Whoever may not read Deployments can still make workers.
async fn of_the_controllers(reader: Reader<'_>, platform: &Platform) -> Result<Vec<Unmet>, Error> {
    if controllers::queries(platform).iter().any(|query| reader.lacks(query)) {
        return Ok(Vec::new());
    }
    let found = match controllers::read(reader, platform).await {
        Err(error) if error.code() == Some(403) => return Ok(Vec::new()),
        found => found?,
    };
    let unmet = found.into_iter().filter_map(|controller| {
        let holds_up =
            if controller.deployment == CLUSTER_API { ALL } else { &[Stage::Server, Stage::Deletion] };
        Some(Unmet::new(holds_up, controller.why_down()?))
    });
    Ok(unmet.collect())
}

fn of_the_cluster(cluster: &Target) -> Vec<Unmet> {
    let query = &cluster.query;
    let it = format!("-n {} clusters.cluster.x-k8s.io {}", api::NAMESPACE, shell::quote(query.object_name()));
    let status = cluster.object.as_ref().filter(|_| cluster.is_live()).map(|object| &object.status);
    let is_set = |field: &&str| status.and_then(|status| status.pointer(field)) == Some(&Value::Bool(true));
    let mut unmet = Vec::new();
    if cluster.is_paused() {
        let message = format!(
            "{query} is paused, so Cluster API makes and removes no worker. To resume it, run `oc patch {it} \
             --type=merge -p '{{\"spec\":{{\"paused\":null}}}}'`."
        );
        unmet.push(Unmet::new(ALL, message));
    }
    if !CLUSTER_READY.iter().any(is_set) {
        let message = format!("{query} is not provisioned. Its conditions say why: `oc describe {it}`.");
        unmet.push(Unmet::new(ALL, message));
    }
    if status.is_some() && status_patches::control_plane(cluster) != status_patches::ControlPlane::Initialized
    {
        let message = status_patches::not_initialized(cluster);
        unmet.push(Unmet::new(&[Stage::Node, Stage::Drain], message));
    }
    unmet
}

/// Cluster API reaches the Nodes through the kubeconfig, as it would those of another cluster.
fn connection(cluster: &Target) -> Option<Unmet> {
    let status = Status::deserialize(&cluster.object.as_ref()?.status).ok()?;
    let message = format!(
        "Cluster API cannot reach the Nodes. The condition RemoteConnectionProbe of {} says: {}. Read `{}`.",
        cluster.query,
        status.condition("RemoteConnectionProbe", "False")?.text(),
        controllers::log_command(CLUSTER_API)
    );
    Some(Unmet { may_pass: true, ..Unmet::new(&[Stage::Node, Stage::Drain], message) })
}

async fn lacks_a_value(reader: Reader<'_>, query: &Query) -> Result<Option<String>, Error> {
    let is_lacking = !reader.lacks(query) && !has_value(reader.secret(query).await?.as_ref());
    Ok(is_lacking.then(|| format!("{query} does not exist or lacks the key value.")))
}

/// Warns if the two providers would give the server different user data. Neither is ever quoted.
pub async fn compare_user_data(
    reader: Reader<'_>,
    name: &str,
    diagnostics: &mut Diagnostics,
) -> Result<(), Error> {
    let (source_query, copy_query) = (secret(name, machine::NAMESPACE), secret(name, api::NAMESPACE));
    let (source, copy) = try_join!(reader.secret(&source_query), reader.secret(&copy_query))?;
    let Some(source) = source else { return Ok(()) };
    let Some(text) = source.get("userData") else { return Ok(()) };
    let is_template = !source.contains_key("disableTemplating") && text.windows(2).any(|pair| pair == b"{{");
    if is_template || source.contains_key("postprocessor") {
        diagnostics.warn(format!(
            "The Machine API expands {source_query} as a template or postprocesses it. Cluster API's provider passes user data on as it is."
        ));
    } else if copy.as_ref().and_then(|copy| copy.get("value")).is_some_and(|value| value != text) {
        diagnostics.warn(format!(
            "{copy_query} differs from {source_query}, so the new server gets other user data."
        ));
    }
    Ok(())
}

fn secret(name: &str, namespace: &str) -> Query {
    Query::named(SECRET, name).within(namespace)
}

fn has_value(secret: Option<&SecretData>) -> bool {
    secret.and_then(|secret| secret.get("value")).is_some_and(|value| !value.is_empty())
}
