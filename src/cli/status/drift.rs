//! Where an existing spec differs from the one that would be created now.

use std::collections::BTreeSet;

use serde::Serialize;
use serde_json::Value;

/// A side that lacks the field has null.
#[derive(Debug, PartialEq, Serialize)]
pub struct Difference {
    pub kind: &'static str,
    pub field: String,
    pub existing: Value,
    pub desired: Value,
}

/// `schema` is the CRD's for the spec. What it would fill in by default is no difference.
pub fn compare(kind: &'static str, existing: &Value, desired: &Value, schema: &Value) -> Vec<Difference> {
    fn walk(
        field: String,
        [existing, desired, schema]: [&Value; 3],
        found: &mut impl FnMut(String, &Value, &Value),
    ) {
        if let (Value::Object(left), Value::Object(right)) = (existing, desired) {
            for key in left.keys().chain(right.keys()).collect::<BTreeSet<_>>() {
                let inner = [Some(existing), Some(desired), schema.get("properties")];
                walk(
                    format!("{field}.{key}"),
                    inner.map(|value| value.and_then(|value| value.get(key)).unwrap_or(&Value::Null)),
                    found,
                );
            }
        } else if existing != desired
            && !(desired.is_null() && (existing == "" || schema.get("default") == Some(existing)))
        {
            found(field, existing, desired);
        }
    }
    let mut differences = Vec::new();
    walk("spec".into(), [existing, desired, schema], &mut |field, existing, desired| {
        differences.push(Difference { kind, field, existing: existing.clone(), desired: desired.clone() });
    });
    differences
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
        let found: Vec<_> = compare("K", &existing, &desired, &schema)
            .iter()
            .map(|d| format!("{} {} {}", d.field, d.existing, d.desired))
            .collect();
        assert_eq!(found, ["spec.extra {} null", r#"spec.net.id "old" "new""#, "spec.subnets null [1]"]);
    }
}
