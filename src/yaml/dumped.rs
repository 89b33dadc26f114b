//! A file of a dump. A list can have thousands of items, so only one at a time is held as a tree.

use std::fmt;

use serde::de::{DeserializeSeed, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value};

use super::{Cause, Fault, Limits, ambiguity};

pub struct Dumped<T> {
    /// All but `items`.
    pub fields: Map<String, Value>,
    /// `None` if there is no such key.
    pub items: Option<Vec<T>>,
}

impl<T> Dumped<T> {
    /// Go puts every string in quotes that it would itself take for something else. `convert` may see an
    /// item twice. YAML that has the shape of neither an object nor a list gives no fields.
    pub fn read(text: &str, limits: Limits, convert: &impl Fn(&Value) -> T) -> Result<Self, Fault> {
        let mut options = limits.options();
        options.strict_booleans = true;
        let read = |text: &str| {
            serde_saphyr::with_deserializer_from_str_with_options(text, options.clone(), |document| {
                document.deserialize_map(Fields(convert))
            })
            .map_err(|error| limits.fault(&error))
        };
        match read(text) {
            Err(Fault { cause: Cause::AmbiguousValue, .. }) => read(&ambiguity::with_overflows_quoted(text)),
            Err(Fault { cause: Cause::Syntax, .. }) => {
                let any_shape = serde_saphyr::from_str_with_options::<IgnoredAny>(text, options.clone());
                any_shape
                    .map(|_| Self { fields: Map::new(), items: None })
                    .map_err(|error| limits.fault(&error))
            }
            result => result,
        }
    }
}

struct Fields<'a, T>(&'a dyn Fn(&Value) -> T);

impl<'de, T> Visitor<'de> for Fields<'_, T> {
    type Value = Dumped<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a mapping")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Dumped<T>, A::Error> {
        let mut dumped = Dumped { fields: Map::new(), items: None };
        while let Some(key) = fields.next_key::<String>()? {
            if key == "items" {
                dumped.items = Some(fields.next_value_seed(Items(self.0))?);
            } else {
                dumped.fields.insert(key, fields.next_value()?);
            }
        }
        Ok(dumped)
    }
}

struct Items<'a, T>(&'a dyn Fn(&Value) -> T);

impl<'de, T> DeserializeSeed<'de> for Items<'_, T> {
    type Value = Vec<T>;

    fn deserialize<D: Deserializer<'de>>(self, node: D) -> Result<Vec<T>, D::Error> {
        node.deserialize_any(self)
    }
}

impl<'de, T> Visitor<'de> for Items<'_, T> {
    type Value = Vec<T>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list")
    }

    fn visit_unit<E>(self) -> Result<Vec<T>, E> {
        Ok(Vec::new())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Vec<T>, A::Error> {
        let mut converted = Vec::new();
        while let Some(item) = items.next_element::<Value>()? {
            converted.push(self.0(&item));
        }
        Ok(converted)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(text: &str) -> Result<Value, Cause> {
        let limits = Limits { depth: 10, nodes: 1000, bytes: 1 << 20 };
        let dumped = Dumped::read(text, limits, &Value::clone).map_err(|fault| fault.cause)?;
        Ok(json!([dumped.fields, dumped.items]))
    }

    #[test]
    fn items_are_converted_and_the_other_fields_kept() {
        for (text, expected) in [
            ("items:\n- a: no\n- b\nkind: List\n", Ok(json!([{"kind": "List"}, [{"a": "no"}, "b"]]))),
            ("items: null\n", Ok(json!([{}, []]))),
            ("items:\n", Ok(json!([{}, []]))),
            ("kind: Node\n", Ok(json!([{"kind": "Node"}, null]))),
            // Go leaves this hash without quotes.
            ("items:\n- a\n- commit: 52e7419\n", Ok(json!([{}, ["a", {"commit": "52e7419"}]]))),
            ("kind: List\nitems: 7\n", Ok(json!([{}, null]))),
            ("Forbidden\n", Ok(json!([{}, null]))),
            ("items:\n- a: b: c\n", Err(Cause::Syntax)),
        ] {
            assert_eq!(read(text), expected, "{text}");
        }
    }
}
