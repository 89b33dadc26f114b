//! An object that a command prints or creates.

use json_patch::merge;
use serde_json::{Value, json};

use crate::{
    NAME,
    api::{Kind, MANAGED_BY, to_json},
    object::names::Labels,
};

/// An object to print or create. Not `Debug`: it may be a Secret.
pub struct Rendered {
    pub kind: Kind,
    pub name: String,
    pub labels: Labels,
    pub annotations: Labels,
    /// Everything beside the metadata.
    pub content: Value,
    /// What the class's patches will write into it: a JSON pointer, and the value where that is fixed.
    #[cfg(feature = "tenant")]
    pub patched: Vec<(String, Value)>,
}

impl Rendered {
    /// Templates are immutable, so one with other content needs another name.
    pub fn template(kind: Kind, prefix: &str, spec: &Value) -> Self {
        let name = format!("{prefix}-{}", hash(&json!([kind.api_version(), spec])));
        Self::new(kind, &name, json!({"spec": {"template": {"spec": spec}}}))
    }

    pub fn new(kind: Kind, name: &str, content: Value) -> Self {
        Self {
            kind,
            name: name.into(),
            labels: Labels::new(),
            annotations: Labels::new(),
            content,
            #[cfg(feature = "tenant")]
            patched: Vec::new(),
        }
    }

    pub fn json(&self, namespace: Option<&str>) -> Value {
        let mut labels = self.labels.clone();
        labels.entry(MANAGED_BY.into()).or_insert_with(|| NAME.into());
        let annotations = Some(&self.annotations).filter(|annotations| !annotations.is_empty());
        let metadata = to_json(
            json!({"name": self.name, "namespace": namespace, "labels": labels, "annotations": annotations}),
        );
        let mut object = self.content.clone();
        merge(
            &mut object,
            &json!({"apiVersion": self.kind.api_version(), "kind": self.kind.name, "metadata": metadata}),
        );
        object
    }
}

/// Eight hexadecimal digits.
pub fn hash(value: &Value) -> String {
    let [a, b, c, d, ..] = openssl::sha::sha256(value.to_string().as_bytes());
    format!("{:08x}", u32::from_be_bytes([a, b, c, d]))
}
