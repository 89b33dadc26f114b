//! `plan`

use std::process::ExitCode;

use clap::Args;

use super::{Failure, choice::ChoiceFlags, credentials::CredentialFlags, output};
use crate::{
    cluster::{gate::GateState, survey::Survey},
    k8s::{Kube, Reader, crd::Served},
    notes::Notes,
};

const EXAMPLES: &str = "\
Examples:
  infracluster-controller plan
  infracluster-controller plan --os-cloud NAME                  Log in with your own clouds.yaml
  infracluster-controller plan --network ID | oc create -f -    Settle a tie";

/// Print the objects that the manager would create, with the evidence on standard error
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Plan {
    /// The format of the objects
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: output::Format,
    #[command(flatten)]
    choice: ChoiceFlags,
    #[command(flatten)]
    credentials: CredentialFlags,
}

impl Plan {
    pub async fn run(self, kube: &Kube) -> Result<ExitCode, Failure> {
        let reader = Reader::Live(kube);
        let mut survey = output::slowly("Reading the cluster", Survey::take(reader)).await?;
        let mut notes = Notes::default();
        self.credentials.apply(reader, &mut survey, &mut notes).await?;
        let desired =
            output::slowly("Asking the cloud", survey.desired(self.choice.choice(), &mut notes)).await;
        note_the_state(&survey, &mut notes);
        output::notes(&notes);
        let desired = desired?;
        let mut objects = Vec::new();
        for (target, object) in survey.companions(&mut Notes::default())? {
            if target.is_secret() {
                output::note(&format!("{} is left out, and the manager creates it.", target.query));
            } else {
                objects.push(object);
            }
        }
        objects.extend([desired.infra_cluster, desired.cluster]);
        output::objects(objects, self.output)?;
        Ok(ExitCode::SUCCESS)
    }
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
