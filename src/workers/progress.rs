//! How far a worker has come, and what holds it up. Pure functions of an inventory and the time.

use std::collections::BTreeMap;

use jiff::{SignedDuration, Timestamp};

use super::{
    cause::{Cause, Names, ServerNote},
    machine::{Deletion, NodeHealth},
    needs::{Needs, Stage},
    node::{Node, Readiness},
    set::Set,
    worker::{Match, NodeView, Worker},
};
use crate::{
    platform::{
        Platform,
        machines::{Rules, ServerState},
    },
    text::message,
};

/// A worker usually takes a few minutes to boot and join, or to be drained.
const PATIENCE: SignedDuration = SignedDuration::from_mins(10);
const NAMES_SHOWN: usize = 3;

/// The worst first.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    /// It will not recover.
    Failed,
    /// It has a fault, or has waited too long. It may still recover.
    Stuck,
    /// It starts or leaves, and nothing is known to be wrong.
    UnderWay,
    Ready,
}

/// Of a Machine or a set.
#[derive(Clone, Debug, PartialEq)]
pub struct Progress {
    pub subject: Subject,
    pub state: State,
    /// `None` once it is Ready.
    pub cause: Option<Cause>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Subject {
    Machine {
        names: Names,
        phase: String,
    },
    /// It has yet to make that many Machines.
    GrowingSet {
        name: String,
        by: usize,
    },
    ShrinkingSet {
        name: String,
        by: usize,
    },
}

/// Those that have one cause.
pub struct Group {
    pub first: Progress,
    others: Vec<String>,
}

#[derive(Clone, Copy)]
pub struct Judge<'a> {
    pub rules: &'a Rules,
    pub needs: &'a Needs,
    pub now: Timestamp,
}

type Finding = (State, Cause);

impl Judge<'_> {
    pub fn worker(self, worker: &Worker) -> Progress {
        let (machine, names) = (&worker.machine, worker.names());
        let finding = if worker.is_ready() {
            None
        } else if machine.deleted.is_some() {
            Some(self.leaving(worker, &names))
        } else if let Some(cause) = failure(worker, self.rules, &names) {
            Some((State::Failed, cause))
        } else if machine.node.is_some() {
            Some(self.with_a_node(worker, &names))
        } else if machine.provider_id.is_empty() {
            Some(self.without_a_server(worker, &names))
        } else {
            Some(self.without_a_node(worker, &names))
        };
        let (state, cause) = finding.map_or((State::Ready, None), |(state, cause)| (state, Some(cause)));
        Progress { subject: Subject::Machine { names, phase: machine.phase.clone() }, state, cause }
    }

    /// `None` while the set need make or delete no Machine.
    pub fn resizing(self, set: &Set, members: &[&Worker]) -> Option<Progress> {
        let members: Vec<_> = members.iter().filter(|worker| !worker.machine.is_released()).collect();
        let staying = members.iter().filter(|worker| worker.machine.deleted.is_none()).count();
        let name = set.name.clone();
        let (subject, awaited) = if set.is_terminating {
            return None;
        } else if members.len() < set.replicas {
            (Subject::GrowingSet { name, by: set.replicas - members.len() }, Stage::Server)
        } else if staying > set.replicas {
            (Subject::ShrinkingSet { name, by: staying - set.replicas }, Stage::Drain)
        } else {
            return None;
        };
        let (state, cause) = if let Some(refusal) = &set.refusal {
            (State::Stuck, Cause::Said(Names::default().quote(refusal)))
        } else if set.is_paused() {
            (State::Stuck, Cause::Paused)
        } else if let Some(need) = self.needs.holding_up(awaited, set.user_data.as_deref()) {
            (State::Stuck, Cause::Unmet(need.clone()))
        } else {
            self.waiting(set.resizing_since, Cause::NotResized)
        };
        Some(Progress { subject, state, cause: Some(cause) })
    }

    fn without_a_server(self, worker: &Worker, names: &Names) -> Finding {
        let Worker { machine, server, .. } = worker;
        if let Some(need) = self.needs.holding_up(Stage::Server, machine.user_data.as_deref()) {
            return (State::Stuck, Cause::Unmet(need.clone()));
        }
        // A warning outlives its cause, and a server that is being built shows that the cause has passed.
        let warning = server.warning.as_ref().filter(|_| server.id.is_none());
        match (server.fault.as_ref().or(warning).or(machine.infra_fault.as_ref()), &server.id) {
            (Some(fault), _) => (State::Stuck, Cause::Provider(names.quote(fault))),
            (None, Some(_)) => self.waiting(machine.created, Cause::Building),
            (None, None) => self.waiting(machine.created, Cause::NoServer),
        }
    }

    fn without_a_node(self, worker: &Worker, names: &Names) -> Finding {
        let (stage, waiting) = match worker.unknown_node(self.now) {
            Some((_, Match::OtherProviderId)) => return (State::Stuck, Cause::NodeWithOtherProviderId),
            Some((_, Match::NoProviderId)) => return (State::Stuck, Cause::NodeWithoutProviderId),
            Some((node, Match::Pending)) => (Stage::Node, self.waiting(node.created, Cause::NodeUnnoticed)),
            None => (Stage::Joining, self.waiting(worker.machine.created, Cause::NoNode)),
        };
        match (
            self.needs.holding_up(stage, None).or(self.needs.holding_up(Stage::Node, None)),
            &worker.server.fault,
        ) {
            (Some(need), _) => (State::Stuck, Cause::Unmet(need.clone())),
            (None, Some(fault)) => (State::Stuck, Cause::Said(names.quote(fault))),
            (None, None) => waiting,
        }
    }

    fn with_a_node(self, worker: &Worker, names: &Names) -> Finding {
        let note = match (&worker.server.fault, worker.server.state(self.rules)) {
            (Some(fault), _) => ServerNote::Fault(names.quote(fault)),
            (None, Some(ServerState::Dead(word) | ServerState::Other(word))) => ServerNote::State(word),
            (None, _) => ServerNote::Nothing,
        };
        match (&worker.node, &worker.machine.node_health) {
            (NodeView::Absent, _) => (State::Stuck, Cause::NodeGone(note)),
            (NodeView::Found(found @ Node { readiness: Readiness::NotReady(why), .. }), _) => {
                let state = if found.is_new(self.now) { State::UnderWay } else { State::Stuck };
                (state, Cause::NodeNotReady(names.quote(why), note))
            }
            (NodeView::Found(Node { readiness: Readiness::Silent(why), .. }), _) => {
                (State::Stuck, Cause::NodeNotReady(names.quote(why), note))
            }
            (_, NodeHealth::Unhealthy(why)) => {
                self.waiting(worker.machine.created, Cause::NodeNotReady(names.quote(why), note))
            }
            (_, NodeHealth::Healthy | NodeHealth::Unreported) => {
                self.waiting(worker.machine.created, Cause::NodeUnreported)
            }
        }
    }

    fn leaving(self, worker: &Worker, names: &Names) -> Finding {
        let Worker { machine, server, .. } = worker;
        if let Some(need) = self.needs.holding_up_a_removal() {
            return (State::Stuck, Cause::Unmet(need.clone()));
        }
        if machine.is_paused {
            return (State::Stuck, Cause::Paused);
        }
        // A dead server's fault is older than its deletion.
        let fault =
            server.fault.as_ref().filter(|_| !server.is_dead(self.rules)).map(|fault| names.quote(fault));
        let cause = match &machine.deletion {
            Some(Deletion::Hooks(hooks)) => Cause::Hooks(hooks.clone()),
            Some(Deletion::Step(step)) => Cause::Leaving { step: Some(names.quote(step)), fault },
            None => Cause::Leaving { step: None, fault },
        };
        self.waiting(machine.deleted, cause)
    }

    /// Waiting is being stuck once it has lasted.
    fn waiting(self, since: Option<Timestamp>, cause: Cause) -> Finding {
        let is_booting = matches!(cause, Cause::Building | Cause::NoServer | Cause::NoNode);
        // A third of what a roll gives a server, which is ten minutes on most platforms.
        let of_the_platform = SignedDuration::try_from(self.rules.patience / 3).unwrap_or(PATIENCE);
        let patience = if is_booting { of_the_platform } else { PATIENCE };
        let has_lasted = since.is_some_and(|since| self.now.duration_since(since) > patience);
        (if has_lasted { State::Stuck } else { State::UnderWay }, cause)
    }
}

fn failure(Worker { machine, server, .. }: &Worker, rules: &Rules, names: &Names) -> Option<Cause> {
    let words = match (server.state(rules), &server.id, &server.fault) {
        (Some(ServerState::Dead(state)), Some(_), _) => {
            let fault = server.cloud_fault.as_ref().map(|fault| names.quote(fault));
            return Some(Cause::DeadServer { state, fault });
        }
        (Some(ServerState::Dead(_)), None, Some(fault)) => fault,
        _ => server.failure.as_ref().or(machine.failure.as_ref())?,
    };
    Some(Cause::Provider(names.quote(words)))
}

impl Progress {
    pub fn name(&self) -> &str {
        match &self.subject {
            Subject::Machine { names, .. } => &names.machine,
            Subject::GrowingSet { name, .. } | Subject::ShrinkingSet { name, .. } => name,
        }
    }

    /// With no advice while all goes as it should.
    pub fn describe_briefly(&self, platform: Option<&Platform>) -> String {
        let awaited = match &self.cause {
            _ if self.state != State::UnderWay => return self.describe(platform),
            Some(Cause::Leaving { step: Some(_), .. } | Cause::Hooks(_)) => return self.describe(platform),
            Some(Cause::NoServer) => ": it has no server yet".into(),
            Some(Cause::NoNode) => ": its Node has not joined yet".into(),
            Some(Cause::NodeNotReady(why, _)) => format!(": its Node is not Ready yet: {why}"),
            _ => String::new(),
        };
        Self { cause: None, ..self.clone() }.describe(platform) + &awaited
    }

    pub fn describe(&self, platform: Option<&Platform>) -> String {
        let (head, names) = match &self.subject {
            Subject::Machine { names, phase } => (format!("Machine {} is {phase}", names.machine), names),
            Subject::GrowingSet { name, by } => (
                format!("MachineSet {name} is scaling up: it has not made {by} of its Machines"),
                &Names::default(),
            ),
            Subject::ShrinkingSet { name, by } => (
                format!("MachineSet {name} is scaling down: it has not deleted {by} of its Machines"),
                &Names::default(),
            ),
        };
        match &self.cause {
            Some(cause) => format!("{head}: {}", cause.describe(names, platform)),
            None => head,
        }
    }
}

impl Group {
    pub fn describe(&self, platform: Option<&Platform>) -> String {
        let text = self.first.describe(platform);
        if self.others.is_empty() {
            return text;
        }
        format!(
            "{}. The same holds up {}",
            text.trim_end_matches('.'),
            message::some_of(&self.others, NAMES_SHOWN)
        )
    }
}

/// A group for each cause that holds something up, the worst first.
pub fn grouped(all: impl IntoIterator<Item = Progress>) -> Vec<Group> {
    let mut groups: BTreeMap<(State, Cause), Group> = BTreeMap::new();
    for progress in all {
        let Some(cause) = progress.cause.clone() else { continue };
        groups
            .entry((progress.state, cause))
            .and_modify(|group| group.others.push(progress.name().into()))
            .or_insert(Group { first: progress, others: Vec::new() });
    }
    groups.into_values().collect()
}
