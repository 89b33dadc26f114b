//! The check of a value against a variable's schema. No sentence quotes the value, which a class may use
//! for a password.

use std::net::{Ipv4Addr, Ipv6Addr};

use ipnet::IpNet;
use regex::bytes::RegexBuilder;
use serde_json::{Map, Number, Value};

use crate::{tenant::api::class::Schema, text::message, yaml};

const FAULTS_SHOWN: usize = 20;
/// Of a compiled pattern. It bounds the time that matching takes for each character.
const PATTERN_LIMIT: usize = 256 << 10;

/// A sentence for each of the first faults.
pub fn faults(schema: &Schema, value: &Value) -> Vec<String> {
    let mut check = Check::default();
    check.value(schema, "", value, None);
    check.faults
}

/// The schema of a field of an object, or a sentence that offers the names that exist.
pub fn field<'a>(object: &'a Schema, path: &str, name: &str) -> Result<Option<&'a Schema>, String> {
    let known = object.properties.get(name).or(object.additional_properties.as_ref());
    if known.is_some() || object.preserve_unknown_fields == Some(true) {
        return Ok(known.map(AsRef::as_ref));
    }
    let short = |text: &str| text.chars().take(100).collect::<String>().to_lowercase();
    let likeness = object.properties.keys().map(|known| (strsim::jaro(&short(known), &short(name)), known));
    let nearest = likeness.max_by(|a, b| a.0.total_cmp(&b.0)).filter(|(likeness, _)| *likeness > 0.8);
    let hint = nearest.map(|(_, known)| format!(" Did you mean {known}?")).unwrap_or_default();
    let (owner, member) = if path.is_empty() { ("The class", "variable") } else { (path, "field") };
    Err(format!(
        "{owner} has no {member} {name:?}.{hint} It has {}.",
        message::list(object.properties.keys())
    ))
}

pub fn join(path: &str, name: &str) -> String {
    if path.is_empty() { name.into() } else { format!("{path}.{name}") }
}

#[derive(Default)]
struct Check {
    faults: Vec<String>,
}

impl Check {
    fn is_over(&self) -> bool {
        self.faults.len() >= FAULTS_SHOWN
    }

    /// An item of a list is explained by the list's description.
    fn value(&mut self, schema: &Schema, path: &str, value: &Value, of_the_list: Option<&str>) {
        if self.is_over() {
            return;
        }
        let description = of_the_list.or(schema.description.as_deref());
        if let Some(expected) = expectation(schema, value).or_else(|| mismatch(schema, value)) {
            return self.faults.push(format!("{path} must be {expected}.{}", explanation(description)));
        }
        match (value, &schema.items) {
            (Value::Array(items), Some(inner)) => {
                for (n, item) in items.iter().enumerate() {
                    self.value(inner, &format!("{path}[{n}]"), item, description);
                }
            }
            (Value::Object(fields), _) if schema.r#type == "object" => self.fields(schema, path, fields),
            _ => {}
        }
    }

    fn fields(&mut self, schema: &Schema, path: &str, fields: &Map<String, Value>) {
        for (name, value) in fields {
            if self.is_over() {
                return;
            }
            match field(schema, path, name) {
                Ok(Some(inner)) => self.value(inner, &join(path, name), value, None),
                Ok(None) => {}
                Err(fault) => self.faults.push(fault),
            }
        }
        for name in schema.required.iter().filter(|name| !fields.contains_key(*name)) {
            if let Some(inner) = schema.properties.get(name).filter(|inner| inner.default.is_none()) {
                self.missing(inner, &join(path, name));
            }
        }
    }

    /// Names the fields that a missing object needs, if it needs any.
    fn missing(&mut self, schema: &Schema, path: &str) {
        let before = self.faults.len();
        if schema.r#type == "object" && !self.is_over() {
            self.fields(schema, path, &Map::new());
        }
        if self.faults.len() == before && !self.is_over() {
            let explanation = explanation(schema.description.as_deref());
            self.faults.push(format!("{path} is required: add --set {path}=VALUE.{explanation}"));
        }
    }
}

/// A pattern that does not compile here is left to Cluster API's webhook.
fn mismatch(schema: &Schema, value: &Value) -> Option<String> {
    let (pattern, text) = schema.pattern.as_deref().zip(value.as_str())?;
    // Go's \w is ASCII. Unicode's is so large that `\w{1,63}` would pass the limit.
    let compiled =
        RegexBuilder::new(pattern).unicode(!text.is_ascii()).size_limit(PATTERN_LIMIT).build().ok()?;
    (!compiled.is_match(text.as_bytes())).then(|| format!("of the form {pattern}"))
}

fn explanation(description: Option<&str>) -> String {
    description.map(|description| format!(" ({description})")).unwrap_or_default()
}

/// What the value should be, if it is not.
fn expectation(schema: &Schema, value: &Value) -> Option<String> {
    let (is_typed, noun) = match schema.r#type.as_str() {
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
    if let Some(allowed) = schema.r#enum.as_ref().filter(|allowed| !allowed.contains(value)) {
        return Some(format!("one of {}", message::list(allowed)));
    }
    match value {
        // Cluster API sends these on unescaped, in JSON that the API server reads as YAML.
        Value::String(text) if text.contains(yaml::is_unwritable) => {
            Some("free of the control characters U+007F to U+009F, which Cluster API cannot pass on".into())
        }
        Value::Number(number) => {
            let float = |bound: Option<i64>| Number::from(bound?).as_f64();
            outside(number.as_f64()?, float(schema.minimum), float(schema.maximum), "")
        }
        Value::Array(items) => outside(items.len(), schema.min_items, schema.max_items, " item(s) long"),
        Value::String(text) => {
            outside(text.chars().count(), schema.min_length, schema.max_length, " character(s) long")
                .or_else(|| misformatted(schema.format.as_deref()?, text).map(Into::into))
        }
        _ => None,
    }
}

fn outside<T: Copy + PartialOrd + std::fmt::Display>(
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn said(schema: Value, value: &Value) -> String {
        faults(&serde_json::from_value(schema).unwrap(), value).join("\n")
    }

    #[test]
    fn a_fraction_is_held_to_the_bounds() {
        assert_eq!(said(json!({"type": "number", "minimum": 1}), &json!(0.5)), " must be at least 1.");
        assert_eq!(said(json!({"type": "number", "minimum": 1}), &json!(1.5)), "");
    }

    #[test]
    fn a_name_that_is_required_twice_is_missed_once() {
        let nest = |inner, _| json!({"type": "object", "required": ["a", "a"], "properties": {"a": inner}});
        assert_eq!(said((0..30).fold(json!({"type": "string"}), nest), &json!({})).lines().count(), 1);
    }

    #[test]
    fn a_pattern_is_checked_unless_it_is_too_large() {
        for (pattern, text, is_refused) in [
            (r"^\w{1,63}$", "a_1", false),
            (r"^\w{1,63}$", "a-1", true),
            ("^.{2}$", "éé", false),
            ("^.{2}$", "ééé", true),
            ("^((a{100}){100}){100}$", "b", false),
        ] {
            assert_eq!(
                !said(json!({"pattern": pattern}), &json!(text)).is_empty(),
                is_refused,
                "{pattern} {text}"
            );
        }
    }
}
