//! `docs/architecture.md` explains the layers. Imports point down that page's list, never up.

mod api;
mod backoff;
mod class;
mod cli;
mod cluster;
mod controller;
mod diff;
mod k8s;
mod manager;
mod metrics;
mod net;
mod news;
mod notes;
mod platform;
mod problem;
mod release;
mod repair;
mod status;
mod text;
mod workers;
mod yaml;

/// The name of the binary, and the value of `app.kubernetes.io/managed-by` on what it creates.
const NAME: &str = env!("CARGO_PKG_NAME");
const USER_AGENT: &str = concat!(env!("CARGO_PKG_NAME"), "/", env!("CARGO_PKG_VERSION"));

fn main() -> std::process::ExitCode {
    cli::main()
}
