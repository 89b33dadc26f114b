//! A Cluster API MachineSet.

use std::time::Duration;

use jiff::Timestamp;
use serde::Deserialize;

use crate::{
    NAME,
    api::{
        MANAGED_BY,
        cluster::PAUSED,
        workers::{self, instant},
    },
    message,
    names::Labels,
};

/// On a set that a roll has grown. "3@17": it had three workers, and its generation was 17 after the roll's last write.
pub const SURGE: &str = "infracluster.openshift.io/surge";

#[derive(Clone, Deserialize)]
#[serde(from = "workers::MachineSet")]
pub struct Set {
    pub name: String,
    pub uid: String,
    pub resource_version: String,
    pub generation: u64,
    pub cluster: String,
    pub annotations: Labels,
    pub resizing_since: Option<Timestamp>,
    pub is_terminating: bool,
    /// `machineset` wrote it.
    pub is_ours: bool,
    pub replicas: usize,
    /// Those whose Node is Ready, as Cluster API last counted them.
    pub ready_replicas: usize,
    pub min_ready: Duration,
    pub template: String,
    /// What a worker gets once and for all, beside its template.
    pub placement: String,
    pub user_data: Option<String>,
    /// Why it makes no Machine.
    pub refusal: Option<String>,
}

impl From<workers::MachineSet> for Set {
    fn from(workers::MachineSet { metadata, spec, status }: workers::MachineSet) -> Self {
        let machine = spec.template.spec;
        let taints = machine.taints.iter().filter(|taint| taint.propagation == "OnInitialization");
        let placement =
            [machine.failure_domain, machine.bootstrap.data_secret_name.clone().unwrap_or_default()];
        let placement = message::list(
            placement.into_iter().chain(taints.map(|taint| format!("{}={}", taint.key, taint.value))),
        );
        Self {
            resizing_since: status
                .condition("Resized", "False")
                .and_then(|resized| instant(resized.last_transition_time.as_ref())),
            is_terminating: metadata.deletion_timestamp.is_some(),
            is_ours: metadata.labels.get(MANAGED_BY).is_some_and(|manager| manager == NAME),
            name: metadata.name,
            uid: metadata.uid,
            resource_version: metadata.resource_version,
            generation: metadata.generation,
            annotations: metadata.annotations,
            cluster: machine.cluster_name,
            replicas: spec.replicas.unwrap_or(1),
            // The newer count also drops for a Node that is Ready and short of memory.
            ready_replicas: status.older().ready_replicas.or(status.ready_replicas).unwrap_or(0),
            min_ready: Duration::from_secs(machine.min_ready_seconds.or(spec.min_ready_seconds).unwrap_or(0)),
            template: machine.infrastructure_ref.name,
            placement,
            user_data: machine.bootstrap.data_secret_name,
            refusal: status.fault("MachinesCreated"),
        }
    }
}

impl Set {
    pub fn is_paused(&self) -> bool {
        self.annotations.contains_key(PAUSED)
    }

    pub fn is_surged(&self) -> bool {
        self.annotations.contains_key(SURGE)
    }

    /// OpenShift keeps a paused copy of each Machine API MachineSet.
    pub fn is_a_mirror(&self) -> bool {
        self.is_paused() && !self.is_ours
    }

    pub fn has_workers_of(&self, cluster: &str) -> bool {
        self.cluster == cluster && !self.is_a_mirror()
    }
}
