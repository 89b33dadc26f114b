//! The objects that we create.
//!
//! None has an ownerReference: collecting the Cluster would delete the workers' servers.

use serde::Deserialize;
use serde_json::{Value, json};

use super::targets::Pair;
use crate::{
    NAME,
    api::{
        self, Endpoint, MANAGED_BY,
        cluster::{self, ClusterSpec, ReferenceV1Beta1, ReferenceV1Beta2, Version},
        to_json,
    },
    k8s::Query,
    platform::Platform,
    report::problem::Problem,
};

pub fn infra_cluster(platform: &Platform, pair: &Pair, spec: &Value) -> Value {
    let mut object = object(pair, &pair.infra_cluster.query, "spec", spec);
    if platform.externally_managed
        && let Some(Value::Object(metadata)) = object.get_mut("metadata")
    {
        metadata.insert("annotations".into(), json!({cluster::EXTERNALLY_MANAGED: NAME}));
    }
    object
}

/// The endpoint is the InfraCluster's, whoever wrote that, so the two never disagree.
pub fn cluster(pair: &Pair) -> Result<Value, Problem> {
    let endpoint = pair.existing_spec().get("controlPlaneEndpoint");
    let endpoint = endpoint.and_then(|endpoint| Endpoint::deserialize(endpoint).ok());
    let control_plane_endpoint = endpoint.filter(|endpoint| !endpoint.host.is_empty() && endpoint.port > 0);
    let infra = &pair.infra_cluster.query;
    let kind = infra.kind.name.into();
    let name = infra.name.clone().unwrap_or_default();
    let spec = match pair.cluster.query.kind.version.parse()? {
        Version::V1Beta1 => {
            let api_version = infra.kind.api_version();
            let infrastructure_ref =
                ReferenceV1Beta1 { api_version, kind, name, namespace: api::NAMESPACE.into() };
            to_json(ClusterSpec { infrastructure_ref, control_plane_endpoint })
        }
        Version::V1Beta2 => {
            let infrastructure_ref = ReferenceV1Beta2 { api_group: infra.kind.group.into(), kind, name };
            to_json(ClusterSpec { infrastructure_ref, control_plane_endpoint })
        }
    };
    Ok(object(pair, &pair.cluster.query, "spec", &spec))
}

pub fn object(pair: &Pair, query: &Query, field: &str, content: &Value) -> Value {
    json!({
        "apiVersion": query.kind.api_version(),
        "kind": query.kind.name,
        "metadata": {
            "name": query.name,
            "namespace": query.namespace,
            "labels": {cluster::NAME_LABEL: pair.cluster.query.name, MANAGED_BY: NAME},
        },
        field: content,
    })
}
