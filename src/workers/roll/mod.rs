//! A roll, as pure functions of a set's workers and the roll's [`Record`].
//!
//! A roll never writes `replicas`. To make room it *releases* an old Machine: it takes a label of the set's selector
//! off, so that the set makes a successor. The released worker runs on, and is deleted once the successor is usable.

pub mod choice;
pub mod lease;
mod next;
pub mod record;
#[cfg(test)]
mod simulation;
pub mod usable;

pub use next::{Step, next};
pub use record::Record;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Limits {
    pub max_surge: usize,
    pub max_unavailable: usize,
}

/// One look at the set.
#[derive(Clone, Debug)]
pub struct Situation {
    pub replicas: usize,
    pub generation: u64,
    /// The size to return to, if a roll of release 0.3.0 has left the set larger.
    pub size_without_the_surge: Option<usize>,
    /// The set has been short of Machines for so long that it is not about to make one.
    pub is_stalled: bool,
    /// A successor has taken no Pods for so long that nobody is about to open it again.
    pub has_a_lasting_cordon: bool,
    /// The oldest first.
    pub members: Vec<Member>,
}

#[derive(Clone, Debug)]
pub struct Member {
    pub name: String,
    pub place: Place,
    pub health: Health,
    /// It is to be replaced.
    pub is_target: bool,
    pub looks_outdated: bool,
    pub mark: Mark,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Place {
    /// The set counts it.
    InSet,
    Released,
    /// Its deletion has begun.
    Leaving,
    /// It was dead, and its deletion does not end. Under Cluster API, it keeps a successor from being made.
    Lingering {
        holds_its_slot: bool,
    },
}

/// The worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Health {
    /// It has failed, or has had no Ready Node for too long.
    Dead,
    /// It starts or reboots.
    Starting,
    /// Its Node runs Pods and takes no new ones, as when it is cordoned.
    Closed,
    Usable,
}

/// The annotation that has a set delete this Machine first.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mark {
    None,
    Ours,
    Foreign,
}

/// Why a roll stops. Each names a Machine.
#[derive(Clone, Debug, PartialEq)]
pub enum Failure {
    Failed(String),
    /// Something, such as a health check, has deleted it while it was not usable.
    Vanished(String),
    LooksOutdated(String),
    /// It was usable, and has been cordoned since.
    Closed(String),
    /// While this worker is not usable, the limits let no other go.
    NoRoom(String),
}

impl Situation {
    pub fn at(&self, place: Place) -> impl DoubleEndedIterator<Item = &Member> + Clone {
        self.members.iter().filter(move |member| member.place == place)
    }

    /// The set lacks a Machine, and no deletion explains that.
    pub fn is_short(&self) -> bool {
        let is_no_excuse = |member: &Member| {
            member.is_staying() || member.place == Place::Lingering { holds_its_slot: false }
        };
        self.at(Place::InSet).count() < self.replicas && self.members.iter().all(is_no_excuse)
    }
}

impl Member {
    pub fn is_staying(&self) -> bool {
        matches!(self.place, Place::InSet | Place::Released)
    }
}
