//! The one judge of the objects that exist. The conditions, the checklist and `repair` only render its findings.
//!
//! It is a pure function of the objects, the cluster and what the platform made of the cloud's answers.

mod drift;
mod evident;
mod reported;

use serde_json::Value;

use super::{operator::ConditionState, targets::Pair};
use crate::{
    NAME,
    api::{
        self, MANAGED_BY, NAMESPACE,
        config::{Condition, InfrastructureStatus},
    },
    platform::{Comparison, Platform},
    report::problem::{Problem, Reason},
    text::shell,
};
pub use drift::DriftedField;
pub use evident::{dangers, wrong_reference};
pub use reported::stored_problems;

const REPAIR_ADVICE: &str = "Run `infracluster-controller repair`.";

/// What the cluster holds.
pub struct Facts<'a> {
    pub platform: &'a Platform,
    pub infrastructure: &'a InfrastructureStatus,
    pub pair: &'a Pair,
    /// InfraClusterVerified, as a manager last wrote it.
    pub reported: Option<&'a Condition>,
    /// Of the two specs. Without them, a default that the API server fills in counts as a difference.
    pub schemas: [Option<Value>; 2],
}

/// What the cloud said of the InfraCluster.
#[derive(Clone, Copy)]
pub enum CloudComparison<'a> {
    NotAsked,
    /// To the credentials that the provider uses.
    Given(&'a Result<Comparison, Problem>),
    /// To an administrator's own, which may work where the provider's do not.
    GivenToAnother(&'a Result<Comparison, Problem>),
}

pub struct Assessment {
    /// What a worker would suffer from.
    pub faults: Vec<Fault>,
    /// From the objects that would be created now. `None` if those are not known.
    pub differences: Option<Vec<DriftedField>>,
    pub coverage: Coverage,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Fault {
    pub problem: Problem,
    pub certainty: Certainty,
    pub remedy: Remedy,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Certainty {
    /// Now, and on the evidence that a create needs.
    Seen,
    /// By a manager's earlier check, and nothing has cleared it since.
    Reported,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Remedy {
    /// This field of the InfraCluster's spec is wrong, and cannot be changed.
    Replace { path: &'static str },
    /// This field of the Cluster's spec must get this value.
    EditTheCluster { path: &'static str, value: Value },
    /// The problem's message says what to do.
    InTheMessage,
}

/// How much of the InfraCluster was judged.
#[derive(Clone, Debug, PartialEq)]
pub enum Coverage {
    Complete,
    /// The evidence leaves a choice, and the object has made one that it allows.
    Settled(Problem),
    Incomplete(Problem),
    NotAsked,
}

pub fn assess(facts: &Facts<'_>, answer: CloudComparison<'_>) -> Assessment {
    let comparison = answer.result().and_then(|result| result.as_ref().ok());
    let desired = comparison.and_then(|comparison| comparison.desired.as_ref().ok());
    let mut faults = evident::faults(facts, desired);
    for wrong in comparison.iter().flat_map(|comparison| &comparison.wrong) {
        faults.push(Fault::seen(wrong.problem.clone(), Remedy::Replace { path: wrong.path }));
    }
    if let CloudComparison::Given(Err(problem)) = answer
        && problem.reason.locks_the_provider_out()
    {
        faults.push(Fault::seen(problem.clone(), Remedy::InTheMessage));
    }
    let coverage = match answer.result() {
        None => Coverage::NotAsked,
        Some(Err(problem)) => Coverage::Incomplete(problem.clone()),
        Some(Ok(Comparison { open: Some(problem), .. })) => left_open(problem, facts.pair),
        Some(Ok(_)) => Coverage::Complete,
    };
    faults.extend(reported::still_standing(facts, answer, &coverage));
    let differences = comparison
        .zip(desired)
        .map(|(comparison, desired)| drift::differences(facts, desired, &comparison.names, &faults));
    Assessment { faults, differences, coverage }
}

/// Whether the InfraCluster settles what the evidence leaves open for that reason. In a tie, it is among the
/// candidates, or it would be wrong. Elsewhere our label must show that it is no other creator's guess.
pub fn is_settled(reason: Reason, pair: &Pair) -> bool {
    let is_ours = pair.infra_cluster.object.as_ref().is_some_and(|object| api::is_ours(&object.metadata));
    reason.is_a_tie() || (is_ours && reason.is_settled_by_an_existing_object())
}

fn left_open(problem: &Problem, pair: &Pair) -> Coverage {
    let (problem, target) = (problem.about_an_existing_object(), &pair.infra_cluster);
    if is_settled(problem.reason, pair) {
        return Coverage::Settled(problem);
    }
    Coverage::Incomplete(problem.reason.because(format!(
        "{} If you know that the {} is right, say so: `oc label -n {NAMESPACE} {} {} {MANAGED_BY}={NAME}`.",
        problem.message,
        target.query.kind.name,
        target.query.kind.crd_name(),
        shell::quote(target.query.object_name())
    )))
}

impl<'a> CloudComparison<'a> {
    pub fn result(self) -> Option<&'a Result<Comparison, Problem>> {
        match self {
            Self::NotAsked => None,
            Self::Given(result) | Self::GivenToAnother(result) => Some(result),
        }
    }
}

impl Assessment {
    /// InfraClusterVerified.
    pub fn state(&self) -> ConditionState {
        if !self.faults.is_empty() {
            return ConditionState::False(self.faults.iter().map(Fault::with_advice).collect());
        }
        match &self.coverage {
            Coverage::Complete => ConditionState::True,
            Coverage::Settled(problem) | Coverage::Incomplete(problem) => {
                ConditionState::Unknown(problem.clone())
            }
            Coverage::NotAsked => {
                ConditionState::Unknown(Reason::NotVerifying.because("The cloud was not asked."))
            }
        }
    }
}

impl Fault {
    fn seen(problem: Problem, remedy: Remedy) -> Self {
        Self { problem, certainty: Certainty::Seen, remedy }
    }

    pub fn with_advice(&self) -> Problem {
        match self.remedy {
            Remedy::InTheMessage => self.problem.clone(),
            Remedy::Replace { .. } | Remedy::EditTheCluster { .. } => {
                self.problem.reason.because(format!("{} {REPAIR_ADVICE}", self.problem.message))
            }
        }
    }
}
