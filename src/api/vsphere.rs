//! VSphereCluster

use super::{Endpoint, INFRASTRUCTURE_GROUP, Kind, Reference, Versioned};

pub static VSPHERE_CLUSTER: Versioned = Versioned {
    kind: Kind::new(INFRASTRUCTURE_GROUP, "v1beta1", "VSphereCluster", "vsphereclusters"),
    versions: &["v1beta1", "v1beta2"],
};

exact! {
    pub struct Spec {
        pub control_plane_endpoint: Endpoint,
        pub server: String,
        pub identity_ref: Reference,
    }
}
