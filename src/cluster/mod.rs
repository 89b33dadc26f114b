//! What the control loop and the commands both know about the cluster.
//!
//! `observe` reads it into a `World`. The rest are functions of that: whether the cluster is ours to act on,
//! which step is next, what the objects should be, and, in `assess`, whether those that exist are right.

pub mod assess;
pub mod companions;
pub mod desired;
pub mod eligibility;
pub mod for_workers;
pub mod gate;
pub mod health;
pub mod observe;
pub mod operator;
pub mod snapshot;
pub mod status_patches;
pub mod steps;
pub mod summary;
pub mod targets;
pub mod world;
