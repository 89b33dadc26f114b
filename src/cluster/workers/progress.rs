//! How far a worker has come, and what holds it up. Pure functions of a survey and the time.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;

use super::{
    controllers::{CLUSTER_API, log_command},
    machine::NodeHealth,
    needs::{Needs, Stage},
    node::{Node, Readiness, server_id},
    set::Set,
    survey::{NodeView, Worker},
};
use crate::{message, platform::Platform, shell};

/// A worker usually takes a few minutes to boot and join, or to be drained.
const PATIENCE: Duration = Duration::from_mins(10);
/// A new Node is not Ready until its network plugin runs.
const NODE_PATIENCE: Duration = Duration::from_mins(5);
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
    pub kind: &'static str,
    pub name: String,
    pub phase: String,
    pub state: State,
    /// What it waits for, and where to look. Empty once it is Ready.
    pub cause: String,
}

#[derive(Clone, Copy)]
pub struct Judge<'a> {
    pub platform: &'a Platform,
    pub needs: &'a Needs,
    pub now: Timestamp,
}

type Finding = (State, String);

impl Judge<'_> {
    pub fn worker(self, worker: &Worker) -> Progress {
        let machine = &worker.machine;
        let (state, cause) = if worker.is_ready() {
            (State::Ready, String::new())
        } else if machine.deleted.is_some() {
            self.leaving(worker)
        } else {
            self.failure(worker).unwrap_or_else(|| match &machine.node {
                Some(name) => self.with_a_node(worker, name),
                None if machine.provider_id.is_empty() => self.without_a_server(worker),
                None => self.without_a_node(worker),
            })
        };
        Progress { kind: "Machine", name: machine.name.clone(), phase: machine.phase.clone(), state, cause }
    }

    /// `None` while the set need make or delete no Machine.
    pub fn resizing(self, set: &Set, members: &[&Worker]) -> Option<Progress> {
        let staying = members.iter().filter(|worker| worker.machine.deleted.is_none()).count();
        let (phase, awaited, what) = if set.is_terminating {
            return None;
        } else if members.len() < set.replicas {
            (
                "scaling up",
                Stage::Server,
                format!("it has not made {} of its Machines", set.replicas - members.len()),
            )
        } else if staying > set.replicas {
            (
                "scaling down",
                Stage::Drain,
                format!("it has not deleted {} of its Machines", staying - set.replicas),
            )
        } else {
            return None;
        };
        let paused = set.is_paused().then_some("it has the annotation cluster.x-k8s.io/paused");
        let known =
            set.refusal.as_deref().or(paused).or(self.needs.holding_up(awaited, set.user_data.as_deref()));
        let (state, cause) = match known {
            Some(cause) => (State::Stuck, format!("{what}: {cause}")),
            None => self.waiting(set.resizing_since, format!("{what}. Read `{}`", log_command(CLUSTER_API))),
        };
        Some(Progress { kind: "MachineSet", name: set.name.clone(), phase: phase.into(), state, cause })
    }

    fn failure(self, worker: &Worker) -> Option<Finding> {
        let Worker { machine, server, .. } = worker;
        let what = match (server.dead_state(), &server.id) {
            (Some(state), Some(id)) => match &server.cloud_fault {
                Some(fault) => format!("its server {id} is in the state {state}. The cloud says: {fault}"),
                None => format!("its server {id} is in the state {state}.{}", self.show_server(id)),
            },
            (Some(_), None) if server.fault.is_some() => {
                format!("{}. {}", server.fault.as_ref()?, self.read_the_log(worker))
            }
            _ => format!(
                "{}. {}",
                server.failure.as_ref().or(machine.failure.as_ref())?,
                self.read_the_log(worker)
            ),
        };
        Some((State::Failed, what))
    }

    fn without_a_server(self, worker: &Worker) -> Finding {
        let Worker { machine, server, .. } = worker;
        if let Some(need) = self.needs.holding_up(Stage::Server, machine.user_data.as_deref()) {
            return (State::Stuck, need.into());
        }
        // A warning outlives its cause, and a server that is being built shows that the cause has passed.
        let warning = server.warning.as_ref().filter(|_| server.id.is_none());
        let log = self.read_the_log(worker);
        match (server.fault.as_ref().or(warning).or(machine.infra_fault.as_ref()), &server.id) {
            (Some(fault), _) => (State::Stuck, format!("{fault}. {log}")),
            (None, Some(id)) => self
                .waiting(machine.created, format!("its server {id} is being built.{}", self.show_server(id))),
            (None, None) => {
                self.waiting(machine.created, format!("the provider has made no server yet. {log}"))
            }
        }
    }

    fn without_a_node(self, worker: &Worker) -> Finding {
        let machine = &worker.machine;
        let node = worker.unknown_node();
        if let Some(Node { name, provider_id, .. }) =
            node.filter(|node| node.provider_id != machine.provider_id)
        {
            let cause = format!(
                "Node {name} has joined with the providerID {provider_id}, and the Machine has {}. Cluster API cannot \
                 match the two, and would not drain that Node",
                machine.provider_id
            );
            return (State::Stuck, cause);
        }
        if let Some(cause) = self.needs.holding_up(Stage::Node, None).or(worker.server.fault.as_deref()) {
            return (State::Stuck, cause.into());
        }
        if let Some(node) = node {
            let log = log_command(CLUSTER_API);
            return self.waiting(
                node.created,
                format!("Cluster API has not noticed its Node {} yet. Read `{log}`", node.name),
            );
        }
        let console =
            self.platform.workers.map(|support| (support.console_command)(server_id(&machine.provider_id)));
        let console = console.map(|command| format!(", and read `{command}`")).unwrap_or_default();
        let what = "its server exists, and no Node has joined for it yet. Look for a pending request in `oc get csr`";
        self.waiting(machine.created, format!("{what}{console}"))
    }

    fn with_a_node(self, worker: &Worker, name: &str) -> Finding {
        let of_the_server = match (&worker.server.fault, &worker.server.state) {
            (Some(fault), _) => format!(" The provider says: {fault}."),
            (None, Some(state)) if state != "ACTIVE" => format!(" Its server is in the state {state}."),
            (None, _) => String::new(),
        };
        let not_ready = |why: &str| {
            format!(
                "its Node {name} is not Ready: {why}.{of_the_server} Read `oc describe node {}`",
                shell::quote(name)
            )
        };
        match (&worker.node, &worker.machine.node_health) {
            (NodeView::Absent, _) => (State::Stuck, format!("its Node {name} is gone.{of_the_server}")),
            (NodeView::Found(Node { readiness: Readiness::NotReady(why), created, .. }), _) => {
                (self.after(*created, NODE_PATIENCE), not_ready(why))
            }
            (NodeView::Found(Node { readiness: Readiness::Silent(why), .. }), _) => {
                (State::Stuck, not_ready(why))
            }
            (_, NodeHealth::Unhealthy(why)) => self.waiting(worker.machine.created, not_ready(why)),
            (_, NodeHealth::Healthy | NodeHealth::Unreported) => {
                self.waiting(worker.machine.created, format!("nothing says whether its Node {name} is Ready"))
            }
        }
    }

    fn leaving(self, worker: &Worker) -> Finding {
        let Worker { machine, server, .. } = worker;
        if let Some(need) = self.needs.holding_up_a_removal() {
            return (State::Stuck, need.into());
        }
        if machine.is_paused {
            return (State::Stuck, "it has the annotation cluster.x-k8s.io/paused".into());
        }
        // A dead server's fault is older than its deletion.
        let fault = server.fault.as_ref().filter(|_| server.dead_state().is_none());
        let log = self.read_the_log(worker);
        let what = match (&machine.deletion, fault) {
            (Some(step), Some(fault)) => format!("{step}. The provider says: {fault}. {log}"),
            (None, Some(fault)) => format!("{fault}. {log}"),
            (Some(step), None) => step.clone(),
            (None, None) => format!("it is being deleted. Read `{}`", log_command(CLUSTER_API)),
        };
        self.waiting(machine.deleted, what)
    }

    fn read_the_log(self, worker: &Worker) -> String {
        format!(
            "Read `{} | grep {}`",
            log_command(self.platform.provider),
            shell::quote(&worker.machine.name)
        )
    }

    fn show_server(self, id: &str) -> String {
        self.platform
            .workers
            .map(|support| format!(" Read `{}`", (support.show_command)(id)))
            .unwrap_or_default()
    }

    fn waiting(self, since: Option<Timestamp>, what: String) -> Finding {
        (self.after(since, PATIENCE), what)
    }

    /// Waiting is being stuck once it has lasted.
    fn after(self, since: Option<Timestamp>, patience: Duration) -> State {
        let waited: Option<Duration> = since.and_then(|since| self.now.duration_since(since).try_into().ok());
        if waited.is_some_and(|waited| waited > patience) { State::Stuck } else { State::UnderWay }
    }
}

impl std::fmt::Display for Progress {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self { kind, name, phase, cause, .. } = self;
        if cause.is_empty() {
            write!(f, "{kind} {name} is {phase}")
        } else {
            write!(f, "{kind} {name} is {phase}: {cause}")
        }
    }
}

/// A line for each cause that holds something up, the worst first. Causes are alike if only names and numbers differ.
pub fn grouped(all: impl IntoIterator<Item = Progress>) -> Vec<(State, String)> {
    let mut groups: BTreeMap<_, (Progress, Vec<String>)> = BTreeMap::new();
    for progress in all.into_iter().filter(|progress| progress.state != State::Ready) {
        let cause = progress.cause.replace(&progress.name, "");
        let words: Vec<_> =
            cause.split(' ').filter(|word| !word.contains(|c: char| c.is_ascii_digit())).collect();
        groups
            .entry((progress.state, words.join(" ")))
            .and_modify(|(_, others)| others.push(progress.name.clone()))
            .or_insert((progress, Vec::new()));
    }
    let line = |(first, others): (Progress, Vec<String>)| {
        if others.is_empty() {
            return (first.state, first.to_string());
        }
        let (names, text) = (message::some_of(&others, NAMES_SHOWN), first.to_string());
        (first.state, format!("{}. The same holds up {names}", text.trim_end_matches('.')))
    };
    groups.into_values().map(line).collect()
}
