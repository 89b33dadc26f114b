//! Cluster API's workers: which there are, what each needs of the cluster, and what holds one up.

pub mod members;
pub mod needs;
pub mod progress;
