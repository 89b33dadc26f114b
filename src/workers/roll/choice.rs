//! Which workers a roll is to replace, and which Nodes it keeps from the autoscaler.

use super::{Mark, Member, Place, Record, Situation, Step, lease::Selection};
use crate::workers::outdated::Freshness;

pub struct Candidate<'a> {
    pub name: &'a str,
    pub freshness: Freshness,
    pub is_released: bool,
    pub mark: Mark,
    /// A roll has taken someone's mark off it, because it was not its turn.
    pub was_marked: bool,
}

pub fn is_target(candidate: &Candidate<'_>, selection: &Selection, record: &Record) -> bool {
    let is_outdated = match candidate.freshness {
        Freshness::Outdated => record.successor(candidate.name).is_none(),
        // A doubt that has come up since is no reason to take the step back.
        Freshness::Unknown => candidate.is_released,
        Freshness::UpToDate | Freshness::DiffersInPlace => false,
    };
    let is_due = is_outdated || candidate.was_marked;
    match selection {
        Selection::Outdated => is_due,
        Selection::OutdatedAndMarked => is_due || candidate.mark == Mark::Foreign,
        Selection::All => is_due || record.is_original(candidate.name),
        // Also its successor from an earlier template.
        Selection::Machine(name) => {
            candidate.name == name || (is_outdated && !record.is_original(candidate.name))
        }
    }
}

/// A released worker and a successor that waits for its Pods both look idle. `next` is about to be taken.
pub fn is_pinned(member: &Member, situation: &Situation, record: &Record, next: &Step) -> bool {
    let is_stepping = matches!(next, Step::Release(_))
        || situation.at(Place::Released).next().is_some()
        || record.is_an_original_leaving(situation);
    member.place == Place::Released
        || matches!(next, Step::Release(name) if *name == member.name)
        || (is_stepping && record.successor(&member.name).is_some())
}
