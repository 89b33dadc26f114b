//! How one Cluster differs from another.

use serde_json::{Value, json};

use super::Class;
use crate::{commands::create::pairing, diff};

/// A line for each field that differs.
pub fn describe(existing: &Value, changed: &Value, class: &Class) -> Vec<String> {
    let compared = |cluster: &Value| {
        let mut parts = json!({"metadata": {"labels": {}}, "spec": {"topology": {"variables": []}}});
        json_patch::merge(&mut parts, &json!({"spec": cluster.get("spec")}));
        json_patch::merge(&mut parts, &json!({"metadata": {"labels": cluster.pointer("/metadata/labels")}}));
        parts
    };
    let (old, new) = (compared(existing), compared(changed));
    let line = |found: diff::Difference| {
        let path = found.path.to_string();
        // A file or a command may hold a password, and so may any variable of another class.
        let is_hidden = path.starts_with("spec.topology.variables[")
            && (!class.is_ours() || path.contains("Files]") || path.contains("Commands]"));
        let show = |value: &Value| match value {
            Value::Null => "unset".into(),
            _ if is_hidden => "(not shown)".into(),
            Value::Object(_) | Value::Array(_) if value.to_string().contains(r#""overrides":"#) => {
                "(not shown)".into()
            }
            _ => value.to_string(),
        };
        format!("{path}: {} -> {}", show(found.existing), show(found.desired))
    };
    diff::between(&new, &old, pairing).into_iter().map(line).collect()
}
