//! The lab's CRDs, generated from our own types. `UPDATE_GOLDEN=1 cargo test golden` rewrites their file.
//!
//! What we write has a closed schema, so strict validation has something to refuse. What we only
//! read keeps unknown fields, so that fixtures can look like real objects.

use schemars::{JsonSchema, generate::SchemaSettings};
use serde_json::{Value, json};

use super::{
    Kind, Versioned, aws, azure, cluster, config, gcp, machine, metal3, openstack, powervs, vsphere,
};

const READY: &str = "ready";
const PROVISIONED: &str = "initialization.provisioned";

fn schema<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::openapi3().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    settings.into_generator().into_root_schema_for::<T>().to_value()
}

/// Drops what a CRD cannot have, and with `open` lets every object keep unknown fields.
fn structural(schema: &mut Value, open: bool) {
    let Some(fields) = schema.as_object_mut() else {
        *schema = json!({"x-kubernetes-preserve-unknown-fields": true});
        return;
    };
    fields.retain(|key, _| !["default", "title", "format"].contains(&key.as_str()));
    if fields.get("additionalProperties") == Some(&json!(true)) {
        fields.remove("additionalProperties");
    }
    if !fields.contains_key("type") || (open && fields.get("type") == Some(&json!("object"))) {
        fields.insert("x-kubernetes-preserve-unknown-fields".into(), true.into());
    }
    for (key, inner) in fields {
        match (key.as_str(), inner) {
            ("properties", Value::Object(all)) => all.values_mut().for_each(|inner| structural(inner, open)),
            ("items", inner) => structural(inner, open),
            _ => {}
        }
    }
}

fn crd(kind: &Kind, scope: &str, versions: Vec<(&str, Value)>) -> Value {
    let versions = versions.into_iter().map(|(name, schema)| {
        json!({
            "name": name, "served": true, "storage": name == kind.version,
            "schema": {"openAPIV3Schema": schema}, "subresources": {"status": {}},
        })
    });
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": kind.crd_name()},
        "spec": {
            "group": kind.group, "scope": scope, "names": {"kind": kind.name, "plural": kind.plural},
            "versions": versions.collect::<Vec<_>>(),
        },
    })
}

fn read<T: JsonSchema>(kind: &Kind, scope: &str) -> Value {
    let mut schema = schema::<T>();
    structural(&mut schema, true);
    crd(kind, scope, vec![(&kind.version, schema)])
}

/// A status that declares the field at `path`, and keeps any other.
fn status(path: &str) -> Value {
    path.rsplit('.').fold(json!({"x-kubernetes-preserve-unknown-fields": true}), |inner, key| {
        json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true, "properties": {key: inner}})
    })
}

/// Each spec and its telling status field go with `versioned.versions`, in order.
fn written<const N: usize>(versioned: &Versioned, specs: [(Value, &str); N]) -> Value {
    assert_eq!(versioned.versions.len(), N, "{}", versioned.kind.name);
    let schemas = specs.map(|(mut spec, field)| {
        structural(&mut spec, false);
        json!({"type": "object", "properties": {"spec": spec, "status": status(field)}})
    });
    crd(&versioned.kind, "Namespaced", versioned.versions.iter().copied().zip(schemas).collect())
}

#[test]
fn the_labs_golden_crds_follow_our_types() {
    let crds = [
        read::<config::Infrastructure>(&config::INFRASTRUCTURE, "Cluster"),
        read::<config::ClusterOperator>(&config::CLUSTER_OPERATOR, "Cluster"),
        read::<config::FeatureGate>(&config::FEATURE_GATE, "Cluster"),
        read::<config::ClusterVersion>(&config::CLUSTER_VERSION, "Cluster"),
        read::<config::Proxy>(&config::PROXY, "Cluster"),
        read::<config::ApiServer>(&config::API_SERVER, "Cluster"),
        read::<machine::Machine>(&machine::MACHINE, "Namespaced"),
        read::<machine::ControlPlaneMachineSet>(&machine::CONTROL_PLANE_MACHINE_SET, "Namespaced"),
        written(
            &cluster::CLUSTER,
            [
                (schema::<cluster::ClusterSpec<cluster::ReferenceV1Beta1>>(), "v1beta2"),
                (schema::<cluster::ClusterSpec<cluster::ReferenceV1Beta2>>(), "deprecated"),
            ],
        ),
        written(
            &openstack::OPENSTACK_CLUSTER,
            [
                (schema::<openstack::V1Alpha7>(), READY),
                (schema::<openstack::V1Beta1>(), READY),
                (schema::<openstack::V1Beta2>(), PROVISIONED),
            ],
        ),
        written(
            &metal3::METAL3_CLUSTER,
            [(schema::<metal3::Spec>(), READY), (schema::<metal3::Spec>(), PROVISIONED)],
        ),
        written(&aws::AWS_CLUSTER, [(schema::<aws::Spec>(), READY)]),
        written(&azure::AZURE_CLUSTER, [(schema::<azure::Spec>(), READY)]),
        written(&azure::AZURE_CLUSTER_IDENTITY, [(schema::<azure::IdentitySpec>(), "conditions")]),
        written(&gcp::GCP_CLUSTER, [(schema::<gcp::Spec>(), READY)]),
        written(
            &vsphere::VSPHERE_CLUSTER,
            [(schema::<vsphere::Spec>(), READY), (schema::<vsphere::Spec>(), PROVISIONED)],
        ),
        written(
            &powervs::POWERVS_CLUSTER,
            [(schema::<powervs::V1Beta2>(), READY), (schema::<powervs::V1Beta3>(), PROVISIONED)],
        ),
    ];
    let path = concat!(env!("CARGO_MANIFEST_DIR"), "/hack/lab/crds.jsonl");
    let lines = crds.map(|crd| format!("{crd}\n")).concat();
    if std::env::var_os("UPDATE_GOLDEN").is_some() {
        std::fs::write(path, &lines).unwrap();
    }
    assert!(std::fs::read_to_string(path).unwrap() == lines, "run `UPDATE_GOLDEN=1 cargo test golden`");
}
