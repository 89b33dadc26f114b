//! coordination.k8s.io
//!
//! Times stay text, because the API server stores some that k8s-openapi's Lease cannot hold, such as the
//! end of the year 9999. A Lease is written back whole, so fields that we do not know are kept.

use kube::api::ObjectMeta;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Lease {
    pub metadata: ObjectMeta,
    pub spec: LeaseSpec,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct LeaseSpec {
    pub holder_identity: Option<String>,
    pub lease_duration_seconds: Option<i32>,
    pub lease_transitions: Option<i32>,
    pub acquire_time: Option<String>,
    pub renew_time: Option<String>,
    #[serde(flatten)]
    pub rest: Map<String, Value>,
}
