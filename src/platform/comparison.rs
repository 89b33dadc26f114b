//! What a platform makes of an InfraCluster that exists, whoever wrote it.
//!
//! Only what a worker depends on can be wrong. Each platform lists that from its provider's source.

use std::collections::BTreeMap;

use futures_util::future::BoxFuture;
use serde_json::Value;

use super::{Inputs, Platform};
use crate::report::{
    diagnostics::Diagnostics,
    problem::{Problem, Reason},
};

#[derive(Clone, Debug)]
pub struct Comparison {
    pub wrong: Vec<WrongField>,
    /// Why the evidence leaves open whether the other fields are right.
    pub open: Option<Problem>,
    /// The spec that would be created now.
    pub desired: Result<Value, Problem>,
    /// Why that spec must not be created now.
    pub obstacle: Option<Problem>,
    /// What the cloud calls the ids in the two specs.
    pub names: BTreeMap<String, String>,
}

/// A field from which a worker would suffer.
#[derive(Clone, Debug, PartialEq)]
pub struct WrongField {
    /// Below `spec`, with dots.
    pub path: &'static str,
    pub problem: Problem,
}

/// How a platform judges an existing spec.
pub(super) enum Compare {
    /// Against the spec that would be created now.
    Fields(&'static [Dependency]),
    Own(Comparer),
}

/// Is given the existing spec and its API version.
type Comparer = for<'a> fn(
    &'a Inputs,
    &'a Value,
    &'a str,
    &'a mut Diagnostics,
) -> BoxFuture<'a, Result<Comparison, Problem>>;

/// A field that the provider reads when it makes a worker.
pub(super) struct Dependency {
    pub path: &'static str,
    /// Completes "The provider uses it for".
    pub used_for: &'static str,
    pub is_right: fn(&Specs<'_>, &str) -> bool,
}

pub(super) struct Specs<'a> {
    pub existing: &'a Value,
    pub desired: &'a Value,
    pub inputs: &'a Inputs,
}

/// What is risky in an InfraCluster, though no worker suffers from it today.
#[derive(Clone, Debug, PartialEq)]
pub struct Danger {
    pub kind: DangerKind,
    pub text: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum DangerKind {
    /// The provider takes the workers' network for its own.
    OwningTheNetwork,
    /// The provider creates or deletes something else in the cloud because of it.
    Owning,
    /// It works until something changes.
    Fragile,
    /// OpenShift's own object has it, and there is nothing to do.
    Limit,
}

impl Comparison {
    /// Of an object in which nothing is wrong.
    pub fn with(desired: Result<Value, Problem>) -> Self {
        Self { wrong: Vec::new(), open: None, desired, obstacle: None, names: BTreeMap::new() }
    }

    /// The spec to put in the existing one's place.
    pub fn replacement(&self) -> Result<&Value, &Problem> {
        self.obstacle.as_ref().map_or(self.desired.as_ref(), Err)
    }

    /// For when the cluster's own statements give no spec to compare with.
    pub(super) fn undecided(problem: Problem) -> Result<Self, Problem> {
        if !problem.reason.is_settled_by_an_existing_object() {
            return Err(problem);
        }
        Ok(Self { open: Some(problem.clone()), ..Self::with(Err(problem)) })
    }
}

impl Dependency {
    /// It must have the desired value, and lack one where that does.
    pub const fn exact(path: &'static str, used_for: &'static str) -> Self {
        Self { path, used_for, is_right: |specs, path| at(specs.existing, path) == at(specs.desired, path) }
    }
}

/// An empty string counts as no value.
pub(super) fn at<'a>(spec: &'a Value, path: &str) -> Option<&'a Value> {
    Some(crate::object::json::at(spec, path)).filter(|value| !value.is_null() && *value != "")
}

pub(super) fn text_at<'a>(spec: &'a Value, path: &str) -> Option<&'a str> {
    at(spec, path)?.as_str()
}

impl Platform {
    /// An error means that nothing could be compared. The endpoint is left to the caller, as it needs no cloud.
    pub async fn compare(
        &self,
        inputs: &Inputs,
        existing: &Value,
        version: &str,
        diagnostics: &mut Diagnostics,
    ) -> Result<Comparison, Problem> {
        self.check_choice(&inputs.choice)?;
        let dependencies = match self.compare {
            Compare::Own(compare) => return compare(inputs, existing, version, diagnostics).await,
            Compare::Fields(dependencies) => dependencies,
        };
        let desired = match self.spec(inputs, version, diagnostics).await {
            Ok(desired) => desired,
            Err(problem) => return Comparison::undecided(problem),
        };
        let specs = Specs { existing, desired: &desired, inputs };
        let wrong = dependencies.iter().filter(|field| !(field.is_right)(&specs, field.path)).map(|field| {
            let show = |spec| at(spec, field.path).map_or("no value".into(), Value::to_string);
            let problem = Reason::SpecDiffers.because(format!(
                "The {} has {} in spec.{}, and this cluster needs {}. The provider uses it for {}.",
                self.infra_cluster.kind.name,
                show(existing),
                field.path,
                show(&desired),
                field.used_for
            ));
            WrongField { path: field.path, problem }
        });
        Ok(Comparison { wrong: wrong.collect(), ..Comparison::with(Ok(desired)) })
    }
}
