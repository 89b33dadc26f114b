//! Running as a plugin of `oc` or `kubectl`, which start a file such as `oc-infracluster`.
//!
//! A plugin runs with an administrator's credentials, so it never runs the manager.

use std::{ffi::OsStr, path::Path};

use clap::Command;

use crate::NAME;

const EXAMPLES: &str = "\
Examples:
  infracluster-controller workers   See the worker sets, and what is outdated
  infracluster-controller status    See what is wrong
  infracluster-controller plan      See what would be created, and why";

/// What a person types to start `program`, such as "oc infracluster". `None` if it is no plugin.
pub fn invocation(program: &OsStr) -> Option<String> {
    let name = Path::new(program).file_name()?.to_str()?;
    let is_plugin = name.starts_with("oc-") || name.starts_with("kubectl-");
    is_plugin.then(|| name.replace('-', " ").replace('_', "-"))
}

/// Hides the manager's flags, and makes the examples fit to be copied.
pub fn adapt(command: Command, invocation: &str) -> Command {
    let command = command.bin_name(invocation).after_help(EXAMPLES).mut_args(|flag| {
        let is_the_managers = !flag.is_global_set();
        flag.hide(is_the_managers)
    });
    rename(command, invocation)
}

fn rename(mut command: Command, invocation: &str) -> Command {
    if let Some(examples) = command.get_after_help().map(ToString::to_string) {
        command = command.after_help(examples.replace(&format!("{NAME} "), &format!("{invocation} ")));
    }
    command.mut_subcommands(|command| rename(command, invocation))
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_the_files_own_name_makes_a_plugin() {
        for (program, expected) in [
            ("/usr/bin/oc-infracluster", Some("oc infracluster")),
            ("kubectl-capi-infra_cluster", Some("kubectl capi infra-cluster")),
            ("/opt/oc-tools/infracluster-controller", None),
            ("/manager", None),
            ("", None),
        ] {
            assert_eq!(super::invocation(program.as_ref()).as_deref(), expected);
        }
    }
}
