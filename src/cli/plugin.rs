//! Running as a plugin of `oc` or `kubectl`, which start a file such as `oc-infracluster`.
//!
//! A plugin runs with an administrator's credentials, so it never runs the manager.

use std::{env, ffi::OsStr, path::Path};

use clap::Command;

use crate::NAME;

fn examples() -> String {
    let program = program();
    format!(
        "\
Examples:
  {program} workers   See the worker sets, and what is outdated
  {program} status    See what is wrong
  {program} plan      See what would be created, and why"
    )
}

/// What a person has typed to start this program, such as "oc infracluster". `None` if it is no plugin.
pub fn invocation() -> Option<String> {
    invocation_of(&env::args_os().next()?)
}

/// For examples, so that they can be copied.
pub fn program() -> String {
    invocation().unwrap_or_else(|| NAME.into())
}

fn invocation_of(program: &OsStr) -> Option<String> {
    let name = Path::new(program).file_name()?.to_str()?;
    let is_plugin = name.starts_with("oc-") || name.starts_with("kubectl-");
    is_plugin.then(|| name.replace('-', " ").replace('_', "-"))
}

/// Hides the manager's flags and its example.
pub fn adapt(command: Command, invocation: &str) -> Command {
    command.bin_name(invocation).after_help(examples()).mut_args(|flag| {
        let is_the_managers = !flag.is_global_set();
        flag.hide(is_the_managers)
    })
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
            assert_eq!(super::invocation_of(program.as_ref()).as_deref(), expected);
        }
    }
}
