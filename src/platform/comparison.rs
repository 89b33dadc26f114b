//! Whether an InfraCluster that exists is right for its cluster, whoever wrote it.

use std::collections::BTreeMap;

use futures_util::future::BoxFuture;
use serde_json::Value;

use super::{Inputs, Platform};
use crate::{
    diagnostics::Diagnostics,
    diff::{self, Pairing, Step},
    problem::{Problem, Reason},
};

/// Ends the message about a wrong object.
pub const REPAIR_ADVICE: &str = "Run `infracluster-controller repair`.";

/// Is given the existing spec and its API version.
pub type Verify = for<'a> fn(
    &'a Inputs,
    &'a Value,
    &'a str,
    &'a mut Diagnostics,
) -> BoxFuture<'a, Result<Findings, Problem>>;

#[derive(Clone, Debug, Default)]
pub struct Findings {
    pub problems: Vec<Problem>,
    /// What the cloud calls the ids that the problems are about.
    pub names: BTreeMap<String, String>,
}

#[derive(Debug, PartialEq)]
pub enum Danger {
    /// The provider creates or deletes something in the cloud because of it.
    Owning(String),
    /// It works until the cloud changes.
    Fragile(String),
}

impl Platform {
    /// An error means that nothing could be compared. The endpoint is left to the caller, as it needs no cloud.
    pub async fn verify(
        &self,
        inputs: &Inputs,
        existing: &Value,
        version: &str,
        diagnostics: &mut Diagnostics,
    ) -> Result<Findings, Problem> {
        if let Some(verify) = self.verify {
            return verify(inputs, existing, version, diagnostics).await;
        }
        let desired = self.spec(inputs, version, diagnostics).await?;
        // What only one side has is a webhook's default, or another creator's habit.
        let is_set = |value: &Value| !value.is_null() && value != "";
        let may_differ = |step: &Step| matches!(step, Step::Field(field) if field == "identityRef" || field == "controlPlaneEndpoint");
        let problems = diff::between(&desired, existing, |_| Pairing::ByPosition)
            .into_iter()
            .filter(|found| {
                is_set(found.existing)
                    && is_set(found.desired)
                    && !found.path.0.first().is_some_and(may_differ)
            })
            .map(|found| {
                Reason::SpecDiffers.because(format!(
                    "The {} has {} in {}, and the cluster says {}. {REPAIR_ADVICE}",
                    self.infra_cluster.kind.name,
                    found.existing,
                    found.path.below("spec"),
                    found.desired
                ))
            });
        Ok(Findings { problems: problems.collect(), ..Findings::default() })
    }
}
