//! Cluster API's workers: which there are, what each needs of the cluster, and what holds one up.
//!
//! The manager takes a `census`, whose size does not grow with the workers. A command takes a `survey` of every
//! worker, and `progress` judges each.

pub mod census;
mod conditions;
pub mod controllers;
pub mod drain;
pub mod machine;
pub mod needs;
pub mod node;
pub mod progress;
pub mod server;
pub mod set;
pub mod survey;
#[cfg(test)]
mod tests;
