//! `repair`

use std::process::ExitCode;

use clap::Args;

use super::{choice::ChoiceFlags, output};
use crate::{
    commands::{
        Failure,
        repair::{self, Advice},
    },
    diagnostics::Diagnostics,
    k8s::{Kube, Reader},
};

const EXAMPLES: &str = "\
Examples:
  infracluster-controller repair
  infracluster-controller repair --network ID    Where the evidence does not decide";

/// Print the steps that replace a wrong InfraCluster; it runs none of them
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Repair {
    #[command(flatten)]
    choice: ChoiceFlags,
}

impl Repair {
    pub async fn run(self, kube: &Kube) -> Result<ExitCode, Failure> {
        let mut diagnostics = Diagnostics::default();
        let advice = repair::advise(Reader::Live(kube), self.choice.choice(), &mut diagnostics);
        let advice = output::slowly("Asking the cloud", Box::pin(advice)).await;
        output::diagnostics(&diagnostics);
        match advice? {
            Advice::NothingToDo(why) => output::note(&why),
            Advice::Steps(script) => output::print(&script)?,
        }
        Ok(ExitCode::SUCCESS)
    }
}
