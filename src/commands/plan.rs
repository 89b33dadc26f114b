//! `plan`: the objects that the manager would create.

use serde_json::Value;

use super::{
    Failure,
    credentials::{self, OwnCredentials},
};
use crate::{
    cluster::{gate::GateState, survey::Survey},
    k8s::{Reader, crd::Served},
    notes::Notes,
    platform::Choice,
};

/// In the order of their creation, and without Secrets.
pub async fn objects(
    reader: Reader<'_>,
    own: &OwnCredentials,
    choice: Choice,
    notes: &mut Notes,
) -> Result<Vec<Value>, Failure> {
    let mut survey = Survey::take(reader).await?;
    credentials::choose(own, reader, &mut survey, notes).await?;
    let desired = survey.desired(choice, notes).await;
    note_the_state(&survey, notes);
    let desired = desired?;
    let mut objects = Vec::new();
    for (target, object) in survey.companions(&mut Notes::default())? {
        if target.is_secret() {
            notes.evidence(format!("{} is left out, and the manager creates it.", target.query));
        } else {
            objects.push(object);
        }
    }
    objects.extend([desired.infra_cluster, desired.cluster]);
    Ok(objects)
}

/// What keeps the manager from creating the plan now. Before TechPreview, that is no cause for a warning.
fn note_the_state(survey: &Survey, notes: &mut Notes) {
    let why = &survey.gate.why;
    match survey.gate.state {
        GateState::On => {}
        GateState::Off => notes.evidence(format!("trial: the manager creates nothing now, because {why}")),
        GateState::Unknown => notes.warn(format!("The manager creates nothing now, because {why}.")),
    }
    for target in survey.pair.both() {
        let (crd, version) = (target.query.kind.crd_name(), &target.query.kind.version);
        if target.served == Served::No && survey.gate.state == GateState::Off {
            notes.evidence(format!("version {version}: assumed until TechPreview brings the CRD {crd}"));
        } else if target.served == Served::No {
            notes.warn(format!("The CRD {crd} is not installed, so {version} is assumed."));
        } else if target.object.is_some() {
            notes.warn(format!("{} exists, and the manager leaves it as it is.", target.query));
        }
    }
}
