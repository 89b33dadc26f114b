//! What each command does, without its flags and its printing.
//!
//! The commands are siblings: none imports another, or the control loop. The single files here are shared.

pub mod create;
pub mod manifests;
pub mod repair;
pub mod status;
pub mod tenant;
