//! Whether the objects that exist are ready. None of this holds a step up.

use serde_json::Value;

use super::{
    assess,
    operator::ConditionState,
    status_patches::{CLUSTER_READY, INFRA_CLUSTER_READY},
    targets::{Pair, Target},
};
use crate::{
    api::conditions::{self, AnyCondition},
    platform::Platform,
    report::problem::{Problem, Reason},
    text::message,
};

/// Whether the provider and Cluster API have made both objects ready.
pub fn ready(platform: &Platform, pair: &Pair) -> ConditionState {
    let problem = infra_cluster_problem(platform, &pair.infra_cluster).or_else(|| cluster_problem(pair));
    problem.map_or(ConditionState::True, |problem| ConditionState::False(vec![problem]))
}

pub fn infra_cluster_problem(platform: &Platform, target: &Target) -> Option<Problem> {
    let query = &target.query;
    let Some(object) = target.object.as_ref().filter(|_| target.is_live()) else {
        return Some(missing(target));
    };
    let log = format!("Read `oc -n openshift-cluster-api logs deployment/{}`.", platform.ready_by());
    let is_ready = has_any(&object.status, &INFRA_CLUSTER_READY);
    // A provider never takes `ready` back, so a later failure shows only in these.
    let failure = object.status.get("failureMessage").and_then(Value::as_str);
    let failure = failure.or_else(|| false_condition(&object.status, |kind| kind == "Ready" || !is_ready));
    match failure {
        Some(failure) => Some(Reason::ProviderFailed.because(format!(
            "The provider reports on {query}: {}. {log}",
            message::line(failure.trim_end_matches('.'), 600)
        ))),
        None if is_ready => None,
        None => Some(Reason::WaitingForProvider.because(format!("{query} exists but is not ready. {log}"))),
    }
}

/// Its phase and failureMessage are no guide: one passing error leaves them Failed for good.
pub fn cluster_problem(pair: &Pair) -> Option<Problem> {
    let target = &pair.cluster;
    let Some(object) = target.object.as_ref().filter(|_| target.is_live()) else {
        return Some(missing(target));
    };
    // Its status then tells of another InfraCluster.
    if let Some(problem) = assess::wrong_reference(pair) {
        return Some(problem);
    }
    if has_any(&object.status, &CLUSTER_READY) {
        return None;
    }
    let why = false_condition(&object.status, |kind| kind == "InfrastructureReady");
    Some(Reason::WaitingForProvider.because(format!(
        "{} exists but is not ready{}. Read `oc -n openshift-cluster-api logs deployment/capi-controller-manager`.",
        target.query,
        why.map(|why| format!(": {}", message::line(why.trim_end_matches('.'), 600))).unwrap_or_default()
    )))
}

pub fn missing(target: &Target) -> Problem {
    let state = if target.is_terminating() { "is being deleted" } else { "does not exist" };
    Reason::ObjectMissing.because(format!("{} {state}.", target.query))
}

fn has_any(status: &Value, fields: &[&str]) -> bool {
    fields.iter().any(|field| status.pointer(field) == Some(&Value::Bool(true)))
}

/// The message of the first such condition that is False.
fn false_condition(status: &Value, is_wanted: impl Fn(&str) -> bool) -> Option<&str> {
    conditions::at(status, "conditions").iter().find_map(|condition| {
        let text = |key| condition.get(key).and_then(Value::as_str).filter(|text| !text.is_empty());
        let is_fault =
            condition.is_false() && text("severity") != Some("Info") && is_wanted(condition.kind());
        // "Not paused" and "not deleting" are False too.
        text("message").filter(|_| is_fault && !matches!(condition.kind(), "Paused" | "Deleting"))
    })
}
