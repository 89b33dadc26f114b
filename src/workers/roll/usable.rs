//! When a worker can stand in for another, and when it is past waiting for.

use std::{fmt, time::Duration};

use jiff::{SignedDuration, Timestamp};

use super::Health;
use crate::{
    api::machine_config::Pool,
    object::names::Labels,
    workers::{
        cause::Cause,
        node::Node,
        progress::{Progress, State},
        set::Set,
        shape::selects,
        worker::Worker,
    },
};

/// As long as OpenShift's usual health check waits, and Kubernetes before it evicts a silent Node's Pods.
pub const GRACE: SignedDuration = SignedDuration::from_mins(5);
const MACHINE_CONFIG: &str = "machineconfiguration.openshift.io";
/// The autoscaler is about to remove the Node.
const SCALED_AWAY: &str = "ToBeDeletedByClusterAutoscaler";
const NO_NETWORK: &str = "node.kubernetes.io/network-unavailable";

/// Why a Ready worker takes no Pods yet, or would lose them again.
#[derive(Clone, Debug, PartialEq)]
pub enum Hindrance {
    Cordoned,
    Uninitialized,
    /// The machine-config operator is going to drain and reboot it for this pool.
    MachineConfig(String),
    MinReady(Duration),
}

/// A Node's labels and annotations.
pub struct NodeMetadata<'a> {
    pub labels: &'a Labels,
    pub annotations: &'a Labels,
}

pub fn hindrance(
    set: &Set,
    worker: &Worker,
    metadata: &NodeMetadata<'_>,
    pools: &[Pool],
    now: Timestamp,
) -> Option<Hindrance> {
    let node = worker.found_node()?;
    let has_taint = |key| node.taint_keys.iter().any(|own| own == key);
    let has_settled = |since: Timestamp| {
        now.duration_since(since).try_into().is_ok_and(|ready: Duration| ready >= set.min_ready)
    };
    if node.is_uninitialized || has_taint(NO_NETWORK) {
        Some(Hindrance::Uninitialized)
    } else if node.is_cordoned || has_taint(SCALED_AWAY) {
        Some(Hindrance::Cordoned)
    } else if let Some(pool) =
        pool_of(set, metadata.labels, pools).filter(|pool| !is_configured_for(pool, metadata))
    {
        Some(Hindrance::MachineConfig(pool.metadata.name.clone()))
    } else if !set.min_ready.is_zero() && !node.since.or(node.created).is_some_and(has_settled) {
        Some(Hindrance::MinReady(set.min_ready))
    } else {
        None
    }
}

/// The set's labels count too, since they reach a Node only after it has joined.
pub fn pool_of<'a>(set: &Set, of_the_node: &Labels, pools: &'a [Pool]) -> Option<&'a Pool> {
    let of_the_set = set.shape.node_labels.iter().chain(&set.machine_labels);
    let mut labels = of_the_node.clone();
    labels.extend(
        of_the_set.filter(|(key, _)| set.passes_on(key)).map(|(key, value)| (key.clone(), value.clone())),
    );
    let selecting =
        pools.iter().filter(|pool| pool.spec.node_selector.as_ref().is_some_and(|it| selects(it, &labels)));
    // Any other pool wins over this one.
    selecting.min_by_key(|pool| pool.metadata.name == "worker")
}

/// The condition Updating is also true while a Node is merely cordoned or down, as in every roll.
pub fn is_updating(pool: &Pool) -> bool {
    !pool.spec.paused && pool.spec.configuration.name != pool.status.configuration.name
}

fn is_configured_for(pool: &Pool, node: &NodeMetadata<'_>) -> bool {
    let told = |key: &str| node.annotations.get(&format!("{MACHINE_CONFIG}/{key}"));
    let of_the_pool = [&pool.spec.configuration.name, &pool.status.configuration.name];
    let is_at_rest =
        told("state").is_some_and(|state| state == "Done") && told("currentConfig") == told("desiredConfig");
    // A paused pool moves no Node, not even one that is new to it.
    is_at_rest
        && (pool.spec.paused || told("currentConfig").is_some_and(|current| of_the_pool.contains(&current)))
}

/// The times by which a worker is given up.
pub struct Clock {
    pub now: Timestamp,
    pub patience: Duration,
    /// Of a successor that has never been usable: since when nothing else has kept it from starting.
    pub on_trial_since: Option<Timestamp>,
}

pub fn health(worker: &Worker, progress: &Progress, hindrance: Option<&Hindrance>, clock: &Clock) -> Health {
    let patience = SignedDuration::try_from(clock.patience).unwrap_or(SignedDuration::MAX);
    let has_lasted =
        |since: Option<Timestamp>, limit| since.is_some_and(|since| clock.now.duration_since(since) > limit);
    let (machine, node) = (&worker.machine, worker.found_node());
    let is_up = machine.node.is_some() && machine.failure.is_none() && node.is_some_and(Node::is_ready);
    let waiting_since = clock.on_trial_since.max(machine.created);
    let is_dead = match (is_up, &progress.cause) {
        (true, _) => {
            hindrance.is_some_and(|why| !matches!(why, Hindrance::MinReady(_)))
                && clock.on_trial_since.is_some()
                && has_lasted(waiting_since, patience)
        }
        _ if progress.state == State::Failed || machine.failure.is_some() => true,
        (_, Some(Cause::Provider(_))) => has_lasted(waiting_since, GRACE),
        _ if machine.node.is_none() || clock.on_trial_since.is_some() => has_lasted(waiting_since, patience),
        _ => {
            node.is_none_or(|node| !node.is_new(clock.now) && has_lasted(node.since.or(node.created), GRACE))
        }
    };
    match hindrance {
        _ if is_dead => Health::Dead,
        _ if !is_up => Health::Starting,
        None => Health::Usable,
        Some(Hindrance::MinReady(_)) => Health::Starting,
        Some(_) if clock.on_trial_since.is_some() => Health::Starting,
        Some(_) => Health::Closed,
    }
}

impl fmt::Display for Hindrance {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Cordoned => f.write_str("is cordoned, and takes no Pod"),
            Self::Uninitialized => f.write_str("is not initialized yet"),
            Self::MachineConfig(pool) => write!(f, "does not have the machine config of the pool {pool} yet"),
            Self::MinReady(time) => write!(f, "has not been Ready for {} seconds yet", time.as_secs()),
        }
    }
}
