//! What blocks the deletion of the InfraCluster, makes it harmful, or would undo the repair.

use std::collections::BTreeSet;

use k8s_openapi::api::{
    admissionregistration::v1::{
        ValidatingAdmissionPolicy as Policy, ValidatingAdmissionPolicyBinding as Binding,
    },
    apps::v1::Deployment,
};
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::oc;
use crate::{
    api::{
        self, Kind, Metadata, Object, Unused,
        cluster::PAUSED,
        config::CLUSTER_VERSION,
        core::{DEPLOYMENT, POLICY, POLICY_BINDING},
        machine,
    },
    cluster::{
        eligibility::{self, PAUSE_ANNOTATION},
        health,
        snapshot::Snapshot,
        workers::members::{self, Member},
        world::Target,
    },
    k8s::{Error, Query, Reader},
    message,
    platform::Danger,
};

const PLATFORM_OPERATOR: &str = "cluster-capi-operator";

/// A running controller that would create the InfraCluster again before the administrator can.
pub struct Creator {
    pub deployment: &'static str,
    pub replicas: i32,
    /// ClusterVersion's, to be put back afterwards.
    pub overrides: Option<Vec<Value>>,
}

/// A sentence for each, with what would remove it.
pub async fn obstacles(reader: Reader<'_>, snapshot: &Snapshot) -> Result<Vec<String>, Error> {
    let (target, cluster) = (&snapshot.pair.infra_cluster, &snapshot.pair.cluster);
    let query = &target.query;
    let mut obstacles = Vec::new();
    for danger in health::dangers(snapshot.platform, target) {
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
    if !snapshot.platform.externally_managed {
        let machines = members::machines(reader, cluster).await?;
        if !machines.is_empty() {
            // Nobody should give up servers for a repair that something else rules out.
            let remedy = if obstacles.is_empty() {
                removal(reader, target, &machines).await?
            } else {
                "Removing them would not help.".into()
            };
            obstacles.push(format!(
                "The provider keeps the object while the Cluster has Machines, and it has {}. {remedy}",
                message::list(machines.iter().map(|machine| &machine.name))
            ));
        }
        for (paused, object) in
            snapshot.pair.both().into_iter().filter_map(|target| Some((target, target.object.as_ref()?)))
        {
            if object.metadata.annotation(PAUSED).is_some()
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

async fn removal(reader: Reader<'_>, infra_cluster: &Target, machines: &[Member]) -> Result<String, Error> {
    let theirs = reader.list(&Query::all(machine::MACHINE).within(machine::NAMESPACE)).await?;
    if let Some(mirror) = machines.iter().find(|ours| theirs.iter().any(|raw| raw.name() == ours.name)) {
        return Ok(format!(
            "Do not remove them: {} mirrors a Machine of the Machine API, whose server could go with it.",
            mirror.name
        ));
    }
    let prefix = format!("oc -n {}", api::NAMESPACE);
    let commands = machines.iter().map(|Member { name, set }| match set {
        Some(set) => format!("`{prefix} scale machinesets.cluster.x-k8s.io {set} --replicas=0`"),
        None => format!("`{prefix} delete machines.cluster.x-k8s.io {name}`"),
    });
    Ok(format!(
        "Removing them deletes their servers. If you can spare those, and `{}` succeeds, drain their Nodes, run {}, \
         and run `repair` again.",
        oc::trial_deletion(infra_cluster),
        message::list(commands.collect::<BTreeSet<_>>())
    ))
}

/// What an earlier repair may have stopped, and these steps would not start again.
pub async fn leftovers(reader: Reader<'_>, snapshot: &Snapshot) -> Result<Vec<String>, Error> {
    let mut found = Vec::new();
    if snapshot.operator.as_ref().is_some_and(eligibility::is_paused) {
        found.push(format!(
            "The manager is paused, and stays so until you remove the annotation {PAUSE_ANNOTATION}."
        ));
    }
    for entry in overrides(reader).await?.iter().flatten() {
        let name = entry.get("name").and_then(Value::as_str);
        if let Some(name) = name.filter(|name| creators(snapshot).any(|creator| creator == *name)) {
            found.push(format!(
                "ClusterVersion has an override for {name}. If an earlier repair left it, remove it when this one is done."
            ));
        }
    }
    Ok(found)
}

async fn overrides(reader: Reader<'_>) -> Result<Option<Vec<Value>>, Error> {
    let version: Option<Object<Value, Unused>> =
        reader.get(&Query::named(CLUSTER_VERSION, "version")).await?;
    Ok(version.and_then(|version| version.spec.get("overrides")?.as_array().cloned()))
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

/// A release that ships the first leaves the InfraCluster to it.
fn creators(snapshot: &Snapshot) -> impl Iterator<Item = &'static str> {
    snapshot.platform.other_creator.into_iter().chain([PLATFORM_OPERATOR])
}

pub async fn competing_creator(reader: Reader<'_>, snapshot: &Snapshot) -> Result<Option<Creator>, Error> {
    for deployment in creators(snapshot) {
        let found: Option<Deployment> =
            reader.get(&Query::named(DEPLOYMENT, deployment).within(api::NAMESPACE)).await?;
        match found.and_then(|found| found.spec?.replicas) {
            None => {}
            Some(0) => break,
            Some(replicas) => {
                return Ok(Some(Creator { deployment, replicas, overrides: overrides(reader).await? }));
            }
        }
    }
    Ok(None)
}
