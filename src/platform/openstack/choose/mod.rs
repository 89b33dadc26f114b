//! The choice of network and subnets: a pure function of what was fetched.
//!
//! Every subnet is a candidate, with [`evidence`] for and against it. One objection rules it out. Of
//! the rest, the winner must have every kind of support that any other has. Anything else is a tie,
//! never a guess. The work is linear in the size of the replies, but for sorting.

mod evidence;
mod field;
pub mod route;

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt::Display,
};

use super::{
    hints::{Family, Hints},
    looks::Basis,
    neutron::{Labels, Port, Subnet},
    servers::Server,
};
use crate::{
    report::{
        diagnostics::Diagnostics,
        problem::{Problem, Reason},
    },
    text::message,
};
use evidence::{Candidate, Support};
use field::{Field, Level, prefer};

const NAME_A_NETWORK: &str = "--network ID";

#[derive(Debug, Default)]
pub struct Fetched {
    /// The credentials' project.
    pub project_id: String,
    pub nics: Vec<Nic>,
    /// By id, as are the subnets. Fetched only where the servers' ports do not show the network.
    pub vip_ports: BTreeMap<String, Port>,
    pub subnets: BTreeMap<String, Subnet>,
    /// `subnets` has all that the credentials can read.
    pub has_all_subnets: bool,
    /// The subnets of the servers' ports whose gateway is a router.
    pub routed: BTreeSet<String>,
    /// Fetched only where a providerSpec names a network by them.
    pub network_labels: BTreeMap<String, Labels>,
    /// Fetched only where a person has to choose.
    pub network_names: BTreeMap<String, String>,
}

impl Fetched {
    /// Whether a Node lists an address that no visible port of a server has.
    fn lacks_a_port(&self, hints: &Hints) -> bool {
        let shown: BTreeSet<_> =
            self.nics.iter().flat_map(|nic| &nic.port.fixed_ips).map(|fixed| fixed.ip_address).collect();
        !hints.node_addresses.is_subset(&shown)
    }
}

/// A server's port, or a subport of its trunk.
#[derive(Debug)]
pub struct Nic {
    pub server_id: String,
    pub port: Port,
    pub trunk_id: Option<String>,
}

pub struct Chosen {
    pub network: String,
    /// One for each IP family, the primary first.
    pub subnets: Vec<Subnet>,
    pub basis: Basis,
}

/// Why nothing was chosen.
#[derive(Clone, Debug, PartialEq)]
pub struct Undecided {
    pub problem: Problem,
    /// In a tie, the subnets that fit, each with its network.
    pub candidates: BTreeMap<String, String>,
}

impl From<Problem> for Undecided {
    fn from(problem: Problem) -> Self {
        Self { problem, candidates: BTreeMap::new() }
    }
}

pub fn choose(
    servers: &[Server],
    fetched: &Fetched,
    hints: &Hints,
    diagnostics: &mut Diagnostics,
) -> Result<Chosen, Undecided> {
    let all = evidence::candidates(servers, fetched, hints);
    let on_ports: Field<'_> = all.iter().filter(|candidate| candidate.has_servers()).collect();
    let chooser = Chooser { servers, fetched, hints, all: &all, on_ports };
    for server in chooser.without_ports().into_iter().filter(|server| server.id.is_some()) {
        diagnostics.evidence(format!("skipped {server}: Neutron shows no address for it"));
    }
    let field = if hints.choice.names_a_network() {
        chooser.named_network(diagnostics)?
    } else {
        chooser.network(diagnostics)?
    };

    let mut winners = Vec::new();
    for family in chooser.families(&field) {
        let of_family = field.iter().copied().filter(|candidate| candidate.family == family);
        winners.push(chooser.subnet(of_family.collect(), diagnostics)?);
    }
    let subnets: Vec<_> = winners.iter().map(|winner| readable(winner)).collect::<Result<_, _>>()?;
    let network = subnets.first().ok_or_else(|| chooser.contradiction())?.network_id.clone();
    Ok(Chosen { network, subnets, basis: chooser.basis(&winners) })
}

struct Chooser<'a> {
    servers: &'a [Server],
    fetched: &'a Fetched,
    hints: &'a Hints,
    all: &'a [Candidate<'a>],
    /// Those that a server has a visible port on.
    on_ports: Field<'a>,
}

impl<'a> Chooser<'a> {
    /// The winning network's subnets that nothing rules out.
    fn network(&self, diagnostics: &mut Diagnostics) -> Result<Field<'a>, Undecided> {
        let mut field = self.viable(&self.on_ports);
        if field.is_empty() {
            field = self.viable(&self.behind_hidden_ports());
        }
        if field.is_empty() {
            return Err(self.contradiction().into());
        }
        let field = without_the_vetoed(field);
        let winner = Level::Network.winner(&field)?;
        // Being the last one left says nothing for a network.
        let is_supported =
            winner.iter().any(|candidate| !candidate.support.is_empty() || candidate.first_nic_of.is_some());
        if !is_supported && Level::Network.group(&self.on_ports).len() > 1 {
            return Err(Level::Network.tie(&self.on_ports));
        }
        if !winner.iter().any(|candidate| candidate.has_the_vip()) {
            self.check_that_all_are_on(&winner)?;
            self.check_that_no_rival_is_routed(&winner)?;
        }
        Level::Network.explain(&winner, "there is no other", diagnostics);
        Ok(winner)
    }

    /// Leaves out what has an objection, and then the networks that lack one of the cluster's families.
    fn viable(&self, field: &[&'a Candidate<'a>]) -> Field<'a> {
        let mut field = field.to_vec();
        field.retain(|candidate| candidate.objection.is_none());
        let networks = Level::Network.group(&field).into_values();
        networks.filter(|subnets| self.missing_family(subnets).is_none()).flatten().collect()
    }

    fn missing_family(&self, subnets: &[&Candidate<'_>]) -> Option<Family> {
        self.hints
            .families
            .iter()
            .copied()
            .find(|&family| subnets.iter().all(|subnet| subnet.family != family))
    }

    /// Subnets that the servers could be on through ports that we cannot see.
    fn behind_hidden_ports(&self) -> Field<'a> {
        if !self.hints.locates_the_nodes() {
            return Vec::new();
        }
        // A project sees every port on its own networks. One of those that merely has the right
        // range is another cluster's, as clusters with the installer's default range are.
        let is_ours = |subnet: &Subnet| subnet.project_id.as_ref() == Some(&self.fetched.project_id);
        let shown = Level::Network.group(&self.on_ports);
        let could_be = |candidate: &&Candidate<'_>| {
            !shown.contains_key(candidate.network) && !candidate.subnet.is_some_and(is_ours)
        };
        let field: Field<'_> = self.all.iter().filter(could_be).collect();
        if !self.on_ports.is_empty() {
            return field;
        }
        // With no port at all, this may be the wrong project or region, where a range proves nothing.
        let networks = Level::Network.group(&field).into_values();
        networks
            .filter(|subnets| subnets.iter().any(|subnet| subnet.has(Support::HasVipPort)))
            .flatten()
            .collect()
    }

    /// Without the VIP, some of the servers cannot speak for the rest.
    fn check_that_all_are_on(&self, network: &[&Candidate<'_>]) -> Result<(), Undecided> {
        let with_a_port = sources(network);
        let in_range: BTreeSet<_> =
            network.iter().flat_map(|subnet| subnet.within(&self.hints.node_addresses)).collect();
        let is_on_it = |server: &Server| {
            with_a_port.contains(server.source.as_str())
                || server.internal_ips.iter().any(|ip| in_range.contains(ip))
        };
        if self.servers.iter().all(|server| server.is_leftover || is_on_it(server)) {
            return Ok(());
        }
        let mut unknown = self.without_ports();
        unknown.retain(|server| !server.is_leftover && !is_on_it(server));
        if unknown.is_empty() {
            return Err(Level::Network.tie(&[&self.on_ports, network].concat()));
        }
        Err(Reason::ControlPlaneIncomplete.settled_by(format!(
            "No port is known for {}, and no API VIP shows the network, so the other servers cannot decide it. \
             Wait for the providerIDs, delete what is stale, or name the network with",
            few(unknown)
        ), NAME_A_NETWORK).into())
    }

    /// The order of a Node's addresses is weak evidence, and a storage network has no router.
    fn check_that_no_rival_is_routed(&self, winner: &[&'a Candidate<'a>]) -> Result<(), Undecided> {
        let is_routed = |subnet: &Candidate<'_>| self.fetched.routed.contains(subnet.id);
        if winner.iter().any(|subnet| {
            is_routed(subnet) || subnet.first_nic_of.is_some() || subnet.declared_support().next().is_some()
        }) {
            return Ok(());
        }
        let mut rivals = self.on_ports.clone();
        rivals.retain(|subnet| is_routed(subnet) && subnet.find(&self.hints.node_addresses).is_some());
        if rivals.is_empty() { Ok(()) } else { Err(Level::Network.tie(&[winner, &rivals].concat())) }
    }

    fn without_ports(&self) -> Vec<&'a Server> {
        let with_a_port = sources(&self.on_ports);
        self.servers.iter().filter(|server| !with_a_port.contains(server.source.as_str())).collect()
    }

    fn contradiction(&self) -> Problem {
        let networks = Level::Network.group(&self.on_ports).into_iter();
        let objections = networks.map(|(id, subnets)| {
            let family = self.missing_family(&subnets);
            let lacks = family.map(|family| {
                format!("has no {family} address of a server, though the cluster uses {family}")
            });
            let objection = || subnets.iter().find_map(|subnet| subnet.objection.clone());
            format!(
                "network {id} ({}) {}",
                Level::Network.label(&subnets),
                lacks.or_else(objection).unwrap_or_default()
            )
        });
        Reason::NetworkContradicted.settled_by(format!(
            "The cluster contradicts every network that the control plane's ports show: {}. No other network that \
             these credentials can read fits. Correct Infrastructure cluster, share the nodes' network with the \
             cluster's project, or name a network with",
            few(objections)
        ), NAME_A_NETWORK)
    }

    /// An administrator's word stands, and what speaks against it becomes a warning.
    fn named_network(&self, diagnostics: &mut Diagnostics) -> Result<Field<'a>, Problem> {
        let choice = &self.hints.choice;
        let mut field: Field<'_> = self.all.iter().collect();
        if let Some(id) = &choice.network {
            field.retain(|candidate| candidate.network == id);
            if field.is_empty() {
                return Err(Reason::InvalidChoice.because(format!(
                    "--network {id} is no network with a subnet that these credentials can read. The control \
                     plane's ports are on: {}.",
                    few(Level::Network.group(&self.on_ports).into_keys())
                )));
            }
        }
        for id in &choice.subnets {
            let Some(&named) = field.iter().find(|candidate| candidate.id == id) else {
                return Err(not_offered("--subnet", id, Level::Subnet.group(&field).into_keys()));
            };
            field.retain(|candidate| candidate.network == named.network);
        }
        if let Some(family) = self.missing_family(&field) {
            diagnostics
                .warn(format!("The cluster uses {family}, and the named network has no {family} subnet."));
        }
        if let Some(first) = field.first() {
            diagnostics.evidence(format!("network {}: named on the command line", first.network));
        }
        Ok(field)
    }

    /// The families to pin, the primary first. One that Infrastructure does not declare is left out,
    /// because SLAAC puts IPv6 addresses on the ports of IPv4 clusters too.
    fn families(&self, network: &[&'a Candidate<'a>]) -> Vec<Family> {
        let present = |subnets: &[&Candidate<'_>]| -> BTreeSet<_> {
            subnets.iter().map(|subnet| subnet.family).collect()
        };
        let on_network = present(network);
        let mut wanted = self.hints.families.clone();
        wanted.retain(|family| on_network.contains(family));
        let none_is_declared = self.hints.vips.is_empty() && self.hints.machine_networks.is_empty();
        if none_is_declared || wanted.is_empty() {
            wanted.extend(present(&prefer(network.to_vec(), Candidate::has_servers)));
        }
        wanted.extend(network.iter().filter(|subnet| self.is_named(subnet)).map(|subnet| subnet.family));
        let mut seen = BTreeSet::new();
        wanted.retain(|&family| seen.insert(family));
        wanted
    }

    fn is_named(&self, candidate: &Candidate<'_>) -> bool {
        self.hints.choice.subnets.iter().any(|id| id == candidate.id)
    }

    /// `field` is of one network and one family. Only on a named network can any of it have an objection.
    fn subnet(
        &self,
        mut field: Field<'a>,
        diagnostics: &mut Diagnostics,
    ) -> Result<&'a Candidate<'a>, Undecided> {
        field = prefer(field, |candidate| self.is_named(candidate));
        if field.len() > 1 && field.iter().all(|candidate| self.is_named(candidate)) {
            return Err(Level::Subnet.tie(&field));
        }
        field = prefer(field, |candidate| candidate.objection.is_none());
        field = prefer(field, Candidate::has_servers);
        let [winner] = *Level::Subnet.winner(&field)? else { return Err(Level::Subnet.tie(&field)) };

        let otherwise = if self.is_named(winner) { "named on the command line" } else { "there is no other" };
        Level::Subnet.explain(&[winner], otherwise, diagnostics);
        if let Some(objection) = &winner.objection {
            diagnostics.warn(format!("Subnet {} ({}) {objection}.", winner.id, winner.range()));
        }
        if !winner.has_servers() {
            diagnostics.warn(format!(
                "These credentials see no port of a control-plane server on subnet {} ({}). Check that it is the \
                 nodes' subnet.",
                winner.id,
                winner.range()
            ));
        }
        Ok(winner)
    }

    /// The only proof is the VIP in the range and on a server's port, and no Node saying otherwise.
    fn basis(&self, winners: &[&Candidate<'_>]) -> Basis {
        let stated: BTreeSet<_> = self.hints.primary_addresses.iter().copied().map(Family::of).collect();
        let is_proven = |winner: &&Candidate<'_>| {
            let nodes_agree = winner.has(Support::HasNode) || !stated.contains(&winner.family);
            winner.has(Support::CarriesVip) && winner.has(Support::HoldsVip) && nodes_agree
        };
        let carriers =
            self.all.iter().filter(|other| other.has(Support::CarriesVip) && other.objection.is_none());
        let is_whole = !self.fetched.lacks_a_port(self.hints) && !self.fetched.has_all_subnets;
        if is_whole && winners.iter().all(is_proven) && carriers.count() == winners.len() {
            Basis::Presence
        } else {
            Basis::Absence
        }
    }
}

/// A network that has the Machines' first NIC vetoes the others. Only the VIP or the machine networks can
/// speak against that. The nodes can also be on a trunk's subport, of which a first NIC says nothing.
fn without_the_vetoed(field: Field<'_>) -> Field<'_> {
    let declared = |subnets: &[&Candidate<'_>]| -> BTreeSet<_> {
        subnets.iter().flat_map(|subnet| subnet.declared_support()).collect()
    };
    let first: Field<'_> = field.iter().copied().filter(|subnet| subnet.first_nic_of.is_some()).collect();
    if first.is_empty() {
        return field;
    }
    let for_the_first = declared(&first);
    let stays = |subnets: &Field<'_>| {
        subnets.iter().any(|subnet| subnet.first_nic_of.is_some() || subnet.is_on_a_subport())
            || !declared(subnets).is_subset(&for_the_first)
    };
    Level::Network.group(&field).into_values().filter(stays).flatten().collect()
}

fn readable(winner: &Candidate<'_>) -> Result<Subnet, Problem> {
    winner.subnet.cloned().ok_or_else(|| {
        Reason::SubnetUnreadable.because(format!(
            "The control plane is on subnet {} of network {}, which these credentials cannot read. Share the \
             network with the cluster's project.",
            winner.id, winner.network
        ))
    })
}

/// The servers that have a port on any of `field`.
fn sources<'a>(field: &[&Candidate<'a>]) -> BTreeSet<&'a str> {
    let addresses = field.iter().flat_map(|candidate| &candidate.addresses);
    addresses.map(|address| address.server.source.as_str()).collect()
}

fn not_offered(flag: &str, id: &str, offered: impl IntoIterator<Item = impl Display>) -> Problem {
    Reason::InvalidChoice.because(format!("{flag} {id} is not among the candidates: {}.", few(offered)))
}

/// A list that leaves room in a message for the remedy.
fn few(items: impl IntoIterator<Item = impl Display>) -> String {
    const SHOWN: usize = 8;
    let mut items = items.into_iter().fuse();
    let shown = message::list(items.by_ref().take(SHOWN));
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
