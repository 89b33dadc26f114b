//! The settings with which Cluster API skips a drain, or ends it early.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde_json::{Value, json};

use super::{api::Api, shape::selects};
use crate::{
    api::workers::{DrainRule, DrainRuleMachines, MachineSpec},
    object::names::Labels,
};

const ANNOTATIONS: [&str; 2] = [
    "machine.cluster.x-k8s.io/exclude-node-draining",
    "machine.cluster.x-k8s.io/exclude-wait-for-node-volume-detach",
];

const OF_THE_MACHINE_API: &str = "machine.openshift.io/exclude-node-draining";

/// Of a Machine, or of a set's template.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum OptOut {
    /// Any value counts, "false" too.
    Annotation(&'static str),
    /// By its path in the spec.
    Timeout(&'static str),
}

impl OptOut {
    pub fn all_in(api: Api, annotations: &Labels, spec: &MachineSpec) -> Vec<Self> {
        if api == Api::Machine {
            return Vec::from_iter(
                annotations.contains_key(OF_THE_MACHINE_API).then_some(Self::Annotation(OF_THE_MACHINE_API)),
            );
        }
        // Zero means no limit, however Go spells it.
        let limits = |text: &Option<String>| {
            text.as_ref().is_some_and(|text| text.contains(|c| matches!(c, '1'..='9')))
        };
        let timeouts = [
            ("nodeDrainTimeout", limits(&spec.node_drain_timeout)),
            ("nodeVolumeDetachTimeout", limits(&spec.node_volume_detach_timeout)),
            ("deletion.nodeDrainTimeoutSeconds", spec.deletion.node_drain_timeout_seconds > 0),
            ("deletion.nodeVolumeDetachTimeoutSeconds", spec.deletion.node_volume_detach_timeout_seconds > 0),
        ];
        let timeouts =
            timeouts.into_iter().filter(|&(_, is_set)| is_set).map(|(path, _)| Self::Timeout(path));
        let annotated = ANNOTATIONS.into_iter().filter(|key| annotations.contains_key(*key));
        annotated.map(Self::Annotation).chain(timeouts).collect()
    }

    /// The merge patch that takes it off a Machine.
    pub fn removal(self) -> Value {
        match self {
            Self::Annotation(key) => json!({"metadata": {"annotations": {key: null}}}),
            Self::Timeout(path) => {
                json!({"spec": path.rsplit('.').fold(Value::Null, |inner, key| json!({key: inner}))})
            }
        }
    }
}

impl std::fmt::Display for OptOut {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Annotation(key) => write!(f, "the annotation {key}"),
            Self::Timeout(path) => write!(f, "the field {path}"),
        }
    }
}

/// A MachineDrainRule that leaves Pods on the Node.
pub struct SkipRule {
    pub name: String,
    /// Any may match.
    machines: Vec<LabelSelector>,
}

impl SkipRule {
    /// `None` if the rule skips nothing in the Cluster with these labels.
    pub fn new(DrainRule { metadata, spec, .. }: DrainRule, of_the_cluster: &Labels) -> Option<Self> {
        let mut machines = spec.machines;
        if machines.is_empty() {
            machines.push(DrainRuleMachines::default());
        }
        machines.retain(|each| selects(&each.cluster_selector, of_the_cluster));
        let machines = machines.into_iter().map(|each| each.selector).collect();
        (spec.drain.behavior == "Skip").then_some(Self { name: metadata.name, machines })
    }

    pub fn applies_to(&self, of_the_machine: &Labels) -> bool {
        self.machines.iter().any(|selector| selects(selector, of_the_machine))
    }
}
