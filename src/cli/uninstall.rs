//! `uninstall`

use std::process::ExitCode;

use clap::Args;

use super::{connection::Connection, output, plugin};
use crate::{
    commands::{Failure, install::uninstall::Removal},
    k8s::{Caller, Connected},
};

/// Remove the manager. The Cluster, its InfraCluster, the workers and their drain stay
#[derive(Args)]
#[command(after_help = format!("Example:\n  {} uninstall --yes", plugin::program()))]
pub struct Uninstall {
    /// Ask for no confirmation
    #[arg(long)]
    yes: bool,
}

impl Uninstall {
    pub async fn run(self, connection: &Connection) -> Result<ExitCode, Failure> {
        let Connected { kube, destination, .. } = connection.open(Caller::Person).await?;
        let removal = Removal::plan(&kube).await?;
        let removed = removal.lines();
        if removed.is_empty() {
            output::result(&format!("The manager is not installed on {destination}."));
        }
        for (heading, lines) in [("These go:", &removed), ("These stay:", &removal.kept)] {
            if !lines.is_empty() {
                output::result(heading);
                for line in lines {
                    output::result(&format!("  {line}"));
                }
            }
        }
        if removed.is_empty() {
            return Ok(ExitCode::SUCCESS);
        }
        if !self.yes && !output::confirm(&format!("Remove them from {destination}?"))? {
            return Err(format!(
                "Nothing was removed from {destination}. To go on, answer yes on a terminal, or add --yes."
            )
            .into());
        }
        removal.run(&kube, output::result).await?;
        Ok(ExitCode::SUCCESS)
    }
}
