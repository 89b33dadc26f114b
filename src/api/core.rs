//! Kubernetes' own kinds, where k8s-openapi's types would parse far more than we use.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use serde::Deserialize;

use super::{Kind, Metadata, Object};

pub const SECRET: Kind = Kind::new("", "v1", "Secret", "secrets");
pub const CONFIG_MAP: Kind = Kind::new("", "v1", "ConfigMap", "configmaps");
pub const NODE: Kind = Kind::new("", "v1", "Node", "nodes");
pub const EVENT: Kind = Kind::new("", "v1", "Event", "events");
pub const LEASE: Kind = Kind::new("coordination.k8s.io", "v1", "Lease", "leases");
pub const TOKEN_REVIEW: Kind = Kind::new("authentication.k8s.io", "v1", "TokenReview", "tokenreviews");
pub const ACCESS_REVIEW: Kind =
    Kind::new("authorization.k8s.io", "v1", "SubjectAccessReview", "subjectaccessreviews");
pub const CRD: Kind =
    Kind::new("apiextensions.k8s.io", "v1", "CustomResourceDefinition", "customresourcedefinitions");

/// Not `Debug`, so that it cannot be logged.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Secret {
    pub metadata: Metadata,
    pub data: BTreeMap<String, ByteString>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ConfigMap {
    pub data: BTreeMap<String, String>,
}

pub type Crd = Object<CrdSpec, CrdStatus>;

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct CrdSpec {
    pub versions: Vec<CrdVersion>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct CrdVersion {
    pub name: String,
    pub served: bool,
    pub storage: bool,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub struct CrdStatus {
    pub conditions: Option<Vec<super::config::Condition>>,
}
