//! From `--set` to typed values. The variable's schema decides the type, never the look of the text.

use std::{collections::HashSet, str::FromStr};

use serde_json::{Map, Value};

use super::{schema, validation};
use crate::{
    report::{diagnostics::Diagnostics, error::Error},
    tenant::api::class::{Schema, Variable},
};

pub type Values = Map<String, Value>;

const PATH_DEPTH_LIMIT: usize = 32;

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

impl Setting {
    /// The path without its fields.
    pub fn variable(&self) -> &str {
        self.path.split('.').next().unwrap_or_default()
    }
}

/// A variable that cannot change once the cluster exists.
pub struct Fixed {
    pub variable: &'static str,
    /// Where the InfraCluster's spec has its value, as a JSON pointer.
    pub field: &'static str,
    pub reason: &'static str,
}

/// A class's variables, as the fields of one object.
#[derive(Clone)]
pub struct Variables(Schema);

impl Variables {
    /// Of two with one name, the later counts.
    pub fn new(variables: &[Variable]) -> Self {
        let mut object = schema::object(&[], []);
        for Variable { name, required, schema } in variables {
            object.properties.insert(name.clone(), schema.root.clone().into());
            if *required {
                object.required.insert(name.clone());
            } else {
                object.required.remove(name);
            }
        }
        Self(object)
    }

    /// With none required.
    pub fn optional(self) -> Self {
        Self(Schema { required: [].into(), ..self.0 })
    }

    /// With room for any other name.
    pub fn open(self) -> Self {
        Self(Schema { preserve_unknown_fields: Some(true), ..self.0 })
    }

    pub fn get(&self, name: &str) -> Option<&Schema> {
        self.0.properties.get(name).map(AsRef::as_ref)
    }

    pub fn schema(&self) -> &Schema {
        &self.0
    }

    /// Each variable's own, without those of its fields.
    pub fn defaults(&self) -> Values {
        let all = self.0.properties.iter();
        all.filter_map(|(name, schema)| Some((name.clone(), schema.default.clone()?))).collect()
    }

    /// `values` with the settings, checked.
    pub fn apply(
        &self,
        mut values: Values,
        settings: &[Setting],
        diagnostics: &mut Diagnostics,
    ) -> Result<Values, Error> {
        let mut seen = HashSet::new();
        let mut faults: Vec<_> = settings
            .iter()
            .filter(|setting| !seen.insert(&setting.path))
            .map(|setting| format!("{} is set twice. Give a list with commas or as JSON.", setting.path))
            .collect();
        // A whole object goes in before any one of its fields.
        let mut settings: Vec<_> = settings.iter().collect();
        settings.sort_by_key(|setting| &setting.path);
        for Setting { path, text } in settings {
            if path.matches('.').count() >= PATH_DEPTH_LIMIT {
                faults.push(format!("A path of --set has more than {PATH_DEPTH_LIMIT} parts."));
            } else if let Err(fault) = insert(&self.0, "", path, text, &mut values, diagnostics) {
                faults.push(fault);
            }
        }
        Error::unless_none(faults)?;
        Error::unless_none(validation::faults(&self.0, &values.clone().into())).map(|()| values)
    }

    /// `values`, and what the class fills in.
    pub fn with_defaults(&self, values: &Values) -> Value {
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
        fill(&self.0, &mut values);
        values
    }
}

/// As a Go template's `if` has it.
pub fn is_set(value: &Value) -> bool {
    match value {
        Value::Null => false,
        Value::Bool(is_on) => *is_on,
        Value::Number(number) => number.as_u64() != Some(0),
        Value::String(text) => !text.is_empty(),
        Value::Array(items) => !items.is_empty(),
        Value::Object(fields) => !fields.is_empty(),
    }
}

/// Removes a variable or a field of one, and returns whether it was there. A key may hold dots.
pub fn unset(values: &mut Values, mut path: &str) -> bool {
    let mut fields = values;
    while fields.remove(path).is_none() {
        let Some((name, rest)) = path.split_once('.') else { return false };
        let Some(Value::Object(inner)) = fields.get_mut(name) else { return false };
        (fields, path) = (inner, rest);
    }
    true
}

fn insert(
    schema: &Schema,
    path: &str,
    rest: &str,
    text: &str,
    into: &mut Values,
    diagnostics: &mut Diagnostics,
) -> Result<(), String> {
    // The keys of a map of scalars are labels, say, and may hold dots.
    let is_flat = schema.additional_properties.as_ref().is_some_and(|values| values.r#type != "object");
    let (name, rest) = match rest.split_once('.') {
        Some((name, below)) if !is_flat => (name, Some(below)),
        _ => (rest, None),
    };
    let untyped = Schema { preserve_unknown_fields: Some(true), ..Schema::default() };
    let inner = validation::field(schema, path, name)?.unwrap_or(&untyped);
    let path = validation::join(path, name);
    let Some(rest) = rest else {
        into.insert(name.into(), typed(inner, &path, text, diagnostics)?);
        return Ok(());
    };
    // Cluster API replaces a default whole, so its other fields must be carried over.
    match into.entry(name).or_insert_with(|| inner.default.clone().unwrap_or_else(|| Values::new().into())) {
        Value::Object(fields) if matches!(inner.r#type.as_str(), "object" | "") => {
            insert(inner, &path, rest, text, fields, diagnostics)
        }
        _ => Err(format!("{path} is not an object, so it has no field {rest:?}.")),
    }
}

/// Text that does not read as the type stays a string, for the check to explain.
fn typed(schema: &Schema, path: &str, text: &str, diagnostics: &mut Diagnostics) -> Result<Value, String> {
    Ok(match (schema.r#type.as_str(), &schema.items) {
        ("string", _) => text.into(),
        ("array", _) if text.is_empty() => Value::Array(Vec::new()),
        ("array", Some(inner)) if !text.trim_start().starts_with('[') && inner.r#type != "object" => {
            let items = split(path, text, diagnostics)?.into_iter();
            items.map(|item| typed(inner, path, item, diagnostics)).collect::<Result<_, _>>()?
        }
        _ => serde_json::from_str(text).unwrap_or_else(|_| text.into()),
    })
}

/// A comma may belong to an item, and half a command would run as root.
fn split<'a>(path: &str, text: &'a str, diagnostics: &mut Diagnostics) -> Result<Vec<&'a str>, String> {
    if !text.contains(',') {
        return Ok(vec![text]);
    }
    let as_json = format!(r#"Give the list as JSON: --set '{path}=["one, with a comma", "two"]'."#);
    if path.to_lowercase().contains("command") {
        return Err(format!("{path} has a comma, which may end a command or be a part of one. {as_json}"));
    }
    let items: Vec<_> = text.split(',').map(str::trim).collect();
    if items.iter().any(|item| item.contains([' ', '='])) {
        diagnostics.warn(format!(
            "{path} was split at its commas into {} items. Is that wrong? {as_json}",
            items.len()
        ));
    }
    Ok(items)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::tenant::{
        api::class::VariableSchema,
        parts::schema::{formatted, host, integer, list, map, object, one_of, string},
    };

    fn set(settings: &[&str]) -> Result<Value, String> {
        let endpoint = object(&["host", "port"], [("host", host()), ("port", integer(1, Some(9)).or(2))]);
        let variables = [
            ("text", string()),
            ("texts", list(string())),
            ("myCommands", list(string())),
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
        let values = Variables::new(&variables).apply(Values::new(), &settings, &mut Diagnostics::default());
        values.map(Value::Object).map_err(|error| error.to_string())
    }

    #[test]
    fn the_schema_decides_the_type() {
        for (settings, expected) in [
            (&["text=007", "size=7"][..], json!({"text": "007", "size": 7})),
            (&["text=a=b, {{ .c }}"], json!({"text": "a=b, {{ .c }}"})),
            (&["texts=1,true"], json!({"texts": ["1", "true"]})),
            (&[r#"texts=["a,b"]"#], json!({"texts": ["a,b"]})),
            (&["texts=web, db"], json!({"texts": ["web", "db"]})),
            (&["myCommands=swapoff -a"], json!({"myCommands": ["swapoff -a"]})),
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
            (&["myCommands=mount -o remount,rw /"], "myCommands has a comma"),
            (&[&format!("text{}=a", ".".repeat(60_000))], "more than 32 parts"),
            (&["texts=a", "texts=b"], "texts is set twice"),
        ] {
            let error = set(settings).unwrap_err();
            assert!(error.contains(expected), "{settings:?}: {error}");
        }
    }
}
