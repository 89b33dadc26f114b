//! The question that every read asks, be it once, in a watch or of a dump.

use crate::api::Kind;

/// A set of objects. A name is sent as a field selector, so RBAC can still grant it by name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Query {
    pub kind: Kind,
    pub namespace: Option<String>,
    pub name: Option<String>,
    pub labels: Option<&'static str>,
}

impl Query {
    pub fn all(kind: Kind) -> Self {
        Self { kind, namespace: None, name: None, labels: None }
    }

    pub fn named(kind: Kind, name: &str) -> Self {
        Self { name: Some(name.into()), ..Self::all(kind) }
    }

    pub fn labelled(kind: Kind, selector: &'static str) -> Self {
        Self { labels: Some(selector), ..Self::all(kind) }
    }

    pub fn within(self, namespace: &str) -> Self {
        Self { namespace: Some(namespace.into()), ..self }
    }

    /// Empty for a query of several objects.
    pub fn object_name(&self) -> &str {
        self.name.as_deref().unwrap_or_default()
    }

    pub(super) fn fields(&self) -> Option<String> {
        self.name.as_ref().map(|name| format!("metadata.name={name}"))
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
