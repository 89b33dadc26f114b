//! The kinds that a worker consists of, at every API version.
//!
//! A cluster can have thousands of each, so these skip all that we do not use, the managed fields above all.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, MicroTime, Time};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::machine::ProviderSpec;

pub type MachineSet = Listed<SetSpec, Status>;
pub type Machine = Listed<MachineSpec, Status>;
pub type Node = Listed<NodeSpec, Status>;
pub type DrainRule = Listed<DrainRuleSpec, super::Unused>;
/// A provider's object for one machine.
pub type InfraMachine = Listed<Value, Status>;
pub type HealthCheck = Listed<HealthCheckSpec, super::Unused>;

listed! {
    pub struct Listed<Spec: Default, Status: Default> {
        pub metadata: Head,
        pub spec: Spec,
        pub status: Status,
    }

    pub struct Head {
        pub name: String,
        pub namespace: Option<String>,
        pub uid: String,
        pub resource_version: String,
        pub generation: u64,
        pub creation_timestamp: Option<Time>,
        pub deletion_timestamp: Option<Time>,
        pub labels: BTreeMap<String, String>,
        pub annotations: BTreeMap<String, String>,
        pub owner_references: Vec<Named>,
        pub finalizers: Vec<String>,
    }

    pub struct Named {
        pub kind: String,
        pub name: String,
    }

    pub struct SetSpec {
        pub replicas: Option<usize>,
        pub min_ready_seconds: Option<u64>,
        pub selector: LabelSelector,
        pub template: MachineTemplate,
    }

    pub struct HealthCheckSpec {
        pub cluster_name: String,
        pub selector: LabelSelector,
    }

    pub struct MachineTemplate {
        pub metadata: Head,
        pub spec: MachineSpec,
    }

    pub struct MachineSpec {
        pub cluster_name: String,
        pub bootstrap: Bootstrap,
        pub infrastructure_ref: Named,
        pub failure_domain: String,
        pub taints: Vec<Taint>,
        pub min_ready_seconds: Option<u64>,
        #[serde(rename = "providerID")]
        pub provider_id: String,
        pub node_drain_timeout: Option<String>,
        pub node_volume_detach_timeout: Option<String>,
        /// What v1beta2 has for those two.
        pub deletion: Deletion,
        /// The Machine API's: what its Node gets.
        pub metadata: NodeMetadata,
        pub provider_spec: ProviderSpec,
    }

    pub struct NodeMetadata {
        pub labels: BTreeMap<String, String>,
        pub annotations: BTreeMap<String, String>,
    }

    pub struct Deletion {
        pub node_drain_timeout_seconds: u64,
        pub node_volume_detach_timeout_seconds: u64,
    }

    pub struct DrainRuleSpec {
        pub drain: DrainRuleAction,
        /// Any may match. With none, every Machine does.
        pub machines: Vec<DrainRuleMachines>,
    }

    pub struct DrainRuleAction {
        pub behavior: String,
    }

    pub struct DrainRuleMachines {
        pub selector: LabelSelector,
        pub cluster_selector: LabelSelector,
    }

    #[derive(Clone, Debug, PartialEq, Serialize)]
    pub struct Taint {
        pub key: String,
        #[serde(skip_serializing_if = "String::is_empty")]
        pub value: String,
        pub effect: String,
        #[serde(skip_serializing)]
        pub propagation: String,
    }

    pub struct Bootstrap {
        pub data_secret_name: Option<String>,
    }

    pub struct NodeSpec {
        pub unschedulable: bool,
        pub taints: Vec<Taint>,
        #[serde(rename = "providerID")]
        pub provider_id: String,
    }

    /// Each kind fills the fields that it has.
    pub struct Status {
        pub conditions: Vec<Condition>,
        /// At v1beta1, what v1beta2 has at the top.
        pub v1beta2: Option<Box<Status>>,
        pub deprecated: Deprecated,
        pub failure_message: Option<String>,
        pub ready_replicas: Option<usize>,
        pub phase: Option<String>,
        pub node_ref: Option<Named>,
        pub addresses: Vec<Address>,
        #[serde(rename = "instanceID")]
        pub instance_id: Option<String>,
        pub instance_state: Option<String>,
        /// The Machine API's, like those after it.
        pub error_message: Option<String>,
        #[serde(rename = "authoritativeAPI")]
        pub authoritative_api: String,
        /// No schema checks this, so it can hold anything.
        pub provider_status: Value,
    }

    pub struct Address {
        pub r#type: String,
        pub address: String,
    }

    pub struct Deprecated {
        /// At v1beta2, what v1beta1 has at the top.
        pub v1beta1: Option<Box<Status>>,
    }

    pub struct Condition {
        pub r#type: String,
        pub status: String,
        pub severity: String,
        pub reason: String,
        pub message: String,
        pub last_transition_time: Option<Time>,
    }

    pub struct Event {
        pub involved_object: Named,
        pub r#type: String,
        pub reason: String,
        pub message: String,
        pub last_timestamp: Option<Time>,
        pub event_time: Option<MicroTime>,
    }
}

pub fn instant(time: Option<&Time>) -> Option<Timestamp> {
    time.map(|time| time.0)
}
