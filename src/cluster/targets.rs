//! The objects that must exist: where each belongs, and what is there.

use kube::api::ObjectMeta;
use serde::Deserialize;
use serde_json::Value;

use crate::{
    api::{
        Object,
        crd::{Crd, Schema, SpecFields, StatusFields},
    },
    k8s::{
        Query,
        crd::{self, Served},
    },
    platform::Companion,
};

/// The two objects that must exist.
#[derive(Clone, Debug)]
pub struct Pair {
    pub infra_cluster: Target,
    pub cluster: Target,
}

/// Where an object belongs, and what is there.
#[derive(Clone, Debug)]
pub struct Target {
    /// At the chosen version, or the assumed one if none is served.
    pub query: Query,
    pub served: Served,
    /// Empty if there is none.
    pub crd: Crd,
    pub object: Option<Object<Value, Value>>,
}

/// Where a [`Companion`] belongs, and what is there.
#[derive(Clone)]
pub struct CompanionTarget {
    pub companion: &'static Companion,
    pub query: Query,
    pub served: Served,
    pub object: Option<CompanionObject>,
}

/// An identity with its spec, or a Secret with its data.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
pub struct CompanionObject {
    pub metadata: ObjectMeta,
    pub spec: Value,
    pub data: Value,
}

impl Pair {
    pub fn both(&self) -> [&Target; 2] {
        [&self.infra_cluster, &self.cluster]
    }

    /// The existing InfraCluster's spec, or null.
    pub fn existing_spec(&self) -> &Value {
        self.infra_cluster.object.as_ref().map_or(&Value::Null, |object| &object.spec)
    }
}

impl Target {
    pub fn is_terminating(&self) -> bool {
        self.object.as_ref().is_some_and(|object| object.metadata.deletion_timestamp.is_some())
    }

    pub fn is_live(&self) -> bool {
        self.object.is_some() && !self.is_terminating()
    }

    /// Of a Cluster.
    pub fn is_paused(&self) -> bool {
        self.object.as_ref().is_some_and(|object| object.spec.get("paused") == Some(&Value::Bool(true)))
    }

    pub fn spec_schema(&self) -> SpecFields {
        let schema = crd::schema(&self.crd, &self.query.kind.version);
        schema.map(|root| root.properties.spec.properties.clone()).unwrap_or_default()
    }

    pub fn status_schema(&self) -> Schema<StatusFields> {
        let schema = crd::schema(&self.crd, &self.query.kind.version);
        schema.map(|root| root.properties.status.clone()).unwrap_or_default()
    }
}

impl CompanionTarget {
    pub fn is_secret(&self) -> bool {
        matches!(self.companion, Companion::Secret { .. })
    }
}
