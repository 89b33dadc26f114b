//! `class`, `cluster` and `addons`: tenant clusters, made from a management cluster.

pub mod addons;
pub mod cluster;
pub mod discover;
pub mod preflight;
