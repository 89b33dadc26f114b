//! OpenStack. Nothing in the cluster records its network, so it is found from the servers' ports.
//!
//! `clouds` reads clouds.yaml, `keystone` logs in, `discover` asks `neutron`, and `choose` and `spec`
//! decide without any I/O.

mod ask;
mod bastion;
mod choose;
mod client;
mod clouds;
mod compare;
mod connection;
mod discover;
mod first_nic;
mod hints;
mod identity;
mod keystone;
mod looks;
mod neutron;
mod origin;
mod servers;
mod service;
mod spec;
#[cfg(test)]
mod tests;
mod transport;
mod trust;
mod workers;

use serde_json::json;

use super::machines::{Defaulting, Rules, provider_kind};
use super::{CloudNeed, Compare, Identities, Needs, Platform, Render, SecretName};
use crate::api::{
    self,
    openstack::{OPENSTACK_CLUSTER, Version},
};
use clouds::cloud_name;
use connection::Connection;
use keystone::Session;
use neutron::NEUTRON;
#[cfg(feature = "tenant")]
pub use workers::cloud::tenant;

pub static PLATFORM: Platform = Platform {
    machines: &MACHINES,
    name: "OpenStack",
    infra_cluster: &OPENSTACK_CLUSTER,
    first_release: super::OLDEST_RELEASE,
    capability: super::CLOUD_CREDENTIAL,
    needs: Needs { secrets: &[CREDENTIALS], hosts: true, cloud: CloudNeed::Access, ..Needs::NOTHING },
    stand_ins: &[MACHINE_API_CREDENTIALS, ROOT_CREDENTIALS],
    render: Render::AsksTheCloud(|inputs, version, diagnostics| {
        Box::pin(ask::plan(inputs, version, diagnostics))
    }),
    // Machines need the network that CAPO puts into the status.
    externally_managed: false,
    companions: &[],
    dangers: spec::dangers,
    webhook_defaults: || json!({}),
    compare: Compare::Own(|inputs, spec, version, diagnostics| {
        Box::pin(ask::compare(inputs, spec, version, diagnostics))
    }),
    provider: "capo-controller-manager",
    identities: Some(Identities { own: identity::own, named_by: identity::named_by }),
    // The Go original.
    other_creator: Some("capo-infracluster-controller"),
    creating_can_harm: |version| version.parse() == Ok(Version::V1Alpha7),
    keeps_its_identity: true,
    workers: Some(&workers::SUPPORT),
};

static MACHINES: Rules = Rules {
    spec_kind: "OpenstackProviderSpec",
    kinds: Some([
        provider_kind("OpenStackMachine", "openstackmachines"),
        provider_kind("OpenStackMachineTemplate", "openstackmachinetemplates"),
    ]),
    running: &["ACTIVE"],
    dead: &["ERROR", "DELETED"],
    size: &[("flavor", ""), ("flavor.filter.name", "")],
    zone: &["availabilityZone"],
    defaults: Defaulting::None,
    set_by_presence: &[
        "networks.portSecurity",
        "ports.portSecurity",
        "ports.disablePortSecurity",
        "ports.enablePortSecurity",
        "ports.adminStateUp",
        "ports.trunk",
    ],
    maps: &["serverMetadata", "networks.profile", "ports.profile"],
    unordered: &[
        "tags",
        "securityGroups",
        "serverMetadata",
        "networks.portTags",
        "networks.subnets.portTags",
        "ports.tags",
        "ports.securityGroups",
        "ports.allowedAddressPairs",
    ],
    ..Rules::USUAL
};

pub const CREDENTIALS: SecretName =
    SecretName { namespace: api::NAMESPACE, name: "openstack-cloud-credentials" };
const MACHINE_API_CREDENTIALS: SecretName = SecretName { namespace: api::machine::NAMESPACE, ..CREDENTIALS };
const ROOT_CREDENTIALS: SecretName = SecretName { namespace: "kube-system", name: "openstack-credentials" };
