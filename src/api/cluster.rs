//! cluster.x-k8s.io

use super::{Endpoint, Kind, Versioned};

versions!(V1Beta1 = "v1beta1", V1Beta2 = "v1beta2");

pub static CLUSTER: Versioned = Versioned {
    kind: Kind::new("cluster.x-k8s.io", "v1beta1", "Cluster", "clusters"),
    versions: Version::NAMES,
};

pub static MACHINE_SET: Versioned = Versioned {
    kind: Kind::new("cluster.x-k8s.io", "v1beta1", "MachineSet", "machinesets"),
    versions: Version::NAMES,
};
pub static MACHINE: Versioned = Versioned {
    kind: Kind::new("cluster.x-k8s.io", "v1beta1", "Machine", "machines"),
    versions: Version::NAMES,
};

pub static MACHINE_DEPLOYMENT: Versioned = Versioned {
    kind: Kind::new("cluster.x-k8s.io", "v1beta1", "MachineDeployment", "machinedeployments"),
    versions: Version::NAMES,
};
pub static HEALTH_CHECK: Versioned = Versioned {
    kind: Kind::new("cluster.x-k8s.io", "v1beta1", "MachineHealthCheck", "machinehealthchecks"),
    versions: Version::NAMES,
};
pub static DRAIN_RULE: Versioned = Versioned {
    kind: Kind::new("cluster.x-k8s.io", "v1beta1", "MachineDrainRule", "machinedrainrules"),
    versions: Version::NAMES,
};

pub const SET_NAME_LABEL: &str = "cluster.x-k8s.io/set-name";
pub const CONTROL_PLANE_LABEL: &str = "cluster.x-k8s.io/control-plane";
/// A set that scales down deletes the Machines with this annotation first.
pub const DELETE_FIRST: &str = "cluster.x-k8s.io/delete-machine";
/// On a provider's machine: the template that it was made from.
pub const CLONED_FROM: &str = "cluster.x-k8s.io/cloned-from-name";
pub const SKIP_REMEDIATION: &str = "cluster.x-k8s.io/skip-remediation";
pub const PAUSED: &str = "cluster.x-k8s.io/paused";
pub const NAME_LABEL: &str = "cluster.x-k8s.io/cluster-name";
/// An InfraCluster with this annotation is left alone by its provider.
pub const EXTERNALLY_MANAGED: &str = "cluster.x-k8s.io/managed-by";
pub const CONTROL_PLANE_INITIALIZED: &str = "ControlPlaneInitialized";

exact! {
    pub struct ClusterSpec<Reference> {
        pub infrastructure_ref: Reference,
        pub control_plane_endpoint: Option<Endpoint>,
    }

    pub struct ReferenceV1Beta1 {
        pub api_version: String,
        pub kind: String,
        pub name: String,
        pub namespace: String,
    }

    pub struct ReferenceV1Beta2 {
        pub api_group: String,
        pub kind: String,
        pub name: String,
    }
}
