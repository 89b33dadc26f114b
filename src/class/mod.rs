//! ClusterClasses, their Clusters and add-ons. These are commands; the manager runs none of it.
//!
//! Rendering is pure, from the flags and what is [`Installed`]. `preflight` judges the result against
//! the CRDs, and only `create`, `discover` and `installed` talk to the API server.

pub mod addons;
mod blueprint;
pub mod cluster;
pub mod create;
pub mod discover;
mod health;
mod installed;
mod kamaji;
mod kubeadm;
pub mod manifests;
mod metal3;
pub mod names;
mod openstack;
pub mod preflight;
mod schema;
mod validation;
mod values;

use json_patch::merge;
use serde_json::{Value, json};

use crate::{
    NAME,
    api::{Kind, MANAGED_BY, UnknownVersion, to_json},
    k8s::{self, Query},
    text,
};
pub use blueprint::Blueprint;
pub use installed::{Installed, Pin};
pub use names::Labels;
pub use values::Setting;

/// The classes that we can render.
#[derive(Clone, Copy, PartialEq)]
pub enum Design {
    OpenStackKamaji,
    Metal3,
    Metal3Kamaji,
}

impl Design {
    pub const ALL: [Self; 3] = [Self::OpenStackKamaji, Self::Metal3, Self::Metal3Kamaji];

    /// The class's name unless it is given another.
    pub fn name(self) -> &'static str {
        match self {
            Self::OpenStackKamaji => "openstack-kamaji",
            Self::Metal3 => "metal3",
            Self::Metal3Kamaji => "metal3-kamaji",
        }
    }

    pub fn blueprint(self, installed: &Installed) -> Result<Blueprint, Error> {
        match self {
            Self::OpenStackKamaji => openstack::with_kamaji(installed),
            Self::Metal3 => metal3::with_kubeadm(installed),
            Self::Metal3Kamaji => metal3::with_kamaji(installed),
        }
    }
}

/// One or more causes, a line each.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{}", .0.join("\n"))]
pub struct Error(Vec<String>);

impl Error {
    pub fn new(cause: impl AsRef<str>) -> Self {
        Self(vec![text::line(cause.as_ref(), 2000)])
    }

    /// Fails if there is any cause.
    pub fn unless_none(causes: impl IntoIterator<Item = String>) -> Result<(), Self> {
        let causes: Vec<_> = causes.into_iter().map(|cause| text::line(&cause, 2000)).collect();
        if causes.is_empty() { Ok(()) } else { Err(Self(causes)) }
    }
}

impl From<k8s::Error> for Error {
    fn from(error: k8s::Error) -> Self {
        Self::new(error.to_string())
    }
}

impl From<UnknownVersion> for Error {
    fn from(error: UnknownVersion) -> Self {
        Self::new(error.to_string())
    }
}

/// An object to print or create. Not `Debug`: it may be a Secret.
pub struct Rendered {
    pub kind: Kind,
    pub name: String,
    pub labels: Labels,
    /// Everything beside the metadata.
    pub content: Value,
    /// What the class's patches will write into it: a JSON pointer, and the value where that is fixed.
    pub patched: Vec<(String, Value)>,
}

impl Rendered {
    /// Templates are immutable, so one with other content needs another name.
    pub fn template(kind: Kind, prefix: &str, spec: &Value) -> Self {
        let [a, b, c, d, ..] = openssl::sha::sha256(json!([kind.api_version(), spec]).to_string().as_bytes());
        let name = format!("{prefix}-{:08x}", u32::from_be_bytes([a, b, c, d]));
        Self::new(kind, &name, json!({"spec": {"template": {"spec": spec}}}))
    }

    pub fn new(kind: Kind, name: &str, content: Value) -> Self {
        Self { kind, name: name.into(), labels: Labels::new(), content, patched: Vec::new() }
    }

    pub fn json(&self, namespace: Option<&str>) -> Value {
        let mut labels = self.labels.clone();
        labels.entry(MANAGED_BY.into()).or_insert_with(|| NAME.into());
        let metadata = to_json(json!({"name": self.name, "namespace": namespace, "labels": labels}));
        let mut object = self.content.clone();
        merge(
            &mut object,
            &json!({"apiVersion": self.kind.api_version(), "kind": self.kind.name, "metadata": metadata}),
        );
        object
    }

    fn query(&self, namespace: &str) -> Query {
        Query::named(self.kind.clone(), &self.name).within(namespace)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_that_we_do_not_know_is_an_error_and_gets_no_other_versions_shape() {
        for provider in ["cluster-api", "kubeadm", "kamaji", "openstack", "metal3"] {
            let installed = Installed::offline(vec![Pin { provider, version: "v9" }]);
            let render = |design: Design| design.blueprint(&installed)?.render("c", &installed);
            let error = Design::ALL.into_iter().find_map(|design| render(design).err());
            assert_eq!(error, Some(UnknownVersion("v9".into()).into()), "{provider}");
        }
    }
}
