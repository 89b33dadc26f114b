//! The question that every read asks, be it once, in a watch or of a dump.

use serde_json::Value;

use crate::{api::Kind, object::rendered::Rendered};

/// A set of objects. A name is sent as a field selector, so RBAC can still grant it by name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Query {
    pub kind: Kind,
    pub namespace: Option<String>,
    pub name: Option<String>,
    /// For a dump, it has only the terms `key`, `!key` and `key=value`.
    pub labels: Option<String>,
    /// Of Events: the name of the object that they are about. A dump ignores it.
    pub about: Option<String>,
}

impl Query {
    pub fn all(kind: Kind) -> Self {
        Self { kind, namespace: None, name: None, labels: None, about: None }
    }

    pub fn named(kind: Kind, name: &str) -> Self {
        Self { name: Some(name.into()), ..Self::all(kind) }
    }

    pub fn of(object: &Rendered, namespace: &str) -> Self {
        Self::named(object.kind.clone(), &object.name).within(namespace)
    }

    pub fn labelled(kind: Kind, selector: &str) -> Self {
        Self { labels: Some(selector.into()), ..Self::all(kind) }
    }

    pub fn within(self, namespace: &str) -> Self {
        Self { namespace: Some(namespace.into()), ..self }
    }

    /// Empty for a query of several objects.
    pub fn object_name(&self) -> &str {
        self.name.as_deref().unwrap_or_default()
    }

    /// What the API server does with the name and the selector, for sources that are none.
    pub(super) fn selects(&self, object: &Value) -> bool {
        let label = |key: &str| object.pointer("/metadata/labels")?.get(key);
        let holds = |term: &str| match (term.split_once('='), term.strip_prefix('!')) {
            (Some((key, value)), _) => label(key).is_some_and(|found| found == value),
            (None, Some(key)) => label(key).is_none(),
            (None, None) => label(term).is_some(),
        };
        let name = object.pointer("/metadata/name").and_then(Value::as_str);
        self.name.as_deref().is_none_or(|wanted| name == Some(wanted))
            && self.labels.as_ref().is_none_or(|selector| selector.split(',').all(holds))
    }

    pub(super) fn fields(&self) -> Option<String> {
        let named = self.name.as_ref().map(|name| format!("metadata.name={name}"));
        named.or_else(|| self.about.as_ref().map(|name| format!("involvedObject.name={name}")))
    }
}

impl std::fmt::Display for Query {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (&self.namespace, &self.name) {
            (Some(namespace), Some(name)) => write!(f, "{} {namespace}/{name}", self.kind.name),
            (None, Some(name)) => write!(f, "{} {name}", self.kind.name),
            (Some(namespace), None) => write!(f, "{} in {namespace}", self.kind.plural),
            (None, None) => f.write_str(self.kind.plural),
        }
    }
}
