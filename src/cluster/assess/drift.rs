//! Where an existing spec differs from the one that would be created now.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use super::{
    Facts, Fault, Remedy,
    evident::{self, ENDPOINT},
};
use crate::{
    api::Metadata,
    cluster::desired,
    object::diff::{self, Pairing, Step},
};

/// A side that lacks the field has null.
#[derive(Clone, Debug, Serialize)]
pub struct DriftedField {
    pub kind: &'static str,
    pub field: String,
    pub existing: Value,
    pub desired: Value,
    /// A worker would suffer from it, as a fault says.
    #[serde(skip)]
    pub is_harmful: bool,
    /// A sentence without its full stop.
    #[serde(skip)]
    pub text: String,
}

/// `desired` is the InfraCluster's spec, and `names` says what the cloud calls its ids.
pub fn differences(
    facts: &Facts<'_>,
    desired: &Value,
    names: &BTreeMap<String, String>,
    faults: &[Fault],
) -> Vec<DriftedField> {
    let webhook = (facts.platform.webhook_defaults)();
    let cluster = desired::cluster(facts.pair).ok();
    let specs = [Some(desired), cluster.as_ref().and_then(|cluster| cluster.get("spec"))];
    let mut differences = Vec::new();
    for ((target, desired), schema) in facts.pair.both().into_iter().zip(specs).zip(&facts.schemas) {
        let Some((object, desired)) = target.object.as_ref().zip(desired) else { continue };
        let is_the_cluster = target.query == facts.pair.cluster.query;
        let wrong = faults.iter().filter_map(|fault| match fault.remedy {
            Remedy::Replace { path } if !is_the_cluster => Some(path),
            Remedy::EditTheCluster { path, .. } if is_the_cluster => Some(path),
            _ => None,
        });
        for found in
            compare(&object.spec, desired, Defaults { schema: schema.as_ref(), webhook: Some(&webhook) })
        {
            let path = found.path.to_string();
            if overlaps(&path, ENDPOINT) && evident::has_our_api(target, facts.infrastructure) {
                continue;
            }
            let (kind, field) = (target.query.kind.name, format!("spec.{path}"));
            let author =
                object.metadata.author_of(&field).map(|author| format!(". It was written by {author}"));
            differences.push(DriftedField {
                is_harmful: wrong.clone().any(|wrong| overlaps(&path, wrong)),
                text: format!(
                    "{kind} {field} is {}, and would now be {}{}",
                    show(found.existing, names),
                    show(found.desired, names),
                    author.unwrap_or_default()
                ),
                kind,
                field,
                existing: found.existing.clone(),
                desired: found.desired.clone(),
            });
        }
    }
    differences
}

/// Whether one field is the other, or inside it.
fn overlaps(one: &str, other: &str) -> bool {
    one.split('.').zip(other.split('.')).all(|(one, other)| one == other)
}

fn show(value: &Value, names: &BTreeMap<String, String>) -> String {
    let text = if value.is_null() { "unset".into() } else { value.to_string() };
    let mentioned = names.iter().filter(|(id, _)| text.contains(id.as_str()));
    mentioned.fold(text.clone(), |shown, (_, name)| format!("{shown} ({name})"))
}

/// What the API server or a webhook fills in is no difference.
fn compare<'a>(existing: &'a Value, desired: &'a Value, defaults: Defaults<'_>) -> Vec<diff::Difference<'a>> {
    let mut all = diff::between(desired, existing, |_| Pairing::Whole);
    all.retain(|found| {
        !(found.desired.is_null()
            && found.path.0.iter().fold(defaults, Defaults::below).explain(found.existing))
    });
    all
}

/// What is filled in at one place of a spec.
#[derive(Clone, Copy, Default)]
struct Defaults<'a> {
    schema: Option<&'a Value>,
    /// A part of [`Platform::webhook_defaults`](crate::platform::Platform).
    webhook: Option<&'a Value>,
}

impl Defaults<'_> {
    fn below(self, step: &Step) -> Self {
        let Step::Field(name) = step else { return Self::default() };
        Self {
            schema: self.schema.and_then(|schema| schema.get("properties")?.get(name)),
            webhook: self.webhook.and_then(|webhook| webhook.get(name)),
        }
    }

    fn explain(self, value: &Value) -> bool {
        if value == ""
            || self.schema.and_then(|schema| schema.get("default")) == Some(value)
            || self.webhook.is_some_and(|default| default.is_null() || default == value)
        {
            return true;
        }
        // Only where the webhook is known to write one: elsewhere an object's presence can be a switch.
        self.webhook.is_some()
            && value.as_object().is_some_and(|fields| {
                fields.iter().all(|(name, field)| self.below(&Step::Field(name.clone())).explain(field))
            })
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn changed_missing_and_extra_fields_count_but_defaults_do_not() {
        let existing =
            json!({"id": {"name": "a", "type": "Secret"}, "net": {"id": "old"}, "extra": {}, "blank": ""});
        let desired = json!({"id": {"name": "a"}, "net": {"id": "new"}, "subnets": [1]});
        let schema = json!({"properties": {"id": {"properties": {"type": {"default": "Secret"}}}}});
        let found: Vec<_> = compare(&existing, &desired, Defaults { schema: Some(&schema), webhook: None })
            .iter()
            .map(|d| format!("{} {} {}", d.path, d.existing, d.desired))
            .collect();
        assert_eq!(found, ["extra {} null", r#"net.id "old" "new""#, "subnets null [1]"]);
    }

    #[test]
    fn a_webhooks_default_is_no_drift_and_another_value_in_its_place_is() {
        let webhook = json!({"bastion": {"enabled": false, "ranges": null}, "vpc": {}});
        let defaults = Defaults { schema: None, webhook: Some(&webhook) };
        for (existing, is_drift) in [
            (json!({"bastion": {"enabled": false, "ranges": ["::/0"]}, "vpc": {}}), false),
            (json!({"bastion": {"enabled": true}}), true),
            (json!({"bastion": {"enabled": false, "ami": "a"}}), true),
            (json!({"vpc": {"ipv6": {}}}), true),
        ] {
            assert_eq!(!compare(&existing, &json!({}), defaults).is_empty(), is_drift, "{existing}");
        }
    }
}
