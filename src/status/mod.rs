//! The checklist that `status` prints.

pub mod checks;
pub mod drift;
mod leader;
mod workers;

use serde_json::{Value, json};

use crate::{
    api::core::Crd,
    controller::{survey::Survey, world::Target},
    k8s::{Kube, Reader, crd},
    notes::Notes,
    platform::{self, Choice},
};
use checks::Check;
use drift::Difference;

pub async fn examine(kube: &Kube, survey: &Survey) -> (Vec<Check>, Vec<Difference>) {
    let mut notes = Notes::default();
    let (desired, leader) = tokio::join!(survey.desired(Choice::default(), &mut notes), leader::check(kube));
    let mut checks = checks::cluster(survey);
    checks.push(leader);
    checks.extend(checks::inputs(survey, desired.as_ref().err(), &notes));
    // A failure here has failed `desired` too.
    let companions = survey.companions(&mut notes).unwrap_or_default();
    checks.extend(companions.iter().filter_map(|(target, object)| checks::companion(survey, target, object)));
    checks.extend(checks::objects(survey));

    let mut differences = Vec::new();
    let objects = desired.iter().flat_map(|desired| [&desired.infra_cluster, &desired.cluster]);
    for (target, desired) in survey.pair.both().into_iter().zip(objects) {
        if let Some((existing, desired)) = target.object.as_ref().zip(desired.get("spec")) {
            let schema = spec_schema(kube, target).await.unwrap_or_default();
            differences.extend(drift::compare(target.query.kind.name, &existing.spec, desired, &schema));
        }
    }
    let compared = desired.is_ok() && survey.pair.both().iter().any(|target| target.object.is_some());
    checks.extend(checks::drift(
        compared,
        &differences,
        &json!(platform::internal_endpoint(&survey.infrastructure.status).ok()),
    ));
    if survey.platform.name == platform::openstack::PLATFORM.name {
        checks.extend(workers::check(Reader::Live(kube), survey).await);
    }
    (checks, differences)
}

async fn spec_schema(kube: &Kube, target: &Target) -> Option<Value> {
    let kind = &target.query.kind;
    let crd: Crd<Value> = Reader::Live(kube).get(&crd::query(kind)).await.ok()??;
    crd::schema(&crd, &kind.version)?.pointer("/properties/spec").cloned()
}
