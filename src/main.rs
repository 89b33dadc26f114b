//! `docs/architecture.md` explains the layers. Imports point down that page's list, never up.

mod api;
mod backoff;
mod class;
mod cli;
mod cluster;
mod commands;
mod controller;
mod diff;
mod error;
mod k8s;
mod manager;
mod metrics;
mod names;
mod net;
mod news;
mod notes;
mod platform;
mod problem;
mod release;
mod rendered;
mod text;
mod yaml;

/// The name of the binary, and the value of `app.kubernetes.io/managed-by` on what it creates.
const NAME: &str = env!("CARGO_PKG_NAME");
const USER_AGENT: &str = concat!(env!("CARGO_PKG_NAME"), "/", env!("CARGO_PKG_VERSION"));

fn main() -> std::process::ExitCode {
    cli::main()
}
