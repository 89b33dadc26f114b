//! A worker's Node.

use jiff::Timestamp;
use serde::Deserialize;

use crate::api::{
    self,
    workers::{self, instant},
};

#[derive(Clone, Deserialize)]
#[serde(from = "workers::Node")]
pub struct Node {
    pub name: String,
    pub uid: String,
    pub provider_id: String,
    /// By the annotations that Cluster API leaves on it.
    pub set: Option<String>,
    pub created: Option<Timestamp>,
    pub readiness: Readiness,
}

#[derive(Clone, PartialEq)]
pub enum Readiness {
    Ready {
        since: Option<Timestamp>,
    },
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
        let readiness = match status.conditions.iter().find(|condition| condition.r#type == "Ready") {
            None => Readiness::NotReady("its kubelet has not reported yet".into()),
            Some(ready) => match ready.status.as_str() {
                "True" => Readiness::Ready { since: instant(ready.last_transition_time.as_ref()) },
                "False" => Readiness::NotReady(ready.text()),
                _ => Readiness::Silent(ready.text()),
            },
        };
        Self {
            set: annotation("cluster.x-k8s.io/owner-name").filter(|_| is_of_a_set).map(Into::into),
            created: instant(metadata.creation_timestamp.as_ref()),
            name: metadata.name,
            uid: metadata.uid,
            provider_id: spec.provider_id,
            readiness,
        }
    }
}

/// The end of a providerID. Two programs may spell the rest differently.
pub fn server_id(provider_id: &str) -> &str {
    provider_id.rsplit('/').next().unwrap_or_default()
}
