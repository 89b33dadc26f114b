//! A set under either API's controller, and everything else that acts on it. Time passes in ticks.

use std::{cmp::Reverse, collections::BTreeSet};

use fastrand::Rng;

use crate::workers::{
    api::Api,
    roll::{Health, Mark},
};

/// In ticks: how long a Node may be silent before it counts as dead.
pub const GRACE: u32 = 8;

#[derive(Clone, Debug)]
#[expect(clippy::struct_excessive_bools, reason = "each is set by someone else")]
pub struct Machine {
    pub name: String,
    pub version: u32,
    pub is_outdated: bool,
    pub has_the_label: bool,
    pub mark: Mark,
    pub is_pinned: bool,
    /// Its API would delete its server with the Pods still on it.
    pub skips_its_drain: bool,
    pub life: Life,
    /// When its deletion began, and when it ends.
    pub deletion: Option<(u32, u32)>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Life {
    Booting { until: u32, fails: bool },
    Usable,
    Cordoned,
    Silent { since: u32 },
    Failed,
}

/// What else goes on.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Neighbour {
    #[default]
    Nobody,
    /// It scales, and a GitOps tool puts the size back.
    Administrator,
    Autoscaler,
    HealthCheck,
    DyingNodes,
    /// Someone cordons Nodes, and forgets them.
    Cordons,
}

#[derive(Clone, Debug)]
pub struct Cluster {
    pub api: Api,
    pub now: u32,
    pub replicas: usize,
    pub generation: u64,
    pub machines: Vec<Machine>,
    pub neighbours: Vec<Neighbour>,
    pub can_boot: bool,
    /// As on bare metal, where a host is cleaned long after its Node has stopped.
    pub has_slow_deletions: bool,
    /// In servers.
    pub quota: usize,
    pub made: usize,
    /// The Machines that a neighbour has removed or killed, or a scale.
    pub victims: BTreeSet<String>,
    /// The usable ones that the set has deleted, for having one too many.
    pub scaled_away: Vec<String>,
    pub undrained: Vec<String>,
    in_git: usize,
    /// What the set's controller knows.
    cache: (usize, Vec<Machine>),
    pub rng: Rng,
}

impl Machine {
    pub fn health(&self, now: u32) -> Health {
        match self.life {
            Life::Usable => Health::Usable,
            Life::Cordoned => Health::Closed,
            Life::Booting { .. } => Health::Starting,
            Life::Silent { since } if now - since <= GRACE => Health::Starting,
            Life::Silent { .. } | Life::Failed => Health::Dead,
        }
    }

    pub fn is_usable(&self) -> bool {
        self.life == Life::Usable && self.deletion.is_none()
    }
}

impl Cluster {
    pub fn new(api: Api, replicas: usize, rng: Rng) -> Self {
        let machines: Vec<_> =
            (0..replicas).map(|n| machine(format!("old-{n}"), true, Life::Usable)).collect();
        Self {
            api,
            now: 100,
            replicas,
            generation: 1,
            cache: (replicas, machines.clone()),
            machines,
            neighbours: Vec::new(),
            can_boot: true,
            has_slow_deletions: false,
            quota: usize::MAX,
            made: 0,
            victims: BTreeSet::new(),
            scaled_away: Vec::new(),
            undrained: Vec::new(),
            in_git: replicas,
            rng,
        }
    }

    pub fn tick(&mut self) {
        self.now += 1;
        let now = self.now;
        self.machines.retain(|machine| machine.deletion.is_none_or(|(_, end)| end > now));
        for machine in &mut self.machines {
            if let Life::Booting { until, fails } = machine.life
                && until <= now
            {
                machine.life = if fails { Life::Failed } else { Life::Usable };
                machine.version += 1;
            }
        }
        for neighbour in self.neighbours.clone() {
            self.meddle(neighbour);
        }
        if self.rng.bool() {
            self.cache = (self.replicas, self.machines.clone());
        }
        if self.rng.bool() {
            self.reconcile();
        }
    }

    pub fn usable(&self) -> usize {
        self.machines.iter().filter(|machine| machine.is_usable()).count()
    }

    pub fn find(&mut self, name: &str) -> Option<&mut Machine> {
        self.machines.iter_mut().find(|machine| machine.name == name)
    }

    /// The drain of a dead Node can take very long.
    pub fn delete(&mut self, name: &str) {
        let (now, quick, slow) = (self.now, self.rng.u32(1..6), self.rng.u32(1..5 * GRACE));
        let is_slow = self.has_slow_deletions;
        if let Some(machine) = self.find(name).filter(|machine| machine.deletion.is_none()) {
            if is_slow {
                machine.life = Life::Silent { since: now };
            }
            let is_silent = matches!(machine.life, Life::Silent { .. });
            machine.deletion = Some((now, now + if is_silent { slow } else { quick }));
            machine.version += 1;
            if machine.skips_its_drain {
                self.undrained.push(name.into());
            }
        }
    }

    /// Someone has a worker skip its drain, unless the set is already about to delete one.
    pub fn opt_a_worker_out(&mut self) {
        let staying: Vec<_> = self.machines.iter_mut().filter(|machine| machine.deletion.is_none()).collect();
        if staying.iter().filter(|machine| machine.has_the_label).count() <= self.replicas
            && let Some(machine) = self.rng.choice(staying)
        {
            (machine.skips_its_drain, machine.version) = (true, machine.version + 1);
        }
    }

    /// Only Cluster API counts a Machine until it is gone.
    fn reconcile(&mut self) {
        let (replicas, known) = self.cache.clone();
        let counts = |machine: &&Machine| {
            machine.has_the_label && (self.api == Api::Cluster || machine.deletion.is_none())
        };
        let mut counted: Vec<_> = known.iter().filter(counts).collect();
        if counted.len() == replicas {
            return;
        }
        for _ in counted.len()..replicas {
            let has_a_server = |machine: &&Machine| {
                !matches!(machine.life, Life::Failed | Life::Booting { fails: true, .. })
            };
            let fails = !self.can_boot || self.machines.iter().filter(has_a_server).count() >= self.quota;
            let life = Life::Booting { until: self.now + self.rng.u32(2..10), fails };
            self.machines.push(machine(format!("new-{}", self.made), false, life));
            self.made += 1;
        }
        self.rng.shuffle(&mut counted);
        counted.sort_by_key(|machine| Reverse(delete_priority(machine)));
        for surplus in counted.iter().take(counted.len().saturating_sub(replicas)) {
            if surplus.is_usable() {
                self.scaled_away.push(surplus.name.clone());
            }
            self.delete(&surplus.name);
        }
        // Both controllers wait until their cache shows what they have done.
        self.cache = (self.replicas, self.machines.clone());
    }

    fn meddle(&mut self, neighbour: Neighbour) {
        let now = self.now;
        let staying = self.machines.iter().filter(|machine| machine.deletion.is_none());
        let chosen = self.rng.choice(staying.cloned().collect::<Vec<_>>());
        match (neighbour, chosen, self.rng.u8(..25)) {
            (Neighbour::Administrator | Neighbour::Autoscaler, _, 0) if self.replicas < 8 => {
                self.scale(self.replicas + 1);
            }
            (Neighbour::Administrator, _, 1) if self.replicas > 0 => self.scale(self.replicas - 1),
            (Neighbour::Administrator, _, 2..5) => self.scale(self.in_git),
            (Neighbour::Autoscaler, Some(idle), 1..3)
                if idle.is_usable() && !idle.is_pinned && self.replicas > 1 =>
            {
                if let Some(machine) = self.find(&idle.name) {
                    (machine.mark, machine.version) = (Mark::Foreign, machine.version + 1);
                }
                self.victims.insert(idle.name);
                self.scale(self.replicas - 1);
            }
            (Neighbour::HealthCheck, Some(sick), _) if sick.health(now) == Health::Dead => {
                self.delete(&sick.name);
            }
            (Neighbour::DyingNodes, Some(doomed), 0) if doomed.is_usable() => {
                if let Some(machine) = self.find(&doomed.name) {
                    machine.life = Life::Silent { since: now };
                }
                self.victims.insert(doomed.name);
            }
            (Neighbour::Cordons, Some(chosen), 0) if chosen.is_usable() => {
                if let Some(machine) = self.find(&chosen.name) {
                    machine.life = Life::Cordoned;
                }
            }
            _ => {}
        }
    }

    fn scale(&mut self, replicas: usize) {
        self.generation += u64::from(replicas != self.replicas);
        self.replicas = replicas;
    }
}

fn machine(name: String, is_outdated: bool, life: Life) -> Machine {
    Machine {
        name,
        version: 0,
        is_outdated,
        has_the_label: true,
        mark: Mark::None,
        is_pinned: false,
        skips_its_drain: false,
        life,
        deletion: None,
    }
}

/// A mark ties with a failure.
fn delete_priority(machine: &Machine) -> u8 {
    match machine.life {
        _ if machine.deletion.is_some() => 3,
        _ if machine.mark != Mark::None => 2,
        Life::Failed => 2,
        Life::Booting { .. } => 1,
        Life::Usable | Life::Cordoned | Life::Silent { .. } => 0,
    }
}
