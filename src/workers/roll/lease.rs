//! A roll's Lease. It keeps a second roll off the set, and holds the roll's state, out of a GitOps tool's reach.

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{Limits, Record};
use crate::{
    NAME,
    api::{Metadata, core::LEASE, lease::Lease},
    k8s::Query,
    text::shell,
    workers::{api::Api, set::Set},
};

/// With the set's uid.
pub const LABEL: &str = "infracluster.openshift.io/roll";
pub const STATE: &str = "infracluster.openshift.io/roll-state";
pub const DURATION: SignedDuration = SignedDuration::from_secs(30);

/// A stored format.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct State {
    pub request: Request,
    pub phase: Phase,
    pub replaced: usize,
    pub total: usize,
    pub record: Record,
}

/// What was asked for.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    /// Empty for all.
    pub sets: Vec<String>,
    pub limits: Limits,
    pub selection: Selection,
    /// The Machines that may go undrained, or with a local volume.
    pub accepted_losses: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Selection {
    Outdated,
    /// Also those that someone has marked for deletion.
    OutdatedAndMarked,
    All,
    Machine(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Phase {
    Rolling,
    /// It has ended early, and said so.
    Stopped,
    /// This set is done, and the command has others to go.
    Finished,
}

/// Whether anyone is rolling a set whose roll has not finished.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Activity {
    Rolling,
    Stopped,
    Abandoned,
}

pub fn query(set: &Set) -> Query {
    Query::named(LEASE, &format!("infracluster-roll-{}", set.name)).within(set.api.namespace())
}

pub fn all(api: Api) -> Query {
    Query::labelled(LEASE, LABEL).within(api.namespace())
}

/// `None` if the Lease is that of an earlier set of this name.
pub fn state(lease: &Lease, set: &Set) -> Option<State> {
    lease.metadata.label(LABEL).filter(|uid| *uid == set.uid)?;
    stored_state(lease)
}

pub fn stored_state(lease: &Lease) -> Option<State> {
    serde_json::from_str(lease.metadata.annotation(STATE)?).ok()
}

pub fn holder(lease: &Lease, now: Timestamp) -> Option<&str> {
    let renewed: Timestamp = lease.spec.renew_time.as_ref()?.parse().ok()?;
    lease
        .spec
        .holder_identity
        .as_deref()
        .filter(|holder| !holder.is_empty() && now.duration_since(renewed) < DURATION)
}

impl State {
    /// A finished roll counts only for the command that it was part of.
    pub fn is_continued_by(&self, request: &Request) -> bool {
        self.phase != Phase::Finished || self.request == *request
    }

    pub fn activity(&self, is_held: bool) -> Option<Activity> {
        match self.phase {
            Phase::Finished => None,
            Phase::Stopped => Some(Activity::Stopped),
            Phase::Rolling if is_held => Some(Activity::Rolling),
            Phase::Rolling => Some(Activity::Abandoned),
        }
    }
}

impl Selection {
    /// Whether a roll of one goes on from a roll of the other.
    pub fn is_like(&self, other: &Self) -> bool {
        self == other || (self.is_of_the_outdated() && other.is_of_the_outdated())
    }

    pub fn is_of_the_outdated(&self) -> bool {
        matches!(self, Self::Outdated | Self::OutdatedAndMarked)
    }
}

impl Request {
    /// The arguments that ask for it.
    pub fn arguments(&self) -> Vec<String> {
        let mut words = vec!["roll".to_owned()];
        words.extend(self.sets.iter().cloned().chain(self.sets.is_empty().then(|| "--all".into())));
        let Limits { max_surge, max_unavailable } = self.limits;
        for (flag, value, usual) in [("--max-surge", max_surge, 1), ("--max-unavailable", max_unavailable, 0)]
        {
            if value != usual {
                words.extend([flag.into(), value.to_string()]);
            }
        }
        match &self.selection {
            Selection::Outdated | Selection::OutdatedAndMarked => {}
            Selection::All => words.push("--restart".into()),
            Selection::Machine(name) => words.extend(["--machine".into(), name.clone()]),
        }
        words.extend(self.accepted_losses.iter().flat_map(|name| ["--accept-loss".into(), name.clone()]));
        words
    }

    pub fn command(&self) -> String {
        let words: Vec<_> = self.arguments().iter().map(|word| shell::quote(word).into_owned()).collect();
        format!("{NAME} {}", words.join(" "))
    }
}
