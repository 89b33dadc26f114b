//! `plan`

use std::process::ExitCode;

use clap::Args;

use super::{choice::ChoiceFlags, credentials::CredentialFlags, output, plugin};
use crate::{
    commands::{Failure, plan},
    k8s::{Kube, Reader},
    report::diagnostics::Diagnostics,
};

fn examples() -> String {
    let program = plugin::program();
    format!(
        "\
Examples:
  {program} plan
  {program} plan --os-cloud NAME                  Log in with your own clouds.yaml
  {program} plan --network ID | oc create -f -    Settle a tie"
    )
}

/// Print the objects that the manager would create, with the evidence on standard error
#[derive(Args)]
#[command(after_help = examples())]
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
        let (own, mut diagnostics) = (self.credentials.own(), Diagnostics::default());
        let planning =
            Box::pin(plan::objects(Reader::Live(kube), &own, self.choice.choice(), &mut diagnostics));
        let objects = output::slowly("Asking the cluster and its cloud", planning).await;
        Ok(output::conclude(objects.and_then(|objects| output::objects(objects, self.output)), &diagnostics))
    }
}
