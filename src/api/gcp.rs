//! GCPCluster

use super::{Endpoint, INFRASTRUCTURE_GROUP, Kind, Versioned};

pub static GCP_CLUSTER: Versioned = Versioned {
    kind: Kind::new(INFRASTRUCTURE_GROUP, "v1beta1", "GCPCluster", "gcpclusters"),
    versions: &["v1beta1"],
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
