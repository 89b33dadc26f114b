//! The workers: one model of a set, a Machine and its Node, what each needs, and what holds one up.
//!
//! A command takes an `inventory` of every worker, and `progress` judges each.

pub mod api;
pub mod baseline;
pub mod cause;
mod conditions;
pub mod controllers;
pub mod copy;
pub mod coverage;
pub mod drain;
pub mod fleet;
pub mod inventory;
pub mod machine;
pub mod needs;
pub mod node;
pub mod opt_out;
pub mod outdated;
pub mod placeholder;
pub mod progress;
pub mod rights;
pub mod roll;
pub mod server;
pub mod set;
pub mod shape;
pub mod stranded;
#[cfg(test)]
mod tests;
pub mod worker;
