//! What a Machine's spec says of its server and its Node. A set's template says the same of the next Machine.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use kube::core::{Selector, SelectorExt};
use serde_json::Value;

use crate::{
    api::workers::{MachineSpec, Taint},
    object::names::Labels,
};

#[derive(Clone, Default)]
pub struct Shape {
    /// The Machine API's providerSpec.
    pub provider_spec: Compact,
    /// Cluster API's failureDomain.
    pub zone: String,
    pub node_labels: Labels,
    pub node_annotations: Labels,
    pub taints: Vec<Taint>,
}

/// JSON as text with its keys in order. Parsed, that of thousands of Machines would take ten times the memory.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub struct Compact(Box<str>);

impl Shape {
    pub fn of(spec: &MachineSpec) -> Self {
        Self {
            provider_spec: Compact::of(&spec.provider_spec.value),
            zone: spec.failure_domain.clone(),
            node_labels: spec.metadata.labels.clone(),
            node_annotations: spec.metadata.annotations.clone(),
            taints: spec.taints.clone(),
        }
    }
}

impl Compact {
    pub fn of(value: &Value) -> Self {
        if value.is_null() {
            Self::default()
        } else {
            Self(serde_json::to_string(value).unwrap_or_default().into())
        }
    }

    pub fn value(&self) -> Value {
        serde_json::from_str(&self.0).unwrap_or_default()
    }
}

pub fn selects(selector: &LabelSelector, labels: &Labels) -> bool {
    Selector::try_from(selector.clone()).is_ok_and(|selector| selector.matches(labels))
}
