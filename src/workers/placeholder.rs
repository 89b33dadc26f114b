//! Cluster API drains a Node only while its Cluster has a control-plane Machine, and OpenShift gives it none.
//!
//! So we make a placeholder. It refers to a provider's machine that does not exist, and so never gets a server.

use serde_json::{Value, json};

use super::machine::Machine;
use crate::{
    api::{
        self, Kind, UnknownVersion,
        cluster::{CONTROL_PLANE_LABEL, NAME_LABEL, SKIP_REMEDIATION, Version},
    },
    object::rendered::Rendered,
};

/// The admission policies in kustomize/base have it too. Deleting a Machine can delete the Machine API's of that
/// name, so it is one that no installer or set would choose.
pub const PLACEHOLDER: &str = "infracluster-controller-drain-placeholder";
/// Without this annotation, a policy lets no person delete it.
pub const REMOVABLE: &str = "infracluster.openshift.io/removable";
const PURPOSE: &str = "Cluster API drains a worker before deleting it only while the Cluster has a control-plane \
    Machine. This one stands in for that. It has no server and stays Pending. Do not pause or delete it while the \
    Cluster has workers.";

/// Whether Cluster API finds a control-plane Machine.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    InPlace,
    Missing,
    /// The placeholder is being deleted. It no longer counts, and its name is still taken.
    Terminating,
    /// The placeholder has lost its control-plane label.
    Unlabelled,
}

impl Standing {
    /// `machines` are the Cluster's.
    pub fn among(machines: &[Machine]) -> Self {
        if machines.iter().any(|machine| machine.is_control_plane && machine.deleted.is_none()) {
            return Self::InPlace;
        }
        match find(machines) {
            None => Self::Missing,
            Some(placeholder) if placeholder.deleted.is_some() => Self::Terminating,
            Some(_) => Self::Unlabelled,
        }
    }
}

pub fn find(machines: &[Machine]) -> Option<&Machine> {
    machines.iter().find(|machine| machine.name == PLACEHOLDER)
}

/// For a placeholder that a health check would count as unhealthy, which uses up its `maxUnhealthy`.
pub fn exemption(placeholder: &Machine) -> Option<Value> {
    let is_due = placeholder.annotation(SKIP_REMEDIATION).is_none() && placeholder.deleted.is_none();
    is_due.then(|| json!({"metadata": {"annotations": {SKIP_REMEDIATION: "true"}}}))
}

/// `kind` is the Machine's, at the version to write.
pub fn render(kind: Kind, infra_cluster: &Kind, cluster: &str) -> Result<Rendered, UnknownVersion> {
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
        annotations: [
            ("kubernetes.io/description".into(), PURPOSE.into()),
            (SKIP_REMEDIATION.into(), "true".into()),
        ]
        .into(),
        ..Rendered::new(kind, PLACEHOLDER, json!({"spec": spec}))
    })
}
