//! Whether anything heals a set's workers, and whether anything scales it.

use super::{api::Api, set::Set, shape::selects};
use crate::{
    api::{self, cluster, machine, release::Release, workers::HealthCheck},
    k8s::{Error, Query, Reader, crd},
    object::names::Labels,
};

const MAX_SIZE: &str = "machine.openshift.io/cluster-api-autoscaler-node-group-max-size";
const FIRST_TO_SCALE_MIGRATED_SETS: Release = Release::new(4, 23);

/// At the version to assume.
pub fn query(api: Api) -> Query {
    let kind = if api == Api::Machine { machine::HEALTH_CHECK } else { cluster::HEALTH_CHECK.kind.clone() };
    Query::all(kind).within(api.namespace())
}

pub async fn health_checks(reader: Reader<'_>, api: Api) -> Result<Vec<HealthCheck>, Error> {
    match api {
        Api::Machine => reader.list_as(&query(api)).await,
        Api::Cluster => crd::list_in(reader, &cluster::HEALTH_CHECK, api::NAMESPACE).await,
    }
}

/// The first that selects Machines with these labels. `cluster` is empty under the Machine API.
pub fn covering<'a>(checks: &'a [HealthCheck], cluster: &str, labels: &Labels) -> Option<&'a str> {
    let covers =
        |check: &&HealthCheck| check.spec.cluster_name == cluster && selects(&check.spec.selector, labels);
    checks.iter().find(covers).map(|check| check.metadata.name.as_str())
}

/// A MachineAutoscaler annotates the Machine API's set. No autoscaler serves a set that only Cluster API has.
pub fn is_autoscaled(set: &Set, twin: Option<&Set>, release: Option<Release>) -> bool {
    match set.api {
        Api::Machine => set.annotations.contains_key(MAX_SIZE),
        Api::Cluster => {
            twin.is_some_and(|twin| twin.annotations.contains_key(MAX_SIZE))
                && release.is_some_and(|release| release >= FIRST_TO_SCALE_MIGRATED_SETS)
        }
    }
}
