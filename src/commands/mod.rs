//! What each command does, without its flags and its printing.
//!
//! The commands are siblings: none imports another, or the control loop. The single files here are shared,
//! and so is `rolling`.

pub mod checklist;
pub mod create;
pub mod credentials;
mod drain;
pub mod install;
pub mod machineset;
pub mod manifests;
mod oc;
pub mod plan;
mod poll;
pub mod repair;
pub mod roll;
pub mod rolling;
pub mod status;
pub mod workers;
pub mod writes;

/// Whatever stops a command. It is printed as one line for each cause.
pub type Failure = Box<dyn std::error::Error + Send + Sync>;
