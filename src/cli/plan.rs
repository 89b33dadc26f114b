//! `plan`

use std::process::ExitCode;

use clap::Args;

use super::{Failure, choice::ChoiceFlags, output};
use crate::{
    controller::{GateState, survey::Survey},
    k8s::{Kube, Reader, crd::Served},
    notes::Notes,
};

const EXAMPLES: &str = "\
Examples:
  infracluster-controller plan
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
}

impl Plan {
    pub async fn run(self, kube: &Kube) -> Result<ExitCode, Failure> {
        let survey = Survey::take(Reader::Live(kube)).await?;
        let mut notes = Notes::default();
        let desired = survey.desired(self.choice.choice(), &mut notes).await;
        if survey.gate.state != GateState::On {
            notes.warn(format!("The manager creates nothing now, because {}.", survey.gate.why));
        }
        for target in survey.pair.both() {
            let kind = &target.query.kind;
            if target.served == Served::No {
                notes.warn(format!(
                    "The CRD {} is not installed, so {} is assumed.",
                    kind.crd_name(),
                    kind.version
                ));
            } else if target.object.is_some() {
                notes.warn(format!("{} exists, and the manager leaves it as it is.", target.query));
            }
        }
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
        output::objects(&objects, self.output)?;
        Ok(ExitCode::SUCCESS)
    }
}
