//! A worker's Node.

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;

use crate::api::{
    self,
    workers::{self, instant},
};

/// A new Node is not Ready until its network plugin runs.
const PATIENCE: SignedDuration = SignedDuration::from_mins(5);
/// It only follows the condition Ready, a moment later.
const NOT_READY: &str = "node.kubernetes.io/not-ready";
const UNINITIALIZED: &str = "node.cloudprovider.kubernetes.io/uninitialized";

#[derive(Clone, Deserialize)]
#[serde(from = "workers::Node")]
pub struct Node {
    pub name: String,
    pub uid: String,
    pub provider_id: String,
    /// By the annotations that Cluster API leaves on it.
    pub set: Option<String>,
    pub machine: Option<String>,
    pub is_cordoned: bool,
    pub taint_keys: Vec<String>,
    /// When its condition Ready last changed.
    pub since: Option<Timestamp>,
    /// It has a taint that keeps ordinary Pods off.
    pub is_tainted: bool,
    /// The cloud controller manager has yet to give it its providerID.
    pub is_uninitialized: bool,
    pub created: Option<Timestamp>,
    pub readiness: Readiness,
}

#[derive(Clone, PartialEq)]
pub enum Readiness {
    Ready,
    /// Its kubelet says why, as each does at first.
    NotReady(String),
    /// Its kubelet no longer reports.
    Silent(String),
}

impl From<workers::Node> for Node {
    fn from(workers::Node { metadata, spec, status }: workers::Node) -> Self {
        let annotation = |key: &str| metadata.annotations.get(key).map(String::as_str);
        let is_of_a_set = annotation("cluster.x-k8s.io/owner-kind") == Some("MachineSet")
            && annotation("cluster.x-k8s.io/cluster-namespace") == Some(api::NAMESPACE);
        let ready = status.conditions.iter().find(|condition| condition.r#type == "Ready");
        let readiness = match ready {
            None => Readiness::NotReady("its kubelet has not reported yet".into()),
            Some(ready) => match ready.status.as_str() {
                "True" => Readiness::Ready,
                "False" => Readiness::NotReady(ready.text()),
                _ => Readiness::Silent(ready.text()),
            },
        };
        Self {
            set: annotation("cluster.x-k8s.io/owner-name").filter(|_| is_of_a_set).map(Into::into),
            machine: annotation("cluster.x-k8s.io/machine").map(Into::into),
            taint_keys: spec.taints.iter().map(|taint| taint.key.clone()).collect(),
            since: ready.and_then(|ready| instant(ready.last_transition_time.as_ref())),
            is_cordoned: spec.unschedulable,
            is_tainted: spec
                .taints
                .iter()
                .any(|taint| taint.effect != "PreferNoSchedule" && taint.key != NOT_READY),
            is_uninitialized: spec.taints.iter().any(|taint| taint.key == UNINITIALIZED),
            created: instant(metadata.creation_timestamp.as_ref()),
            name: metadata.name,
            uid: metadata.uid,
            provider_id: spec.provider_id,
            readiness,
        }
    }
}

impl Node {
    pub fn is_ready(&self) -> bool {
        self.readiness == Readiness::Ready
    }

    pub fn takes_any_pod(&self) -> bool {
        self.is_ready() && !self.is_cordoned && !self.is_tainted
    }

    pub fn is_new(&self, now: Timestamp) -> bool {
        self.created.is_none_or(|created| now.duration_since(created) <= PATIENCE)
    }
}

/// The end of a providerID. Two programs may spell the rest differently.
pub fn server_id(provider_id: &str) -> &str {
    provider_id.rsplit('/').next().unwrap_or_default()
}
