//! What blocks the deletion of the InfraCluster, makes it harmful, or would undo the repair.

use std::collections::BTreeSet;

use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    api::{
        self, Kind, Object, Unused,
        admission::{BINDING, Binding, POLICY, Policy},
        apps::{DEPLOYMENT, Deployment},
        cluster::PAUSED,
        config::CLUSTER_VERSION,
    },
    controller::{decide::health, survey::Survey},
    k8s::{Error, Query, Reader},
    platform::{Danger, openstack},
    text,
    workers::members::{self, Member},
};

const GO_ORIGINAL: &str = "capo-infracluster-controller";
const PLATFORM_OPERATOR: &str = "cluster-capi-operator";

/// A running controller that would create the InfraCluster again before the administrator can.
pub struct Creator {
    pub deployment: &'static str,
    pub replicas: u32,
    /// ClusterVersion's, to be put back afterwards.
    pub overrides: Option<Vec<Value>>,
}

/// A sentence for each, with what would remove it.
pub async fn obstacles(reader: Reader<'_>, survey: &Survey) -> Result<Vec<String>, Error> {
    let (target, cluster) = (&survey.pair.infra_cluster, &survey.pair.cluster);
    let query = &target.query;
    let mut obstacles = Vec::new();
    for danger in health::dangers(survey.platform, target) {
        if let Danger::Owning(effect) = danger {
            obstacles.push(format!("Do not delete {query}: {effect}."));
        }
    }
    for policy in protecting_policies(reader, &query.kind).await? {
        obstacles.push(format!(
            "The ValidatingAdmissionPolicy {policy} guards {} against deletion. Ask whoever supports this cluster.",
            query.kind.plural
        ));
    }
    // Only a provider that manages the object has a finalizer on it.
    if !survey.platform.externally_managed {
        obstacles.extend(machines_in_the_way(&members::machines(reader, cluster).await?));
        for (paused, object) in
            survey.pair.both().into_iter().filter_map(|target| Some((target, target.object.as_ref()?)))
        {
            if object.metadata.annotations.contains_key(PAUSED)
                || object.spec.get("paused") == Some(&Value::Bool(true))
            {
                obstacles.push(format!(
                    "{} is paused, so the provider would never let go. Resume it first.",
                    paused.query
                ));
            }
        }
    }
    Ok(obstacles)
}

fn machines_in_the_way(machines: &[Member]) -> Option<String> {
    if machines.is_empty() {
        return None;
    }
    let oc = format!("oc -n {}", api::NAMESPACE);
    let commands = machines.iter().map(|Member { name, set }| match set {
        Some(set) => format!("`{oc} scale machinesets.cluster.x-k8s.io {set} --replicas=0`"),
        None => format!("`{oc} delete machines.cluster.x-k8s.io {name}`"),
    });
    Some(format!(
        "The provider keeps the object while the Cluster has Machines, and it has {}. Removing them deletes their \
         servers. If you can spare those, drain their Nodes, run {}, and run `repair` again.",
        text::list(machines.iter().map(|machine| &machine.name)),
        text::list(commands.collect::<BTreeSet<_>>())
    ))
}

/// Those that name the kind. What a wider one or a webhook says, the steps find out by a dry run.
async fn protecting_policies(reader: Reader<'_>, kind: &Kind) -> Result<Vec<String>, Error> {
    let (policies, bindings) =
        tokio::try_join!(all::<Policy>(reader, POLICY), all::<Binding>(reader, BINDING))?;
    let has = |list: &[String], item: &str| list.iter().any(|each| each == item);
    let guards = |policy: &Policy| {
        let mut rules = policy.spec.match_constraints.resource_rules.iter();
        rules.any(|rule| has(&rule.resources, kind.plural) && has(&rule.operations, "DELETE"))
    };
    let is_enforced = |name: &String| {
        bindings
            .iter()
            .any(|Binding { spec, .. }| spec.policy_name == *name && has(&spec.validation_actions, "Deny"))
    };
    Ok(policies.into_iter().filter(guards).map(|policy| policy.metadata.name).filter(is_enforced).collect())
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

pub async fn competing_creator(reader: Reader<'_>, survey: &Survey) -> Result<Option<Creator>, Error> {
    // A release that ships the Go original leaves the OpenStackCluster to it.
    let go_original = (survey.platform.name == openstack::PLATFORM.name).then_some(GO_ORIGINAL);
    for deployment in go_original.into_iter().chain([PLATFORM_OPERATOR]) {
        let found: Option<Deployment> =
            reader.get(&Query::named(DEPLOYMENT, deployment).within(api::NAMESPACE)).await?;
        match found.map(|found| found.spec.replicas) {
            None => {}
            Some(0) => break,
            Some(replicas) => {
                let version: Option<Object<Value, Unused>> =
                    reader.get(&Query::named(CLUSTER_VERSION, "version")).await?;
                let overrides =
                    version.and_then(|version| version.spec.get("overrides")?.as_array().cloned());
                return Ok(Some(Creator { deployment, replicas, overrides }));
            }
        }
    }
    Ok(None)
}
