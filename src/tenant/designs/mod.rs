//! The ClusterClasses that we can render, and what the tenant commands must know of each.

pub mod cloud;
mod discoverable;
pub mod metal3;
mod openstack;

pub use discoverable::Discoverable;
pub use openstack::{
    DISK_IN_ZONE, NODE_CIDR, SecretFault, WORKER_ROOT_DISK, bad_pairings, secret_fault, secret_name,
};

use crate::{
    report::error::Error,
    tenant::{
        api::providers::{
            KAMAJI_TEMPLATE, KUBEADM_CONTROL_PLANE_TEMPLATE, METAL3_CLUSTER_TEMPLATE,
            OPENSTACK_CLUSTER_TEMPLATE,
        },
        parts::{ClassBuilder, Installed, values::Fixed},
    },
};

/// The variables that name an image, and so hold it through a change of the Kubernetes version.
pub const IMAGE_VARIABLES: [&str; 2] = [openstack::WORKER_IMAGE, metal3::IMAGE_URL];

/// Of all our classes.
pub fn fixed_variables(installed: &Installed) -> Vec<Fixed> {
    let endpoint = Fixed {
        variable: metal3::ENDPOINT,
        field: "/controlPlaneEndpoint",
        reason: "the certificates and every Node name it",
    };
    openstack::fixed_variables(installed).into_iter().chain([endpoint]).collect()
}

/// The classes that we can render.
#[derive(Clone, Copy, PartialEq)]
pub enum Design {
    OpenStackKamaji,
    Metal3,
    Metal3Kamaji,
}

impl Design {
    pub const ALL: [Self; 3] = [Self::OpenStackKamaji, Self::Metal3, Self::Metal3Kamaji];

    /// The class's name unless it is given another.
    pub fn name(self) -> &'static str {
        match self {
            Self::OpenStackKamaji => "openstack-kamaji",
            Self::Metal3 => "metal3",
            Self::Metal3Kamaji => "metal3-kamaji",
        }
    }

    /// Of the templates of its InfraCluster and its control plane.
    pub fn kinds(self) -> (&'static str, &'static str) {
        match self {
            Self::OpenStackKamaji => (OPENSTACK_CLUSTER_TEMPLATE.name, KAMAJI_TEMPLATE.name),
            Self::Metal3 => (METAL3_CLUSTER_TEMPLATE.name, KUBEADM_CONTROL_PLANE_TEMPLATE.name),
            Self::Metal3Kamaji => (METAL3_CLUSTER_TEMPLATE.name, KAMAJI_TEMPLATE.name),
        }
    }

    pub fn discoverable(self) -> Option<&'static Discoverable> {
        (self == Self::OpenStackKamaji).then_some(&openstack::DISCOVERABLE)
    }

    pub fn builder(self, installed: &Installed) -> Result<ClassBuilder, Error> {
        match self {
            Self::OpenStackKamaji => openstack::with_kamaji(installed),
            Self::Metal3 => metal3::with_kubeadm(installed),
            Self::Metal3Kamaji => metal3::with_kamaji(installed),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{api::UnknownVersion, tenant::parts::Pin};

    /// As 0.3.0 named them. A name ends in the template's hash, and another hash replaces the machines.
    #[test]
    fn the_templates_keep_their_names() {
        let old = "cluster-api=v1beta1,kubeadm=v1beta1,kamaji=v1alpha1,openstack=v1beta1,metal3=v1beta1";
        let new = "cluster-api=v1beta2,kubeadm=v1beta2,kamaji=v1alpha2,openstack=v1beta2,metal3=v1beta2";
        let mut names = Vec::new();
        for design in Design::ALL {
            for pins in [old, new] {
                let installed = Installed::offline(pins.split(',').map(|pin| pin.parse().unwrap()).collect());
                let mut objects =
                    design.builder(&installed).unwrap().render(design.name(), &installed).unwrap();
                objects.pop();
                names.extend(
                    objects.iter().map(|template| format!("{} {}", template.kind.version, template.name)),
                );
            }
        }
        assert_eq!(names, include_str!("template-names.txt").lines().collect::<Vec<_>>());
    }

    #[test]
    fn a_version_that_we_do_not_know_is_an_error_and_gets_no_other_versions_shape() {
        for provider in ["cluster-api", "kubeadm", "kamaji", "openstack", "metal3"] {
            let installed = Installed::offline(vec![Pin { provider, version: "v9" }]);
            let render = |design: Design| design.builder(&installed)?.render("c", &installed);
            let error = Design::ALL.into_iter().find_map(|design| render(design).err());
            assert_eq!(error, Some(UnknownVersion("v9".into()).into()), "{provider}");
        }
    }
}
