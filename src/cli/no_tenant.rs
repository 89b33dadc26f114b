//! `class`, `cluster` and `addons` in a build without the feature `tenant`, such as the image's.

use std::{ffi::OsString, future, process::ExitCode};

use clap::Args;

use super::Connection;
use crate::{NAME, commands::Failure};

pub use self::{LeftOut as Addons, LeftOut as Class, LeftOut as Cluster};

/// For tenant clusters, and not in this build
#[derive(Args)]
#[command(disable_help_flag = true)]
pub struct LeftOut {
    #[arg(hide = true, trailing_var_arg = true, allow_hyphen_values = true)]
    arguments: Vec<OsString>,
}

impl LeftOut {
    #[expect(clippy::unused_self, reason = "it is called like the commands that it stands for")]
    pub fn run(self, _: &Connection) -> future::Ready<Result<ExitCode, Failure>> {
        let advice = format!(
            "This build, like the manager's image, has no class, cluster or addons. To get them, run \
             `cargo install --locked --path .` in the source of {NAME}, on your own machine."
        );
        future::ready(Err(advice.into()))
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;

    use crate::cli::{Cli, execute};

    #[test]
    fn each_command_says_where_to_get_it_whatever_follows() {
        for line in ["class metal3 --create", "cluster", "cluster --help", "addons --name=a -n b -"] {
            let cli = Cli::try_parse_from(["program"].into_iter().chain(line.split(' '))).unwrap();
            assert!(execute(cli).unwrap_err().to_string().contains("cargo install"), "{line}");
        }
    }
}
