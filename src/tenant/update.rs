//! What `class --update` and `cluster --update` both give: an object for `oc replace`, and how it differs.

use json_patch::merge;
use serde_json::{Value, json};

use super::{
    change::{self, Change},
    preflight::Finding,
};
use crate::{commands::create::LAST_APPLIED, k8s::Query, tenant::api::class::ClassSpec};

pub struct Update {
    pub object: Value,
    pub changes: Vec<Change>,
    /// What becomes of the machines, a sentence each.
    pub effects: Vec<String>,
    pub findings: Vec<Finding>,
}

/// `existing` as it can be changed and written back. The resourceVersion stays, so that the output cannot undo
/// what someone else changes meanwhile.
pub fn replaceable(existing: &Value) -> Value {
    let mut object = existing.clone();
    merge(&mut object, &json!({"status": null, "metadata": {"managedFields": null}}));
    // `oc replace` would record every field there, and a later `oc apply` would remove those that it lacks.
    if let Some(Value::Object(annotations)) = object.pointer_mut("/metadata/annotations") {
        annotations.remove(LAST_APPLIED);
    }
    object
}

impl Update {
    /// `is_ours` says that the names of the class's variables tell which could hold a password.
    pub fn new(query: &Query, existing: &Value, mut object: Value, is_ours: bool) -> Self {
        let compared = |object: &Value| {
            let mut parts = json!({"metadata": {"labels": {}}, "spec": {"topology": {"variables": []}}});
            merge(&mut parts, &json!({"spec": object.get("spec")}));
            merge(&mut parts, &json!({"metadata": {"labels": object.pointer("/metadata/labels")}}));
            parts
        };
        let (old, new) = (compared(existing), compared(&object));
        let changes = change::between(&old, &new, is_ours);
        merge(&mut object, &json!({"apiVersion": query.kind.api_version(), "kind": query.kind.name}));
        Self { object, changes, effects: Vec::new(), findings: Vec::new() }
    }

    /// Says so where machines may be replaced that cannot be named. `health_checks` is what the flag says.
    pub fn add_unknown_effects(&mut self, class: &ClassSpec, health_checks: Option<bool>) {
        if health_checks == Some(true) && self.changes.iter().any(Change::is_of_a_health_check) {
            self.effects.push(
                "Once the health checks are on, Cluster API replaces the machines that are unhealthy now."
                    .into(),
            );
        }
        let has_an_extension = class.patches.iter().any(|patch| patch.definitions.is_empty());
        if (has_an_extension || !class.workers.machine_pools.is_empty()) && !self.changes.is_empty() {
            self.effects.push(
                "The class has an extension or machine pools, so further machines may be replaced.".into(),
            );
        }
    }
}
