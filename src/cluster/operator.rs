//! The ClusterOperator on which the manager reports, and the types of its conditions there.

use crate::{api::config::CLUSTER_OPERATOR, k8s::Query, report::problem::Problem};

pub const AVAILABLE: &str = "InfraClusterAvailable";
pub const PROGRESSING: &str = "InfraClusterProgressing";
pub const DEGRADED: &str = "InfraClusterDegraded";
pub const READY: &str = "InfraClusterReady";
pub const VERIFIED: &str = "InfraClusterVerified";

/// What a condition says.
#[derive(Clone, Debug, PartialEq)]
pub enum ConditionState {
    True,
    /// Never empty.
    False(Vec<Problem>),
    Unknown(Problem),
}

pub fn query() -> Query {
    Query::named(CLUSTER_OPERATOR, "cluster-api")
}
