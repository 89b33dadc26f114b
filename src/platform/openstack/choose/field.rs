//! Comparing candidates, as whole networks or as single subnets.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Undecided,
    evidence::{Candidate, Support},
    few,
};
use crate::{
    report::{diagnostics::Diagnostics, problem::Reason},
    text::message,
};

/// The candidates that are still in the running.
pub type Field<'a> = Vec<&'a Candidate<'a>>;

#[derive(Clone, Copy)]
pub enum Level {
    Network,
    Subnet,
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
            Self::Network => candidate.network,
            Self::Subnet => candidate.id,
        }
    }

    pub fn group<'a>(self, field: &[&'a Candidate<'a>]) -> BTreeMap<&'a str, Field<'a>> {
        let mut groups = BTreeMap::<_, Vec<_>>::new();
        for &candidate in field {
            groups.entry(self.id(candidate)).or_default().push(candidate);
        }
        groups
    }

    /// The candidates of the one network or subnet that has all the support that there is.
    pub fn winner<'a>(self, field: &[&'a Candidate<'a>]) -> Result<Field<'a>, Undecided> {
        let support = |group: &[&Candidate<'_>]| -> BTreeSet<Support> {
            group.iter().flat_map(|candidate| candidate.support.keys()).copied().collect()
        };
        let everything = support(field);
        let mut best: Vec<_> =
            self.group(field).into_values().filter(|group| support(group) == everything).collect();
        match best.len() {
            0 => Err(self.tie(field)),
            1 => Ok(best.remove(0)),
            _ => Err(self.tie(&best.concat())),
        }
    }

    pub fn explain(self, winner: &[&Candidate<'_>], otherwise: &str, diagnostics: &mut Diagnostics) {
        let Some(best) = winner.iter().max_by_key(|candidate| candidate.support.len()) else { return };
        let mut sentences = Vec::new();
        if let Some(address) = best.addresses.first() {
            let trunk = address.nic.trunk_id.as_ref().map(|id| format!(" of trunk {id}")).unwrap_or_default();
            sentences.push(format!(
                "{} has {} on port {}{trunk}",
                address.server, address.ip, address.nic.port.id
            ));
        }
        sentences.extend(best.support.values().cloned());
        if let (Self::Network, Some(machine)) = (self, &best.first_nic_of) {
            sentences.push(format!("it is the first network in the providerSpec of Machine {machine}"));
        } else if best.support.is_empty() {
            sentences.push(otherwise.into());
        }
        diagnostics.evidence(format!("{} {}: {}", self.noun(), self.id(best), sentences.join("; ")));
    }

    /// What a person knows a network or subnet by: its name, if it has one, and its ranges.
    pub fn label(self, group: &[&Candidate<'_>]) -> String {
        let name = group.first().and_then(|candidate| match self {
            Self::Network => candidate.network_name,
            Self::Subnet => candidate.subnet?.labels.name.as_deref(),
        });
        let ranges = few(group.iter().map(|candidate| candidate.range()).collect::<BTreeSet<_>>());
        match name.filter(|name| !name.is_empty()) {
            Some(name) => format!("{:?}, {ranges}", message::line(name, 40)),
            None => ranges,
        }
    }

    pub fn tie<'a>(self, field: &[&'a Candidate<'a>]) -> Undecided {
        let described = self.group(field).into_iter().map(|(id, group)| {
            let example = group.iter().find_map(|candidate| candidate.addresses.first()).map(|address| {
                format!("; {} has {} on port {}", address.server.source, address.ip, address.nic.port.id)
            });
            format!("{id} ({}{})", self.label(&group), example.unwrap_or_default())
        });
        let noun = self.noun();
        let reason = match self {
            Self::Network => Reason::AmbiguousNetwork,
            Self::Subnet => Reason::AmbiguousSubnet,
        };
        let problem = reason.settled_by(
            format!("The control plane could be on any of the {noun}s {}. Choose one with", few(described)),
            format!("--{noun} ID"),
        );
        let candidates = field.iter().map(|subnet| (subnet.id.into(), subnet.network.into())).collect();
        Undecided { problem, candidates }
    }
}

/// Keeps those that pass, unless none does.
pub fn prefer<'a>(mut field: Field<'a>, passes: impl Fn(&Candidate<'a>) -> bool) -> Field<'a> {
    if field.iter().any(|candidate| passes(candidate)) {
        field.retain(|candidate| passes(candidate));
    }
    field
}
