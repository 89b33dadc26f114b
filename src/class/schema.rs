//! The schemas of variables: short ways to declare one, and the check of a value against one.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;
use regex_lite::Regex;
use serde_json::Value;

use crate::{api::class::Schema, text, yaml};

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
    Schema {
        required: required.iter().map(|&name| name.into()).collect(),
        properties: properties.map(|(name, schema)| (name.into(), schema)).into(),
        ..of("object")
    }
}

impl Schema {
    pub(super) fn about(self, description: &str) -> Self {
        Self { description: Some(description.into()), ..self }
    }

    pub(super) fn or(self, default: impl Into<Value>) -> Self {
        Self { default: Some(default.into()), ..self }
    }

    /// The schema of a field of this object, or a sentence that offers the names that exist.
    pub(super) fn field(&self, path: &str, name: &str) -> Result<Option<&Self>, String> {
        let known = self.properties.get(name).or(self.additional_properties.as_deref());
        if known.is_some() || self.preserve_unknown_fields == Some(true) {
            return Ok(known);
        }
        let likeness = |known: &&String| strsim::jaro(&known.to_lowercase(), &name.to_lowercase());
        let nearest = self.properties.keys().max_by(|a, b| likeness(a).total_cmp(&likeness(b)));
        let hint =
            nearest.filter(|known| likeness(known) > 0.8).map(|known| format!(" Did you mean {known}?"));
        let (owner, member) = if path.is_empty() { ("The class", "variable") } else { (path, "field") };
        Err(format!(
            "{owner} has no {member} {name:?}.{} It has {}.",
            hint.unwrap_or_default(),
            text::list(self.properties.keys())
        ))
    }

    /// Adds a sentence for each fault. None quotes the value, which another class may use for a password.
    pub(super) fn check(&self, path: &str, value: &Value, faults: &mut Vec<String>) {
        if let Some(expected) = self.expectation(value) {
            return faults.push(format!("{path} must be {expected}.{}", self.explanation()));
        }
        if let (Value::Array(items), Some(schema)) = (value, &self.items) {
            for (n, item) in items.iter().enumerate() {
                let described = Self { description: self.description.clone(), ..*schema.clone() };
                described.check(&format!("{path}[{n}]"), item, faults);
            }
        }
        let Some(fields) = value.as_object().filter(|_| self.r#type == "object") else { return };
        for (name, field) in fields {
            match self.field(path, name) {
                Ok(Some(schema)) => schema.check(&join(path, name), field, faults),
                Ok(None) => {}
                Err(fault) => faults.push(fault),
            }
        }
        for name in self.required.iter().filter(|name| !fields.contains_key(*name)) {
            if let Some(schema) = self.properties.get(name).filter(|schema| schema.default.is_none()) {
                schema.report_missing(&join(path, name), faults);
            }
        }
    }

    fn report_missing(&self, path: &str, faults: &mut Vec<String>) {
        let before = faults.len();
        if self.r#type == "object" {
            self.check(path, &Value::Object(serde_json::Map::new()), faults);
        }
        if faults.len() == before {
            faults.push(format!("{path} is required: add --set {path}=VALUE.{}", self.explanation()));
        }
    }

    fn explanation(&self) -> String {
        self.description.as_ref().map(|description| format!(" ({description})")).unwrap_or_default()
    }

    /// What the value should be, if it is not.
    fn expectation(&self, value: &Value) -> Option<String> {
        let (is_typed, noun) = match self.r#type.as_str() {
            "string" => (value.is_string(), "a string"),
            "integer" => (value.is_i64(), "an integer"),
            "number" => (value.is_number(), "a number"),
            "boolean" => (value.is_boolean(), "true or false"),
            "array" => (value.is_array(), "a list, with commas or as JSON"),
            "object" => (value.is_object(), "an object, as JSON or set field by field"),
            _ => (true, ""),
        };
        if !is_typed {
            return Some(noun.into());
        }
        if let Some(allowed) = self.r#enum.as_ref().filter(|allowed| !allowed.contains(value)) {
            return Some(format!("one of {}", text::list(allowed)));
        }
        match value {
            // Cluster API sends these on unescaped, in JSON that the API server reads as YAML.
            Value::String(text) if text.contains(yaml::is_unwritable) => Some(
                "free of the control characters U+007F to U+009F, which Cluster API cannot pass on".into(),
            ),
            Value::Number(number) => outside(number.as_i64()?, self.minimum, self.maximum, ""),
            Value::Array(items) => outside(items.len(), self.min_items, self.max_items, " item(s) long"),
            Value::String(text) => {
                outside(text.chars().count(), self.min_length, self.max_length, " character(s) long")
                    .or_else(|| misformatted(self.format.as_deref()?, text).map(Into::into))
                    .or_else(|| {
                        let pattern = Regex::new(self.pattern.as_deref()?).ok()?;
                        (!pattern.is_match(text)).then(|| format!("of the form {pattern}"))
                    })
            }
            _ => None,
        }
    }
}

pub fn join(path: &str, name: &str) -> String {
    if path.is_empty() { name.into() } else { format!("{path}.{name}") }
}

fn outside<T: Copy + Ord + std::fmt::Display>(
    n: T,
    min: Option<T>,
    max: Option<T>,
    unit: &str,
) -> Option<String> {
    let low = min.filter(|&min| n < min).map(|min| format!("at least {min}{unit}"));
    low.or_else(|| max.filter(|&max| n > max).map(|max| format!("at most {max}{unit}")))
}

fn misformatted(format: &str, text: &str) -> Option<&'static str> {
    let (is_right, noun) = match format {
        "ipv4" => (text.parse::<Ipv4Addr>().is_ok(), "an IPv4 address"),
        "ipv6" => (text.parse::<Ipv6Addr>().is_ok(), "an IPv6 address"),
        "cidr" => (text.parse::<IpNet>().is_ok(), "a range such as 10.0.0.0/24"),
        "uuid" => {
            let digits = text.replace('-', "");
            (digits.len() == 32 && digits.chars().all(|c| c.is_ascii_hexdigit()), "a UUID, not a name")
        }
        _ => return None,
    };
    (!is_right).then_some(noun)
}

pub fn as_address(value: &Value) -> Option<IpAddr> {
    value.as_str()?.parse().ok()
}
