//! A Cluster of a class, at either API version. It is read, changed and written back, so each struct keeps the
//! fields that we do not know in `rest`.

#![expect(clippy::struct_field_names, reason = "Cluster API has named the fields")]

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

macro_rules! editable {
    ($($item:item)+) => {$(
        #[derive(Clone, Default, Serialize, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        $item
    )+};
}

editable! {
    pub struct Cluster {
        pub metadata: Metadata,
        pub spec: Spec,
        #[serde(flatten)]
        pub rest: Map<String, Value>,
    }

    pub struct Metadata {
        pub name: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub namespace: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub labels: Option<BTreeMap<String, String>>,
        #[serde(flatten)]
        pub rest: Map<String, Value>,
    }

    pub struct Spec {
        #[serde(skip_serializing_if = "Option::is_none")]
        pub cluster_network: Option<ClusterNetwork>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub infrastructure_ref: Option<Reference>,
        pub topology: Topology,
        #[serde(flatten)]
        pub rest: Map<String, Value>,
    }

    pub struct ClusterNetwork {
        #[serde(skip_serializing_if = "Option::is_none")]
        pub pods: Option<Ranges>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub services: Option<Ranges>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub service_domain: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub api_server_port: Option<u64>,
        #[serde(flatten)]
        pub rest: Map<String, Value>,
    }

    pub struct Ranges {
        #[serde(skip_serializing_if = "Vec::is_empty")]
        pub cidr_blocks: Vec<String>,
        #[serde(flatten)]
        pub rest: Map<String, Value>,
    }

    pub struct Reference {
        pub name: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub namespace: Option<String>,
        #[serde(flatten)]
        pub rest: Map<String, Value>,
    }

    pub struct Topology {
        #[serde(skip_serializing_if = "Option::is_none")]
        pub class_ref: Option<Reference>,
        /// With `class_namespace`, what v1beta1 has for `class_ref`.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub class: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub class_namespace: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub version: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub control_plane: Option<Part>,
        #[serde(skip_serializing_if = "Pools::is_empty")]
        pub workers: Pools,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        pub variables: Vec<Variable>,
        #[serde(flatten)]
        pub rest: Map<String, Value>,
    }

    pub struct Pools {
        #[serde(skip_serializing_if = "Vec::is_empty")]
        pub machine_deployments: Vec<Part>,
        #[serde(skip_serializing_if = "Vec::is_empty")]
        pub machine_pools: Vec<Part>,
        #[serde(flatten)]
        pub rest: Map<String, Value>,
    }

    /// The control plane, or a pool of workers.
    pub struct Part {
        #[serde(skip_serializing_if = "Option::is_none")]
        pub name: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub class: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub replicas: Option<u64>,
        /// Of a MachineDeployment.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub failure_domain: Option<String>,
        /// Of a MachinePool.
        #[serde(skip_serializing_if = "Option::is_none")]
        pub failure_domains: Option<Vec<String>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        pub variables: Option<PartVariables>,
        #[serde(flatten)]
        pub rest: Map<String, Value>,
    }

    pub struct PartVariables {
        #[serde(skip_serializing_if = "Vec::is_empty")]
        pub overrides: Vec<Variable>,
        #[serde(flatten)]
        pub rest: Map<String, Value>,
    }

    pub struct Variable {
        pub name: String,
        pub value: Value,
        #[serde(flatten)]
        pub rest: Map<String, Value>,
    }
}

impl Topology {
    /// The class's name, and its namespace if the Cluster names one. `None` if it has no class.
    pub fn class(&self) -> Option<(String, Option<String>)> {
        match &self.class_ref {
            Some(reference) => Some((reference.name.clone(), reference.namespace.clone())),
            None => Some((self.class.clone()?, self.class_namespace.clone())),
        }
    }

    pub fn control_plane_replicas(&self) -> Option<u64> {
        self.control_plane.as_ref()?.replicas
    }
}

impl Pools {
    pub fn is_empty(&self) -> bool {
        self.machine_deployments.is_empty() && self.machine_pools.is_empty()
    }
}

impl Part {
    /// Empty for the control plane.
    pub fn name(&self) -> &str {
        self.name.as_deref().unwrap_or_default()
    }

    pub fn overrides(&self) -> &[Variable] {
        self.variables.as_ref().map_or(&[], |variables| &variables.overrides)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn what_is_read_is_written_back_whole() {
        let variables = json!([{"name": "a", "definitionFrom": "x", "value": {"b": null, "c": [1.5]}}]);
        let pool =
            json!({"name": "p", "class": "c", "minReadySeconds": 1, "variables": {"overrides": variables}});
        let stored = json!({
            "kind": "Cluster",
            "metadata": {"name": "n", "resourceVersion": "7", "labels": {}},
            "spec": {
                "paused": true,
                "clusterNetwork": {"pods": {"cidrBlocks": ["10.0.0.0/8"]}, "later": 1},
                "infrastructureRef": {"kind": "K", "name": "i"},
                "topology": {
                    "classRef": {"name": "c", "later": 1},
                    "controlPlane": {"metadata": {}},
                    "workers": {"machineDeployments": [pool], "machinePools": [pool], "later": 1},
                    "variables": variables,
                    "rolloutAfter": "2001-01-01T00:00:00Z",
                },
            },
        });
        assert_eq!(json!(Cluster::deserialize(&stored).unwrap()), stored);
    }
}
