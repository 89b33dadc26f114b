//! The engine's loop on a simulated cluster. It is killed, and its writes come late or not at all.

use std::collections::BTreeSet;

use super::cluster::{Cluster, GRACE, Life, Machine};
use crate::workers::{
    api::Api,
    outdated::Freshness,
    roll::{
        Failure, Health, Limits, Mark, Member, Place, Record, Situation, Step,
        choice::{self, Candidate},
        lease::Selection,
        next,
    },
};

const TURNS: usize = 3000;

pub struct Roller {
    pub cluster: Cluster,
    pub limits: Limits,
    pub selection: Selection,
    /// The neighbours act until then.
    pub unrest_until: u32,
    /// What the Lease holds.
    stored: Option<String>,
    short_since: Option<u32>,
    closed_since: Option<u32>,
    /// Between its looks, workers are made to skip their drain.
    pub meets_opt_outs: bool,
    pub refusals: usize,
    /// The Machines that it has deleted, each with the state that it saw them in.
    pub deleted: Vec<(String, Health)>,
    pub fewest_usable: usize,
    pub most_servers: usize,
}

impl Roller {
    pub fn new(cluster: Cluster, limits: Limits) -> Self {
        Self {
            unrest_until: cluster.now + 150,
            fewest_usable: cluster.usable(),
            most_servers: cluster.machines.len(),
            cluster,
            limits,
            selection: Selection::Outdated,
            stored: None,
            short_since: None,
            closed_since: None,
            meets_opt_outs: false,
            refusals: 0,
            deleted: Vec::new(),
        }
    }

    pub fn roll(&mut self) -> Result<(), Failure> {
        self.run(Some(self.limits), TURNS).expect("the roll has not ended")
    }

    pub fn abort(&mut self) -> Result<(), Failure> {
        self.run(None, TURNS).expect("the abort has not ended")
    }

    /// `None` if the turns have run out.
    pub fn run(&mut self, limits: Option<Limits>, turns: usize) -> Option<Result<(), Failure>> {
        let mut record = self.begin();
        for _ in 0..turns {
            if self.meets_opt_outs && self.cluster.rng.u8(..5) == 0 {
                self.cluster.opt_a_worker_out();
            }
            let seen = self.cluster.clone();
            let failure = record.update(&self.look(&record)).filter(|_| limits.is_some());
            let situation = self.look(&record);
            let step = failure.map_or_else(|| next(&situation, &record, limits), Step::Stop);
            if self.refuses(&step.removals(&situation)) {
                record = self.begin();
                continue;
            }
            record.prepare_for(&step, &situation);
            if self.cluster.rng.u8(..20) == 0 {
                record = self.begin();
                continue;
            }
            self.stored = serde_json::to_string(&record).ok();
            match step {
                Step::Done => {
                    self.stored = None;
                    return Some(Ok(()));
                }
                Step::Stop(failure) => return Some(Err(failure)),
                _ => {}
            }
            for member in &situation.members {
                if let Some(machine) = self.cluster.find(&member.name) {
                    machine.is_pinned = choice::is_pinned(member, &situation, &record, &step);
                }
            }
            // The cluster moves on between a look and its write.
            if step == Step::Wait || self.cluster.rng.bool() {
                self.pass(1);
            }
            // A write whose reply is lost is like any other, since the next turn looks again.
            if self.cluster.rng.u8(..10) > 0 {
                self.take(&step, &seen);
            }
            if self.cluster.rng.u8(..20) == 0 {
                let away = self.cluster.rng.u32(..30);
                self.pass(away);
                record = self.begin();
            }
        }
        None
    }

    pub fn pass(&mut self, ticks: u32) {
        for _ in 0..ticks {
            if self.cluster.now >= self.unrest_until {
                self.cluster.neighbours.retain(|neighbour| *neighbour == super::Neighbour::HealthCheck);
            }
            self.cluster.tick();
            self.fewest_usable = self.fewest_usable.min(self.cluster.usable());
            self.most_servers = self.most_servers.max(self.cluster.machines.len());
        }
    }

    /// Whoever reads the refusal takes the opt-out off.
    fn refuses(&mut self, removals: &[&str]) -> bool {
        let mut removed =
            self.cluster.machines.iter_mut().filter(|machine| removals.contains(&&*machine.name));
        let Some(machine) = removed.find(|machine| machine.skips_its_drain) else { return false };
        machine.skips_its_drain = false;
        self.refusals += 1;
        true
    }

    fn begin(&mut self) -> Record {
        let names = self.cluster.machines.iter().map(|machine| machine.name.clone());
        let stored = self.stored.as_deref().map(|stored| serde_json::from_str(stored).unwrap());
        let mut record = stored.unwrap_or_else(|| Record::new("template".into(), names));
        (self.short_since, self.closed_since) = (None, None);
        let situation = self.look(&record);
        record.resume("template".into(), &situation);
        record
    }

    fn look(&mut self, record: &Record) -> Situation {
        let Cluster { api, now, replicas, generation, ref machines, .. } = self.cluster;
        let member = |machine: &Machine| {
            let health = machine.health(now);
            let freshness = if machine.is_outdated { Freshness::Outdated } else { Freshness::UpToDate };
            let (name, mark) = (&machine.name, machine.mark);
            let candidate =
                Candidate { name, freshness, is_released: !machine.has_the_label, mark, was_marked: false };
            let place = match machine.deletion {
                Some((since, _))
                    if health == Health::Dead && now - since > GRACE && !record.went_alive(name) =>
                {
                    Place::Lingering { holds_its_slot: machine.has_the_label && api == Api::Cluster }
                }
                Some(_) => Place::Leaving,
                None if machine.has_the_label => Place::InSet,
                None => Place::Released,
            };
            let is_target = choice::is_target(&candidate, &self.selection, record);
            Member { name: name.clone(), place, health, is_target, looks_outdated: machine.is_outdated, mark }
        };
        let members = machines.iter().map(member).collect();
        let mut situation = Situation {
            replicas,
            generation,
            size_without_the_surge: None,
            is_stalled: false,
            has_a_lasting_cordon: false,
            members,
        };
        self.short_since = situation.is_short().then(|| self.short_since.unwrap_or(now));
        situation.is_stalled = self.short_since.is_some_and(|since| now - since > 40);
        self.closed_since = record.closed_successor(&situation).map(|_| self.closed_since.unwrap_or(now));
        situation.has_a_lasting_cordon = self.closed_since.is_some_and(|since| now - since > GRACE);
        situation
    }

    /// A patch needs the version that was read, and a deletion only the Machine.
    fn take(&mut self, step: &Step, seen: &Cluster) {
        let Some(known) = seen.machines.iter().find(|machine| Some(machine.name.as_str()) == step.machine())
        else {
            return;
        };
        if let Step::Delete(name) = step {
            self.check_the_capacity(seen, known);
            self.deleted.push((name.clone(), known.health(seen.now)));
            return self.cluster.delete(name);
        }
        let Some(machine) = self.cluster.find(&known.name).filter(|machine| machine.version == known.version)
        else {
            return;
        };
        machine.version += 1;
        match step {
            Step::Release(_) => machine.has_the_label = false,
            Step::Restore(_) => machine.has_the_label = true,
            Step::Mark(_) => machine.mark = Mark::Ours,
            Step::Unmark(_) => machine.mark = Mark::None,
            _ => unreachable!("{step:?}"),
        }
    }

    /// What has died by itself, or was cordoned, is not the roll's doing.
    fn check_the_capacity(&self, seen: &Cluster, leaving: &Machine) {
        let is_lost = |machine: &&Machine| {
            let is_dead =
                matches!(machine.life, Life::Silent { .. }) && machine.health(seen.now) == Health::Dead;
            (is_dead || machine.life == Life::Cordoned)
                && machine.has_the_label
                && (seen.api == Api::Cluster || machine.deletion.is_none())
        };
        let allowed = self.limits.max_unavailable.max(seen.machines.iter().filter(is_lost).count());
        assert!(
            !leaving.is_usable() || seen.usable() - 1 + allowed >= seen.replicas,
            "{} was needed: {seen:#?}",
            leaving.name
        );
    }

    pub fn names_of_the_deleted(&self) -> BTreeSet<&str> {
        self.deleted.iter().map(|(name, _)| name.as_str()).collect()
    }
}
