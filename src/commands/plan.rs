//! `plan`: the objects that the manager would create.

use serde_json::Value;

use crate::{
    cluster::{gate::GateState, snapshot::Snapshot},
    commands::{
        Failure,
        credentials::{self, OwnCredentials},
    },
    k8s::{Reader, crd::Served},
    platform::Choice,
    report::diagnostics::Diagnostics,
};

/// In the order of their creation, and without Secrets.
pub async fn objects(
    reader: Reader<'_>,
    own: &OwnCredentials,
    choice: Choice,
    diagnostics: &mut Diagnostics,
) -> Result<Vec<Value>, Failure> {
    let mut snapshot = Snapshot::take(reader).await?;
    credentials::choose(own, reader, &mut snapshot, diagnostics).await?;
    snapshot.use_choice(choice);
    let desired = snapshot.desired(diagnostics).await;
    note_the_state(&snapshot, diagnostics);
    let desired = desired?;
    let mut objects = Vec::new();
    for (target, object) in snapshot.companions(&mut Diagnostics::default())? {
        if target.is_secret() {
            diagnostics.evidence(format!("{} is left out, and the manager creates it.", target.query));
        } else {
            objects.push(object);
        }
    }
    objects.extend([desired.infra_cluster, desired.cluster]);
    Ok(objects)
}

/// What keeps the manager from creating the plan now. Before TechPreview, that is no cause for a warning.
fn note_the_state(snapshot: &Snapshot, diagnostics: &mut Diagnostics) {
    let why = &snapshot.gate.why;
    match snapshot.gate.state {
        GateState::On => {}
        GateState::Off => {
            diagnostics.evidence(format!("trial: the manager creates nothing now, because {why}"));
        }
        GateState::Unknown => diagnostics.warn(format!("The manager creates nothing now, because {why}.")),
    }
    for target in snapshot.pair.both() {
        let (crd, version) = (target.query.kind.crd_name(), &target.query.kind.version);
        if target.served == Served::No && snapshot.gate.state == GateState::Off {
            diagnostics
                .evidence(format!("version {version}: assumed until TechPreview brings the CRD {crd}"));
        } else if target.served == Served::No {
            diagnostics.warn(format!("The CRD {crd} is not installed, so {version} is assumed."));
        } else if target.object.is_some() {
            diagnostics.warn(format!("{} exists, and the manager leaves it as it is.", target.query));
        }
    }
}
