//! CustomResourceDefinitions. k8s-openapi's type would build a whole schema, which can take megabytes.

use super::{Kind, Object, Unused};

pub const CRD: Kind =
    Kind::new("apiextensions.k8s.io", "v1", "CustomResourceDefinition", "customresourcedefinitions");

/// Of each version's schema, only what `Root` has is parsed. The whole of it is a `Value`.
pub type Crd<Root = Schema<RootFields>> = Object<CrdSpec<Root>, CrdStatus>;

lenient! {
    pub struct CrdSpec<Root: Default> {
        pub versions: Vec<CrdVersion<Root>>,
    }

    pub struct CrdVersion<Root: Default> {
        pub name: String,
        pub served: bool,
        pub storage: bool,
        pub schema: CrdSchema<Root>,
    }

    pub struct CrdSchema<Root: Default> {
        #[serde(rename = "openAPIV3Schema")]
        pub root: Root,
    }

    /// The schema of an object, of whose fields only those in `Fields` are parsed.
    pub struct Schema<Fields: Default> {
        pub properties: Fields,
        pub required: Vec<String>,
    }

    pub struct RootFields {
        pub spec: Schema<SpecFields>,
        pub status: Schema<StatusFields>,
    }

    /// One that every InfraCluster has, and those that older providers lack.
    pub struct SpecFields {
        pub control_plane_endpoint: Option<Unused>,
        pub control_plane_load_balancer: Schema<LoadBalancerFields>,
        pub secondary_control_plane_load_balancer: Option<Unused>,
        pub service_instance: Option<Unused>,
        pub network: Schema<NetworkFields>,
    }

    pub struct LoadBalancerFields {
        #[serde(rename = "targetGroupIPType")]
        pub target_group_ip_type: Option<Unused>,
    }

    pub struct NetworkFields {
        pub host_project: Option<Unused>,
    }

    pub struct StatusFields {
        pub initialization: Schema<InitializationFields>,
        pub v1beta2: Option<Unused>,
        pub deprecated: Option<Unused>,
    }

    pub struct InitializationFields {
        pub provisioned: Option<Unused>,
    }

    pub struct CrdStatus {
        pub conditions: Option<Vec<super::config::Condition>>,
    }
}
