//! `repair`

use std::process::ExitCode;

use clap::Args;

use super::{choice::ChoiceFlags, credentials::CredentialFlags, output, plugin};
use crate::{
    NAME,
    commands::{
        Failure,
        repair::{self, Advice, Options},
    },
    k8s::{Kube, Reader},
    report::diagnostics::Diagnostics,
    text::shell,
};

fn examples() -> String {
    let program = plugin::program();
    format!(
        "\
Examples:
  {program} repair
  {program} repair --network ID    Where the evidence does not decide"
    )
}

/// Print the steps that replace a wrong InfraCluster; it runs none of them
#[derive(Args)]
#[command(after_help = examples())]
pub struct Repair {
    #[command(flatten)]
    choice: ChoiceFlags,
    #[command(flatten)]
    credentials: CredentialFlags,
}

impl Repair {
    pub async fn run(self, kube: &Kube) -> Result<ExitCode, Failure> {
        let mut diagnostics = Diagnostics::default();
        // Without the connection's flags: one may be a token, and the steps follow `oc` anyway.
        let flags = self.choice.as_flags().into_iter().chain(self.credentials.as_flags());
        let invocation =
            flags.fold(format!("{NAME} repair"), |line, flag| format!("{line} {}", shell::quote(&flag)));
        let options =
            Options { credentials: self.credentials.own(), choice: self.choice.choice(), invocation };
        let advice = repair::advise(Reader::Live(kube), options, &mut diagnostics);
        let advice = output::slowly("Asking the cloud", Box::pin(advice)).await;
        Ok(output::conclude(advice.and_then(print), &diagnostics))
    }
}

fn print(advice: Advice) -> Result<(), Failure> {
    match advice {
        Advice::NothingToDo(why) => output::note(&why),
        Advice::Steps(script) => output::print(&script)?,
    }
    Ok(())
}
