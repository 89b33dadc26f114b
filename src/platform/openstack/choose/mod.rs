//! The choice of network, subnets and router: a pure function of what was fetched.
//!
//! Every address of every server is a candidate. Each [`Rule`], strongest first, keeps only the
//! candidates that satisfy it, unless none does. More than one survivor is a tie, never a guess.

#[cfg(test)]
mod tests;

use std::{collections::BTreeSet, net::IpAddr};

use ipnet::IpNet;

use super::{
    hints::Hints,
    neutron::{Port, ROUTER_INTERFACES, Router, Subnet},
    servers::Server,
};
use crate::{
    platform::Notes,
    problem::{Problem, Reason},
    text,
};

#[derive(Clone, Debug, Default)]
pub struct Fetched {
    pub ports: Vec<Port>,
    pub subnets: Vec<Subnet>,
    pub interfaces: Vec<Port>,
    pub routers: Vec<Router>,
    pub external_networks: BTreeSet<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Layout {
    pub network: String,
    /// One per IP family, the primary first.
    pub subnets: Vec<String>,
    pub router: Option<String>,
    pub external_network: Option<String>,
    /// Every external network that the credentials see.
    pub external_networks: BTreeSet<String>,
}

/// One address of one server.
#[derive(Clone, Copy)]
struct Candidate<'a> {
    server: &'a Server,
    port: &'a Port,
    address: IpAddr,
    subnet_id: &'a str,
    /// `None` if the credentials cannot read it. It still competes, or a lesser one would win.
    subnet: Option<&'a Subnet>,
}

#[derive(Clone, Copy)]
enum Level {
    Network,
    Subnet,
}

#[derive(Clone, Copy)]
enum Rule {
    CarriesVip,
    HoldsVip,
    InMachineNetwork,
    SharedByAll,
}

pub fn layout(
    servers: &[Server],
    fetched: &Fetched,
    hints: &Hints,
    notes: &mut Notes,
) -> Result<Layout, Problem> {
    let all = candidates(servers, fetched);
    for server in servers.iter().filter(|&server| all.iter().all(|candidate| candidate.server != server)) {
        notes.evidence(format!("skipped {server}: Neutron shows no address for it"));
    }
    let chooser = Chooser { all: &all, hints };
    let network = chooser.network(notes)?;
    let subnets = chooser.subnets(network, notes)?;
    let (router, mut external_network) = route(&subnets, fetched, notes);
    if let Some(chosen) = &hints.choice.external_network {
        if !fetched.external_networks.contains(chosen) {
            return Err(not_offered("--external-network", chosen, &fetched.external_networks));
        }
        notes.evidence(format!("external network {chosen}: named by --external-network"));
        external_network = Some(chosen.clone());
    }
    Ok(Layout {
        network: network.into(),
        subnets: subnets.iter().map(|subnet| subnet.id.clone()).collect(),
        router,
        external_network,
        external_networks: fetched.external_networks.clone(),
    })
}

/// Sorted, so that the evidence is as independent of list order as the answer.
fn candidates<'a>(servers: &'a [Server], fetched: &'a Fetched) -> Vec<Candidate<'a>> {
    let mut all = Vec::new();
    for server in servers {
        for port in fetched.ports.iter().filter(|port| port.device_id == server.id) {
            all.extend(port.fixed_ips.iter().map(|ip| Candidate {
                server,
                port,
                address: ip.ip_address,
                subnet_id: &ip.subnet_id,
                subnet: fetched.subnets.iter().find(|subnet| subnet.id == ip.subnet_id),
            }));
        }
    }
    all.sort_by_key(|candidate| (&candidate.server.source, &candidate.port.id, candidate.address));
    all
}

struct Chooser<'a> {
    all: &'a [Candidate<'a>],
    hints: &'a Hints,
}

impl<'a> Chooser<'a> {
    fn network(&self, notes: &mut Notes) -> Result<&'a str, Problem> {
        let choice = &self.hints.choice;
        let mut field = self.all.to_vec();
        if let Some(id) = &choice.network {
            field.retain(|candidate| candidate.port.network_id == *id);
            if field.is_empty() {
                return Err(not_offered("--network", id, &Level::Network.ids(self.all)));
            }
        }
        for id in &choice.subnets {
            let named = field.iter().find(|candidate| candidate.subnet_id == id).map(|found| found.port);
            let named = named.ok_or_else(|| not_offered("--subnet", id, &Level::Subnet.ids(&field)))?;
            field.retain(|candidate| candidate.port.network_id == named.network_id);
        }
        let by_hand = choice.network.is_some() || !choice.subnets.is_empty();
        let rules = [Rule::CarriesVip, Rule::HoldsVip, Rule::InMachineNetwork, Rule::SharedByAll];
        Ok(&self.pick(Level::Network, field, if by_hand { &[] } else { &rules }, notes)?.port.network_id)
    }

    fn subnets(&self, network: &str, notes: &mut Notes) -> Result<Vec<&'a Subnet>, Problem> {
        let on_network: Vec<_> = self.all.iter().copied().filter(|c| c.port.network_id == network).collect();
        let named =
            |candidate: &Candidate<'_>| self.hints.choice.subnets.iter().any(|id| id == candidate.subnet_id);
        let mut subnets = Vec::new();
        for ipv6 in self.families(&on_network, named) {
            let mut field: Vec<_> =
                on_network.iter().copied().filter(|c| c.address.is_ipv6() == ipv6).collect();
            let mut rules =
                &[Rule::HoldsVip, Rule::CarriesVip, Rule::InMachineNetwork, Rule::SharedByAll][..];
            if field.iter().any(named) {
                field.retain(named);
                rules = &[];
            }
            let winner = self.pick(Level::Subnet, field, rules, notes)?;
            subnets.push(winner.subnet.ok_or_else(|| {
                Reason::SubnetUnreadable.because(format!(
                    "The control plane is on subnet {} of network {network}, which these credentials cannot read. \
                     Share the network with the cluster's project.",
                    winner.subnet_id
                ))
            })?);
        }
        Ok(subnets)
    }

    /// The families to pin, as "is IPv6". One that the cluster does not declare is left out, because
    /// SLAAC puts IPv6 addresses on the ports of IPv4 clusters too.
    fn families(&self, on_network: &[Candidate<'_>], named: impl Fn(&Candidate<'_>) -> bool) -> Vec<bool> {
        let present = |ipv6: &bool| on_network.iter().any(|candidate| candidate.address.is_ipv6() == *ipv6);
        let ranges = self.hints.machine_networks.iter().map(IpNet::addr);
        let declared = self.hints.vips.iter().copied().chain(ranges).map(|address| address.is_ipv6());
        let mut families: Vec<_> = declared.filter(present).collect();
        if families.is_empty() {
            families = [false, true].into_iter().filter(present).collect();
        }
        families.extend(on_network.iter().filter(|&candidate| named(candidate)).map(|c| c.address.is_ipv6()));
        let mut seen = BTreeSet::new();
        families.retain(|&family| seen.insert(family));
        families
    }

    /// With no rules, `field` was narrowed by hand.
    fn pick(
        &self,
        level: Level,
        mut field: Vec<Candidate<'a>>,
        rules: &[Rule],
        notes: &mut Notes,
    ) -> Result<Candidate<'a>, Problem> {
        let mut applied = Vec::new();
        for &rule in rules {
            let kept: Vec<_> = field.iter().copied().filter(|c| self.why(rule, level, c).is_some()).collect();
            if !kept.is_empty() {
                field = kept;
                applied.push(rule);
                if level.ids(&field).len() == 1 {
                    break;
                }
            }
        }
        let (Some(&winner), 1) = (field.first(), level.ids(&field).len()) else {
            return Err(level.tie(&field));
        };
        let mut why: Vec<_> = applied.into_iter().filter_map(|rule| self.why(rule, level, &winner)).collect();
        if why.is_empty() {
            why.push(if rules.is_empty() { "named on the command line" } else { "there is no other" }.into());
        }
        let Candidate { server, port, address, .. } = winner;
        notes.evidence(format!(
            "{} {}: {server} has {address} on port {}; {}",
            level.noun(),
            level.id(&winner),
            port.id,
            why.join("; ")
        ));
        Ok(winner)
    }

    /// How `candidate` satisfies `rule`, if it does.
    fn why(&self, rule: Rule, level: Level, candidate: &Candidate<'_>) -> Option<String> {
        let mut vips = self.hints.vips.iter();
        let holds = |vip: &IpAddr| candidate.subnet.is_some_and(|subnet| subnet.cidr.contains(vip));
        match rule {
            Rule::CarriesVip => {
                // A range such as 0.0.0.0/0 is common on any port, so it needs the subnet to agree.
                let allows = |vip: &IpAddr, pair: &str| match pair.parse::<IpNet>() {
                    Ok(range) => range == IpNet::from(*vip) || (range.contains(vip) && holds(vip)),
                    Err(_) => pair.parse() == Ok(*vip),
                };
                let pairs = candidate.port.allowed_address_pairs.as_deref().unwrap_or_default();
                let vip = vips.find(|vip| pairs.iter().any(|pair| allows(vip, &pair.ip_address)))?;
                Some(format!("the port may carry the API VIP {vip}"))
            }
            Rule::HoldsVip => {
                let vip = vips.find(|vip| holds(vip))?;
                Some(format!("its range {} holds the API VIP {vip}", candidate.subnet?.cidr))
            }
            Rule::InMachineNetwork => {
                let range =
                    self.hints.machine_networks.iter().find(|range| range.contains(&candidate.address))?;
                Some(format!("the address is in the machine network {range}"))
            }
            Rule::SharedByAll => {
                let is_on = |server| {
                    self.all.iter().any(|c| c.server == server && level.id(c) == level.id(candidate))
                };
                self.all
                    .iter()
                    .all(|other| is_on(other.server))
                    .then(|| "all control-plane servers share it".into())
            }
        }
    }
}

impl Level {
    fn noun(self) -> &'static str {
        match self {
            Self::Network => "network",
            Self::Subnet => "subnet",
        }
    }

    fn id<'a>(self, candidate: &Candidate<'a>) -> &'a str {
        match self {
            Self::Network => &candidate.port.network_id,
            Self::Subnet => candidate.subnet_id,
        }
    }

    fn ids<'a>(self, field: &[Candidate<'a>]) -> BTreeSet<&'a str> {
        field.iter().map(|candidate| self.id(candidate)).collect()
    }

    fn tie(self, field: &[Candidate<'_>]) -> Problem {
        let described = self.ids(field).into_iter().map(|id| {
            let subnets = field.iter().filter(|candidate| self.id(candidate) == id).filter_map(|c| c.subnet);
            let ranges: BTreeSet<_> = subnets.map(|subnet| subnet.cidr).collect();
            format!("{id} ({})", if ranges.is_empty() { "unreadable".into() } else { text::list(ranges) })
        });
        let noun = self.noun();
        let reason = match self {
            Self::Network => Reason::AmbiguousNetwork,
            Self::Subnet => Reason::AmbiguousSubnet,
        };
        reason.because(format!(
            "The control plane could be on any of the {noun}s {}. Choose one with `infracluster-controller plan \
             --{noun} ID | oc create -f -`.",
            text::list(described)
        ))
    }
}

fn not_offered(flag: &str, id: &str, offered: &BTreeSet<impl std::fmt::Display>) -> Problem {
    Reason::InvalidChoice
        .because(format!("{flag} {id} is not among the candidates: {}.", text::list(offered)))
}

/// The router that holds a subnet's gateway address, and its external network. Only ids that the
/// credentials can read are returned, because CAPO fetches each on every pass.
fn route(subnets: &[&Subnet], fetched: &Fetched, notes: &mut Notes) -> (Option<String>, Option<String>) {
    let external = |router: &Router| {
        let id = router.external_gateway_info.as_ref()?.network_id.as_ref()?;
        fetched.external_networks.get(id).cloned()
    };
    let gateways = subnets.iter().filter_map(|subnet| {
        let is_gateway = |port: &&Port| {
            ROUTER_INTERFACES.contains(&port.device_owner.as_str())
                && port
                    .fixed_ips
                    .iter()
                    .any(|ip| ip.subnet_id == subnet.id && Some(ip.ip_address) == subnet.gateway_ip)
        };
        let port = fetched.interfaces.iter().find(is_gateway)?;
        Some((subnet, port, fetched.routers.iter().find(|router| router.id == port.device_id)?))
    });
    let Some((subnet, port, router)) = gateways.min_by_key(|(.., router)| external(router).is_none()) else {
        notes.evidence(
            "no router and no external network: no readable router holds a subnet's gateway address",
        );
        return (None, None);
    };
    notes.evidence(format!(
        "router {}: its port {} is the gateway of subnet {}",
        router.id, port.id, subnet.id
    ));
    let external = external(router);
    notes.evidence(match &external {
        Some(id) => format!("external network {id}: the gateway of router {}", router.id),
        None => format!("no external network: router {} has no readable gateway", router.id),
    });
    (Some(router.id.clone()), external)
}
