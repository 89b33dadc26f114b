//! The checklist's lines on the ClusterOperator's conditions, and on whether the InfraCluster is right.
//!
//! A condition that nobody maintains is no evidence of health.

use super::{Check, CheckContext, Level};
use crate::{
    api::config::Condition,
    cluster::{
        eligibility::{self, PAUSE_ANNOTATION},
        health::{self, ConditionState},
        operator::{self, AVAILABLE, DEGRADED, PROGRESSING, READY, VERIFIED},
    },
    problem::Problem,
};

const UNMAINTAINED: &str = "but nothing shows that a working manager maintains its conditions";

/// What the manager itself last said, which may differ from what a workstation sees.
pub fn check(context: &CheckContext<'_>, is_maintained: bool) -> Check {
    const NAME: &str = "operator";
    let query = operator::query();
    if context.is_trial {
        return Level::Skipped.of(NAME, "the manager reports once the gate is on");
    }
    let Some(operator) = &context.snapshot.operator else {
        if context.reader.lacks(&query) {
            return Check::not_gathered(NAME, &query);
        }
        return Level::Fail.of(NAME, format!("{query} does not exist"));
    };
    // Where the objects can be seen, their own lines say more.
    let lacks_an_object =
        context.snapshot.pair.both().iter().any(|target| context.reader.lacks(&target.query));
    let unready = stored(context, READY, "False").filter(|_| lacks_an_object);
    if let Some(condition) = stored(context, DEGRADED, "True").or(unready) {
        quote(Level::Fail, NAME, condition)
    } else if eligibility::is_paused(operator) {
        Level::Warn.of(NAME, format!("creation is paused by the annotation {PAUSE_ANNOTATION}"))
    } else if let Some(condition) = [(PROGRESSING, "True"), (AVAILABLE, "Unknown"), (VERIFIED, "False")]
        .into_iter()
        .find_map(|(kind, status)| stored(context, kind, status))
    {
        quote(Level::Warn, NAME, condition)
    } else if stored(context, AVAILABLE, "True").is_none() {
        Level::Warn
            .of(NAME, "no manager has reported. Check that one runs, and that its --platforms has this one.")
    } else if is_maintained {
        Level::Ok.of(NAME, format!("{query} reports no trouble"))
    } else {
        Level::Warn.of(NAME, format!("{query} reports no trouble, {UNMAINTAINED}"))
    }
}

/// `findings` is `None` if the cloud was not asked. The manager's last answer then stands in.
pub fn verified(
    context: &CheckContext<'_>,
    findings: Option<Result<Vec<Problem>, Problem>>,
    is_maintained: bool,
) -> Check {
    const NAME: &str = "verified";
    let snapshot = context.snapshot;
    if !snapshot.pair.infra_cluster.is_live() && !context.reader.lacks(&snapshot.pair.infra_cluster.query) {
        return Level::Skipped.of(NAME, "there is no InfraCluster to verify");
    }
    let evident =
        health::evident_problems(snapshot.platform, &snapshot.infrastructure.status, &snapshot.pair);
    // An administrator's own credentials may work where the cluster's do not.
    let identity = snapshot.inputs().ok().and_then(|inputs| inputs.identity.as_ref());
    let is_first_hand = matches!(findings, Some(Ok(_))) && !identity.is_some_and(|identity| identity.is_file);
    let was_asked = findings.is_some();
    let state = health::verified(evident, findings.unwrap_or(Ok(Vec::new())));
    if !is_first_hand
        && !matches!(state, ConditionState::False(_))
        && let Some(condition) = stored(context, VERIFIED, "False")
    {
        return quote(Level::Fail, NAME, condition);
    }
    match state {
        ConditionState::True if was_asked => {
            Level::Ok.of(NAME, format!("{} is right for this cluster", snapshot.pair.infra_cluster.query))
        }
        ConditionState::True => match stored(context, VERIFIED, "True") {
            Some(_) if is_maintained => Level::Ok.of(NAME, format!("the manager reports {VERIFIED}")),
            Some(_) => Check::not_checked(NAME, format!("{VERIFIED} is True, {UNMAINTAINED}")),
            None => Check::not_checked(NAME, format!("the cloud was not asked, and {VERIFIED} does not say")),
        },
        ConditionState::Unknown(problem) if problem.reason.is_settled_by_an_existing_object() => {
            Level::Warn.problem(NAME, &problem).unseen()
        }
        ConditionState::Unknown(problem) => Level::Fail.problem(NAME, &problem).unseen(),
        ConditionState::False(problems) => {
            let messages: Vec<_> = problems.iter().map(|problem| problem.message.as_str()).collect();
            let reason = problems.first().map(|problem| problem.reason.to_string());
            Check { reason, ..Level::Fail.of(NAME, messages.join(" ")) }
        }
    }
}

fn stored<'a>(context: &CheckContext<'a>, kind: &str, status: &str) -> Option<&'a Condition> {
    let all = &context.snapshot.operator.as_ref()?.status.conditions;
    operator::find(all, kind).filter(|condition| condition.status == status)
}

fn quote(level: Level, name: &'static str, condition: &Condition) -> Check {
    let message = format!("{} ({})", condition.message.as_deref().unwrap_or_default(), condition.r#type);
    Check {
        reason: condition.reason.as_ref().map(|reason| reason.replace('\n', " ")),
        ..level.of(name, message)
    }
}
