//! Our conditions on a ClusterOperator that others write too.

use std::time::Duration;

use jiff::Timestamp;

use crate::{
    api::{
        conditions::{find, with_status},
        config::Condition,
    },
    cluster::{
        eligibility::PAUSE_ANNOTATION,
        operator::{AVAILABLE, ConditionState, DEGRADED, PROGRESSING, READY, VERIFIED},
    },
    controller::decision::{Outcome, Presence},
    report::problem::Problem,
};

/// How long a problem that may pass is given before it is Degraded, as in library-go.
pub const INERTIA: Duration = Duration::from_mins(2);

/// For how long the stored conditions have told of a problem that may pass.
pub fn progressing_for(stored: &[Condition], now: Timestamp) -> Duration {
    let since = with_status(stored, PROGRESSING, "True")
        .and_then(|condition| condition.last_transition_time.as_ref());
    let since: Option<Timestamp> = since.and_then(|since| since.parse().ok());
    since.and_then(|since| now.duration_since(since).try_into().ok()).unwrap_or_default()
}

/// `objects` is empty if they could not be read.
pub fn desired(outcome: &Outcome, problems: &[Problem], objects: &[Presence]) -> Vec<Condition> {
    let passing = problems.iter().find(|problem| !problem.reason.needs_a_person());
    let lasting = problems.iter().find(|problem| problem.reason.needs_a_person());
    let explained = |kind, status, lead: Option<&Problem>| match lead.or(problems.first()) {
        Some(lead) => condition(kind, status, &lead.reason.to_string(), Some(message(lead, problems))),
        None if *outcome == Outcome::Paused => {
            let message = format!("Creation is paused. Remove the annotation {PAUSE_ANNOTATION} to resume.");
            condition(kind, status, "Paused", Some(message))
        }
        None => as_expected(kind, status),
    };
    let available = if objects.is_empty() {
        explained(AVAILABLE, "Unknown", None)
    } else if objects.iter().all(|object| object.is_live) {
        as_expected(AVAILABLE, "True")
    } else {
        explained(AVAILABLE, "False", None)
    };
    let progressing = explained(PROGRESSING, if passing.is_some() { "True" } else { "False" }, passing);
    let degraded = if *outcome == Outcome::Degraded {
        explained(DEGRADED, "True", lasting)
    } else {
        as_expected(DEGRADED, "False")
    };
    vec![available, progressing, degraded]
}

pub fn of_state(kind: &str, state: &ConditionState) -> Condition {
    let (status, problems) = match state {
        ConditionState::True => ("True", [].as_slice()),
        ConditionState::False(problems) => ("False", problems.as_slice()),
        ConditionState::Unknown(problem) => ("Unknown", std::slice::from_ref(problem)),
    };
    match problems.first() {
        Some(lead) => condition(kind, status, &lead.reason.to_string(), Some(message(lead, problems))),
        None => as_expected(kind, status),
    }
}

/// Those of ours that are stored, made Unknown. That stays true if the gate then turns out to be off,
/// and they are never written again.
pub fn taken_back(stored: &[Condition], problem: &Problem) -> Vec<Condition> {
    let ours = [AVAILABLE, PROGRESSING, DEGRADED, READY, VERIFIED]
        .into_iter()
        .filter(|kind| find(stored, kind).is_some())
        .filter(|&kind| kind != VERIFIED || !tells_of_a_fault(stored));
    ours.map(|kind| of_state(kind, &ConditionState::Unknown(problem.clone()))).collect()
}

/// A known fault stays until evidence clears it, and a failed read is none.
pub fn tells_of_a_fault(stored: &[Condition]) -> bool {
    with_status(stored, VERIFIED, "False").is_some()
}

/// A condition has one reason, so the other problems follow in its message, a line each.
fn message(lead: &Problem, all: &[Problem]) -> String {
    let others = all.iter().filter(|&problem| problem != lead).map(ToString::to_string);
    std::iter::once(lead.message.clone()).chain(others).collect::<Vec<_>>().join("\n")
}

fn as_expected(kind: &str, status: &str) -> Condition {
    condition(kind, status, "AsExpected", None)
}

fn condition(kind: &str, status: &str, reason: &str, message: Option<String>) -> Condition {
    Condition {
        r#type: kind.into(),
        status: status.into(),
        reason: Some(reason.into()),
        message,
        ..Condition::default()
    }
}

/// The whole list with ours brought up to date in place, or `None` if they are already.
pub fn merge(stored: &[Condition], desired: &[Condition], now: Timestamp) -> Option<Vec<Condition>> {
    let mut all = stored.to_vec();
    for new in desired {
        let fresh = Condition { last_transition_time: Some(format!("{now:.0}")), ..new.clone() };
        match all.iter_mut().find(|old| old.r#type == new.r#type) {
            None => all.push(fresh),
            Some(old) if old.status != new.status => *old = fresh,
            Some(old) => {
                old.reason.clone_from(&new.reason);
                if old.message.as_deref().unwrap_or_default() != new.message.as_deref().unwrap_or_default() {
                    old.message.clone_from(&new.message);
                }
            }
        }
    }
    (all != stored).then_some(all)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn merging_keeps_other_writers_order_fields_and_times() {
        let old = "2020-01-01T00:00:00Z";
        let stored = json!([
            {"type": "Zed", "status": "True", "lastTransitionTime": old, "novel": 1},
            {"type": DEGRADED, "status": "False", "reason": "AsExpected", "lastTransitionTime": old},
            {"type": AVAILABLE, "status": "True", "reason": "Other", "message": "x", "lastTransitionTime": old},
            {"type": "Alpha", "status": "False", "message": "", "lastTransitionTime": old},
        ]);
        let now = "2026-01-01T00:00:00.7Z".parse().unwrap();
        let wanted = desired(&Outcome::Done, &[], &[Presence { kind: "Cluster", is_live: true }]);
        let merged = merge(&serde_json::from_value::<Vec<_>>(stored.clone()).unwrap(), &wanted, now).unwrap();
        let available =
            json!({"type": AVAILABLE, "status": "True", "reason": "AsExpected", "lastTransitionTime": old});
        let added = json!({"type": PROGRESSING, "status": "False", "reason": "AsExpected", "lastTransitionTime": "2026-01-01T00:00:00Z"});
        assert_eq!(json!(merged), json!([stored[0], stored[1], available, stored[3], added]));
        assert_eq!(merge(&merged, &wanted, Timestamp::MAX), None);
    }
}
