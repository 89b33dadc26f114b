//! IBMPowerVSCluster

use super::{Endpoint, INFRASTRUCTURE_GROUP, Kind, Versioned};

versions!(V1Beta2 = "v1beta2", V1Beta3 = "v1beta3");

pub static POWERVS_CLUSTER: Versioned = Versioned {
    kind: Kind::new(INFRASTRUCTURE_GROUP, "v1beta2", "IBMPowerVSCluster", "ibmpowervsclusters"),
    versions: Version::NAMES,
};

exact! {
    pub struct V1Beta2 {
        pub control_plane_endpoint: Endpoint,
        /// Replaced by `service_instance`, but the schema still requires it.
        #[serde(rename = "serviceInstanceID")]
        pub service_instance_id: &'static str,
        pub service_instance: Resource,
        pub network: Resource,
        pub zone: String,
    }

    /// The same version, from before it had `serviceInstance`. The provider asks the workspace for its zone.
    pub struct EarlyV1Beta2 {
        pub control_plane_endpoint: Endpoint,
        #[serde(rename = "serviceInstanceID")]
        pub service_instance_id: String,
        pub network: Resource,
    }

    /// Exactly one is set.
    pub struct Resource {
        pub id: Option<String>,
        pub name: Option<String>,
        pub regex: Option<String>,
    }

    pub struct V1Beta3 {
        pub control_plane_endpoint: Endpoint,
        pub topology: &'static str,
        pub workspace: ResourceSource,
        pub network: ResourceSource,
        pub zone: String,
    }

    pub struct ResourceSource {
        pub r#type: &'static str,
        pub reference: Resource,
    }
}
