//! The Cluster API copy of a Machine API MachineSet. A platform supplies only the server.

mod convert;
mod node;

use serde_json::{Value, json};

use crate::{
    api::{
        self, Kind,
        cluster::{self, NAME_LABEL, SET_NAME_LABEL},
        to_json,
    },
    object::{
        json::{joined, unless_empty},
        names::Labels,
        rendered::Rendered,
    },
    platform::workers::ServerPlan,
    report::{diagnostics::Diagnostics, error::Error},
};
pub use convert::{Conversion, convert};

/// What a MachineSet asks for, in neither API's spelling.
pub struct Blueprint {
    pub server: Box<dyn ServerPlan>,
    pub user_data_secret: String,
    /// Of each Machine.
    pub labels: Labels,
    pub annotations: Labels,
    taints: Vec<Taint>,
    delete_policy: Option<String>,
    min_ready_seconds: Option<u32>,
}

struct Taint {
    key: String,
    value: Option<String>,
    effect: String,
}

#[derive(Clone)]
pub struct SetRequest {
    pub name: String,
    pub replicas: usize,
    pub cluster_name: String,
    /// Both at the versions to write.
    pub template_kind: Kind,
    pub set_kind: Kind,
}

impl Blueprint {
    /// The template, and then the MachineSet.
    pub fn render(&self, set: &SetRequest, diagnostics: &mut Diagnostics) -> Result<[Rendered; 2], Error> {
        let spec = self.server.template_spec(&set.template_kind.version, diagnostics)?;
        let template = Rendered::template(set.template_kind.clone(), &set.name, &spec);
        let machine_set = Rendered::new(set.set_kind.clone(), &set.name, self.machine_set(set, &template)?);
        let labels = Labels::from([(NAME_LABEL.into(), set.cluster_name.clone())]);
        Ok([template, machine_set].map(|object| Rendered { labels: labels.clone(), ..object }))
    }

    fn machine_set(&self, set: &SetRequest, template: &Rendered) -> Result<Value, Error> {
        let selector = Labels::from([
            (NAME_LABEL.into(), set.cluster_name.clone()),
            (SET_NAME_LABEL.into(), set.name.clone()),
        ]);
        let mut labels = self.labels.clone();
        labels.extend(selector.clone());
        let Rendered { kind, name, .. } = template;
        let (of_set, of_machine) = match set.set_kind.version.parse()? {
            cluster::Version::V1Beta1 => (
                json!({"deletePolicy": self.delete_policy, "minReadySeconds": self.min_ready_seconds}),
                json!({"infrastructureRef": {
                    "apiVersion": kind.api_version(), "kind": kind.name, "name": name, "namespace": api::NAMESPACE,
                }}),
            ),
            cluster::Version::V1Beta2 => (
                json!({"deletion": self.delete_policy.as_ref().map(|order| json!({"order": order}))}),
                json!({
                    "infrastructureRef": {"apiGroup": kind.group, "kind": kind.name, "name": name},
                    "minReadySeconds": self.min_ready_seconds,
                }),
            ),
        };
        // The Machine API, too, puts a taint back when someone removes it. But on Nodes that exist, NoExecute
        // would evict every Pod at once, past its budget.
        let taint = |Taint { key, value, effect }: &Taint| {
            let propagation = if effect == "NoExecute" { "OnInitialization" } else { "Always" };
            json!({"key": key, "value": value, "effect": effect, "propagation": propagation})
        };
        let machine = json!({
            "taints": unless_empty(self.taints.iter().map(taint).collect()),
            "clusterName": set.cluster_name,
            "bootstrap": {"dataSecretName": self.user_data_secret},
            "failureDomain": self.server.zone(),
        });
        let spec = json!({
            "clusterName": set.cluster_name,
            "replicas": set.replicas,
            "selector": {"matchLabels": selector},
            "template": {
                "metadata": {"labels": labels, "annotations": unless_empty(json!(self.annotations))},
                "spec": joined(machine, of_machine),
            },
        });
        Ok(to_json(json!({"spec": joined(spec, of_set)})))
    }
}
