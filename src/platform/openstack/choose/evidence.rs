//! Each subnet that the control plane might be on, with what speaks for it and against it.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
};

use ipnet::IpNet;

use super::{Fetched, Nic, few};
use crate::platform::openstack::{
    first_nic::{FirstNic, Known},
    hints::{Family, Hints, LoadBalancer},
    neutron::{Port, Subnet},
    servers::Server,
};

pub struct Candidate<'a> {
    pub id: &'a str,
    pub network: &'a str,
    pub network_name: Option<&'a str>,
    pub family: Family,
    /// `None` if the credentials cannot read it. It still competes, or a lesser one would win.
    pub subnet: Option<&'a Subnet>,
    /// Empty if no visible port of a server is on it.
    pub addresses: Vec<Address<'a>>,
    /// Each with its sentence.
    pub support: BTreeMap<Support, String>,
    /// A Machine whose providerSpec puts the first NIC on its network.
    pub first_nic_of: Option<String>,
    /// How the cluster's own statements rule it out: "does not hold the API VIP 10.0.0.5".
    pub objection: Option<String>,
}

/// One address of one server.
pub struct Address<'a> {
    pub server: &'a Server,
    pub nic: &'a Nic,
    pub ip: IpAddr,
    /// Whether the port's allowed address pairs let it carry the VIP.
    carries: Option<IpAddr>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Support {
    CarriesVip,
    HoldsVip,
    HasVipPort,
    InMachineNetwork,
    HasNode,
}

impl Support {
    pub fn is_from_the_vip(self) -> bool {
        matches!(self, Self::CarriesVip | Self::HoldsVip | Self::HasVipPort)
    }
}

/// In the order of their ids, so that the evidence is as independent of list order as the answer.
pub fn candidates<'a>(servers: &'a [Server], fetched: &'a Fetched, hints: &Hints) -> Vec<Candidate<'a>> {
    let mut all = BTreeMap::new();
    for subnet in fetched.subnets.values() {
        let candidate = Candidate::new(&subnet.id, &subnet.network_id, subnet.cidr.addr(), fetched);
        all.insert(subnet.id.as_str(), candidate);
    }
    let servers: BTreeMap<_, _> =
        servers.iter().filter_map(|server| Some((server.id.as_ref()?, server))).collect();
    for nic in &fetched.nics {
        let Some(server) = servers.get(&nic.server_id) else { continue };
        let allowed = Allowed::on(&nic.port, &hints.vips);
        for fixed in &nic.port.fixed_ips {
            let (id, ip) = (fixed.subnet_id.as_str(), fixed.ip_address);
            let candidate =
                all.entry(id).or_insert_with(|| Candidate::new(id, &nic.port.network_id, ip, fetched));
            let carries = allowed.vip_for(candidate);
            candidate.addresses.push(Address { server, nic, ip, carries });
        }
    }
    for port in fetched.vip_ports.values() {
        for fixed in port.fixed_ips.iter().filter(|fixed| hints.vips.contains(&fixed.ip_address)) {
            let (id, vip) = (fixed.subnet_id.as_str(), fixed.ip_address);
            let candidate =
                all.entry(id).or_insert_with(|| Candidate::new(id, &port.network_id, vip, fetched));
            candidate
                .support
                .insert(Support::HasVipPort, format!("port {} on it has the API VIP {vip}", port.id));
        }
    }
    mark_first_nics(&mut all, fetched, hints);
    let has_subports = fetched.nics.iter().any(|nic| nic.trunk_id.is_some());
    let unseen = unseen_first_nics(&all, fetched, hints);
    for candidate in all.values_mut() {
        candidate.addresses.sort_by_key(|address| (&address.server.source, &address.nic.port.id, address.ip));
        // The providerSpec knows better than the order of a Node's addresses which is the main one.
        let is_main = candidate.first_nic_of.is_some() && !has_subports;
        candidate
            .gather_support(hints, if is_main { &hints.node_addresses } else { &hints.primary_addresses });
        candidate.objection = candidate
            .objection_of_the_vip(hints)
            .or_else(|| candidate.objection_of_the_machine_networks(hints))
            .or_else(|| candidate.objection_of_the_nodes(hints))
            .or_else(|| candidate.objection_of_the_provider_spec(&unseen));
    }
    all.into_values().collect()
}

fn mark_first_nics(all: &mut BTreeMap<&str, Candidate<'_>>, fetched: &Fetched, hints: &Hints) {
    let mut machines = BTreeMap::new();
    for candidate in all.values() {
        if let Some(nic) = hints.first_nics.iter().find(|nic| candidate.is_named_by(nic, fetched)) {
            machines.entry(candidate.network).or_insert(&nic.machine);
        }
    }
    for candidate in all.values_mut() {
        candidate.first_nic_of = machines.get(candidate.network).copied().cloned();
    }
}

/// The Machines whose first NIC is none of their server's visible ports, by that server's id. If the Nodes show
/// that no port is hidden, or if nothing has that name, a providerSpec is only out of date.
fn unseen_first_nics<'h>(
    all: &BTreeMap<&str, Candidate<'_>>,
    fetched: &Fetched,
    hints: &'h Hints,
) -> BTreeMap<&'h str, &'h str> {
    let first =
        all.values().filter(|subnet| subnet.first_nic_of.is_some()).flat_map(|subnet| &subnet.addresses);
    let seen: BTreeSet<_> = first.map(|address| address.nic.server_id.as_str()).collect();
    let may_be_hidden = hints.node_addresses.is_empty() || fetched.lacks_a_port(hints);
    let can_exist = |nic: &&FirstNic| {
        nic.is_by_id()
            || !fetched.has_all_subnets
            || all.values().any(|subnet| subnet.is_named_by(nic, fetched))
    };
    let machines = hints.first_nics.iter().filter(can_exist);
    let machines = machines.filter_map(|nic| Some((nic.server_id.as_deref()?, nic.machine.as_str())));
    machines.filter(|(server, _)| may_be_hidden && !seen.contains(server)).collect()
}

impl<'a> Candidate<'a> {
    fn new(id: &'a str, network: &'a str, some_address: IpAddr, fetched: &'a Fetched) -> Self {
        Self {
            id,
            network,
            network_name: fetched.network_names.get(network).map(String::as_str),
            family: Family::of(some_address),
            subnet: fetched.subnets.get(id),
            addresses: Vec::new(),
            support: BTreeMap::new(),
            first_nic_of: None,
            objection: None,
        }
    }

    pub fn has_servers(&self) -> bool {
        !self.addresses.is_empty()
    }

    pub fn has(&self, support: Support) -> bool {
        self.support.contains_key(&support)
    }

    pub fn has_the_vip(&self) -> bool {
        self.support.keys().any(|support| support.is_from_the_vip())
    }

    /// The support that an administrator has declared: the VIP's and the machine networks'.
    pub fn declared_support(&self) -> impl Iterator<Item = Support> {
        self.support.keys().copied().filter(|&support| support != Support::HasNode)
    }

    fn is_named_by(&self, nic: &FirstNic, fetched: &Fetched) -> bool {
        let network = Known { id: self.network, labels: fetched.network_labels.get(self.network) };
        nic.is_on(network, Known { id: self.id, labels: self.subnet.map(|subnet| &subnet.labels) })
    }

    pub fn is_on_a_subport(&self) -> bool {
        self.addresses.iter().any(|address| address.nic.trunk_id.is_some())
    }

    pub fn range(&self) -> String {
        self.subnet.map_or("unreadable".into(), |subnet| subnet.cidr.to_string())
    }

    /// Those of `addresses` that its range holds.
    pub fn within<'s>(&self, addresses: &'s BTreeSet<IpAddr>) -> impl Iterator<Item = IpAddr> + use<'s> {
        let range = self.subnet.map(|subnet| subnet.cidr.network()..=subnet.cidr.broadcast());
        range.into_iter().flat_map(|range| addresses.range(range)).copied()
    }

    fn holds(&self, address: IpAddr) -> bool {
        self.subnet.is_some_and(|subnet| subnet.cidr.contains(&address))
    }

    /// One of `addresses` that is on it. Ranges can overlap, so where there are ports, they must match.
    pub fn find(&self, addresses: &BTreeSet<IpAddr>) -> Option<IpAddr> {
        if self.has_servers() {
            self.addresses.iter().map(|address| address.ip).find(|ip| addresses.contains(ip))
        } else {
            self.within(addresses).next()
        }
    }

    fn is_in(&self, range: &IpNet) -> bool {
        if self.has_servers() {
            self.addresses.iter().any(|address| range.contains(&address.ip))
        } else {
            self.subnet.is_some_and(|subnet| range.contains(&subnet.cidr) || subnet.cidr.contains(range))
        }
    }

    fn gather_support(&mut self, hints: &Hints, main_addresses: &BTreeSet<IpAddr>) {
        if let Some(vip) = self.addresses.iter().find_map(|address| address.carries) {
            self.support.insert(Support::CarriesVip, format!("a server's port may carry the API VIP {vip}"));
        }
        if let Some(vip) = hints.vips.iter().find(|&&vip| self.holds(vip)) {
            self.support
                .insert(Support::HoldsVip, format!("its range {} holds the API VIP {vip}", self.range()));
        }
        if let Some(range) = hints.machine_networks.iter().find(|range| self.is_in(range)) {
            self.support.insert(Support::InMachineNetwork, format!("it is in the machine network {range}"));
        }
        if let Some(address) = self.find(main_addresses) {
            self.support.insert(Support::HasNode, format!("a Node has the InternalIP {address}"));
        }
    }

    fn objection_of_the_vip(&self, hints: &Hints) -> Option<String> {
        let vip = hints.vips.iter().find(|&&vip| Family::of(vip) == self.family)?;
        let must_hold_it = hints.load_balancer == LoadBalancer::OpenShift && self.subnet.is_some();
        (must_hold_it && !self.has(Support::HoldsVip)).then(|| format!("does not hold the API VIP {vip}"))
    }

    fn objection_of_the_machine_networks(&self, hints: &Hints) -> Option<String> {
        let ranges = hints.machine_networks.iter().filter(|range| Family::of(range.addr()) == self.family);
        let ranges: Vec<_> = ranges.collect();
        if ranges.is_empty() || self.has(Support::InMachineNetwork) || self.is_unknown() {
            return None;
        }
        Some(format!("is outside the machineNetworks {}", few(ranges)))
    }

    /// A secondary InternalIP is enough only where the subnet holds the VIP.
    fn objection_of_the_nodes(&self, hints: &Hints) -> Option<String> {
        let is_listed = self.has(Support::HoldsVip) && self.find(&hints.node_addresses).is_some();
        if is_listed || self.has(Support::HasNode) || self.is_unknown() {
            return None;
        }
        let stated = hints.primary_addresses.iter().filter(|&&address| Family::of(address) == self.family);
        let stated: Vec<_> = stated.collect();
        (!stated.is_empty()).then(|| format!("has none of the Nodes' InternalIPs {}", few(stated)))
    }

    fn objection_of_the_provider_spec(&self, unseen: &BTreeMap<&str, &str>) -> Option<String> {
        let machine = self.addresses.iter().find_map(|address| unseen.get(address.nic.server_id.as_str()))?;
        Some(format!("is not the first network in the providerSpec of Machine {machine}"))
    }

    /// Only the VIP's port shows it, so there is neither a range nor an address to compare.
    fn is_unknown(&self) -> bool {
        self.subnet.is_none() && !self.has_servers()
    }
}

/// The VIPs that a port's allowed address pairs cover.
struct Allowed {
    by_name: Vec<IpAddr>,
    by_range: Vec<IpAddr>,
}

impl Allowed {
    fn on(port: &Port, vips: &[IpAddr]) -> Self {
        let parse = |text: &str| text.parse().ok().or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from));
        let pairs = port.allowed_address_pairs.iter().flatten();
        let ranges: Vec<IpNet> = pairs.filter_map(|pair| parse(&pair.ip_address)).collect();
        let covered = vips.iter().filter(|&vip| ranges.iter().any(|range| range.contains(vip)));
        let (by_name, by_range) = covered.partition(|&&vip| ranges.contains(&vip.into()));
        Self { by_name, by_range }
    }

    /// The Machine API puts the pairs on secondary ports too, and a range such as 0.0.0.0/0 is common
    /// on any port. So the subnet must agree or, if it cannot be read, the pair must name the VIP.
    fn vip_for(&self, candidate: &Candidate<'_>) -> Option<IpAddr> {
        if candidate.subnet.is_some() {
            self.by_name.iter().chain(&self.by_range).copied().find(|&vip| candidate.holds(vip))
        } else {
            self.by_name.iter().copied().find(|&vip| Family::of(vip) == candidate.family)
        }
    }
}
