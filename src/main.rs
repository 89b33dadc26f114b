//! `docs/architecture.md` explains the layers. Imports point down that page's list, never up.

mod api;
mod backoff;
mod class;
mod cli;
mod cluster;
mod commands;
mod controller;
mod diagnostics;
mod diff;
mod error;
mod file;
mod json;
mod k8s;
mod last_reported;
mod manager;
mod message;
mod metrics;
mod names;
mod net;
mod platform;
mod problem;
mod release;
mod rendered;
mod shell;
mod yaml;

/// The name of the binary, and the value of `app.kubernetes.io/managed-by` on what it creates.
const NAME: &str = env!("CARGO_PKG_NAME");
const USER_AGENT: &str = concat!(env!("CARGO_PKG_NAME"), "/", env!("CARGO_PKG_VERSION"));

fn main() -> std::process::ExitCode {
    cli::main()
}
