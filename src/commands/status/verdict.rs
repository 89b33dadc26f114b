//! The checklist's lines on whether the objects are right: `assess`, rendered.

use super::{Check, CheckName, Level, Topic};
use crate::{
    api::config::Condition,
    cluster::{
        assess::{self, Assessment, Certainty, Coverage, Fault, Remedy},
        operator::VERIFIED,
        targets::Pair,
    },
    report::problem::Reason,
};

const NAME: CheckName = CheckName::Verified;

/// What stands in where the cloud was not asked.
#[derive(Clone, Copy)]
pub struct StandIn<'a> {
    /// InfraClusterVerified.
    pub reported: Option<&'a Condition>,
    /// A condition that nobody maintains is no evidence of health.
    pub is_maintained: bool,
    /// The user asked to leave the cloud out. A dump has no such choice.
    pub is_by_choice: bool,
}

pub fn verified(assessment: &Assessment, pair: &Pair, stand_in: StandIn<'_>) -> Check {
    if let Some(first) = assessment.faults.first() {
        let told = |fault: &Fault| match fault.certainty {
            Certainty::Seen => fault.with_advice().message,
            Certainty::Reported => format!("{} ({VERIFIED})", fault.problem.message),
        };
        let messages: Vec<_> = assessment.faults.iter().map(told).collect();
        let reason = first.problem.reason;
        let check = Check { reason: Some(reason.to_string()), ..Level::Fail.of(NAME, messages.join(" ")) };
        let topic = match first.certainty {
            Certainty::Seen => Topic::Found(reason),
            Certainty::Reported => Topic::Reported(reason),
        };
        let is_all = assessment.faults.len() == 1 && first.remedy == Remedy::InTheMessage;
        return if is_all { check.telling_only(topic) } else { check.telling_more_than(topic) };
    }
    match &assessment.coverage {
        Coverage::Complete => {
            Level::Ok.of(NAME, format!("{} is right for this cluster", pair.infra_cluster.query))
        }
        Coverage::Settled(problem) => {
            Level::Warn.problem(NAME, problem).telling_only(Topic::Found(problem.reason))
        }
        Coverage::Incomplete(problem) => {
            let (check, topic) = (Level::Fail.problem(NAME, problem).unseen(), Topic::Found(problem.reason));
            // For these, it adds how to vouch for the object.
            if problem.reason.is_settled_by_an_existing_object() {
                check.telling_more_than(topic)
            } else {
                check.telling_only(topic)
            }
        }
        Coverage::NotAsked => as_reported(pair, stand_in),
    }
}

fn as_reported(pair: &Pair, StandIn { reported, is_maintained, is_by_choice }: StandIn<'_>) -> Check {
    let reason = reported.and_then(|condition| Reason::named(condition.reason.as_deref()?));
    let Some(condition) = reported.filter(|_| reason != Some(Reason::NotVerifying)) else {
        let check =
            Check::not_checked(NAME, format!("the cloud was not asked, and no manager reports {VERIFIED}"));
        return if is_by_choice { check.by_choice() } else { check };
    };
    let message = condition.message.as_deref().unwrap_or_default();
    match (condition.status.as_str(), reason) {
        _ if !is_maintained => {
            Check::not_checked(NAME, format!("nothing shows that a working manager maintains {VERIFIED}"))
        }
        ("True", _) => Level::Ok.of(NAME, format!("the manager reports {VERIFIED}")),
        ("Unknown", Some(reason)) if assess::is_settled(reason, pair) => {
            Level::Warn.problem(NAME, &reason.because(message))
        }
        _ => Check::not_checked(NAME, format!("the manager has not verified this object. {message}")),
    }
}

pub fn drift(assessment: &Assessment) -> Vec<Check> {
    const NAME: CheckName = CheckName::Drift;
    let Some(differences) = &assessment.differences else {
        return vec![Level::Skipped.of(NAME, "nothing to compare")];
    };
    if differences.is_empty() {
        return vec![Level::Ok.of(NAME, "none")];
    }
    let lines = differences.iter().map(|difference| {
        let text = &difference.text;
        match (difference.is_harmful, difference.existing.is_null()) {
            (true, _) => Level::Fail.of(NAME, format!("{text}.")),
            (false, false) => Level::Warn.of(NAME, format!("{text}.")),
            // OpenShift's controllers write fewer fields than we do, and those cannot be added.
            (false, true) => Level::Ok.of(NAME, format!("{text}. No worker needs it.")),
        }
    });
    lines.collect()
}
