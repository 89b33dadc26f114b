//! A Machine API providerSpec, made into a CAPO template that boots the same server.
//!
//! `convert` reads it into a [`Worker`], `cloud` checks and resolves what that names, and `render` writes it at the
//! cluster's API version.

pub(super) mod cloud;
mod convert;
mod faults;
mod render;
mod support;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use crate::object::names::Labels;
use crate::platform::fields::{Switch, distinct};
pub use support::SUPPORT;

/// What a providerSpec asks for, in neither API's spelling.
#[derive(Clone, Debug, Default)]
pub struct Worker {
    pub server: Server,
    pub zone: Option<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Server {
    pub flavor: String,
    pub image: String,
    pub key_name: Option<String>,
    /// In the order of the NICs.
    pub ports: Vec<Port>,
    pub trunk: bool,
    pub tags: Vec<String>,
    pub metadata: Labels,
    pub config_drive: bool,
    pub root_volume: Option<(u32, Volume)>,
    pub block_devices: Vec<BlockDevice>,
    pub group: Option<Reference>,
}

#[derive(Clone, Debug, Default)]
pub struct Port {
    /// The field that it comes from, for messages.
    pub origin: String,
    /// `None` leaves it to the subnet.
    pub network: Option<Reference>,
    pub fixed_ips: Vec<FixedIp>,
    pub security_groups: Vec<Reference>,
    /// `None` leaves it to the network.
    pub security: Option<Switch>,
    /// `None` leaves it to the server.
    pub trunk: Option<Switch>,
    pub admin_state: Option<Switch>,
    pub address_pairs: Vec<AddressPair>,
    pub name_suffix: Option<String>,
    pub description: Option<String>,
    pub mac_address: Option<String>,
    pub tags: Vec<String>,
    pub vnic_type: Option<String>,
    pub ovs_hardware_offload: bool,
    pub trusted_vf: bool,
}

#[derive(Clone, Debug)]
pub struct FixedIp {
    pub subnet: Reference,
    pub address: Option<String>,
}

#[derive(Clone, Debug)]
pub struct AddressPair {
    pub ip_address: String,
    pub mac_address: Option<String>,
}

#[derive(Clone, Debug)]
pub struct BlockDevice {
    pub name: String,
    pub size_gib: u32,
    /// `None` for a disk on the hypervisor.
    pub volume: Option<Volume>,
}

#[derive(Clone, Debug)]
pub struct Volume {
    pub r#type: Option<String>,
    /// `None` means the server's.
    pub zone: Option<String>,
}

/// Something in the cloud.
#[derive(Clone, Debug, PartialEq)]
pub enum Reference {
    Id(String),
    /// Never empty.
    Filter(BTreeMap<Criterion, String>),
}

/// What a filter can ask of a network, subnet or security group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Criterion {
    Name,
    Description,
    Project,
    Tags,
    TagsAny,
    NotTags,
    NotTagsAny,
    IpVersion,
    Gateway,
    Cidr,
    Ipv6AddressMode,
    Ipv6RaMode,
}

/// What one [`Criterion`] is called.
pub struct Spelling {
    /// In the Machine API, and in CAPO's v1alpha7.
    pub machine_api: &'static str,
    /// In CAPO from v1beta1.
    pub capo: &'static str,
    pub neutron: &'static str,
}

impl Criterion {
    pub const COMMON: &[Self] = &[
        Self::Name,
        Self::Description,
        Self::Project,
        Self::Tags,
        Self::TagsAny,
        Self::NotTags,
        Self::NotTagsAny,
    ];
    pub const SUBNET_ONLY: &[Self] =
        &[Self::IpVersion, Self::Gateway, Self::Cidr, Self::Ipv6AddressMode, Self::Ipv6RaMode];

    pub fn spelling(self) -> Spelling {
        let [machine_api, capo, neutron] = match self {
            Self::Name => ["name", "name", "name"],
            Self::Description => ["description", "description", "description"],
            Self::Project => ["projectId", "projectID", "project_id"],
            Self::Tags => ["tags", "tags", "tags"],
            Self::TagsAny => ["tagsAny", "tagsAny", "tags-any"],
            Self::NotTags => ["notTags", "notTags", "not-tags"],
            Self::NotTagsAny => ["notTagsAny", "notTagsAny", "not-tags-any"],
            Self::IpVersion => ["ipVersion", "ipVersion", "ip_version"],
            Self::Gateway => ["gateway_ip", "gatewayIP", "gateway_ip"],
            Self::Cidr => ["cidr", "cidr", "cidr"],
            Self::Ipv6AddressMode => ["ipv6AddressMode", "ipv6AddressMode", "ipv6_address_mode"],
            Self::Ipv6RaMode => ["ipv6RaMode", "ipv6RAMode", "ipv6_ra_mode"],
        };
        Spelling { machine_api, capo, neutron }
    }
}

impl Worker {
    /// The root volume, and then the others.
    pub fn volumes(&self) -> impl Iterator<Item = &Volume> {
        let root = self.server.root_volume.iter().map(|(_, volume)| volume);
        root.chain(self.server.block_devices.iter().filter_map(|device| device.volume.as_ref()))
    }
}

impl Reference {
    pub fn by_name(name: String) -> Self {
        Self::Filter([(Criterion::Name, name)].into())
    }
}

impl std::fmt::Display for Reference {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Id(id) => write!(f, "with the id {id}"),
            Self::Filter(filter) => {
                let parts = filter
                    .iter()
                    .map(|(criterion, value)| format!("{} {value:?}", criterion.spelling().machine_api));
                write!(f, "with {}", parts.collect::<Vec<_>>().join(" and "))
            }
        }
    }
}
