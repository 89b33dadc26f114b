//! The objects that we create.
//!
//! None has an ownerReference: collecting the Cluster would delete the workers' servers.

use serde::Deserialize;
use serde_json::{Value, json};

use crate::controller::observe::Pair;
use crate::{
    NAME,
    api::{
        self, Endpoint, MANAGED_BY, Metadata,
        cluster::{self, ClusterSpec, ReferenceV1Beta1, ReferenceV1Beta2},
        to_json,
    },
    k8s::Query,
    platform::Platform,
};

/// Whether we created it, or an administrator did from our `plan`.
pub fn is_ours(metadata: &Metadata) -> bool {
    metadata.labels.get(MANAGED_BY).is_some_and(|manager| manager == NAME)
}

pub fn infra_cluster(platform: &Platform, pair: &Pair, spec: &Value) -> Value {
    let mut object = object(pair, &pair.infra_cluster.query, "spec", spec);
    if let (Some(Value::Object(metadata)), true) = (object.get_mut("metadata"), platform.externally_managed) {
        metadata.insert("annotations".into(), json!({cluster::EXTERNALLY_MANAGED: NAME}));
    }
    object
}

/// The endpoint is the InfraCluster's, whoever wrote that, so the two never disagree.
pub fn cluster(pair: &Pair, infra_spec: &Value) -> Value {
    let endpoint =
        infra_spec.get("controlPlaneEndpoint").and_then(|endpoint| Endpoint::deserialize(endpoint).ok());
    let control_plane_endpoint = endpoint.filter(|endpoint| !endpoint.host.is_empty() && endpoint.port > 0);
    let infra = &pair.infra_cluster.query;
    let (kind, name) = (infra.kind.name.into(), infra.name.clone().unwrap_or_default());
    let spec = if pair.cluster.query.kind.version == "v1beta1" {
        let (api_version, namespace) = (infra.kind.api_version(), api::NAMESPACE.into());
        let infrastructure_ref = ReferenceV1Beta1 { api_version, kind, name, namespace };
        to_json(ClusterSpec { infrastructure_ref, control_plane_endpoint })
    } else {
        let infrastructure_ref = ReferenceV1Beta2 { api_group: infra.kind.group.into(), kind, name };
        to_json(ClusterSpec { infrastructure_ref, control_plane_endpoint })
    };
    object(pair, &pair.cluster.query, "spec", &spec)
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
