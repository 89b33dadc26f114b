//! `docs/architecture.md` explains the layers. Imports point down that page's list, never up.

#[cfg_attr(feature = "tenant", macro_use)]
mod api;
mod cli;
mod cluster;
mod commands;
mod controller;
mod k8s;
mod manager;
mod net;
mod object;
mod platform;
mod report;
#[cfg(feature = "tenant")]
mod tenant;
mod text;
mod workers;
mod yaml;

/// The name of the binary, and the value of `app.kubernetes.io/managed-by` on what it creates.
const NAME: &str = env!("CARGO_PKG_NAME");
const USER_AGENT: &str = concat!(env!("CARGO_PKG_NAME"), "/", env!("CARGO_PKG_VERSION"));

fn main() -> std::process::ExitCode {
    k8s::relay_a_plugin().unwrap_or_else(cli::main)
}
