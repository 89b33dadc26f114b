//! From `--set` to typed values. The variable's schema decides the type, never the look of the text.

use std::{collections::HashSet, str::FromStr};

use serde_json::{Map, Value};

use super::{Error, schema};
use crate::api::class::{Schema, Variable};

pub type Values = Map<String, Value>;

/// `name=text` or `name.field=text`.
#[derive(Clone)]
pub struct Setting {
    pub path: String,
    pub text: String,
}

impl FromStr for Setting {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let (path, text) = text.split_once('=').ok_or("expected NAME=VALUE")?;
        Ok(Self { path: path.into(), text: text.into() })
    }
}

/// The values that were set, checked. Whether all required ones are is left to [`complete`].
pub fn parse(variables: &[Variable], settings: &[Setting]) -> Result<Values, Error> {
    let class = Schema { required: Vec::new(), ..as_object(variables) };
    let values = read(&class, settings)?;
    check(&class, values)
}

/// Like [`parse`], for a Cluster. `implied` values are those that need no flag.
pub fn complete(variables: &[Variable], settings: &[Setting], implied: Values) -> Result<Values, Error> {
    let class = as_object(variables);
    check(&class, implied.into_iter().chain(read(&class, settings)?).collect())
}

/// `values`, and what the class fills in.
pub fn with_defaults(variables: &[Variable], values: &Values) -> Value {
    fn fill(schema: &Schema, value: &mut Value) {
        let Value::Object(fields) = value else { return };
        for (name, inner) in &schema.properties {
            if let Some(default) = &inner.default {
                fields.entry(name).or_insert_with(|| default.clone());
            }
            if let Some(field) = fields.get_mut(name) {
                fill(inner, field);
            }
        }
    }
    let mut values = Value::Object(values.clone());
    fill(&as_object(variables), &mut values);
    values
}

fn as_object(variables: &[Variable]) -> Schema {
    Schema {
        properties: variables.iter().map(|v| (v.name.clone(), v.schema.root.clone())).collect(),
        required: variables.iter().filter(|v| v.required).map(|v| v.name.clone()).collect(),
        ..schema::object(&[], [])
    }
}

fn check(class: &Schema, values: Values) -> Result<Values, Error> {
    let mut faults = Vec::new();
    class.check("", &Value::Object(values.clone()), &mut faults);
    Error::unless_none(faults).map(|()| values)
}

fn read(class: &Schema, settings: &[Setting]) -> Result<Values, Error> {
    let mut values = Values::new();
    let mut seen = HashSet::new();
    let mut faults: Vec<_> = settings
        .iter()
        .filter(|setting| !seen.insert(&setting.path))
        .map(|setting| format!("{} is set twice. Give a list with commas or as JSON.", setting.path))
        .collect();
    // A whole object goes in before any one of its fields.
    let mut settings: Vec<_> = settings.iter().collect();
    settings.sort_by_key(|setting| &setting.path);
    faults.extend(settings.iter().filter_map(|s| insert(class, "", &s.path, &s.text, &mut values).err()));
    Error::unless_none(faults).map(|()| values)
}

fn insert(schema: &Schema, path: &str, rest: &str, text: &str, into: &mut Values) -> Result<(), String> {
    // The keys of a map of scalars are labels, say, and may hold dots.
    let is_flat = schema.additional_properties.as_ref().is_some_and(|values| values.r#type != "object");
    let (name, rest) = match rest.split_once('.') {
        Some((name, below)) if !is_flat => (name, Some(below)),
        _ => (rest, None),
    };
    let untyped = Schema { preserve_unknown_fields: Some(true), ..Schema::default() };
    let inner = schema.field(path, name)?.unwrap_or(&untyped);
    let Some(rest) = rest else {
        into.insert(name.into(), typed(inner, text));
        return Ok(());
    };
    let path = schema::join(path, name);
    // Cluster API replaces a default whole, so its other fields must be carried over.
    match into.entry(name).or_insert_with(|| inner.default.clone().unwrap_or_else(|| Values::new().into())) {
        Value::Object(fields) if matches!(inner.r#type.as_str(), "object" | "") => {
            insert(inner, &path, rest, text, fields)
        }
        _ => Err(format!("{path} is not an object, so it has no field {rest:?}.")),
    }
}

/// Text that does not read as the type stays a string, for the check to explain.
fn typed(schema: &Schema, text: &str) -> Value {
    match (schema.r#type.as_str(), &schema.items) {
        ("string", _) => text.into(),
        ("array", _) if text.is_empty() => Value::Array(Vec::new()),
        ("array", Some(items)) if !text.trim_start().starts_with('[') && items.r#type != "object" => {
            text.split(',').map(|item| typed(items, item)).collect()
        }
        _ => serde_json::from_str(text).unwrap_or_else(|_| text.into()),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::{
        api::class::VariableSchema,
        class::schema::{formatted, host, integer, list, map, object, one_of, string},
    };

    fn set(settings: &[&str]) -> Result<Value, String> {
        let endpoint = object(&["host", "port"], [("host", host()), ("port", integer(1, Some(9)).or(2))]);
        let variables = [
            ("text", string()),
            ("texts", list(string())),
            ("size", integer(1, None)),
            ("range", formatted("cidr")),
            ("format", one_of(&["raw"])),
            ("labels", map(string())),
            ("endpoint", endpoint.clone()),
            ("preset", endpoint.or(json!({"host": "a", "port": 1}))),
        ]
        .map(|(name, root)| Variable {
            name: name.into(),
            required: false,
            schema: VariableSchema { root },
        });
        let settings: Vec<_> = settings.iter().map(|text| text.parse().unwrap()).collect();
        parse(&variables, &settings).map(Value::Object).map_err(|error| error.to_string())
    }

    #[test]
    fn the_schema_decides_the_type() {
        for (settings, expected) in [
            (&["text=007", "size=7"][..], json!({"text": "007", "size": 7})),
            (&["text=a=b, {{ .c }}"], json!({"text": "a=b, {{ .c }}"})),
            (&["texts=1,true"], json!({"texts": ["1", "true"]})),
            (&[r#"texts=["a,b"]"#], json!({"texts": ["a,b"]})),
            (&["texts="], json!({"texts": []})),
            (&["labels.a.io/b=1"], json!({"labels": {"a.io/b": "1"}})),
            (
                &["endpoint.port=3", r#"endpoint={"host":"::1"}"#],
                json!({"endpoint": {"host": "::1", "port": 3}}),
            ),
            (&["preset.port=3"], json!({"preset": {"host": "a", "port": 3}})),
        ] {
            assert_eq!(set(settings), Ok(expected), "{settings:?}");
        }
    }

    #[test]
    fn each_fault_is_named() {
        for (settings, expected) in [
            (&["Sizes=1"][..], "no variable \"Sizes\". Did you mean size? It has endpoint, format,"),
            (&["=1"], "no variable \"\". It has"),
            (&["size=big"], "size must be an integer"),
            (&["size=1.5"], "size must be an integer"),
            (&["size=0"], "size must be at least 1"),
            (&["text="], "text must be at least 1 character"),
            (&["text=a\u{7f}"], "text must be free of the control characters"),
            (&["texts=a,"], "texts[1] must be at least 1 character"),
            (&["texts=[1]"], "texts[0] must be a string"),
            (&["texts=[a"], "texts must be a list"),
            (&["range=10.0.0.0"], "range must be a range"),
            (&["format=qcow"], "format must be one of \"raw\""),
            (&["endpoint=a:1"], "endpoint must be an object"),
            (&["endpoint.host=a:1"], "endpoint.host must be of the form"),
            (&["endpoint.port=1"], "endpoint.host is required: add --set endpoint.host=VALUE"),
            (&["endpoint.hots=a"], "endpoint has no field \"hots\". Did you mean host?"),
            (&["size.x=1"], "size is not an object"),
            (&["texts=a", "texts=b"], "texts is set twice"),
        ] {
            let error = set(settings).unwrap_err();
            assert!(error.contains(expected), "{settings:?}: {error}");
        }
    }
}
