//! The two status writes, for objects that we created and that nobody else would mark.
//!
//! Each is a pure function to the status that is still missing, so a crash loses nothing.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::targets::Target;
use crate::{
    NAME,
    api::{
        self, Metadata,
        cluster::{CONTROL_PLANE_INITIALIZED, EXTERNALLY_MANAGED, Version},
        conditions::{self, AnyCondition},
    },
};

/// Where an InfraCluster says that it is ready, under Cluster API's contracts v1beta1 and v1beta2.
pub const INFRA_CLUSTER_READY: [&str; 2] = ["/ready", "/initialization/provisioned"];
/// Where a Cluster says that its InfraCluster is, likewise.
pub const CLUSTER_READY: [&str; 2] = ["/infrastructureReady", "/initialization/infrastructureProvisioned"];

/// Marks an externally managed InfraCluster ready, in the field that Cluster API reads.
pub fn provisioned(target: &Target) -> Option<Value> {
    let object = target.object.as_ref().filter(|object| api::is_ours(&object.metadata))?;
    // Without our annotation, the status is the provider's or another manager's.
    object.metadata.annotation(EXTERNALLY_MANAGED).filter(|manager| *manager == NAME)?;

    let [ready, provisioned] = INFRA_CLUSTER_READY;
    let requires_ready = target.status_schema().required.iter().any(|field| field == "ready");
    let (field, status) = match contract(target) {
        Version::V1Beta1 => (ready, json!({"ready": true})),
        Version::V1Beta2 if requires_ready => {
            (provisioned, json!({"initialization": {"provisioned": true}, "ready": true}))
        }
        Version::V1Beta2 => (provisioned, json!({"initialization": {"provisioned": true}})),
    };
    (object.status.pointer(field) != Some(&Value::Bool(true))).then_some(status)
}

/// The contract that the provider keeps at our version, by the CRD's labels or else by its schema.
fn contract(target: &Target) -> Version {
    let is_labelled = |contract: &str| {
        let versions = target.crd.metadata.label(&format!("cluster.x-k8s.io/{contract}"));
        versions.is_some_and(|versions| versions.split('_').any(|listed| listed == target.query.kind.version))
    };
    let has_new_field = target.status_schema().properties.initialization.properties.provisioned.is_some();
    if is_labelled("v1beta2") || (has_new_field && !is_labelled("v1beta1")) {
        Version::V1Beta2
    } else {
        Version::V1Beta1
    }
}

/// Sets ControlPlaneInitialized in each of a Cluster's lists of conditions.
pub fn control_plane_initialized(target: &Target, now: Timestamp) -> Option<Value> {
    let object = target.object.as_ref().filter(|object| api::is_ours(&object.metadata))?;
    let time = format!("{now:.0}");
    let mut status = serde_json::Map::new();
    for (path, format) in condition_lists(target) {
        let condition = match format {
            Format::ClusterApi => {
                json!({"type": CONTROL_PLANE_INITIALIZED, "status": "True", "lastTransitionTime": time})
            }
            Format::Kubernetes => json!({
                "type": CONTROL_PLANE_INITIALIZED, "status": "True", "lastTransitionTime": time,
                "reason": "Initialized", "message": "",
            }),
        };
        let mut list = conditions::at(&object.status, path).to_vec();
        match list.iter_mut().find(|old| old.kind() == CONTROL_PLANE_INITIALIZED) {
            Some(old) if old.is_true() => continue,
            Some(old) => *old = condition,
            None => list.push(condition),
        }
        if let Value::Object(nested) = path.rsplit('/').fold(json!(list), |inner, key| json!({key: inner})) {
            status.extend(nested);
        }
    }
    (!status.is_empty()).then_some(status.into())
}

/// What a Cluster says of ControlPlaneInitialized.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ControlPlane {
    Unmentioned,
    Initialized,
    NotInitialized,
}

/// By the list that Cluster API's Machine controller reads. On 4.20, OpenShift leaves the other one False.
pub fn control_plane(cluster: &Target) -> ControlPlane {
    let status = cluster.object.as_ref().map_or(&Value::Null, |object| &object.status);
    match conditions::find(conditions::at(status, "conditions"), CONTROL_PLANE_INITIALIZED) {
        None => ControlPlane::Unmentioned,
        Some(condition) if condition.is_true() => ControlPlane::Initialized,
        Some(_) => ControlPlane::NotInitialized,
    }
}

#[derive(Clone, Copy)]
enum Format {
    /// Requires a reason and a message.
    Kubernetes,
    /// Cluster API's own, older one.
    ClusterApi,
}

/// Each by its path in the status.
fn condition_lists(cluster: &Target) -> Vec<(&'static str, Format)> {
    let schema = cluster.status_schema().properties;
    let (main, other) = match cluster.query.kind.version.parse() {
        Ok(Version::V1Beta1) => {
            (Format::ClusterApi, schema.v1beta2.map(|_| ("v1beta2/conditions", Format::Kubernetes)))
        }
        Ok(Version::V1Beta2) => (
            Format::Kubernetes,
            schema.deprecated.map(|_| ("deprecated/v1beta1/conditions", Format::ClusterApi)),
        ),
        // A version that we do not know is only read.
        Err(_) => (Format::Kubernetes, None),
    };
    std::iter::once(("conditions", main)).chain(other).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        api::{MANAGED_BY, metal3::METAL3_CLUSTER},
        k8s::{Query, crd::Served},
    };

    #[test]
    fn the_contract_is_the_labels_that_list_our_version_else_the_schema() {
        let new = json!({"properties": {"initialization": {"properties": {"provisioned": {}}}}});
        let (old, mut both) = (json!({"properties": {"ready": {}}}), new.clone());
        both["required"] = json!(["ready"]);
        for (v1beta1, v1beta2, schema, expected) in [
            ("", "", &old, "ready"),
            ("", "", &new, "initialization"),
            ("v1beta1_v1beta2", "", &new, "ready"),
            ("v1beta1_v1beta2", "v1beta2", &old, "initialization"),
            ("v1beta2", "v1beta3", &old, "ready"),
            ("v1beta1", "", &new, "initialization"),
            ("", "v1beta2", &both, "initialization ready"),
        ] {
            let crd = json!({
                "metadata": {"labels": {"cluster.x-k8s.io/v1beta1": v1beta1, "cluster.x-k8s.io/v1beta2": v1beta2}},
                "spec": {"versions": [{"name": "v1beta2", "served": true, "schema": {"openAPIV3Schema": {"properties": {"status": schema}}}}]},
            });
            let object = json!({"metadata": {"labels": {MANAGED_BY: NAME}, "annotations": {EXTERNALLY_MANAGED: NAME}}});
            let mut target = Target {
                query: Query::all(METAL3_CLUSTER.kind.at("v1beta2")),
                served: Served::Writable,
                crd: serde_json::from_value(crd).unwrap(),
                object: serde_json::from_value(object).unwrap(),
            };
            let status = provisioned(&target).unwrap();
            let fields: Vec<_> = status.as_object().unwrap().keys().map(String::as_str).collect();
            assert_eq!(fields.join(" "), expected, "{v1beta1:?} {v1beta2:?} {schema}");
            target.object.as_mut().unwrap().status = status;
            assert_eq!(provisioned(&target), None);
        }
    }
}
