//! The Cluster as its workers depend on it.

use serde::Deserialize;
use serde_json::Value;

use super::{
    status_patches::{self, CLUSTER_READY, ControlPlane},
    targets::Target,
};
use crate::{
    api::{self, workers::Status},
    workers::needs::{Cluster, Need},
};

impl Target {
    /// Of the Cluster.
    pub fn for_workers(&self) -> Cluster {
        let labels = self.object.as_ref().and_then(|object| object.metadata.labels.clone());
        Cluster { query: self.query.clone(), labels: labels.unwrap_or_default(), unmet: unmet(self) }
    }
}

fn unmet(cluster: &Target) -> Vec<Need> {
    let status = cluster.object.as_ref().filter(|_| cluster.is_live()).map(|object| &object.status);
    let is_set = |field: &&str| status.and_then(|status| status.pointer(field)) == Some(&Value::Bool(true));
    let mut unmet = Vec::new();
    if cluster.is_paused() {
        unmet.push(Need::ClusterPaused(cluster.query.clone()));
    }
    if !CLUSTER_READY.iter().any(is_set) {
        unmet.push(Need::ClusterNotProvisioned(cluster.query.clone()));
    }
    if status.is_some() && status_patches::control_plane(cluster) != ControlPlane::Initialized {
        unmet.push(not_initialized(cluster));
    }
    unmet.extend(connection(cluster));
    unmet
}

pub fn not_initialized(cluster: &Target) -> Need {
    let is_ours = cluster.object.as_ref().is_none_or(|object| api::is_ours(&object.metadata));
    Need::ControlPlane { cluster: cluster.query.clone(), is_ours }
}

/// Cluster API reaches the Nodes through the kubeconfig, as it would those of another cluster.
fn connection(cluster: &Target) -> Option<Need> {
    let status = Status::deserialize(&cluster.object.as_ref()?.status).ok()?;
    Some(Need::Connection(cluster.query.clone(), status.condition("RemoteConnectionProbe", "False")?.text()))
}
