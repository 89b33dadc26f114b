//! What a roll refuses.

use k8s_openapi::api::core::v1::{NodeSelectorTerm, PersistentVolume};

use super::look::Look;
use crate::{
    NAME,
    api::{
        Kind, Metadata,
        cluster::{NAME_LABEL, PAUSED, SET_NAME_LABEL},
        core::NODE,
        machine::{ROLE_LABEL, SET_LABEL},
    },
    commands::drain,
    k8s::{self, Kube, Query, Reader},
    platform::Platform,
    report::error::Error,
    text::{message, shell},
    workers::{
        api::{Api, Authority},
        drain::Obstacle,
        set::Set,
        worker::{self, Worker},
    },
};

/// The providers, or the cluster's other controllers, need these on a Machine.
const NEEDED_LABELS: [&str; 4] = [
    NAME_LABEL,
    "machine.openshift.io/cluster-api-cluster",
    ROLE_LABEL,
    "machine.openshift.io/cluster-api-machine-type",
];
const CONTROL_PLANE_ROLES: [&str; 2] =
    ["node-role.kubernetes.io/master", "node-role.kubernetes.io/control-plane"];
const HOSTNAME: &str = "kubernetes.io/hostname";

/// What stands against removing some workers.
pub struct Objections {
    pub drain: Vec<Obstacle>,
    /// Each Machine with its bound volumes that would go with its server.
    volumes: Vec<(String, Vec<String>)>,
}

/// Fails unless the set's own API is free to make and delete its Machines.
pub fn check_the_set(look: &Look) -> Result<(), Error> {
    let (set, name) = (&look.set, &look.set.name);
    let staying = || look.workers.iter().filter(|worker| worker.machine.deleted.is_none());
    let is_control_plane = |worker: &Worker| {
        let has_the_role = |node: &super::look::StoredNode| {
            CONTROL_PLANE_ROLES.iter().any(|role| node.metadata.labels.contains_key(*role))
        };
        worker.machine.is_control_plane || look.node_of(worker).is_some_and(has_the_role)
    };
    let is_not_driven =
        |worker: &&Worker| worker.machine.authority != Authority::Itself || worker.machine.is_paused;
    let refusal = if set.is_terminating {
        format!("MachineSet {name} is being deleted.")
    } else if set.is_control_plane() || staying().any(is_control_plane) {
        format!("MachineSet {name} has Machines of the control plane, which a roll never touches.")
    } else if let Some(deployment) = &set.deployment {
        format!("MachineSet {name} belongs to MachineDeployment {deployment}, which rolls it. Change that.")
    } else if set.authority != Authority::Itself {
        format!("MachineSet {name} is being migrated between the two APIs. Run the roll once that has ended.")
    } else if set.is_paused() {
        format!(
            "MachineSet {name} is paused. To resume it, run `{} {PAUSED}-`.",
            set.api.oc("annotate", "machinesets", name)
        )
    } else if let Some(Worker { machine, .. }) = staying().find(is_not_driven) {
        let patch = serde_json::json!({"spec": {"authoritativeAPI": set.api}}).to_string();
        format!(
            "Machine {} is paused, or is not driven by {} as its set is. Resume it, or migrate it: `{} --type=merge -p {}`.",
            machine.name,
            set.api,
            Api::Machine.oc("patch", "machines", &machine.name),
            shell::quote(&patch)
        )
    } else {
        return Ok(());
    };
    Err(Error::new(refusal))
}

/// The label of the selector, with its value, without which the set no longer counts a Machine.
pub fn releasing_label(set: &Set) -> Result<(&String, &String), Error> {
    let labels =
        set.selector.match_labels.iter().flatten().filter(|(key, _)| !NEEDED_LABELS.contains(&key.as_str()));
    // Cluster API would take a role or the like off the Node too.
    let labels =
        labels.filter(|(key, _)| !key.contains("kubernetes.io/") || key.starts_with("app.kubernetes.io/"));
    labels.min_by_key(|(key, _)| ![SET_NAME_LABEL, SET_LABEL].contains(&key.as_str())).ok_or_else(|| {
        Error::new(format!(
            "The selector of MachineSet {} has no label that a Machine can do without, so the set cannot make a successor \
             beside it. Use --max-surge 0 --max-unavailable 1.",
            set.name
        ))
    })
}

/// `leaving` are names of Machines. The loss of those in `accepted` is no objection.
pub async fn objections(
    kube: &Kube,
    platform: Option<&Platform>,
    look: &Look,
    leaving: &[&str],
    accepted: &[String],
) -> Result<Objections, k8s::Error> {
    let reader = Reader::Live(kube);
    let guarded = leaving.iter().filter(|name| !accepted.iter().any(|own| own == *name));
    let mut workers: Vec<Worker> = guarded.filter_map(|name| look.worker(name)).cloned().collect();
    // A Node that its API has not matched may have any name.
    if workers.iter().any(|worker| worker.machine.node.is_none() && !worker.machine.provider_id.is_empty()) {
        worker::attach_nodes(&mut workers, reader.list_as(&Query::all(NODE)).await?, reader);
    }
    let all: Vec<PersistentVolume> = reader.list_as(&Query::all(Kind::of::<PersistentVolume>())).await?;
    let of_one = |worker: &Worker| {
        let node = worker.machine.node.as_ref().or(worker.found_node().map(|node| &node.name))?;
        let host = look.nodes.get(node).and_then(|node| node.metadata.labels.get(HOSTNAME)).unwrap_or(node);
        let own: Vec<_> =
            all.iter().filter(|volume| is_bound_to(volume, [node, host])).map(claim_of).collect();
        (!own.is_empty()).then(|| (worker.machine.name.clone(), own))
    };
    Ok(Objections {
        volumes: workers.iter().filter_map(of_one).collect(),
        drain: drain::obstacles(kube, platform, &look.set, &Vec::from_iter(&workers)).await?,
    })
}

impl Objections {
    /// Fails for each that will not pass by itself, and returns the others.
    pub fn those_that_may_pass(self) -> Result<Vec<Obstacle>, Error> {
        let has_a_loss = !self.volumes.is_empty() || self.drain.iter().any(Obstacle::is_of_some_workers);
        let (passing, lasting): (Vec<_>, Vec<_>) = self.drain.into_iter().partition(Obstacle::may_pass);
        let volumes = self.volumes.iter().map(|(machine, volumes)| {
            format!(
                "The server of Machine {machine} holds local volumes, whose data would be lost: {}.",
                message::some_of(volumes, 5)
            )
        });
        let advice = has_a_loss
            .then(|| format!("To replace a Machine anyway, run `{NAME} roll` with --accept-loss MACHINE."));
        Error::unless_none(lasting.iter().map(ToString::to_string).chain(volumes).chain(advice))?;
        Ok(passing)
    }
}

/// Each driver has its own key for the Node, so the values tell. A zone's name is no Node's.
fn is_bound_to(volume: &PersistentVolume, names: [&String; 2]) -> bool {
    let is_bound = volume.status.as_ref().and_then(|status| status.phase.as_deref()) == Some("Bound");
    let affinity = volume.spec.as_ref().and_then(|spec| spec.node_affinity.as_ref()?.required.as_ref());
    let names_it = |term: &NodeSelectorTerm| {
        let requirements = term.match_expressions.iter().chain(&term.match_fields).flatten();
        let mut values =
            requirements.filter(|each| each.operator == "In").flat_map(|each| each.values.iter().flatten());
        values.any(|value| names.contains(&value))
    };
    is_bound && affinity.is_some_and(|affinity| affinity.node_selector_terms.iter().any(names_it))
}

fn claim_of(volume: &PersistentVolume) -> String {
    let claim = volume.spec.as_ref().and_then(|spec| spec.claim_ref.clone()).unwrap_or_default();
    let (namespace, name) = (claim.namespace.unwrap_or_default(), claim.name.unwrap_or_default());
    format!("PersistentVolume {} of the claim {namespace}/{name}", volume.metadata.name())
}
