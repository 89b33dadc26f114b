//! The two status writes, for objects that we created and that nobody else would mark.
//!
//! Each is a pure function to the status that is still missing, so a crash loses nothing.

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::controller::{desired, observe::Target};
use crate::{
    NAME,
    api::cluster::{CONTROL_PLANE_INITIALIZED, EXTERNALLY_MANAGED},
};

/// Marks an externally managed InfraCluster ready, in the field that Cluster API reads.
pub fn provisioned(target: &Target) -> Option<Value> {
    let object = target.object.as_ref().filter(|object| desired::is_ours(&object.metadata))?;
    // Without our annotation, the status is the provider's or another manager's.
    object.metadata.annotations.get(EXTERNALLY_MANAGED).filter(|manager| *manager == NAME)?;

    let (version, schema) = (&*target.query.kind.version, target.status_schema());
    let fulfils = |contract: &str| {
        let versions = target.crd.metadata.labels.get(&format!("cluster.x-k8s.io/{contract}"));
        versions.is_some_and(|versions| versions.split('_').any(|listed| listed == version))
    };
    let is_v1beta2 = fulfils("v1beta2")
        || (!fulfils("v1beta1") && schema.properties.initialization.properties.provisioned.is_some());
    let (field, status) = if !is_v1beta2 {
        ("/ready", json!({"ready": true}))
    } else if schema.required.iter().any(|field| field == "ready") {
        ("/initialization/provisioned", json!({"initialization": {"provisioned": true}, "ready": true}))
    } else {
        ("/initialization/provisioned", json!({"initialization": {"provisioned": true}}))
    };
    (object.status.pointer(field) != Some(&Value::Bool(true))).then_some(status)
}

/// Sets ControlPlaneInitialized in each of a Cluster's lists of conditions.
pub fn control_plane_initialized(target: &Target, now: Timestamp) -> Option<Value> {
    let object = target.object.as_ref().filter(|object| desired::is_ours(&object.metadata))?;
    let mut status = serde_json::Map::new();
    for (path, is_current_format) in condition_lists(target) {
        let mut list = conditions(&object.status, path).to_vec();
        let mut condition = json!({"type": CONTROL_PLANE_INITIALIZED, "status": "True", "lastTransitionTime": format!("{now:.0}")});
        if let (Value::Object(fields), true) = (&mut condition, is_current_format) {
            fields.extend([("reason".into(), "Initialized".into()), ("message".into(), "".into())]);
        }
        match list.iter_mut().find(|old| is_initialized(old).is_some()) {
            Some(old) if is_initialized(old) == Some(true) => continue,
            Some(old) => *old = condition,
            None => list.push(condition),
        }
        if let Value::Object(nested) = path.rsplit('/').fold(json!(list), |inner, key| json!({key: inner})) {
            status.extend(nested);
        }
    }
    (!status.is_empty()).then_some(status.into())
}

/// Whether every list that has ControlPlaneInitialized says True. `None` if none has it.
pub fn is_control_plane_initialized(target: &Target) -> Option<bool> {
    let status = &target.object.as_ref()?.status;
    let all = condition_lists(target).into_iter().flat_map(|(path, _)| conditions(status, path));
    all.filter_map(is_initialized).min()
}

/// Where they are, and whether in Kubernetes' format or in Cluster API's older one.
fn condition_lists(cluster: &Target) -> Vec<(&'static str, bool)> {
    let schema = cluster.status_schema().properties;
    let (main, other) = if cluster.query.kind.version == "v1beta1" {
        (("conditions", false), schema.v1beta2.map(|_| ("v1beta2/conditions", true)))
    } else {
        (("conditions", true), schema.deprecated.map(|_| ("deprecated/v1beta1/conditions", false)))
    };
    std::iter::once(main).chain(other).collect()
}

fn conditions<'a>(status: &'a Value, path: &str) -> &'a [Value] {
    status.pointer(&format!("/{path}")).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

/// `None` for any other condition.
fn is_initialized(condition: &Value) -> Option<bool> {
    (condition.get("type")? == CONTROL_PLANE_INITIALIZED)
        .then(|| condition.get("status").is_some_and(|status| status == "True"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        api::metal3::METAL3_CLUSTER,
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
            let object = json!({"metadata": {"labels": {crate::api::MANAGED_BY: NAME}, "annotations": {EXTERNALLY_MANAGED: NAME}}});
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
