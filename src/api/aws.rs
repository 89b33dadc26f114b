//! AWSCluster

use super::{Endpoint, INFRASTRUCTURE_GROUP, Kind, Reference, Versioned};

versions!(V1Beta2 = "v1beta2");

pub static AWS_CLUSTER: Versioned = Versioned {
    kind: Kind::new(INFRASTRUCTURE_GROUP, "v1beta2", "AWSCluster", "awsclusters"),
    versions: Version::NAMES,
};

exact! {
    pub struct Spec {
        pub control_plane_endpoint: Endpoint,
        pub region: String,
        pub identity_ref: Reference,
        pub control_plane_load_balancer: LoadBalancer,
        pub secondary_control_plane_load_balancer: Option<LoadBalancer>,
        pub network: Option<Network>,
    }

    pub struct LoadBalancer {
        pub name: String,
        pub load_balancer_type: &'static str,
        pub scheme: &'static str,
    }

    pub struct Network {
        pub vpc: Vpc,
    }

    pub struct Vpc {
        pub ipv6: Ipv6,
    }

    /// Being present switches IPv6 on.
    pub struct Ipv6 {}
}
