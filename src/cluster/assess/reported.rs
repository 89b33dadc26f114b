//! A fault that a manager has reported stays until evidence clears it. An outage is no such evidence.

use jiff::Timestamp;

use super::{Certainty, CloudComparison, Coverage, Facts, Fault, Remedy};
use crate::{
    api::{conditions::AnyCondition, config::Condition},
    report::problem::{Problem, Reason},
};

pub fn still_standing(facts: &Facts<'_>, answer: CloudComparison<'_>, coverage: &Coverage) -> Vec<Fault> {
    let object = facts.pair.infra_cluster.object.as_ref();
    let created = object.and_then(|object| Some(object.metadata.creation_timestamp.as_ref()?.0));
    let is_about_this_object = |condition: &&Condition| {
        let since: Option<Timestamp> =
            condition.last_transition_time.as_ref().and_then(|time| time.parse().ok());
        since.zip(created).is_none_or(|(since, created)| created <= since)
    };
    let condition = facts.reported.filter(|condition| condition.is_false()).filter(is_about_this_object);
    let is_cleared = |reason: Reason| match (reason, answer) {
        // These are judged anew on the face of the objects, unless a dump lacks them.
        (Reason::WrongEndpoint | Reason::WrongReference | Reason::DangerousSpec, _) => object.is_some(),
        // Only the cloud can clear these two, unless the credentials are now at fault otherwise, or are others.
        (Reason::LoginRefused | Reason::CertificateUntrusted, CloudComparison::Given(Err(now))) => {
            now.reason.locks_the_provider_out() || now.reason == Reason::IdentityUnreadable
        }
        _ if reason.locks_the_provider_out() => matches!(answer, CloudComparison::Given(_)),
        // A tie has checked the object against its candidates. Any other open question has checked nothing.
        _ => match coverage {
            Coverage::Complete => true,
            Coverage::Settled(open) => open.reason.is_a_tie(),
            Coverage::Incomplete(_) | Coverage::NotAsked => false,
        },
    };
    let standing =
        condition.into_iter().flat_map(stored_problems).filter(|problem| !is_cleared(problem.reason));
    standing
        .map(|problem| Fault { problem, certainty: Certainty::Reported, remedy: Remedy::InTheMessage })
        .collect()
}

/// The first line has the condition's reason, and each further one begins with its own.
pub fn stored_problems(condition: &Condition) -> Vec<Problem> {
    // A later release may have reasons that this one lacks.
    let reason = |name: &str| Reason::named(name).unwrap_or(Reason::SpecDiffers);
    let mut lines = condition.message.as_deref().unwrap_or_default().lines();
    let lead =
        reason(condition.reason.as_deref().unwrap_or_default()).because(lines.next().unwrap_or_default());
    let others =
        lines.filter_map(|line| line.split_once(": ")).map(|(name, message)| reason(name).because(message));
    std::iter::once(lead).chain(others).collect()
}
