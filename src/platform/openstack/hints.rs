//! What the cluster says about its own addresses.

use std::{collections::BTreeSet, fmt, net::IpAddr};

use ipnet::IpNet;

use super::{first_nic::FirstNic, origin::Origin};
use crate::{
    api::{Endpoint, config::API_PORT},
    platform::{Choice, Inputs, internal_endpoint},
    report::{
        diagnostics::Diagnostics,
        problem::{Problem, Reason},
    },
};

#[derive(Clone, Debug)]
pub struct Hints {
    pub endpoint: Endpoint,
    /// The primary family first.
    pub vips: Vec<IpAddr>,
    pub load_balancer: LoadBalancer,
    pub machine_networks: Vec<IpNet>,
    /// Every InternalIP. A Node may list those of its secondary networks too.
    pub node_addresses: BTreeSet<IpAddr>,
    /// Each Node's first InternalIP of each family, of those that `machine_networks` allow.
    pub primary_addresses: BTreeSet<IpAddr>,
    /// Those that the network must have, the primary first.
    pub families: Vec<Family>,
    /// Of the Machines that say.
    pub first_nics: Vec<FirstNic>,
    pub choice: Choice,
    /// For a message that doubts their project or region.
    pub credentials: Origin,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LoadBalancer {
    /// keepalived holds the VIP on the nodes' own subnet.
    OpenShift,
    /// The VIP can be anywhere.
    UserManaged,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Family {
    V4,
    V6,
}

impl Family {
    pub const ALL: [Self; 2] = [Self::V4, Self::V6];

    pub fn of(address: IpAddr) -> Self {
        if address.is_ipv4() { Self::V4 } else { Self::V6 }
    }
}

impl fmt::Display for Family {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::V4 => "IPv4",
            Self::V6 => "IPv6",
        })
    }
}

impl Hints {
    pub fn new(inputs: &Inputs, diagnostics: &mut Diagnostics) -> Result<Self, Problem> {
        let status = inputs.infrastructure.platform_status.openstack.clone().unwrap_or_default();
        let mut vips = parse::<IpAddr>("apiServerInternalIPs", &status.api_server_internal_ips)?;
        if vips.is_empty() {
            vips = parse("apiServerInternalIP", &[status.api_server_internal_ip])?;
        }
        let (endpoint, source) = match vips.first() {
            Some(vip) => (Endpoint { host: vip.to_string(), port: API_PORT }, "the first API VIP"),
            None => {
                (internal_endpoint(&inputs.infrastructure)?, "apiServerInternalURI, as there is no API VIP")
            }
        };
        diagnostics.evidence(format!("endpoint {} port {}: {source}", endpoint.host, endpoint.port));
        let load_balancer = match status.load_balancer.unwrap_or_default().r#type.as_str() {
            "UserManaged" => LoadBalancer::UserManaged,
            _ => LoadBalancer::OpenShift,
        };
        let machine_networks = parse("machineNetworks", &status.machine_networks)?;
        let primary = inputs.nodes.iter().flat_map(|node| primary(&node.internal_ips, &machine_networks));
        let node_addresses: Vec<_> =
            inputs.nodes.iter().flat_map(|node| &node.internal_ips).copied().collect();
        Ok(Self {
            endpoint,
            families: families(&vips, &machine_networks, &node_addresses),
            primary_addresses: primary.collect(),
            node_addresses: node_addresses.into_iter().collect(),
            vips,
            load_balancer,
            machine_networks,
            first_nics: inputs.machines.iter().filter_map(FirstNic::of).collect(),
            choice: inputs.choice.clone(),
            credentials: Origin::of(inputs),
        })
    }

    /// Whether a subnet can be recognised by its range alone.
    pub fn locates_the_nodes(&self) -> bool {
        let vip_does = self.load_balancer == LoadBalancer::OpenShift && !self.vips.is_empty();
        vip_does || !self.node_addresses.is_empty()
    }
}

fn primary(addresses: &[IpAddr], machine_networks: &[IpNet]) -> impl Iterator<Item = IpAddr> {
    Family::ALL.into_iter().filter_map(|family| {
        let mut of_family = addresses.iter().copied().filter(|&address| Family::of(address) == family);
        let first = of_family.clone().next();
        of_family.find(|address| machine_networks.iter().any(|range| range.contains(address))).or(first)
    })
}

/// The Nodes add a family only if they have none of the declared ones, because SLAAC gives the Nodes
/// of IPv4 clusters IPv6 addresses too.
fn families(vips: &[IpAddr], machine_networks: &[IpNet], node_addresses: &[IpAddr]) -> Vec<Family> {
    let mut families = Vec::new();
    for address in vips.iter().copied().chain(machine_networks.iter().map(IpNet::addr)) {
        if !families.contains(&Family::of(address)) {
            families.push(Family::of(address));
        }
    }
    if !node_addresses.iter().any(|&address| families.contains(&Family::of(address))) {
        families.extend(node_addresses.first().copied().map(Family::of));
    }
    families
}

fn parse<T: std::str::FromStr>(field: &str, values: &[String]) -> Result<Vec<T>, Problem> {
    let invalid = |value| {
        Reason::InfrastructureInvalid.because(format!(
            "Infrastructure cluster has the invalid value {value:?} in status.platformStatus.openstack.{field}. \
             Correct it."
        ))
    };
    let values = values.iter().map(|value| value.trim()).filter(|value| !value.is_empty());
    values.map(|value| value.parse().map_err(|_| invalid(value))).collect()
}
