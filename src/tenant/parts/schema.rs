//! Short ways to declare the schema of a variable.

use serde_json::Value;

use crate::tenant::api::class::Schema;

/// Leaves the details of an address to the provider, but keeps out a port, a scheme and a range.
const HOST: &str = r"^([A-Za-z0-9*.-]+|[0-9A-Fa-f]*:[0-9A-Fa-f]*:[0-9A-Fa-f:.]*)$";

fn of(r#type: &str) -> Schema {
    Schema { r#type: r#type.into(), ..Schema::default() }
}

/// Never empty, because a patch takes an empty value for one that is not set.
pub fn string() -> Schema {
    Schema { min_length: Some(1), ..of("string") }
}

pub fn formatted(format: &str) -> Schema {
    Schema { format: Some(format.into()), ..of("string") }
}

pub fn matching(pattern: &str) -> Schema {
    Schema { pattern: Some(pattern.into()), ..of("string") }
}

pub fn host() -> Schema {
    matching(HOST)
}

pub fn address() -> Schema {
    matching(r"^([0-9]{1,3}(\.[0-9]{1,3}){3}|[0-9A-Fa-f]*:[0-9A-Fa-f]*:[0-9A-Fa-f:.]*)$")
}

pub fn one_of(values: &[&str]) -> Schema {
    Schema { r#enum: Some(values.iter().map(|&value| value.into()).collect()), ..of("string") }
}

pub fn boolean() -> Schema {
    of("boolean")
}

pub fn integer(minimum: i64, maximum: Option<i64>) -> Schema {
    Schema { minimum: Some(minimum), maximum, ..of("integer") }
}

pub fn list(items: Schema) -> Schema {
    Schema { items: Some(items.into()), ..of("array") }
}

pub fn map(values: Schema) -> Schema {
    Schema { additional_properties: Some(values.into()), ..of("object") }
}

pub fn object<const N: usize>(required: &[&str], properties: [(&str, Schema); N]) -> Schema {
    let mut object = of("object");
    object.required.extend(required.iter().map(|&name| name.into()));
    object.properties.extend(properties.map(|(name, schema)| (name.into(), schema.into())));
    object
}

impl Schema {
    pub fn about(self, description: &str) -> Self {
        Self { description: Some(description.into()), ..self }
    }

    pub fn or(self, default: impl Into<Value>) -> Self {
        Self { default: Some(default.into()), ..self }
    }
}
