//! The next step of a roll. Each is one write, so that a roll can be killed between any two.

use super::{Failure, Health, Limits, Mark, Member, Place, Record, Situation};

#[derive(Clone, Debug, PartialEq)]
pub enum Step {
    /// Take this Machine out of the set's count.
    Release(String),
    /// Its API drains it.
    Delete(String),
    /// Have the set delete this one when it next has one too many.
    Mark(String),
    Unmark(String),
    /// Give a released Machine back to the set.
    Restore(String),
    /// Return a set that release 0.3.0 has grown to this size.
    EndTheSurge(usize),
    Wait,
    Stop(Failure),
    Done,
}

impl Step {
    /// The one that it writes to.
    pub fn machine(&self) -> Option<&str> {
        match self {
            Self::Release(name)
            | Self::Delete(name)
            | Self::Mark(name)
            | Self::Unmark(name)
            | Self::Restore(name) => Some(name),
            Self::EndTheSurge(_) | Self::Wait | Self::Stop(_) | Self::Done => None,
        }
    }

    /// The Machines that it brings nearer to their deletion. Each must be one that would be drained.
    pub fn removals<'a>(&'a self, situation: &'a Situation) -> Vec<&'a str> {
        match self {
            Self::Release(name) | Self::Delete(name) | Self::Mark(name) => vec![name],
            // The set then has too many. A mark may be from a run that ended long ago.
            Self::Restore(_) | Self::EndTheSurge(_) => {
                let marked = situation.at(Place::InSet).filter(|member| member.mark != Mark::None);
                marked.map(|member| member.name.as_str()).collect()
            }
            Self::Unmark(_) | Self::Wait | Self::Stop(_) | Self::Done => Vec::new(),
        }
    }
}

/// With no `limits`, it only takes the step in progress back.
pub fn next(situation: &Situation, record: &Record, limits: Option<Limits>) -> Step {
    if let Some(size) = situation.size_without_the_surge {
        return end_the_surge(situation, size);
    }
    let counts = Counts::of(situation, record);
    if counts.in_set > situation.replicas {
        return Step::Wait;
    }
    if let Some(kept) = situation.at(Place::Released).find(|member| !member.is_target || limits.is_none()) {
        return take_back(situation, record, &counts, kept);
    }
    if let Some(marked) = situation.at(Place::InSet).find(|member| member.mark == Mark::Ours) {
        return Step::Unmark(marked.name.clone());
    }
    let Some(limits) = limits else { return Step::Done };
    if let Some(step) = judge_the_successors(situation, record) {
        return step;
    }
    let mut targets: Vec<_> =
        situation.members.iter().filter(|member| member.is_staying() && member.is_target).collect();
    targets.sort_by_key(|member| (member.health, member.place != Place::Released));
    if targets.is_empty() && counts.awaited == 0 && situation.at(Place::Leaving).next().is_none() {
        return Step::Done;
    }
    replace(&targets, &counts, limits)
        .or_else(|| impasse(situation, record, &counts, limits))
        .or_else(|| {
            let closed = record.closed_successor(situation).filter(|_| situation.has_a_lasting_cordon)?;
            Some(Step::Stop(Failure::Closed(closed.name.clone())))
        })
        .unwrap_or(Step::Wait)
}

/// With no surge, workers that are unusable for reasons of their own can take up all that may be unavailable.
fn impasse(situation: &Situation, record: &Record, counts: &Counts, limits: Limits) -> Option<Step> {
    let is_in_motion = |member: &Member| member.place == Place::Leaving || member.health == Health::Starting;
    let is_at_rest = counts.awaited == 0 && !situation.members.iter().any(is_in_motion);
    let excused = situation.at(Place::InSet).find(|member| is_excused(member, record))?;
    (limits.max_surge == 0 && is_at_rest).then(|| Step::Stop(Failure::NoRoom(excused.name.clone())))
}

/// It is not usable for a reason of its own, and the roll leaves it alone.
fn is_excused(member: &Member, record: &Record) -> bool {
    matches!(member.health, Health::Dead | Health::Closed)
        && !member.is_target
        && record.is_original(&member.name)
}

struct Counts {
    replicas: usize,
    in_set: usize,
    released: usize,
    /// Successors that are not usable, or not made yet.
    awaited: usize,
    usable: usize,
    /// What the set lacks through no doing of the roll.
    excused: usize,
    /// Beyond the set's size. One that was dead does not count, so that it holds nothing up.
    extra_servers: usize,
}

impl Counts {
    fn of(situation: &Situation, record: &Record) -> Self {
        let blocked = situation.at(Place::Lingering { holds_its_slot: true }).count();
        let (wanted, in_set) = (situation.replicas.saturating_sub(blocked), situation.at(Place::InSet));
        let is_successor = |member: &Member| record.successor(&member.name).is_some();
        let unusable = in_set.clone().filter(|member| member.health != Health::Usable);
        let released = situation.at(Place::Released).count();
        let takes_up_room =
            |member: &&Member| member.health != Health::Dead || record.went_alive(&member.name);
        Self {
            replicas: situation.replicas,
            released,
            awaited: wanted.saturating_sub(in_set.clone().count())
                + unusable.clone().filter(|member| is_successor(member)).count(),
            in_set: in_set.count(),
            usable: situation
                .members
                .iter()
                .filter(|member| member.is_staying() && member.health == Health::Usable)
                .count(),
            excused: blocked + unusable.filter(|member| is_excused(member, record)).count(),
            extra_servers: released + situation.at(Place::Leaving).filter(takes_up_room).count(),
        }
    }
}

fn judge_the_successors(situation: &Situation, record: &Record) -> Option<Step> {
    let successors =
        situation.at(Place::InSet).filter_map(|member| Some((member, record.successor(&member.name)?)));
    if let Some((member, _)) = successors.clone().find(|(member, _)| member.looks_outdated) {
        return Some(Step::Stop(Failure::LooksOutdated(member.name.clone())));
    }
    let (member, successor) = successors
        .filter(|(member, _)| member.health == Health::Dead)
        .min_by_key(|(_, successor)| successor.gets_another_try)?;
    Some(if !successor.gets_another_try {
        Step::Stop(Failure::Failed(member.name.clone()))
    } else if record.is_an_original_leaving(situation) {
        Step::Wait
    } else {
        Step::Delete(member.name.clone())
    })
}

/// `targets` has the worst first.
fn replace(
    targets: &[&Member],
    counts: &Counts,
    Limits { max_surge, max_unavailable }: Limits,
) -> Option<Step> {
    let floor = counts.replicas.saturating_sub(max_unavailable.max(counts.excused));
    let can_be_spared = |member: &Member| member.health != Health::Usable || counts.usable > floor;
    // Each awaited successor needs a released worker that runs in its place, or a share of what may be unavailable.
    let is_covered = counts.awaited < counts.released + max_unavailable;
    let may_go = |member: &&&Member| match (member.health, member.place) {
        (Health::Dead, Place::Released) => true,
        // Only a few at a time, since Nodes that all look dead at once may only be cut off.
        (Health::Dead, _) => counts.awaited < max_surge + max_unavailable,
        (_, Place::Released) => is_covered && can_be_spared(member),
        _ => is_covered && can_be_spared(member) && counts.extra_servers < max_surge + max_unavailable.max(1),
    };
    let (released, in_set): (Vec<_>, Vec<_>) =
        targets.iter().partition(|member| member.place == Place::Released);
    if let Some(member) = released.into_iter().chain(in_set.iter().copied()).find(may_go) {
        return Some(Step::Delete(member.name.clone()));
    }
    let first = in_set.first().filter(|member| member.health != Health::Dead)?;
    // A dead worker's successor must prove the template before another server is spent on it.
    let has_room = counts.extra_servers < max_surge && counts.awaited < max_surge + max_unavailable;
    has_room.then(|| Step::Release(first.name.clone()))
}

/// The mark goes on first, so that the set has seen it when it counts one too many.
fn take_back(situation: &Situation, record: &Record, counts: &Counts, kept: &Member) -> Step {
    if counts.in_set < situation.replicas {
        // A successor that is about to be made would have no mark, and the set could delete an old worker for it.
        return if situation.is_stalled { Step::Restore(kept.name.clone()) } else { Step::Wait };
    }
    let newcomers = situation.at(Place::InSet).rev().filter(|member| !record.is_original(&member.name));
    match newcomers.min_by_key(|member| (member.mark == Mark::None, !member.looks_outdated, member.health)) {
        // A worker that has died meanwhile is not worth its successor.
        Some(surplus) if surplus.health > kept.health && kept.health == Health::Dead => {
            Step::Delete(kept.name.clone())
        }
        Some(surplus) if surplus.health > kept.health && kept.health == Health::Starting => Step::Wait,
        Some(surplus) if surplus.mark == Mark::None => Step::Mark(surplus.name.clone()),
        _ => Step::Restore(kept.name.clone()),
    }
}

fn end_the_surge(situation: &Situation, size: usize) -> Step {
    let mut members: Vec<_> = situation.at(Place::InSet).collect();
    let is_settled = members.len() == situation.replicas
        && situation.at(Place::Leaving).next().is_none()
        && members.iter().all(|member| member.health != Health::Starting);
    if size < situation.replicas && !is_settled {
        return Step::Wait;
    }
    members.sort_by_key(|member| (member.health, !member.is_target, member.mark == Mark::None));
    let (surplus, kept) = members.split_at((situation.replicas - size).min(members.len()));
    if let Some(member) = surplus.iter().find(|member| member.mark == Mark::None) {
        return Step::Mark(member.name.clone());
    }
    match kept.iter().find(|member| member.mark != Mark::None && !surplus.is_empty()) {
        Some(member) => Step::Unmark(member.name.clone()),
        None => Step::EndTheSurge(size),
    }
}
