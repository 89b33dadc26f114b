//! `uninstall`

use std::{
    io::{self, IsTerminal},
    process::ExitCode,
};

use clap::Args;

use super::output;
use crate::{
    commands::{Failure, install::uninstall::Removal},
    k8s::Kube,
};

/// Remove the manager. The Cluster, its InfraCluster, the workers and their drain stay
#[derive(Args)]
#[command(after_help = "Example:\n  infracluster-controller uninstall --yes")]
pub struct Uninstall {
    /// Ask for no confirmation
    #[arg(long)]
    yes: bool,
}

impl Uninstall {
    pub async fn run(self, kube: &Kube) -> Result<ExitCode, Failure> {
        let removal = Removal::plan(kube).await?;
        let removed = removal.lines();
        if removed.is_empty() {
            output::result("The manager is not installed.");
            return Ok(ExitCode::SUCCESS);
        }
        for (heading, lines) in [("These go:", &removed), ("These stay:", &removal.kept)] {
            if !lines.is_empty() {
                output::result(heading);
                for line in lines {
                    output::result(&format!("  {line}"));
                }
            }
        }
        if !self.yes && !is_confirmed()? {
            return Err("Nothing was removed. To go on, answer yes on a terminal, or add --yes.".into());
        }
        removal.run(kube, output::result).await?;
        Ok(ExitCode::SUCCESS)
    }
}

fn is_confirmed() -> io::Result<bool> {
    if !io::stdin().is_terminal() {
        return Ok(false);
    }
    output::note("Remove them? Type yes to go on.");
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim(), "y" | "yes"))
}
