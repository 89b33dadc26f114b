//! What a roll must remember: which workers it found, and how those that came after them have fared.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Failure, Health, Member, Place, Situation, Step};

/// A successor that goes while the set is edited may be the victim of a scale. So many in a row are not.
const FORGIVEN_IN_A_ROW: usize = 2;

/// A stored format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Record {
    /// A hash of what the set made its workers from when this run began.
    template: String,
    originals: BTreeSet<String>,
    successors: BTreeMap<String, Successor>,
    /// Successors that are no longer judged: they are to go, or come from an earlier template.
    dismissed: BTreeSet<String>,
    /// The targets that the roll has deleted, or was about to.
    replaced: BTreeSet<String>,
    /// Those of them that were not dead then. Their deletion is waited for, however long it takes.
    went_alive: BTreeSet<String>,
    forgiven: usize,
    /// The set's, at the last look.
    generation: u64,
    /// Workers that were deleted before their successors were made, and whose successors have not been seen yet.
    open_slots: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Successor {
    pub seen: Seen,
    /// If it fails, it is deleted and the set makes another.
    pub gets_another_try: bool,
    /// The set was edited during its life, or had too many Machines.
    may_be_scaled_away: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Seen {
    #[default]
    NeverUsable,
    Usable,
    NoLongerUsable,
}

impl Record {
    pub fn new(template: String, workers: impl IntoIterator<Item = String>) -> Self {
        Self { template, originals: workers.into_iter().collect(), ..Self::default() }
    }

    /// For a run that goes on from an earlier one. Whoever runs it may have mended the cause of a failure.
    pub fn resume(&mut self, template: String, situation: &Situation) {
        self.update(situation);
        self.forgiven = 0;
        for member in &situation.members {
            let Some(successor) = self.successors.get_mut(&member.name) else { continue };
            successor.gets_another_try |= member.health == Health::Dead;
            if member.looks_outdated && template != self.template {
                self.dismiss(&member.name);
            }
        }
        self.template = template;
    }

    /// Notes each new Machine, and each successor that has gone.
    pub fn update(&mut self, situation: &Situation) -> Option<Failure> {
        let is_crowded = self.is_an_original_leaving(situation);
        let is_scaled = situation.generation != std::mem::replace(&mut self.generation, situation.generation)
            || situation.at(Place::InSet).count() > situation.replicas;
        let mut failure = None;
        for (name, successor) in self.successors.clone() {
            if situation.members.iter().any(|member| member.name == name && member.is_staying()) {
                continue;
            }
            self.dismiss(&name);
            if successor.seen == Seen::Usable || successor.gets_another_try {
                continue;
            }
            if (is_scaled || successor.may_be_scaled_away) && self.forgiven < FORGIVEN_IN_A_ROW {
                self.forgiven += 1;
            } else {
                failure = Some(Failure::Vanished(name));
            }
        }
        let is_known = |name| self.originals.contains(name) || self.dismissed.contains(name);
        for member in situation.members.iter().filter(|member| !is_known(&member.name)) {
            // The Machine API makes it while the old server still takes up the quota or the last host.
            let successor = self.successors.entry(member.name.clone()).or_insert_with(|| {
                let gets_another_try = is_crowded || self.open_slots > 0;
                self.open_slots = self.open_slots.saturating_sub(1);
                Successor { gets_another_try, ..Successor::default() }
            });
            successor.may_be_scaled_away |= is_scaled;
            if member.health == Health::Usable {
                (successor.seen, successor.gets_another_try) = (Seen::Usable, false);
            } else if successor.seen == Seen::Usable {
                successor.seen = Seen::NoLongerUsable;
            }
        }
        failure
    }

    /// Before the step is taken, so that what it does is never taken for a failure.
    pub fn prepare_for(&mut self, step: &Step, situation: &Situation) {
        match step {
            Step::Delete(name) | Step::Mark(name) => {
                let target = situation.members.iter().find(|member| member.name == *name && member.is_target);
                // A successor that is taken back has replaced nobody.
                let is_replaced = matches!(step, Step::Delete(_)) || self.is_original(name);
                if let Some(target) = target.filter(|_| is_replaced && self.replaced.insert(name.clone())) {
                    self.open_slots += usize::from(target.place == Place::InSet);
                    self.went_alive.extend((target.health != Health::Dead).then(|| name.clone()));
                    self.forgiven = 0;
                }
                // One that is to be deleted stays a successor, in case the deletion is never sent.
                match self.successors.get_mut(name) {
                    Some(successor) if matches!(step, Step::Delete(_)) => successor.gets_another_try = true,
                    Some(_) => self.dismiss(name),
                    None => {}
                }
            }
            // It stays after all, so it is judged again.
            Step::Unmark(name) => {
                if situation.members.iter().any(|member| member.name == *name && !member.looks_outdated) {
                    self.dismissed.remove(name);
                }
            }
            Step::Release(_)
            | Step::Restore(_)
            | Step::EndTheSurge(_)
            | Step::Wait
            | Step::Stop(_)
            | Step::Done => {}
        }
    }

    pub fn is_original(&self, name: &str) -> bool {
        self.originals.contains(name)
    }

    pub fn went_alive(&self, name: &str) -> bool {
        self.went_alive.contains(name)
    }

    pub fn successor(&self, name: &str) -> Option<&Successor> {
        self.successors.get(name)
    }

    pub fn closed_successor<'a>(&self, situation: &'a Situation) -> Option<&'a Member> {
        let mut closed = situation.at(Place::InSet).filter(|member| member.health == Health::Closed);
        closed.find(|member| self.successors.contains_key(&member.name))
    }

    pub fn is_an_original_leaving(&self, situation: &Situation) -> bool {
        situation.at(Place::Leaving).any(|member| self.is_original(&member.name))
    }

    /// How many workers have been replaced, and how many there are to replace in all. A failed successor is none.
    pub fn count(&self, situation: &Situation) -> (usize, usize) {
        let exists = |name: &str| situation.members.iter().any(|member| member.name == name);
        let is_replaced =
            |name: &str| self.replaced.contains(name) && (self.is_original(name) || self.went_alive(name));
        let gone = self.replaced.iter().filter(|name| is_replaced(name) && !exists(name)).count();
        let is_due = |member: &&Member| {
            if member.is_staying() {
                member.is_target && (self.is_original(&member.name) || member.health != Health::Dead)
            } else {
                is_replaced(&member.name)
            }
        };
        (gone, gone + situation.members.iter().filter(is_due).count())
    }

    fn dismiss(&mut self, name: &str) {
        if self.successors.remove(name).is_some() {
            self.dismissed.insert(name.into());
        }
    }
}
