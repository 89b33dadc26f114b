//! The checklist's lines on the platform, its feature gate and its CRDs.

use super::{Check, CheckContext, CheckName, Level};
use crate::{
    cluster::{gate::GateState, observe, snapshot, steps},
    k8s::{
        Reader,
        crd::{self, Served},
    },
    report::problem::Reason,
    text::message,
};

pub fn no_snapshot(reader: Reader<'_>, error: &snapshot::Error) -> Check {
    let infrastructure = observe::infrastructure_query();
    match error {
        _ if reader.lacks(&infrastructure) => Check::not_gathered(CheckName::Platform, &infrastructure),
        snapshot::Error::NotServed(why) => Level::Fail.of(CheckName::Platform, why),
        snapshot::Error::Problem(problem) if problem.reason == Reason::ObjectMalformed => {
            Level::Fail.problem(CheckName::Platform, problem).unseen()
        }
        snapshot::Error::Problem(problem) => Level::Fail.problem(CheckName::Platform, problem),
    }
}

pub fn checks(context: &CheckContext<'_>) -> Vec<Check> {
    vec![Level::Ok.of(CheckName::Platform, context.snapshot.platform.name), gate(context), crds(context)]
}

fn gate(context: &CheckContext<'_>) -> Check {
    let (query, gate) = (observe::gate_query(), &context.snapshot.gate);
    match gate.state {
        _ if context.reader.lacks(&query) => Check::not_gathered(CheckName::Gate, &query),
        GateState::On => Level::Ok.of(CheckName::Gate, format!("on: {}", gate.why)),
        GateState::Off => Level::Warn.of(CheckName::Gate, format!("off: {}", gate.why)),
        GateState::Unknown => Level::Warn.of(CheckName::Gate, format!("unknown: {}", gate.why)).unseen(),
    }
}

fn crds(context: &CheckContext<'_>) -> Check {
    let targets = context.snapshot.pair.both();
    if context.is_trial && targets.iter().any(|target| target.served == Served::No) {
        return Level::Skipped.of(CheckName::Crds, "they are not expected before TechPreview");
    }
    let mut queries = targets.iter().map(|target| crd::query(&target.query.kind));
    if let Some(query) = queries.find(|query| context.reader.lacks(query)) {
        return Check::not_gathered(CheckName::Crds, &query);
    }
    let versions = targets.map(|target| format!("{} {}", target.query.kind.name, target.query.kind.version));
    match targets.into_iter().try_for_each(steps::check_writable) {
        Ok(()) => Level::Ok.of(CheckName::Crds, message::list(versions)),
        Err(problem) => Level::Fail.problem(CheckName::Crds, &problem),
    }
}
