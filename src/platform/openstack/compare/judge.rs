//! Which fields of an OpenStackCluster a worker would suffer from.
//!
//! A worker gets its default port on the network and subnets. It uses neither the router nor the external
//! network, but CAPO fails on every reconcile unless each reference has exactly one match.

use std::collections::{BTreeMap, BTreeSet};

use super::{Inspected, resolve::Matches};
use crate::{
    api::openstack::Version,
    platform::{comparison::WrongField, openstack::hints::Family},
    report::problem::Reason,
    text::message,
};

/// `labels` only add to the messages.
pub fn wrong_fields(
    answers: &Inspected,
    version: Version,
    labels: &BTreeMap<String, String>,
) -> Vec<WrongField> {
    let judge = Judge { answers, is_oldest: version == Version::V1Alpha7, labels };
    // On a wrong network, the subnets have nothing to add.
    let place = judge.network().or_else(|| judge.subnets());
    place.into_iter().chain(judge.router()).chain(judge.external_network()).collect()
}

struct Judge<'a> {
    answers: &'a Inspected,
    /// That CAPO takes one subnet, and spells two fields otherwise.
    is_oldest: bool,
    labels: &'a BTreeMap<String, String>,
}

impl Judge<'_> {
    fn network(&self) -> Option<WrongField> {
        let resolved = &self.answers.resolved;
        let right: BTreeSet<_> = match &self.answers.layout {
            Ok(layout) => [layout.network.as_str()].into(),
            Err(undecided) => undecided.candidates.values().map(String::as_str).collect(),
        };
        let fault = match (resolved.network_id(), &resolved.network) {
            (Some(id), _) if right.is_empty() || right.contains(id) => return None,
            (Some(id), _) => format!("uses the network {}", self.show([id])),
            (None, Some(named)) => format!("names the network {}", self.mismatch(named)),
            (None, None) if resolved.subnets.is_empty() => "names no network".into(),
            (None, None) => return None,
        };
        Some(self.misplaced("network", Reason::WrongNetwork, &fault, right))
    }

    fn subnets(&self) -> Option<WrongField> {
        let all = &self.answers.resolved.subnets;
        let used: Vec<_> = all.iter().flat_map(|matches| &matches.found).collect();
        let is_used = |id: &&str| used.iter().any(|subnet| subnet.id == *id);
        let (right, has_the_right_ones) = match &self.answers.layout {
            Ok(layout) => {
                let count = if self.is_oldest { 1 } else { layout.subnets.len() };
                let right: Vec<_> = layout.subnets.iter().take(count).map(String::as_str).collect();
                let has_all = right.iter().all(is_used);
                (right, has_all)
            }
            Err(undecided) => {
                let right: Vec<_> = undecided.candidates.keys().map(String::as_str).collect();
                let has_any = right.is_empty() || right.iter().any(is_used);
                (right, has_any)
            }
        };
        let families: BTreeSet<_> =
            used.iter().filter_map(|subnet| subnet.cidr).map(|cidr| Family::of(cidr.addr())).collect();
        let shown = self.show(used.iter().map(|subnet| subnet.id.as_str()));
        let fault = if let Some(named) =
            all.iter().find(|matches| matches.reference.is_some() && matches.only().is_none())
        {
            format!("names the subnet {}", self.mismatch(named))
        } else if used.len() > if self.is_oldest { 1 } else { families.len() } {
            format!("leaves CAPO to choose among the subnets {shown}, which it refuses")
        } else if used.is_empty() {
            "has no subnet on its network".into()
        } else if has_the_right_ones {
            return None;
        } else {
            format!("uses the subnet {shown}")
        };
        Some(self.misplaced(
            if self.is_oldest { "subnet" } else { "subnets" },
            Reason::WrongSubnet,
            &fault,
            right,
        ))
    }

    fn router(&self) -> Option<WrongField> {
        let named = self.answers.resolved.router.as_ref().filter(|named| named.only().is_none())?;
        Some(unresolved("router", &format!("names the router {}", self.mismatch(named))))
    }

    fn external_network(&self) -> Option<WrongField> {
        let matches = self.answers.resolved.external_network.as_ref()?;
        let fault = match (&matches.reference, matches.found.len()) {
            (_, 1) | (None, 0) => return None,
            (Some(_), _) => format!("names the external network {}", self.mismatch(matches)),
            (None, _) => format!(
                "neither names an external network nor disables it, and the cloud has several: {}",
                self.show(matches.found.iter().map(|network| network.id.as_str()))
            ),
        };
        Some(unresolved(if self.is_oldest { "externalNetworkId" } else { "externalNetwork" }, &fault))
    }

    fn misplaced<'i>(
        &self,
        path: &'static str,
        reason: Reason,
        fault: &str,
        right: impl IntoIterator<Item = &'i str>,
    ) -> WrongField {
        let right = match &self.answers.layout {
            Ok(_) => format!(", and the control plane is on {}", self.show(right)),
            Err(undecided) if undecided.candidates.is_empty() => String::new(),
            Err(_) => format!(", and the control plane is on one of {}", self.show(right)),
        };
        WrongField { path, problem: reason.because(format!("The OpenStackCluster {fault}{right}.")) }
    }

    fn mismatch(&self, matches: &Matches) -> String {
        let found = self.show(matches.found.iter().map(|resource| resource.id.as_str()));
        format!("{}, which matches {found}", message::list(&matches.reference))
    }

    fn show<'i>(&self, ids: impl IntoIterator<Item = &'i str>) -> String {
        let labelled =
            |id: &str| self.labels.get(id).map_or_else(|| id.into(), |label| format!("{id} ({label})"));
        message::list(ids.into_iter().map(labelled))
    }
}

fn unresolved(path: &'static str, fault: &str) -> WrongField {
    let message =
        format!("In spec.{path}, the OpenStackCluster {fault}. CAPO fails on that, and makes no worker.");
    WrongField { path, problem: Reason::SpecDiffers.because(message) }
}
