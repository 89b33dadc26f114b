//! The checklist's lines on the platform, its feature gate and its CRDs.

use super::{Check, CheckContext, Level};
use crate::{
    cluster::{gate::GateState, observe, snapshot, steps},
    k8s::{
        Reader,
        crd::{self, Served},
    },
    message,
    problem::Reason,
};

pub fn no_snapshot(reader: Reader<'_>, error: &snapshot::Error) -> Check {
    let infrastructure = observe::infrastructure_query();
    match error {
        _ if reader.lacks(&infrastructure) => Check::not_gathered("platform", &infrastructure),
        snapshot::Error::NotServed(why) => Level::Fail.of("platform", why),
        snapshot::Error::Problem(problem) if problem.reason == Reason::ObjectMalformed => {
            Level::Fail.problem("platform", problem).unseen()
        }
        snapshot::Error::Problem(problem) => Level::Fail.problem("platform", problem),
    }
}

pub fn checks(context: &CheckContext<'_>) -> Vec<Check> {
    vec![Level::Ok.of("platform", context.snapshot.platform.name), gate(context), crds(context)]
}

fn gate(context: &CheckContext<'_>) -> Check {
    let (query, gate) = (observe::gate_query(), &context.snapshot.gate);
    match gate.state {
        _ if context.reader.lacks(&query) => Check::not_gathered("gate", &query),
        GateState::On => Level::Ok.of("gate", format!("on: {}", gate.why)),
        GateState::Off => Level::Warn.of("gate", format!("off: {}", gate.why)),
        GateState::Unknown => Level::Warn.of("gate", format!("unknown: {}", gate.why)).unseen(),
    }
}

fn crds(context: &CheckContext<'_>) -> Check {
    let targets = context.snapshot.pair.both();
    if context.is_trial && targets.iter().any(|target| target.served == Served::No) {
        return Level::Skipped.of("crds", "they are not expected before TechPreview");
    }
    let mut queries = targets.iter().map(|target| crd::query(&target.query.kind));
    if let Some(query) = queries.find(|query| context.reader.lacks(query)) {
        return Check::not_gathered("crds", &query);
    }
    let versions = targets.map(|target| format!("{} {}", target.query.kind.name, target.query.kind.version));
    match targets.into_iter().try_for_each(steps::check_writable) {
        Ok(()) => Level::Ok.of("crds", message::list(versions)),
        Err(problem) => Level::Fail.problem("crds", &problem),
    }
}
