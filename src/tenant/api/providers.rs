//! The Cluster API providers that classes are made of, and their kinds at the version to write where
//! no CRD tells.

use crate::api::{INFRASTRUCTURE_GROUP as INFRASTRUCTURE, Kind, cluster::CLUSTER};

const CORE: &str = CLUSTER.kind.group;
const BOOTSTRAP: &str = "bootstrap.cluster.x-k8s.io";
const CONTROL_PLANE: &str = "controlplane.cluster.x-k8s.io";

// The versions of each provider's templates. Those of Cluster API's own kinds are the Cluster's.

pub mod kubeadm {
    versions!(V1Beta1 = "v1beta1", V1Beta2 = "v1beta2");
}

pub mod kamaji {
    versions!(V1Alpha1 = "v1alpha1", V1Alpha2 = "v1alpha2");
}

pub mod openstack {
    versions!(V1Beta1 = "v1beta1", V1Beta2 = "v1beta2");
}

pub mod metal3 {
    versions!(V1Beta1 = "v1beta1", V1Beta2 = "v1beta2");
}

/// A CRD's label with this prefix names a version of the contract that its provider keeps.
pub const CONTRACT_LABEL: &str = "cluster.x-k8s.io/";

pub const CLUSTER_CLASS: Kind = beta(CORE, "ClusterClass", "clusterclasses");
pub const MACHINE_DEPLOYMENT: Kind = beta(CORE, "MachineDeployment", "machinedeployments");
pub const RESOURCE_SET: Kind = beta("addons.cluster.x-k8s.io", "ClusterResourceSet", "clusterresourcesets");
pub const KUBEADM_CONFIG_TEMPLATE: Kind = beta(BOOTSTRAP, "KubeadmConfigTemplate", "kubeadmconfigtemplates");
pub const KUBEADM_CONTROL_PLANE_TEMPLATE: Kind =
    beta(CONTROL_PLANE, "KubeadmControlPlaneTemplate", "kubeadmcontrolplanetemplates");
pub const DATA_STORE: Kind = Kind::new("kamaji.clastix.io", "v1alpha1", "DataStore", "datastores");
pub const KAMAJI_TEMPLATE: Kind =
    Kind::new(CONTROL_PLANE, "v1alpha2", "KamajiControlPlaneTemplate", "kamajicontrolplanetemplates");
/// Not at the newest version, into which Kamaji cannot write its address.
pub const OPENSTACK_CLUSTER_TEMPLATE: Kind =
    Kind::new(INFRASTRUCTURE, "v1beta1", "OpenStackClusterTemplate", "openstackclustertemplates");
pub const OPENSTACK_MACHINE_TEMPLATE: Kind =
    Kind::new(INFRASTRUCTURE, "v1beta1", "OpenStackMachineTemplate", "openstackmachinetemplates");
pub const METAL3_CLUSTER_TEMPLATE: Kind =
    beta(INFRASTRUCTURE, "Metal3ClusterTemplate", "metal3clustertemplates");
pub const METAL3_MACHINE_TEMPLATE: Kind =
    beta(INFRASTRUCTURE, "Metal3MachineTemplate", "metal3machinetemplates");
pub const METAL3_DATA_TEMPLATE: Kind = beta(INFRASTRUCTURE, "Metal3DataTemplate", "metal3datatemplates");

pub struct Provider {
    /// As `--api-version` takes it.
    pub name: &'static str,
    /// The versions that we can write, oldest first.
    pub versions: &'static [&'static str],
    /// The oldest release that has every field we write.
    pub release: &'static str,
    /// What we write, and what Cluster API makes from that.
    pub kinds: &'static [Kind],
}

pub static ALL: &[&Provider] = &[&CLUSTER_API, &KUBEADM, &KAMAJI, &OPENSTACK, &METAL3];

pub static CLUSTER_API: Provider = Provider {
    name: "cluster-api",
    versions: CLUSTER.versions,
    release: "Cluster API",
    kinds: &[
        beta(CORE, CLUSTER.kind.name, CLUSTER.kind.plural),
        CLUSTER_CLASS,
        MACHINE_DEPLOYMENT,
        RESOURCE_SET,
    ],
};

static KUBEADM: Provider = Provider {
    name: "kubeadm",
    versions: kubeadm::Version::NAMES,
    release: "Cluster API's kubeadm providers",
    kinds: &[
        KUBEADM_CONFIG_TEMPLATE,
        KUBEADM_CONTROL_PLANE_TEMPLATE,
        beta(BOOTSTRAP, "KubeadmConfig", "kubeadmconfigs"),
        beta(CONTROL_PLANE, "KubeadmControlPlane", "kubeadmcontrolplanes"),
    ],
};

static KAMAJI: Provider = Provider {
    name: "kamaji",
    versions: kamaji::Version::NAMES,
    release: "Kamaji, with its control plane provider v0.10 or later",
    kinds: &[
        KAMAJI_TEMPLATE,
        Kind::new(CONTROL_PLANE, "v1alpha2", "KamajiControlPlane", "kamajicontrolplanes"),
    ],
};

static OPENSTACK: Provider = Provider {
    name: "openstack",
    versions: openstack::Version::NAMES,
    release: "the OpenStack provider v0.11 or later",
    kinds: &[
        OPENSTACK_CLUSTER_TEMPLATE,
        OPENSTACK_MACHINE_TEMPLATE,
        Kind::new(INFRASTRUCTURE, "v1beta1", "OpenStackCluster", "openstackclusters"),
        Kind::new(INFRASTRUCTURE, "v1beta1", "OpenStackMachine", "openstackmachines"),
    ],
};

static METAL3: Provider = Provider {
    name: "metal3",
    versions: metal3::Version::NAMES,
    release: "the Metal3 provider v1.10 or later",
    kinds: &[
        METAL3_CLUSTER_TEMPLATE,
        METAL3_MACHINE_TEMPLATE,
        METAL3_DATA_TEMPLATE,
        beta(INFRASTRUCTURE, "Metal3Cluster", "metal3clusters"),
        beta(INFRASTRUCTURE, "Metal3Machine", "metal3machines"),
    ],
};

const fn beta(group: &'static str, name: &'static str, plural: &'static str) -> Kind {
    Kind::new(group, "v1beta2", name, plural)
}
