//! AzureCluster and AzureClusterIdentity

use super::{Endpoint, INFRASTRUCTURE_GROUP, Kind, Reference, Versioned};

versions!(V1Beta1 = "v1beta1");

pub static AZURE_CLUSTER: Versioned = Versioned {
    kind: Kind::new(INFRASTRUCTURE_GROUP, "v1beta1", "AzureCluster", "azureclusters"),
    versions: Version::NAMES,
};

pub static AZURE_CLUSTER_IDENTITY: Versioned = Versioned {
    kind: Kind::new(INFRASTRUCTURE_GROUP, "v1beta1", "AzureClusterIdentity", "azureclusteridentities"),
    versions: Version::NAMES,
};

exact! {
    pub struct Spec {
        pub control_plane_endpoint: Endpoint,
        pub location: String,
        pub resource_group: String,
        #[serde(rename = "subscriptionID")]
        pub subscription_id: Option<String>,
        pub azure_environment: String,
        pub identity_ref: Reference,
        pub network_spec: Network,
    }

    pub struct Network {
        pub vnet: Vnet,
        #[serde(rename = "nodeOutboundLB")]
        pub node_outbound_lb: Option<LoadBalancer>,
    }

    pub struct Vnet {
        pub name: String,
        pub resource_group: String,
    }

    pub struct LoadBalancer {
        pub name: String,
        pub backend_pool: BackendPool,
    }

    pub struct BackendPool {
        pub name: String,
    }

    pub struct IdentitySpec {
        pub r#type: &'static str,
        #[serde(rename = "clientID")]
        pub client_id: String,
        #[serde(rename = "tenantID")]
        pub tenant_id: String,
        pub client_secret: Option<SecretReference>,
        pub allowed_namespaces: Namespaces,
    }

    pub struct SecretReference {
        pub name: &'static str,
        pub namespace: &'static str,
    }

    pub struct Namespaces {
        pub list: Vec<&'static str>,
    }
}
