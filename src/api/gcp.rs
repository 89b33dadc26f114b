//! GCPCluster

use super::{Endpoint, INFRASTRUCTURE_GROUP, Kind, Versioned};

versions!(V1Beta1 = "v1beta1");

pub static GCP_CLUSTER: Versioned = Versioned {
    kind: Kind::new(INFRASTRUCTURE_GROUP, "v1beta1", "GCPCluster", "gcpclusters"),
    versions: Version::NAMES,
};

exact! {
    pub struct Spec {
        pub control_plane_endpoint: Endpoint,
        pub project: String,
        pub region: String,
        pub network: Network,
    }

    pub struct Network {
        pub name: String,
        pub host_project: Option<String>,
    }
}
