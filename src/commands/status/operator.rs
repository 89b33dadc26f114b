//! The checklist's line on the ClusterOperator's conditions.
//!
//! A condition that nobody maintains is no evidence of health.

use super::{Check, CheckContext, CheckName, Level, Topic};
use crate::{
    api::{conditions, config::Condition},
    cluster::{
        assess,
        eligibility::{self, PAUSE_ANNOTATION},
        operator::{self, AVAILABLE, DEGRADED, PROGRESSING, READY, VERIFIED},
    },
};

/// What the manager itself last said, which may differ from what a workstation sees.
pub fn check(context: &CheckContext<'_>, is_maintained: bool) -> Check {
    const NAME: CheckName = CheckName::Operator;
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
    } else if stored(context, DEGRADED, "False").is_none() {
        Check::not_checked(NAME, format!("{query} has {AVAILABLE} and lacks {DEGRADED}"))
    } else if is_maintained {
        Level::Ok.of(NAME, format!("{query} reports no trouble"))
    } else {
        Level::Warn.of(NAME, format!("{query} reports no trouble, but nothing shows that a working manager maintains its conditions"))
    }
}

fn stored<'a>(context: &CheckContext<'a>, kind: &str, status: &str) -> Option<&'a Condition> {
    let all = &context.snapshot.operator.as_ref()?.status.conditions;
    conditions::with_status(all, kind, status)
}

fn quote(level: Level, name: CheckName, condition: &Condition) -> Check {
    let message = format!("{} ({})", condition.message.as_deref().unwrap_or_default(), condition.r#type);
    let check = Check {
        reason: condition.reason.as_ref().map(|reason| reason.replace('\n', " ")),
        ..level.of(name, message)
    };
    if condition.r#type != VERIFIED {
        return check;
    }
    match assess::stored_problems(condition).as_slice() {
        [] => check,
        [only] => check.telling_only(Topic::Reported(only.reason)),
        [first, ..] => check.telling_more_than(Topic::Reported(first.reason)),
    }
}
