//! What blocks the deletion of the InfraCluster, or makes it harmful.

use k8s_openapi::api::admissionregistration::v1::{
    ValidatingAdmissionPolicy as Policy, ValidatingAdmissionPolicyBinding as Binding,
};
use serde::de::DeserializeOwned;
use serde_json::json;

use super::creators::Creators;
use crate::{
    api::{
        Kind, Metadata, conditions,
        core::{POLICY, POLICY_BINDING},
    },
    cluster::{
        assess,
        eligibility::{self, PAUSE_ANNOTATION},
        operator::AVAILABLE,
        snapshot::Snapshot,
        steps,
    },
    commands::oc,
    k8s::{Error, Query, Reader},
    platform::DangerKind,
};

/// A sentence for each, with what would remove it.
pub async fn obstacles(reader: Reader<'_>, snapshot: &Snapshot) -> Result<Vec<String>, Error> {
    let (target, cluster) = (&snapshot.pair.infra_cluster, &snapshot.pair.cluster);
    let query = &target.query;
    let mut obstacles = Vec::new();
    if cluster.is_terminating() {
        obstacles.push(steps::terminating(cluster).message);
    }
    // The steps would leave what it owns behind, with nothing to look after it.
    for danger in assess::dangers(snapshot.platform, target)
        .iter()
        .filter(|danger| !matches!(danger.kind, DangerKind::Fragile | DangerKind::Limit))
    {
        obstacles.push(format!("Do not delete {query}: {}.", danger.text));
    }
    for policy in protecting_policies(reader, &query.kind).await? {
        obstacles.push(format!(
            "The ValidatingAdmissionPolicy {policy} guards {} against deletion. Ask whoever supports this cluster.",
            query.kind.plural
        ));
    }
    let has_a_manager = snapshot.operator.as_ref().is_some_and(|found| {
        conditions::find(&found.status.conditions, AVAILABLE).is_some() && !eligibility::is_paused(found)
    });
    if snapshot.platform.externally_managed && !has_a_manager {
        obstacles.push(
            "Only the manager makes the replacement ready and gives it its credentials, and none runs unpaused. Install \
             or resume it first."
                .into(),
        );
    }
    let of_the_provider = format!("{}.{}", query.kind.name.to_lowercase(), query.kind.group);
    let finalizers = target.object.iter().flat_map(|object| &object.metadata.finalizers).flatten();
    for finalizer in finalizers.filter(|finalizer| **finalizer != of_the_provider) {
        obstacles.push(format!(
            "{query} has the finalizer {finalizer}, which is not its provider's. Have its owner remove it."
        ));
    }
    Ok(obstacles)
}

/// What an earlier repair may have stopped, and these steps would not start again.
pub fn leftovers(snapshot: &Snapshot, creators: &Creators) -> Vec<String> {
    let mut found = creators.leftovers();
    if snapshot.operator.as_ref().is_some_and(eligibility::is_paused) {
        found.push(format!(
            "The manager is paused, and stays so until you run `oc annotate clusteroperator cluster-api {PAUSE_ANNOTATION}-`."
        ));
    }
    let cluster = &snapshot.pair.cluster;
    if cluster.is_paused() {
        let resume = oc::merge(&oc::named(cluster), &json!({"spec": {"paused": null}}));
        found.push(format!("{} is paused, and stays so until you run `{resume}`.", cluster.query));
    }
    found
}

/// Those that name the kind. What a wider one or a webhook says, the steps find out by a dry run.
async fn protecting_policies(reader: Reader<'_>, kind: &Kind) -> Result<Vec<String>, Error> {
    let (policies, bindings) =
        tokio::try_join!(all::<Policy>(reader, POLICY), all::<Binding>(reader, POLICY_BINDING))?;
    let has = |list: &Option<Vec<String>>, item: &str| list.iter().flatten().any(|each| each == item);
    let guards = |policy: &&Policy| {
        let constraints = policy.spec.as_ref().and_then(|spec| spec.match_constraints.as_ref());
        let mut rules = constraints.into_iter().flat_map(|constraints| &constraints.resource_rules).flatten();
        rules.any(|rule| has(&rule.resources, kind.plural) && has(&rule.operations, "DELETE"))
    };
    let is_enforced = |policy: &&Policy| {
        let mut specs = bindings.iter().filter_map(|binding| binding.spec.as_ref());
        specs.any(|spec| spec.policy_name == policy.metadata.name && has(&spec.validation_actions, "Deny"))
    };
    Ok(policies
        .iter()
        .filter(guards)
        .filter(is_enforced)
        .map(|policy| policy.metadata.name().into())
        .collect())
}

async fn all<T: DeserializeOwned>(reader: Reader<'_>, kind: Kind) -> Result<Vec<T>, Error> {
    let query = Query::all(kind);
    let listed = match reader.list(&query).await {
        // Admission policies came with Kubernetes 1.30.
        Err(error) if error.code() == Some(404) => Vec::new(),
        listed => listed?,
    };
    listed.iter().map(|raw| raw.parse().map_err(|cause| Error::reading(&query, cause))).collect()
}
