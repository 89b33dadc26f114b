//! What [`decide`](super::decide::decide) returns: what to do, what to tell, and when to come back.

use std::collections::BTreeMap;

use jiff::Timestamp;
use kube::api::ObjectMeta;
use serde_json::Value;
use tokio::time::Instant;

use super::{discovery::DiscoveryRequest, key::Key, verification::VerificationRequest};
use crate::{
    api::{Metadata, config::Condition},
    cluster::{gate::GateState, summary::Summary},
    k8s::{Error, Query},
    report::{diagnostics::Diagnostics, problem::Problem},
};

/// Delays go by the monotonic clock, and what is stored by the wall's.
#[derive(Clone, Copy)]
pub struct Now {
    pub instant: Instant,
    pub wall: Timestamp,
}

impl Now {
    pub fn read() -> Self {
        Self { instant: Instant::now(), wall: Timestamp::now() }
    }
}

#[derive(Default)]
pub struct Decision {
    /// What is due now, in order.
    pub actions: Vec<Action>,
    pub report: Report,
    /// When time alone could change the decision.
    pub requeue: Option<Instant>,
    /// What the next decision has to know of this one.
    pub ongoing: Ongoing,
}

impl Decision {
    /// Keeps the actions that were `proposed` too. The conditions need no second: they are a report.
    pub fn confirming(mut self, proposed: &Self) -> Self {
        self.actions.retain(|action| {
            matches!(action, Action::Write(write) if write.step == Step::WriteConditions)
                || proposed.actions.iter().any(|other| other.key() == action.key())
        });
        self
    }
}

pub enum Action {
    /// Work the InfraCluster's spec out, which may mean asking the cloud.
    Discover(Box<DiscoveryRequest>),
    /// Check the existing InfraCluster, likewise.
    Verify(Box<VerificationRequest>),
    Write(Box<Write>),
}

impl Action {
    fn key(&self) -> Key {
        match self {
            Self::Discover(request) => request.keys().everything,
            Self::Verify(request) => request.keys().everything,
            Self::Write(write) => write.key(),
        }
    }
}

/// Not `Debug`: it may hold a Secret.
pub struct Write {
    pub step: Step,
    pub query: Query,
    pub change: Change,
}

/// Every write that there is, in the order in which a new cluster gets them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Step {
    CreateCompanion,
    CreateInfraCluster,
    MarkProvisioned,
    CreateCluster,
    MarkControlPlaneInitialized,
    CreatePlaceholder,
    ExemptPlaceholder,
    WriteConditions,
    RotateSecret,
}

pub enum Change {
    Create(Value),
    /// A merge patch to an object that we created, unless it has changed since it was read.
    Patch {
        uid: String,
        resource_version: String,
        patch: Value,
    },
    /// Ours, to be merged into those of the ClusterOperator.
    Conditions(Vec<Condition>),
}

impl Change {
    pub fn patch(of: &ObjectMeta, patch: Value) -> Self {
        Self::Patch {
            uid: of.uid().into(),
            resource_version: of.resource_version.clone().unwrap_or_default(),
            patch,
        }
    }
}

impl Write {
    pub fn key(&self) -> Key {
        let target = (self.step, &self.query);
        match &self.change {
            Change::Create(object) => Key::of((target, object)),
            // A status patch holds the time and other writers' conditions, which make it no other attempt.
            Change::Patch { uid, patch, .. } => Key::of((target, uid, patch.get("data"))),
            Change::Conditions(conditions) => Key::of((target, conditions)),
        }
    }
}

/// All that the conditions, the Events, the log and the metrics say.
#[derive(Default)]
pub struct Report {
    pub outcome: Outcome,
    pub readiness: Readiness,
    /// Whatever is in the way, so that none hides another.
    pub problems: Vec<Problem>,
    /// Errors of the API server that have not lasted long enough to be problems.
    pub recent_errors: Vec<Error>,
    pub diagnostics: Diagnostics,
    /// `None` if the configuration could not be read.
    pub gate: Option<GateState>,
    /// Empty unless both were read.
    pub objects: Vec<Presence>,
    /// InfraClusterReady and InfraClusterVerified, as far as there is anything to say.
    pub health: Vec<Condition>,
    /// `None` unless it was taken.
    pub summary: Option<Summary>,
    /// What Events are about: the InfraCluster. `None` unless the cluster is ours to act on.
    pub subject: Option<Query>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Outcome {
    /// The API server has just failed us. What was reported before stands for now.
    #[default]
    Retrying,
    /// The configuration is missing or unreadable, so nobody knows whether the cluster is ours to act on.
    Waiting,
    NotServed(String),
    GateOff(String),
    Standby,
    Paused,
    /// A step is under way, with nothing to tell yet.
    Working,
    /// There are problems, which may still pass.
    Blocked,
    /// A problem needs a person, or has lasted.
    Degraded,
    Done,
}

/// Whether the cluster's configuration can be read.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Readiness {
    #[default]
    Ready,
    Failing,
    /// RBAC has refused it for longer than the grace.
    Denied,
}

pub struct Presence {
    pub kind: &'static str,
    /// It exists and is not being deleted.
    pub is_live: bool,
}

#[derive(Default)]
pub struct Ongoing {
    /// Each with the time at which it began.
    pub since: BTreeMap<Since, Instant>,
    /// The writes that are wanted, whether due or not.
    pub writes: Vec<Key>,
    pub discovery: bool,
    /// A read failed, so what is not listed here may be wanted all the same.
    pub is_partial: bool,
}

/// Something that matters more the longer it goes on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Since {
    ReadsFail,
    /// The write was accepted, and is still wanted.
    WriteNotKept(Key),
    Waiting,
    Working,
    Verifying,
    Problems,
}

impl Since {
    /// Whether it goes on through a reconcile with that outcome, which had nothing to tell of it.
    pub fn outlasts(self, outcome: &Outcome) -> bool {
        match self {
            Self::Problems => matches!(outcome, Outcome::Retrying | Outcome::Working),
            Self::Working => *outcome == Outcome::Retrying,
            Self::ReadsFail | Self::WriteNotKept(_) | Self::Waiting | Self::Verifying => false,
        }
    }
}
