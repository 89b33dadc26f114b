//! Metal3Cluster

use super::{Endpoint, INFRASTRUCTURE_GROUP, Kind, Versioned};

versions!(V1Beta1 = "v1beta1", V1Beta2 = "v1beta2");

pub static METAL3_CLUSTER: Versioned = Versioned {
    kind: Kind::new(INFRASTRUCTURE_GROUP, "v1beta1", "Metal3Cluster", "metal3clusters"),
    versions: Version::NAMES,
};

exact! {
    pub struct Spec {
        pub control_plane_endpoint: Endpoint,
        pub cloud_provider_enabled: bool,
    }
}
