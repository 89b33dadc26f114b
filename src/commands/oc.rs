//! Pieces of `oc` commands.

use serde_json::Value;

use crate::{
    api::{Kind, NAMESPACE},
    cluster::world::Target,
    shell,
};

pub fn trial_deletion(target: &Target) -> String {
    format!("oc delete {} --dry-run=server", named(target))
}

/// With its group, since other APIs have kinds of the same name, and at the version that is stored.
pub fn named(Target { query, .. }: &Target) -> String {
    let Kind { plural, version, group, .. } = &query.kind;
    format!("-n {NAMESPACE} {plural}.{version}.{group} {}", query.object_name())
}

pub fn merge(object: &str, patch: &Value) -> String {
    format!("oc patch {object} --type=merge -p {}", quoted(patch))
}

pub fn quoted(value: &Value) -> String {
    shell::quote(&value.to_string()).into()
}
