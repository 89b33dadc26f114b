//! What each command does, without its flags and its printing.
//!
//! The commands are siblings: none imports another, or the control loop. The single files here are shared.

pub mod create;
pub mod credentials;
pub mod install;
pub mod machineset;
pub mod manifests;
mod oc;
pub mod plan;
pub mod repair;
pub mod status;
pub mod tenant;

/// Whatever stops a command. It is printed as one line for each cause.
pub type Failure = Box<dyn std::error::Error + Send + Sync>;
