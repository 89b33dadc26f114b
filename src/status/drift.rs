//! Where an existing spec differs from the one that would be created now.

use serde::Serialize;
use serde_json::Value;

use crate::diff::{self, Pairing, Path, Step};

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
    let is_default = |found: &diff::Difference| {
        found.desired.is_null()
            && (found.existing == "" || default(schema, &found.path) == Some(found.existing))
    };
    diff::between(desired, existing, |_| Pairing::Whole)
        .into_iter()
        .filter(|found| !is_default(found))
        .map(|found| Difference {
            kind,
            field: found.path.below("spec").to_string(),
            existing: found.existing.clone(),
            desired: found.desired.clone(),
        })
        .collect()
}

fn default<'a>(mut schema: &'a Value, path: &Path) -> Option<&'a Value> {
    for step in &path.0 {
        schema = match step {
            Step::Field(name) => schema.get("properties")?.get(name)?,
            Step::Item(_) => schema.get("items")?,
        };
    }
    schema.get("default")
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
