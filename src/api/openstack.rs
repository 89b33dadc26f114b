//! OpenStackCluster. No type here has a field that makes the provider create anything.

use super::{Endpoint, INFRASTRUCTURE_GROUP, Kind, Reference, Versioned};

versions!(V1Alpha7 = "v1alpha7", V1Beta1 = "v1beta1", V1Beta2 = "v1beta2");

pub static OPENSTACK_CLUSTER: Versioned = Versioned {
    kind: Kind::new(INFRASTRUCTURE_GROUP, "v1beta1", "OpenStackCluster", "openstackclusters"),
    versions: Version::NAMES,
};

pub static OPENSTACK_MACHINE_TEMPLATE: Versioned = Versioned {
    kind: Kind::new(INFRASTRUCTURE_GROUP, "v1beta1", "OpenStackMachineTemplate", "openstackmachinetemplates"),
    versions: Version::NAMES,
};
pub static OPENSTACK_MACHINE: Versioned = Versioned {
    kind: Kind::new(INFRASTRUCTURE_GROUP, "v1beta1", "OpenStackMachine", "openstackmachines"),
    versions: Version::NAMES,
};
/// CAPO makes one for each OpenStackMachine, from OpenShift 4.18.
pub static OPENSTACK_SERVER: Versioned = Versioned {
    kind: Kind::new(INFRASTRUCTURE_GROUP, "v1alpha1", "OpenStackServer", "openstackservers"),
    versions: &["v1alpha1"],
};

exact! {
    pub struct ById {
        pub id: String,
    }

    /// The fields that every version spells alike.
    pub struct Common {
        pub control_plane_endpoint: Endpoint,
        pub network: ById,
        pub router: Option<ById>,
        pub tags: Vec<String>,
    }

    pub struct V1Alpha7 {
        #[serde(flatten)]
        pub common: Common,
        pub cloud_name: String,
        pub identity_ref: Reference,
        pub subnet: Option<ById>,
        pub external_network_id: Option<String>,
        #[serde(rename = "disableAPIServerFloatingIP")]
        pub disable_api_server_floating_ip: bool,
    }

    pub struct V1Beta1 {
        #[serde(flatten)]
        pub common: Common,
        pub identity_ref: IdentityRef,
        pub subnets: Vec<ById>,
        pub external_network: Option<ById>,
        pub disable_external_network: Option<bool>,
        #[serde(rename = "disableAPIServerFloatingIP")]
        pub disable_api_server_floating_ip: bool,
    }

    pub struct IdentityRef {
        pub name: String,
        pub cloud_name: String,
    }

    pub struct V1Beta2 {
        #[serde(flatten)]
        pub common: Common,
        pub identity_ref: IdentityRef,
        pub subnets: Vec<ById>,
        pub external_network: Option<ById>,
        pub enable_external_network: Option<bool>,
        pub api_server: ApiServer,
    }

    pub struct ApiServer {
        #[serde(rename = "enableFloatingIP")]
        pub enable_floating_ip: bool,
    }
}
