//! From a look to the situation that the roll decides on, and to what it waits for. Pure functions.

use jiff::{SignedDuration, Timestamp};

use super::look::Look;
use crate::{
    NAME,
    k8s::Error,
    object::names::Labels,
    platform::{Platform, machines::Rules},
    workers::{
        api::Api,
        drain::Obstacle,
        needs::Needs,
        outdated::Freshness,
        progress::{Judge, Progress, State, Subject},
        roll::{
            Health, Mark, Member, Place, Record, Situation,
            choice::{self, Candidate},
            lease::Selection,
            record::Seen,
            usable::{self, Clock, GRACE, Hindrance, NodeMetadata},
        },
        shape::selects,
    },
};

/// On a Machine whose mark a roll had to take off, because it was not its turn.
pub const REPLACE: &str = "infracluster.openshift.io/replace";
/// A set makes a missing Machine within moments.
const STALL: SignedDuration = SignedDuration::from_secs(15);

/// What a run has seen of time.
#[derive(Clone, Copy)]
pub struct Times {
    pub now: Timestamp,
    /// Since then, nothing else has kept a successor from starting.
    pub unhindered_since: Timestamp,
    /// Since then, the set has had too few Machines.
    pub short_since: Option<Timestamp>,
    /// Since then, a successor has been cordoned, and no update of the platform has explained that.
    pub closed_since: Option<Timestamp>,
}

impl Times {
    pub fn new(now: Timestamp) -> Self {
        Self { now, unhindered_since: now, short_since: None, closed_since: None }
    }

    /// `is_paused` is for an update of the platform.
    pub fn note(&mut self, situation: &Situation, record: &Record, is_paused: bool) {
        if is_paused || record.is_an_original_leaving(situation) {
            self.unhindered_since = self.now;
        }
        self.short_since = situation.is_short().then(|| self.short_since.unwrap_or(self.now));
        let is_closed = !is_paused && record.closed_successor(situation).is_some();
        self.closed_since = is_closed.then(|| self.closed_since.unwrap_or(self.now));
    }
}

pub struct Judged {
    pub situation: Situation,
    /// In the order of the members.
    pub progress: Vec<Progress>,
    hindrances: Vec<Option<Hindrance>>,
}

#[derive(Clone, PartialEq)]
pub enum Awaited {
    Upgrade,
    Pool(String),
    Drain(Obstacle),
    Worker(Progress),
    Node(String, Hindrance),
    /// The set has yet to make or delete a Machine.
    Set,
    ApiServer(Error),
}

pub fn judge(look: &Look, record: &Record, selection: &Selection, rules: &Rules, times: Times) -> Judged {
    let (set, now) = (&look.set, times.now);
    let (mut members, mut all_progress, mut hindrances) = (Vec::new(), Vec::new(), Vec::new());
    for (worker, comparison) in look.workers.iter().zip(&look.comparisons) {
        let machine = &worker.machine;
        let progress = Judge { rules, needs: &Needs::default(), now }.worker(worker);
        let hindrance = look.node_of(worker).and_then(|node| {
            let metadata =
                NodeMetadata { labels: &node.metadata.labels, annotations: &node.metadata.annotations };
            usable::hindrance(set, worker, &metadata, &look.pools, now)
        });
        let is_on_trial = !record.is_original(&machine.name)
            && record.successor(&machine.name).is_none_or(|successor| successor.seen == Seen::NeverUsable);
        let clock = Clock {
            now,
            patience: rules.patience,
            on_trial_since: is_on_trial.then_some(times.unhindered_since),
        };
        let health = usable::health(worker, &progress, hindrance.as_ref(), &clock);
        let is_counted = selects(&set.selector, &machine.labels);
        let place = match machine.deleted {
            Some(since)
                if health == Health::Dead
                    && now.duration_since(since) > GRACE
                    && !record.went_alive(&machine.name) =>
            {
                Place::Lingering { holds_its_slot: is_counted && set.api == Api::Cluster }
            }
            Some(_) => Place::Leaving,
            None if is_counted => Place::InSet,
            None => Place::Released,
        };
        let mark = match machine.annotation(set.api.delete_mark()) {
            None => Mark::None,
            Some(NAME) => Mark::Ours,
            Some(_) => Mark::Foreign,
        };
        let candidate = Candidate {
            name: &machine.name,
            freshness: comparison.freshness(),
            is_released: machine.is_released(),
            was_marked: machine.annotation(REPLACE).is_some(),
            mark,
        };
        members.push(Member {
            name: machine.name.clone(),
            is_target: choice::is_target(&candidate, selection, record),
            looks_outdated: comparison.freshness() == Freshness::Outdated,
            place,
            health,
            mark,
        });
        all_progress.push(progress);
        hindrances.push(hindrance);
    }
    let situation = Situation {
        replicas: set.replicas,
        generation: set.generation,
        size_without_the_surge: set.is_surged().then(|| set.size_without_the_surge()),
        is_stalled: times.short_since.is_some_and(|since| now.duration_since(since) > STALL),
        has_a_lasting_cordon: times
            .closed_since
            .is_some_and(|since| now.duration_since(since).unsigned_abs() > rules.patience),
        members,
    };
    Judged { situation, progress: all_progress, hindrances }
}

/// While the machine-config operator drains Nodes, a roll must not drain others.
pub fn pause(look: &Look) -> Option<Awaited> {
    if look.is_upgrading {
        return Some(Awaited::Upgrade);
    }
    let none = Labels::new();
    let labels = look.nodes.values().map(|node| &node.metadata.labels).chain([&none]);
    let mut pools = labels.filter_map(|labels| usable::pool_of(&look.set, labels, &look.pools));
    pools.find(|pool| usable::is_updating(pool)).map(|pool| Awaited::Pool(pool.metadata.name.clone()))
}

impl Judged {
    /// Of several, the one that most needs a person.
    pub fn awaited(&self, record: &Record) -> Awaited {
        let members = self.situation.members.iter().enumerate();
        let in_motion =
            members.filter(|(_, member)| member.place == Place::Leaving || member.health != Health::Usable);
        let first = in_motion.min_by_key(|(_, member)| match member.place {
            Place::InSet if record.successor(&member.name).is_some() => 0,
            Place::Leaving => 1,
            Place::InSet if member.health == Health::Starting => 2,
            _ => 3,
        });
        let is_resizing = self.situation.at(Place::InSet).count() != self.situation.replicas;
        match first {
            Some((index, member)) if !is_resizing || member.place == Place::Leaving => self.about(index),
            _ => Awaited::Set,
        }
    }

    pub fn about(&self, index: usize) -> Awaited {
        match (self.progress.get(index), self.hindrances.get(index)) {
            (
                Some(Progress { subject: Subject::Machine { names, .. }, state: State::Ready, .. }),
                Some(Some(why)),
            ) => Awaited::Node(names.node.clone(), why.clone()),
            (Some(progress), _) => Awaited::Worker(progress.clone()),
            (None, _) => Awaited::Set,
        }
    }

    pub fn has_a_timer_running(&self) -> bool {
        self.hindrances.iter().any(|hindrance| matches!(hindrance, Some(Hindrance::MinReady(_))))
    }
}

impl Awaited {
    pub fn describe(&self, platform: Option<&Platform>) -> String {
        match self {
            Self::Upgrade => "The cluster is being upgraded".into(),
            Self::Pool(name) => format!("MachineConfigPool {name} is updating"),
            Self::Drain(obstacle) => obstacle.to_string(),
            Self::Worker(progress) => progress.describe_briefly(platform),
            Self::Node(name, hindrance) => format!("Node {name} {hindrance}"),
            Self::Set => "The set has yet to make or delete a Machine".into(),
            Self::ApiServer(error) => error.to_string(),
        }
    }
}
