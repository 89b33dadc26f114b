//! Our three conditions on the ClusterOperator, as pure functions of an outcome and the time.

use jiff::{SignedDuration, Timestamp};

use crate::api::config::Condition;
use crate::controller::{Activity, Outcome, decide::PAUSE_ANNOTATION};

pub const AVAILABLE: &str = "InfraClusterAvailable";
pub const PROGRESSING: &str = "InfraClusterProgressing";
pub const DEGRADED: &str = "InfraClusterDegraded";
/// How long a problem that may pass is given, as in library-go.
pub const INERTIA: SignedDuration = SignedDuration::from_mins(2);

pub fn true_condition<'a>(conditions: &'a [Condition], kind: &str) -> Option<&'a Condition> {
    conditions.iter().find(|condition| condition.r#type == kind && condition.status == "True")
}

/// When the trouble began by the stored conditions, so that a new leader does not start over.
pub fn troubled_since(stored: &[Condition]) -> Option<Timestamp> {
    true_condition(stored, PROGRESSING)?.last_transition_time.as_ref()?.parse().ok()
}

/// Empty while there is nothing to tell. `troubled` is how long the job has been blocked.
pub fn desired(outcome: &Outcome, stored: &[Condition], troubled: SignedDuration) -> Vec<Condition> {
    let (cause, progressing, degraded) = match &outcome.activity {
        Activity::Working => return Vec::new(),
        Activity::Done => (None, false, false),
        Activity::Paused => {
            let message = format!("Creation is paused. Remove the annotation {PAUSE_ANNOTATION} to resume.");
            (Some(("Paused".to_owned(), message)), false, false)
        }
        Activity::Blocked(problem) => {
            let lasting = problem.reason.needs_a_person();
            // One problem giving way to another is no recovery.
            let degraded = lasting || troubled >= INERTIA || true_condition(stored, DEGRADED).is_some();
            (Some((problem.reason.to_string(), problem.message.clone())), !lasting, degraded)
        }
    };
    let condition = |kind: &str, status: Option<bool>, explained: bool| {
        let (reason, message) = cause.clone().filter(|_| explained).unzip();
        Condition {
            r#type: kind.into(),
            status: status.map_or("Unknown", |status| if status { "True" } else { "False" }).into(),
            reason: Some(reason.unwrap_or_else(|| "AsExpected".into())),
            message,
            ..Condition::default()
        }
    };
    vec![
        condition(AVAILABLE, outcome.available, outcome.available != Some(true)),
        condition(PROGRESSING, Some(progressing), true),
        condition(DEGRADED, Some(degraded), degraded),
    ]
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
    use crate::problem::Reason;

    fn blocked(reason: Reason) -> Outcome {
        Outcome { available: Some(false), activity: Activity::Blocked(reason.because("Why.")) }
    }

    const WELL: Outcome = Outcome { available: Some(true), activity: Activity::Done };

    #[test]
    fn what_may_pass_is_degraded_after_two_minutes_and_the_rest_at_once() {
        let was_degraded = desired(&blocked(Reason::LoginRefused), &[], SignedDuration::ZERO);
        let paused = Outcome { available: Some(false), activity: Activity::Paused };
        for (outcome, stored, seconds, expected) in [
            (WELL, &was_degraded[..], 0, "True/AsExpected False/AsExpected False/AsExpected"),
            (paused, &[], 999, "False/Paused False/Paused False/AsExpected"),
            (blocked(Reason::CloudError), &[], 119, "False/CloudError True/CloudError False/AsExpected"),
            (blocked(Reason::CloudError), &[], 120, "False/CloudError True/CloudError True/CloudError"),
            (
                blocked(Reason::CloudError),
                &was_degraded,
                0,
                "False/CloudError True/CloudError True/CloudError",
            ),
            (
                blocked(Reason::LoginRefused),
                &[],
                0,
                "False/LoginRefused False/LoginRefused True/LoginRefused",
            ),
        ] {
            let conditions = desired(&outcome, stored, SignedDuration::from_secs(seconds));
            let brief: Vec<_> =
                conditions.into_iter().map(|c| format!("{}/{}", c.status, c.reason.unwrap())).collect();
            assert_eq!(brief.join(" "), expected);
        }
    }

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
        let wanted = desired(&WELL, &[], SignedDuration::ZERO);
        let merged = merge(&serde_json::from_value::<Vec<_>>(stored.clone()).unwrap(), &wanted, now).unwrap();
        let available =
            json!({"type": AVAILABLE, "status": "True", "reason": "AsExpected", "lastTransitionTime": old});
        let added = json!({"type": PROGRESSING, "status": "False", "reason": "AsExpected", "lastTransitionTime": "2026-01-01T00:00:00Z"});
        assert_eq!(json!(merged), json!([stored[0], stored[1], available, stored[3], added]));
        assert_eq!(merge(&merged, &wanted, Timestamp::MAX), None);
    }
}
