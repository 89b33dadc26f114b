//! Pieces of `oc` commands.

use serde_json::{Value, json};

use crate::{
    api::{Kind, NAMESPACE},
    cluster::targets::Target,
    text::shell,
};

/// With its group, since other APIs have kinds of the same name, and at the version that is stored.
pub fn named(Target { query, .. }: &Target) -> String {
    let Kind { plural, version, group, .. } = &query.kind;
    format!("-n {NAMESPACE} {plural}.{version}.{group} {}", query.object_name())
}

pub fn merge(object: &str, patch: &Value) -> String {
    format!("oc patch {object} --type=merge -p {}", quoted(patch))
}

/// Removes the ownerReferences to those kinds, if there are any. It fails if the list has changed.
pub fn disown(target: &Target, kinds: &[&str]) -> Option<String> {
    let owners = target.object.as_ref()?.metadata.owner_references.as_ref()?;
    let mut operations = Vec::new();
    for (index, owner) in
        owners.iter().enumerate().rev().filter(|(_, owner)| kinds.contains(&owner.kind.as_str()))
    {
        let path = format!("/metadata/ownerReferences/{index}");
        operations.push(json!({"op": "test", "path": format!("{path}/kind"), "value": owner.kind}));
        operations.push(json!({"op": "remove", "path": path}));
    }
    (!operations.is_empty())
        .then(|| format!("oc patch {} --type=json -p {}", named(target), quoted(&json!(operations))))
}

fn quoted(value: &Value) -> String {
    shell::quote(&value.to_string()).into()
}
