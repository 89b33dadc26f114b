//! A Machine of either API.

use jiff::Timestamp;
use serde::Deserialize;

use super::{
    api::{Api, Authority},
    conditions::sentence,
    opt_out::OptOut,
    server::Server,
    shape::Shape,
};
use crate::{
    api::{
        cluster::{CONTROL_PLANE_LABEL, MACHINE_SET, PAUSED},
        machine::ROLE_LABEL,
        workers::{self, Address, Condition, Status, instant},
    },
    object::names::Labels,
};

/// On a Machine that a roll has taken out of its set's count, with the set's uid.
pub const RELEASED_FROM: &str = "infracluster.openshift.io/released-from";

#[derive(Clone, Deserialize)]
#[serde(from = "workers::Machine")]
pub struct Machine {
    pub api: Api,
    pub authority: Authority,
    pub name: String,
    pub uid: String,
    pub resource_version: String,
    pub cluster: String,
    pub set: Option<String>,
    pub is_control_plane: bool,
    pub is_paused: bool,
    pub labels: Labels,
    pub shape: Shape,
    /// The Machine API keeps this in the Machine.
    pub server: Option<Box<Server>>,
    pub opt_outs: Vec<OptOut>,
    /// A list, since a map costs more than all the rest.
    annotations: Vec<(String, String)>,
    pub created: Option<Timestamp>,
    pub deleted: Option<Timestamp>,
    pub phase: String,
    /// The name of the provider's objects for it.
    pub infra_name: String,
    pub user_data: Option<String>,
    /// Empty until the server runs.
    pub provider_id: String,
    /// The Node that Cluster API has found for it. It drains no other.
    pub node: Option<String>,
    /// Under which its Node may have registered, beside its own name.
    pub host_names: Vec<String>,
    pub node_health: NodeHealth,
    /// What will not recover.
    pub failure: Option<String>,
    pub infra_fault: Option<String>,
    /// What its deletion waits for.
    pub deletion: Option<Deletion>,
}

#[derive(Clone)]
pub enum Deletion {
    /// In Cluster API's words.
    Step(String),
    Hooks(Vec<String>),
}

/// What Cluster API last saw of the Node.
#[derive(Clone, PartialEq)]
pub enum NodeHealth {
    Unreported,
    Healthy,
    Unhealthy(String),
}

impl From<workers::Machine> for Machine {
    fn from(workers::Machine { metadata, spec, status }: workers::Machine) -> Self {
        let owner = metadata.owner_references.iter().find(|owner| owner.kind == MACHINE_SET.kind.name);
        let is_a_name = |each: &&Address| matches!(each.r#type.as_str(), "Hostname" | "InternalDNS");
        let api = Api::of(&metadata);
        // Its controller may be busy with another Machine for a while before it says so.
        let deleting = metadata.deletion_timestamp.as_ref().map(|_| "Deleting");
        let reported = status.phase.as_deref().filter(|phase| !phase.is_empty());
        let phase = deleting.or(reported).unwrap_or("Pending").to_owned();
        Self {
            api,
            authority: Authority::named(&status.authoritative_api),
            shape: Shape::of(&spec),
            server: (api == Api::Machine)
                .then(|| Server::in_a_machine(&metadata, &spec.provider_id, &status).into()),
            opt_outs: OptOut::all_in(api, &metadata.annotations, &spec),
            host_names: status.addresses.iter().filter(is_a_name).map(|each| each.address.clone()).collect(),
            set: owner.map(|owner| owner.name.clone()),
            is_control_plane: match api {
                Api::Machine => has_the_masters_role(&metadata.labels),
                Api::Cluster => metadata.labels.contains_key(CONTROL_PLANE_LABEL),
            },
            is_paused: metadata.annotations.contains_key(PAUSED),
            created: instant(metadata.creation_timestamp.as_ref()),
            deleted: instant(metadata.deletion_timestamp.as_ref()),
            name: metadata.name,
            labels: metadata.labels,
            uid: metadata.uid,
            resource_version: metadata.resource_version,
            cluster: spec.cluster_name,
            infra_name: spec.infrastructure_ref.name,
            user_data: spec.bootstrap.data_secret_name,
            provider_id: spec.provider_id,
            node_health: node_health(&status),
            // The Machine API also has a message for an error that it will try to get past.
            failure: status.failure().or_else(|| {
                (status.phase.as_deref() == Some("Failed"))
                    .then(|| sentence(status.error_message.as_deref().unwrap_or("It gives no reason")))
            }),
            infra_fault: status.fault("InfrastructureReady"),
            deletion: deletion(&status, &metadata.annotations),
            annotations: metadata.annotations.into_iter().collect(),
            node: status.node_ref.map(|node| node.name).filter(|name| !name.is_empty()),
            phase,
        }
    }
}

impl Machine {
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.iter().find(|(own, _)| own == key).map(|(_, value)| value.as_str())
    }

    pub fn is_released(&self) -> bool {
        self.labels.contains_key(RELEASED_FROM)
    }

    /// One that no set owns. The paused ones mirror the Machine API's.
    pub fn is_a_lone_worker(&self) -> bool {
        self.set.is_none() && !self.is_control_plane && !self.is_paused
    }
}

pub fn has_the_masters_role(labels: &Labels) -> bool {
    labels.get(ROLE_LABEL).is_some_and(|role| role == "master")
}

/// The newer conditions stay Unknown on a Cluster that OpenShift made, so the older list counts.
fn node_health(status: &Status) -> NodeHealth {
    match status.older().conditions.iter().find(|condition| condition.r#type == "NodeHealthy") {
        None => NodeHealth::Unreported,
        Some(condition) if condition.status == "True" => NodeHealth::Healthy,
        Some(condition) => NodeHealth::Unhealthy(condition.text()),
    }
}

fn deletion(status: &Status, annotations: &Labels) -> Option<Deletion> {
    let told = status.condition("Deleting", "True").or_else(|| {
        ["DrainingSucceeded", "VolumeDetachSucceeded", "Drainable", "Drained", "Terminable"]
            .into_iter()
            .find_map(|kind| status.condition(kind, "False"))
    });
    told.map(Condition::text).map(Deletion::Step).or_else(|| {
        let hooks: Vec<_> =
            annotations.keys().filter(|key| key.contains(".delete.hook.machine.")).cloned().collect();
        (!hooks.is_empty()).then_some(Deletion::Hooks(hooks))
    })
}
