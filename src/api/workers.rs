//! The kinds that a worker consists of, at every API version.
//!
//! A cluster can have thousands of each, so these skip all that we do not use, the managed fields above all.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde::Deserialize;

macro_rules! listed {
    ($($item:item)+) => {$(
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        $item
    )+};
}

pub type MachineSet = Listed<SetSpec, Status>;
pub type Machine = Listed<MachineSpec, Status>;
pub type Node = Listed<NodeSpec, Status>;
/// A provider's object for one machine.
pub type InfraMachine = Listed<super::Unused, Status>;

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
    }

    pub struct Named {
        pub kind: String,
        pub name: String,
    }

    pub struct SetSpec {
        pub replicas: Option<usize>,
        pub min_ready_seconds: Option<u64>,
        pub template: MachineTemplate,
    }

    pub struct MachineTemplate {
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
    }

    pub struct Taint {
        pub key: String,
        pub value: String,
        pub propagation: String,
    }

    pub struct Bootstrap {
        pub data_secret_name: Option<String>,
    }

    pub struct NodeSpec {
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
        #[serde(rename = "instanceID")]
        pub instance_id: Option<String>,
        pub instance_state: Option<String>,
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
        pub message: String,
        pub last_timestamp: Option<Time>,
    }
}

pub fn instant(time: Option<&Time>) -> Option<Timestamp> {
    time.map(|time| time.0)
}
