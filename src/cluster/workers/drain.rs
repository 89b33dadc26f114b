//! Cluster API drains a Node only while its Cluster has a control-plane Machine, and OpenShift gives it none.
//!
//! So we make a placeholder. It refers to a provider's machine that does not exist, and so never gets a server.

use serde_json::json;

use super::machine::Machine;
use crate::{
    api::{
        self, Kind, UnknownVersion,
        cluster::{CONTROL_PLANE_LABEL, NAME_LABEL, Version},
    },
    cluster::targets::Pair,
    rendered::Rendered,
};

/// The admission policy in kustomize/base has it too. Deleting a Machine can delete the Machine API's of that name,
/// so it is one that no installer or set would choose.
pub const PLACEHOLDER: &str = "infracluster-controller-drain-placeholder";
const PURPOSE: &str = "Cluster API drains a worker before deleting it only while the Cluster has a control-plane \
    Machine. This one stands in for that. It has no server and stays Pending. Do not pause or delete it while the \
    Cluster has workers.";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Drain {
    Enabled,
    Missing,
    /// The placeholder is being deleted. It no longer counts, and its name is still taken.
    Terminating,
}

impl Drain {
    /// `machines` are the Cluster's.
    pub fn among(machines: &[Machine]) -> Self {
        if machines.iter().any(|machine| machine.is_control_plane && machine.deleted.is_none()) {
            Self::Enabled
        } else if machines.iter().any(|machine| machine.name == PLACEHOLDER && machine.deleted.is_some()) {
            Self::Terminating
        } else {
            Self::Missing
        }
    }
}

/// `kind` is the Machine's, at the version to write.
pub fn placeholder(kind: Kind, pair: &Pair) -> Result<Rendered, UnknownVersion> {
    let (infra_cluster, cluster) = (&pair.infra_cluster.query.kind, pair.cluster.query.object_name());
    let infra_kind = format!("{}Machine", infra_cluster.name.trim_end_matches("Cluster"));
    let reference = match kind.version.parse()? {
        Version::V1Beta1 => json!({
            "apiVersion": infra_cluster.api_version(), "kind": infra_kind, "name": PLACEHOLDER, "namespace": api::NAMESPACE,
        }),
        Version::V1Beta2 => json!({"apiGroup": infra_cluster.group, "kind": infra_kind, "name": PLACEHOLDER}),
    };
    let spec = json!({"clusterName": cluster, "bootstrap": {"dataSecretName": PLACEHOLDER}, "infrastructureRef": reference});
    Ok(Rendered {
        labels: [(NAME_LABEL.into(), cluster.into()), (CONTROL_PLANE_LABEL.into(), String::new())].into(),
        annotations: [("kubernetes.io/description".into(), PURPOSE.into())].into(),
        ..Rendered::new(kind, PLACEHOLDER, json!({"spec": spec}))
    })
}
