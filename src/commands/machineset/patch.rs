//! The change that brings a stored MachineSet to the desired one. What the source has no say in stays.

use serde_json::{Value, json};

use super::record;
use crate::{
    object::{
        diff::{self, Pairing},
        rendered::Rendered,
    },
    text::message,
};

/// The source decides these, also by leaving them out.
const FIELDS: [&str; 9] = [
    "/spec/deletePolicy",
    "/spec/deletion/order",
    "/spec/minReadySeconds",
    "/spec/template/spec/bootstrap/dataSecretName",
    "/spec/template/spec/failureDomain",
    "/spec/template/spec/infrastructureRef/apiVersion",
    "/spec/template/spec/infrastructureRef/name",
    "/spec/template/spec/minReadySeconds",
    "/spec/template/spec/taints",
];
/// Cluster API's webhook fills it in.
const USUAL_ORDER: &str = "Random";

pub struct Change {
    /// A merge patch, or null if nothing differs.
    pub patch: Value,
    /// A line for each field of the spec.
    pub lines: Vec<String>,
}

impl Change {
    pub fn annotate(&mut self, annotations: &Value) {
        for (key, value) in annotations.as_object().into_iter().flatten() {
            set_at(&mut self.patch, ["metadata", "annotations", key], value.clone());
        }
    }
}

/// `copied_keys` are the labels and annotations of its Machines that the stored set has from the source.
pub fn between(desired: &Rendered, stored: &Value, copied_keys: &[String]) -> Change {
    let wanted = desired.json(None);
    let mut result = stored.clone();
    for field in FIELDS {
        let is_an_order = field.ends_with("/deletePolicy") || field.ends_with("/order");
        let fallback =
            if is_an_order && stored.pointer(field).is_some() { json!(USUAL_ORDER) } else { Value::Null };
        let value = wanted.pointer(field).cloned().unwrap_or(fallback);
        if stored.pointer(field).unwrap_or(&Value::Null) != &value {
            put(&mut result, field, value);
        }
    }
    let copied: Vec<_> = copied_keys.iter().map(String::as_str).collect();
    for (map, ours) in [
        ("/metadata/annotations", record::ALL.as_slice()),
        ("/spec/template/metadata/labels", &copied),
        ("/spec/template/metadata/annotations", &copied),
    ] {
        if let Some(Value::Object(fields)) = result.pointer_mut(map) {
            fields.retain(|key, _| !ours.contains(&key.as_str()));
        }
        if let Some(fields) = wanted.pointer(map) {
            put(&mut result, map, fields.clone());
        }
    }
    let (mut patch, mut lines) = (Value::Null, Vec::new());
    for difference in diff::between(&result, stored, |_| Pairing::Whole) {
        let keys = difference.path.0.iter().map(|(diff::Step::Field(key) | diff::Step::Item(key))| key);
        set_at(&mut patch, keys.map(String::as_str), difference.desired.clone());
        let field = difference.path.to_string();
        if field.starts_with("spec.") {
            lines.push(format!(
                "{field}: {} becomes {}",
                shown(difference.existing),
                shown(difference.desired)
            ));
        }
    }
    Change { patch, lines }
}

/// Keeps a null, which a merge patch must carry.
fn set_at<'a>(patch: &mut Value, keys: impl IntoIterator<Item = &'a str>, value: Value) {
    *keys.into_iter().fold(patch, |place, key| &mut place[key]) = value;
}

/// A null removes the field.
fn put(object: &mut Value, pointer: &str, value: Value) {
    let patch =
        pointer.rsplit('/').filter(|key| !key.is_empty()).fold(value, |inner, key| json!({key: inner}));
    json_patch::merge(object, &patch);
}

fn shown(value: &Value) -> String {
    if value.is_null() { "nothing".into() } else { message::line(&value.to_string(), 200) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::cluster::MACHINE_SET;

    #[test]
    fn only_what_came_from_the_source_is_changed_or_removed() {
        let set =
            |labels, spec| json!({"spec": {"template": {"metadata": {"labels": labels}, "spec": spec}}});
        let desired = set(json!({"new": "1"}), json!({"infrastructureRef": {"name": "b"}}));
        let desired = Rendered::new(MACHINE_SET.kind.clone(), "s", desired);
        let of_machine =
            json!({"infrastructureRef": {"name": "a"}, "failureDomain": "az1", "nodeDrainTimeout": "1h"});
        let mut stored = set(json!({"old": "1", "by-hand": "1"}), of_machine);
        stored["metadata"] =
            json!({"annotations": {"infracluster.openshift.io/copied-keys": "old", "by-hand": "1"}});
        stored["spec"]["replicas"] = json!(7);
        stored["spec"]["deletePolicy"] = json!("Oldest");
        let change = |stored: &Value| between(&desired, stored, &["old".into()]);

        let Change { patch, lines } = change(&stored);
        assert_eq!(lines.len(), 5, "{lines:?}");
        json_patch::merge(&mut stored, &patch);
        let mut expected = set(
            json!({"new": "1", "by-hand": "1"}),
            json!({"infrastructureRef": {"name": "b"}, "nodeDrainTimeout": "1h"}),
        );
        expected["metadata"] = json!({"annotations": {"by-hand": "1"}});
        expected["spec"]["replicas"] = json!(7);
        expected["spec"]["deletePolicy"] = json!("Random");
        assert_eq!(stored, expected);
        assert!(change(&stored).patch.is_null());
    }
}
