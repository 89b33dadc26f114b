//! The fields that we use of other projects' kinds. Data only.
//!
//! What we read is lenient: every field has a default and unknown ones are ignored. What we write
//! is exact. The lab's CRDs are generated from these types.

#![expect(clippy::struct_field_names, reason = "other projects have named the fields")]

/// Declares structs that we read.
macro_rules! lenient {
    ($($item:item)+) => {$(
        #[derive(Clone, Debug, Default, Hash, serde::Deserialize)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        #[serde(default, rename_all = "camelCase")]
        $item
    )+};
}

/// Declares structs of which we read thousands.
macro_rules! listed {
    ($($item:item)+) => {$(
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        $item
    )+};
}

/// Declares structs that we write. [`to_json`] leaves their `None` fields out.
macro_rules! exact {
    ($($item:item)+) => {$(
        #[derive(Clone, Debug, serde::Serialize)]
        #[cfg_attr(test, derive(schemars::JsonSchema))]
        #[serde(rename_all = "camelCase")]
        $item
    )+};
}

/// Declares the `Version` of a kind: those that we can write, oldest first. Whatever renders the kind
/// matches on it, so a new version does not compile until it has its shape.
macro_rules! versions {
    ($($variant:ident = $name:literal),+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Version { $($variant),+ }

        impl Version {
            pub const NAMES: &[&str] = &[$($name),+];
        }

        impl std::str::FromStr for Version {
            type Err = $crate::api::UnknownVersion;

            fn from_str(name: &str) -> Result<Self, Self::Err> {
                match name {
                    $($name => Ok(Self::$variant),)+
                    _ => Err($crate::api::UnknownVersion(name.into())),
                }
            }
        }
    };
}

pub mod aws;
pub mod azure;
pub mod cluster;
pub mod conditions;
pub mod config;
pub mod core;
pub mod crd;
pub mod gcp;
#[cfg(test)]
mod lab_crds;
pub mod lease;
pub mod machine;
pub mod machine_config;
mod metadata;
pub mod metal3;
pub mod openstack;
mod ownership;
pub mod powervs;
pub mod release;
pub mod vsphere;
pub mod workers;

use std::borrow::Cow;

use kube::api::{ApiResource, GroupVersionKind, ObjectMeta};
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use metadata::Metadata;
pub use ownership::is_ours;

/// Where OpenShift keeps its Cluster API objects.
pub const NAMESPACE: &str = "openshift-cluster-api";
/// The label that marks what we created.
pub const MANAGED_BY: &str = "app.kubernetes.io/managed-by";
pub const INFRASTRUCTURE_GROUP: &str = "infrastructure.cluster.x-k8s.io";

/// What kube's `ApiResource` says, in a form that can be a constant.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Kind {
    pub group: &'static str,
    pub version: Cow<'static, str>,
    pub name: &'static str,
    pub plural: &'static str,
}

impl Kind {
    pub const fn new(
        group: &'static str,
        version: &'static str,
        name: &'static str,
        plural: &'static str,
    ) -> Self {
        Self { group, version: Cow::Borrowed(version), name, plural }
    }

    pub const fn of<K: k8s_openapi::Resource>() -> Self {
        Self::new(K::GROUP, K::VERSION, K::KIND, K::URL_PATH_SEGMENT)
    }

    pub fn api_resource(&self) -> ApiResource {
        ApiResource::from_gvk_with_plural(
            &GroupVersionKind::gvk(self.group, &self.version, self.name),
            self.plural,
        )
    }

    pub fn at(&self, version: &str) -> Self {
        Self { version: version.to_owned().into(), ..*self }
    }

    pub fn api_version(&self) -> String {
        if self.group.is_empty() {
            self.version.to_string()
        } else {
            format!("{}/{}", self.group, self.version)
        }
    }

    /// Whether a CRD defines it. Kubernetes' own kinds are always served.
    pub fn is_custom(&self) -> bool {
        self.group.contains('.') && !self.group.ends_with(".k8s.io")
    }

    pub fn crd_name(&self) -> String {
        format!("{}.{}", self.plural, self.group)
    }
}

/// A kind whose API version is chosen at run time.
pub struct Versioned {
    /// At the version to assume when there is no CRD to ask.
    pub kind: Kind,
    /// The versions that we can write, oldest first.
    pub versions: &'static [&'static str],
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("This release cannot write the API version {0}. Upgrade infracluster-controller.")]
pub struct UnknownVersion(pub String);

#[derive(Clone, Debug, Default, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default)]
pub struct Object<Spec: Default, Status: Default> {
    #[cfg_attr(test, schemars(skip))]
    pub metadata: Box<ObjectMeta>,
    pub spec: Spec,
    pub status: Status,
}

/// A spec or status of which we use nothing.
#[derive(Clone, Debug, Default, Hash, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Unused {}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Endpoint {
    pub host: String,
    pub port: u16,
}

exact! {
    pub struct Reference {
        pub kind: &'static str,
        pub name: String,
        pub namespace: Option<&'static str>,
    }
}

impl Reference {
    pub fn new(kind: &'static str, name: &str) -> Self {
        Self { kind, name: name.into(), namespace: None }
    }
}

/// Whether `text` can name an object: a DNS subdomain.
pub fn is_name(text: &str) -> bool {
    let is_label = |label: &str| {
        !label.is_empty()
            && label.trim_matches('-') == label
            && label.chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '-'))
    };
    text.len() <= 253 && text.split('.').all(is_label)
}

/// A name that also fits into a label's value.
pub fn is_short_name(text: &str) -> bool {
    text.len() <= 63 && is_name(text)
}

/// The JSON of something that we write, without its nulls.
pub fn to_json(value: impl Serialize) -> Value {
    fn prune(value: &mut Value) {
        match value {
            Value::Object(fields) => {
                fields.retain(|_, field| !field.is_null());
                fields.values_mut().for_each(prune);
            }
            Value::Array(items) => items.iter_mut().for_each(prune),
            _ => {}
        }
    }
    let mut value = serde_json::json!(value);
    prune(&mut value);
    value
}
