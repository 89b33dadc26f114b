//! The checklist's lines on the platform, its feature gate and its CRDs.

use super::{Check, Level, Scene};
use crate::{
    cluster::{gate::GateState, observe, steps, survey},
    k8s::{
        Reader,
        crd::{self, Served},
    },
    problem::Reason,
    text,
};

pub fn no_survey(reader: Reader<'_>, error: &survey::Error) -> Check {
    let infrastructure = observe::infrastructure_query();
    match error {
        _ if reader.lacks(&infrastructure) => Check::not_gathered("platform", &infrastructure),
        survey::Error::NotServed(why) => Level::Fail.of("platform", why),
        survey::Error::Problem(problem) if problem.reason == Reason::ObjectMalformed => {
            Level::Fail.problem("platform", problem).unseen()
        }
        survey::Error::Problem(problem) => Level::Fail.problem("platform", problem),
    }
}

pub fn checks(scene: &Scene<'_>) -> Vec<Check> {
    vec![Level::Ok.of("platform", scene.survey.platform.name), gate(scene), crds(scene)]
}

fn gate(scene: &Scene<'_>) -> Check {
    let (query, gate) = (observe::gate_query(), &scene.survey.gate);
    match gate.state {
        _ if scene.reader.lacks(&query) => Check::not_gathered("gate", &query),
        GateState::On => Level::Ok.of("gate", format!("on: {}", gate.why)),
        GateState::Off => Level::Warn.of("gate", format!("off: {}", gate.why)),
        GateState::Unknown => Level::Warn.of("gate", format!("unknown: {}", gate.why)),
    }
}

fn crds(scene: &Scene<'_>) -> Check {
    let targets = scene.survey.pair.both();
    if scene.is_trial && targets.iter().any(|target| target.served == Served::No) {
        return Level::Skipped.of("crds", "TechPreview brings them");
    }
    let mut queries = targets.iter().map(|target| crd::query(&target.query.kind));
    if let Some(query) = queries.find(|query| scene.reader.lacks(query)) {
        return Check::not_gathered("crds", &query);
    }
    let versions = targets.map(|target| format!("{} {}", target.query.kind.name, target.query.kind.version));
    match targets.into_iter().try_for_each(steps::check_writable) {
        Ok(()) => Level::Ok.of("crds", text::list(versions)),
        Err(problem) => Level::Fail.problem("crds", &problem),
    }
}
