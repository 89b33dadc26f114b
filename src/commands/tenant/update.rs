//! What `class --update` and `cluster --update` both give: an object for `oc replace`, and how it differs.

use json_patch::merge;
use serde_json::{Value, json};

use super::preflight::Finding;
use crate::{
    api::class::ClassSpec,
    commands::create::{self, LAST_APPLIED},
    diff::{self, Difference, Pairing},
    k8s::Query,
};

pub struct Update {
    pub object: Value,
    /// A line for each field that differs.
    pub changes: Vec<String>,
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
        let changes = diff::between(&new, &old, pairing).iter().map(|found| line(found, is_ours)).collect();
        merge(&mut object, &json!({"apiVersion": query.kind.api_version(), "kind": query.kind.name}));
        Self { object, changes, effects: Vec::new(), findings: Vec::new() }
    }

    /// Says so where machines may be replaced that cannot be named. `health_checks` is what the flag says.
    pub fn add_unknown_effects(&mut self, class: &ClassSpec, health_checks: Option<bool>) {
        if health_checks == Some(true)
            && self.changes.iter().any(|change| change.to_lowercase().contains("healthcheck"))
        {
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

fn pairing(path: &diff::Path) -> Pairing {
    let text = path.to_string();
    let is_named =
        ["spec.variables", "spec.patches"].contains(&text.as_str()) || text.ends_with(".overrides");
    if is_named { Pairing::ByName } else { create::pairing(path) }
}

fn line(found: &Difference, is_ours: bool) -> String {
    let path = found.path.to_string().replace(".schema.openAPIV3Schema", "");
    let is_a_definition =
        path.starts_with("spec.patches[") || (path.starts_with("spec.variables[") && path.ends_with(']'));
    if is_a_definition {
        return format!("{path}: {}", if found.existing.is_null() { "added" } else { "brought up to date" });
    }
    let show = |value: &Value| {
        let text = value.to_string();
        let both = format!("{path} {text}");
        // A file or a command may hold a password, and so may any variable of another class.
        let is_a_value = both.contains("variables[") || both.contains("overrides");
        match value {
            Value::Null => "unset".into(),
            _ if is_a_value && (!is_ours || both.contains("Files") || both.contains("Commands")) => {
                "(not shown)".into()
            }
            _ => text,
        }
    };
    format!("{path}: {} -> {}", show(found.existing), show(found.desired))
}
