//! A Cluster API Machine.

use jiff::Timestamp;
use serde::Deserialize;

use crate::{
    api::{
        cluster::{CONTROL_PLANE_LABEL, MACHINE_SET, PAUSED},
        workers::{self, Condition, Status, instant},
    },
    message,
    names::Labels,
};

#[derive(Clone, Deserialize)]
#[serde(from = "workers::Machine")]
pub struct Machine {
    pub name: String,
    pub uid: String,
    pub resource_version: String,
    pub cluster: String,
    pub set: Option<String>,
    pub is_control_plane: bool,
    pub is_paused: bool,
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
    pub node_health: NodeHealth,
    /// What will not recover.
    pub failure: Option<String>,
    pub infra_fault: Option<String>,
    /// What its deletion waits for.
    pub deletion: Option<String>,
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
        let owner = metadata.owner_references.into_iter().find(|owner| owner.kind == MACHINE_SET.kind.name);
        Self {
            set: owner.map(|owner| owner.name),
            is_control_plane: metadata.labels.contains_key(CONTROL_PLANE_LABEL),
            is_paused: metadata.annotations.contains_key(PAUSED),
            created: instant(metadata.creation_timestamp.as_ref()),
            deleted: instant(metadata.deletion_timestamp.as_ref()),
            name: metadata.name,
            uid: metadata.uid,
            resource_version: metadata.resource_version,
            cluster: spec.cluster_name,
            infra_name: spec.infrastructure_ref.name,
            user_data: spec.bootstrap.data_secret_name,
            provider_id: spec.provider_id,
            node_health: node_health(&status),
            failure: status.failure(),
            infra_fault: status.fault("InfrastructureReady"),
            deletion: deletion(&status, &metadata.annotations),
            annotations: metadata.annotations.into_iter().collect(),
            node: status.node_ref.map(|node| node.name).filter(|name| !name.is_empty()),
            phase: status.phase.unwrap_or_else(|| "Pending".into()),
        }
    }
}

impl Machine {
    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.annotations.iter().find(|(own, _)| own == key).map(|(_, value)| value.as_str())
    }

    /// One that no set owns. The paused ones mirror the Machine API's.
    pub fn is_a_lone_worker(&self) -> bool {
        self.set.is_none() && !self.is_control_plane && !self.is_paused
    }
}

/// The newer conditions stay Unknown on a Cluster that OpenShift made, so the older list counts.
fn node_health(status: &Status) -> NodeHealth {
    match status.older().conditions.iter().find(|condition| condition.r#type == "NodeHealthy") {
        None => NodeHealth::Unreported,
        Some(condition) if condition.status == "True" => NodeHealth::Healthy,
        Some(condition) => NodeHealth::Unhealthy(condition.text()),
    }
}

fn deletion(status: &Status, annotations: &Labels) -> Option<String> {
    let told = status.condition("Deleting", "True").or_else(|| {
        ["DrainingSucceeded", "VolumeDetachSucceeded"]
            .into_iter()
            .find_map(|kind| status.condition(kind, "False"))
    });
    told.map(Condition::text).or_else(|| {
        let hooks: Vec<_> = annotations.keys().filter(|key| key.contains(".delete.hook.machine.")).collect();
        (!hooks.is_empty())
            .then(|| format!("Waiting for the removal of its annotations {}", message::list(hooks)))
    })
}
