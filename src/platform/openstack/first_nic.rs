//! Where a control-plane Machine's providerSpec puts its server's first NIC.
//!
//! `primarySubnet` is not read, since the Machine API ignores it.

use serde_json::Value;

use super::{neutron::Labels, servers};
use crate::platform::Host;

#[derive(Clone, Debug)]
pub struct FirstNic {
    pub machine: String,
    /// `None` until there is a providerID.
    pub server_id: Option<String>,
    place: Place,
}

#[derive(Clone, Debug)]
enum Place {
    Network(Selector),
    Subnet(Selector),
}

/// A filter's other criteria are left out, so this matches at least what the Machine API would.
#[derive(Clone, Debug)]
enum Selector {
    Id(String),
    Filter { name: Option<String>, tags: Vec<String> },
}

/// A network or a subnet, with its labels if the credentials can read them.
#[derive(Clone, Copy)]
pub struct Known<'a> {
    pub id: &'a str,
    pub labels: Option<&'a Labels>,
}

impl FirstNic {
    /// `None` if the providerSpec does not say, or not in a way that is understood here.
    pub fn of(machine: &Host) -> Option<Self> {
        let spec = &machine.provider_spec;
        let place = if let Some(network) = spec.pointer("/networks/0") {
            let subnet = || Selector::of(network.pointer("/subnets/0")?).map(Place::Subnet);
            Selector::of(network).map(Place::Network).or_else(subnet)?
        } else {
            let id = |pointer| text(spec, pointer).map(Selector::Id);
            let subnet = || id("/ports/0/fixedIPs/0/subnetID").map(Place::Subnet);
            id("/ports/0/networkID").map(Place::Network).or_else(subnet)?
        };
        let server_id = servers::parse(&machine.provider_id).map(|(_, id)| id);
        Some(Self { machine: machine.name.clone(), server_id, place })
    }

    pub fn needs_the_networks_labels(&self) -> bool {
        matches!(self.place, Place::Network(Selector::Filter { .. }))
    }

    /// An id outlasts a renaming, and also names what the credentials cannot read.
    pub fn is_by_id(&self) -> bool {
        matches!(self.place, Place::Network(Selector::Id(_)) | Place::Subnet(Selector::Id(_)))
    }

    pub fn is_on(&self, network: Known<'_>, subnet: Known<'_>) -> bool {
        match &self.place {
            Place::Network(selector) => selector.matches(network),
            Place::Subnet(selector) => selector.matches(subnet),
        }
    }
}

impl Selector {
    fn of(reference: &Value) -> Option<Self> {
        if let Some(id) = text(reference, "/uuid").or_else(|| text(reference, "/filter/id")) {
            return Some(Self::Id(id));
        }
        let name = text(reference, "/filter/name");
        let tags = text(reference, "/filter/tags").unwrap_or_default();
        let tags: Vec<_> = tags.split(',').filter(|tag| !tag.is_empty()).map(String::from).collect();
        (name.is_some() || !tags.is_empty()).then_some(Self::Filter { name, tags })
    }

    fn matches(&self, known: Known<'_>) -> bool {
        match self {
            Self::Id(id) => id.eq_ignore_ascii_case(known.id),
            Self::Filter { name, tags } => known.labels.is_some_and(|labels| {
                let has = |tag: &String| labels.tags.iter().flatten().any(|theirs| theirs == tag);
                (name.is_none() || *name == labels.name) && tags.iter().all(has)
            }),
        }
    }
}

fn text(value: &Value, pointer: &str) -> Option<String> {
    value.pointer(pointer)?.as_str().filter(|text| !text.is_empty()).map(Into::into)
}
