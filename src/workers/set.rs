//! A MachineSet of either API.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::Deserialize;

use super::{
    api::{Api, Authority},
    machine::has_the_masters_role,
    opt_out::OptOut,
    shape::Shape,
};
use crate::{
    api::{
        cluster::{CONTROL_PLANE_LABEL, MACHINE_DEPLOYMENT, PAUSED},
        is_ours,
        workers::{self, instant},
    },
    object::names::Labels,
};

/// On a set that a roll of release 0.3.0 has grown. "3@17": it had three workers, and its generation was 17 after the roll's last write.
pub const SURGE: &str = "infracluster.openshift.io/surge";

#[derive(Clone, Deserialize)]
#[serde(from = "workers::MachineSet")]
pub struct Set {
    pub api: Api,
    pub authority: Authority,
    pub name: String,
    pub uid: String,
    pub resource_version: String,
    pub generation: u64,
    pub cluster: String,
    pub labels: Labels,
    pub annotations: Labels,
    pub selector: LabelSelector,
    /// What its template gives each Machine.
    pub machine_labels: Labels,
    pub machine_annotations: Labels,
    pub shape: Shape,
    pub resizing_since: Option<Timestamp>,
    pub is_terminating: bool,
    /// `machineset` wrote it.
    pub is_ours: bool,
    pub replicas: usize,
    /// Those whose Node is Ready, as Cluster API last counted them.
    pub ready_replicas: usize,
    pub min_ready: Duration,
    pub template: String,
    /// What a worker gets once and for all, beside its template.
    pub placement: Placement,
    pub user_data: Option<String>,
    pub opt_outs: Vec<OptOut>,
    /// OpenShift's migration controller keeps it in step with the Machine API's set of that name.
    pub is_synchronized: bool,
    /// The MachineDeployment that owns it.
    pub deployment: Option<String>,
    /// The name of its first owner, of any kind.
    pub owner: Option<String>,
    /// Why it makes no Machine.
    pub refusal: Option<String>,
}

#[derive(Clone, Default, PartialEq)]
pub struct Placement {
    pub zone: String,
    pub user_data: String,
    /// The keys and values of those that a Node gets only when it joins.
    pub first_taints: Vec<(String, String)>,
}

impl Placement {
    /// A stored format, which also goes into the names of templates. Another spelling would replace workers.
    pub fn encoded(&self) -> String {
        let taints = self.first_taints.iter().map(|(key, value)| format!("{key}={value}"));
        [self.zone.clone(), self.user_data.clone()].into_iter().chain(taints).collect::<Vec<_>>().join(", ")
    }
}

impl From<workers::MachineSet> for Set {
    fn from(workers::MachineSet { metadata, spec, status }: workers::MachineSet) -> Self {
        let (api, machine) = (Api::of(&metadata), spec.template.spec);
        let taints = machine.taints.iter().filter(|taint| taint.propagation == "OnInitialization");
        let placement = Placement {
            zone: machine.failure_domain.clone(),
            user_data: machine.bootstrap.data_secret_name.clone().unwrap_or_default(),
            first_taints: taints.map(|taint| (taint.key.clone(), taint.value.clone())).collect(),
        };
        let owner = metadata.owner_references.iter().find(|owner| owner.kind == MACHINE_DEPLOYMENT.kind.name);
        Self {
            api,
            authority: Authority::named(&status.authoritative_api),
            shape: Shape::of(&machine),
            opt_outs: OptOut::all_in(api, &spec.template.metadata.annotations, &machine),
            selector: spec.selector,
            machine_labels: spec.template.metadata.labels,
            machine_annotations: spec.template.metadata.annotations,
            is_synchronized: metadata
                .finalizers
                .iter()
                .any(|each| each == "sync.machine.openshift.io/finalizer"),
            deployment: owner.map(|owner| owner.name.clone()),
            owner: metadata.owner_references.first().map(|owner| owner.name.clone()),
            resizing_since: status
                .condition("Resized", "False")
                .and_then(|resized| instant(resized.last_transition_time.as_ref())),
            is_terminating: metadata.deletion_timestamp.is_some(),
            is_ours: is_ours(&metadata),
            name: metadata.name,
            uid: metadata.uid,
            resource_version: metadata.resource_version,
            generation: metadata.generation,
            labels: metadata.labels,
            annotations: metadata.annotations,
            cluster: machine.cluster_name,
            replicas: spec.replicas.unwrap_or(1),
            // The newer count also drops for a Node that is Ready and short of memory.
            ready_replicas: status.older().ready_replicas.or(status.ready_replicas).unwrap_or(0),
            min_ready: Duration::from_secs(machine.min_ready_seconds.or(spec.min_ready_seconds).unwrap_or(0)),
            template: machine.infrastructure_ref.name,
            placement,
            user_data: machine.bootstrap.data_secret_name,
            refusal: status.fault("MachinesCreated"),
        }
    }
}

impl Set {
    pub fn is_paused(&self) -> bool {
        self.annotations.contains_key(PAUSED)
    }

    pub fn is_surged(&self) -> bool {
        self.annotations.contains_key(SURGE)
    }

    /// The size that it had before that roll. Whoever has changed the spec since may have meant its size.
    pub fn size_without_the_surge(&self) -> usize {
        let recorded = self.annotations.get(SURGE).and_then(|surge| surge.split_once('@'));
        let recorded = recorded.filter(|(_, generation)| generation.parse() == Ok(self.generation));
        recorded.and_then(|(wanted, _)| wanted.parse().ok()).unwrap_or(self.replicas).min(self.replicas)
    }

    /// Whether that label of its template reaches the Nodes.
    pub fn passes_on(&self, label: &str) -> bool {
        self.api == Api::Cluster || self.shape.node_labels.contains_key(label)
    }

    pub fn is_control_plane(&self) -> bool {
        has_the_masters_role(&self.machine_labels) || self.machine_labels.contains_key(CONTROL_PLANE_LABEL)
    }

    /// OpenShift keeps a paused copy of each Machine API MachineSet.
    pub fn may_be_a_mirror(&self) -> bool {
        self.is_paused() && !self.is_ours
    }
}
