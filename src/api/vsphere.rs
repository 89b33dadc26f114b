//! VSphereCluster

use super::{Endpoint, INFRASTRUCTURE_GROUP, Kind, Reference, Versioned};

versions!(V1Beta1 = "v1beta1", V1Beta2 = "v1beta2");

pub static VSPHERE_CLUSTER: Versioned = Versioned {
    kind: Kind::new(INFRASTRUCTURE_GROUP, "v1beta1", "VSphereCluster", "vsphereclusters"),
    versions: Version::NAMES,
};

exact! {
    pub struct Spec {
        pub control_plane_endpoint: Endpoint,
        pub server: String,
        pub thumbprint: Option<String>,
        pub identity_ref: Reference,
    }
}
