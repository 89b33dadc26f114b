//! Where an existing spec differs from the one that would be created now.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{health, snapshot::Snapshot};
use crate::{
    api::{Endpoint, Object},
    diff::{self, Pairing, Step},
    platform::Findings,
};

/// A side that lacks the field has null.
#[derive(Debug, PartialEq, Serialize)]
pub struct DriftedField {
    pub kind: &'static str,
    pub field: String,
    pub existing: Value,
    pub desired: Value,
}

impl DriftedField {
    /// Two values that disagree. A field that only one side has is none: other creators and defaulting
    /// webhooks leave such differences in objects that work. Nor is another identity, or another
    /// address of the same API, or other tags, or another way to name subnets that `findings` approve of.
    pub fn is_a_conflict(&self, snapshot: &Snapshot, findings: Option<&Findings>) -> bool {
        let is_verified = findings.is_some_and(|findings| findings.problems.is_empty());
        let endpoint = self.object(snapshot).and_then(|object| object.spec.get("controlPlaneEndpoint"));
        let endpoint = endpoint.and_then(|endpoint| Endpoint::deserialize(endpoint).ok());
        let is_our_api = endpoint.is_some_and(|endpoint| {
            health::is_our_api(snapshot.platform, &endpoint, &snapshot.infrastructure.status)
        });
        !(self.existing.is_null()
            || self.desired.is_null()
            || self.field.starts_with("spec.identityRef")
            || self.field == "spec.tags"
            || (self.field == "spec.subnets" && is_verified)
            || (self.is_in_the_endpoint() && is_our_api))
    }

    pub fn describe(&self, findings: Option<&Findings>) -> String {
        let show = |value: &Value| {
            let text = if value.is_null() { "unset".into() } else { value.to_string() };
            let names = findings.iter().flat_map(|findings| &findings.names);
            let mentioned = names.filter(|(id, _)| text.contains(id.as_str()));
            mentioned.fold(text.clone(), |shown, (_, name)| format!("{shown} ({name})"))
        };
        format!(
            "{} {} is {}, and would now be {}",
            self.kind,
            self.field,
            show(&self.existing),
            show(&self.desired)
        )
    }

    pub fn is_in_the_endpoint(&self) -> bool {
        self.field.starts_with("spec.controlPlaneEndpoint")
    }

    pub fn object<'a>(&self, snapshot: &'a Snapshot) -> Option<&'a Object<Value, Value>> {
        snapshot.pair.both().into_iter().find(|target| target.query.kind.name == self.kind)?.object.as_ref()
    }
}

/// What the API server or a webhook fills in is no difference.
pub fn compare(
    kind: &'static str,
    existing: &Value,
    desired: &Value,
    defaults: Defaults<'_>,
) -> Vec<DriftedField> {
    let is_default = |found: &diff::Difference| {
        found.desired.is_null() && found.path.0.iter().fold(defaults, Defaults::below).explain(found.existing)
    };
    diff::between(desired, existing, |_| Pairing::Whole)
        .into_iter()
        .filter(|found| !is_default(found))
        .map(|found| DriftedField {
            kind,
            field: found.path.below("spec").to_string(),
            existing: found.existing.clone(),
            desired: found.desired.clone(),
        })
        .collect()
}

/// What is filled in at one place of a spec.
#[derive(Clone, Copy, Default)]
pub struct Defaults<'a> {
    pub schema: Option<&'a Value>,
    /// A part of [`Platform::webhook_defaults`](crate::platform::Platform).
    pub webhook: Option<&'a Value>,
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
        let found: Vec<_> =
            compare("K", &existing, &desired, Defaults { schema: Some(&schema), webhook: None })
                .iter()
                .map(|d| format!("{} {} {}", d.field, d.existing, d.desired))
                .collect();
        assert_eq!(found, ["spec.extra {} null", r#"spec.net.id "old" "new""#, "spec.subnets null [1]"]);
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
            assert_eq!(!compare("K", &existing, &json!({}), defaults).is_empty(), is_drift, "{existing}");
        }
    }
}
