//! `--create`: everything is looked at and tried before anything is created, and nothing is changed.

use std::{collections::HashSet, fmt};

use serde_json::{Value, json};

use super::{Error, Rendered};
use crate::{
    api::{self, Kind, providers::CLUSTER_CLASS},
    diff::{self, Difference, Pairing, Path, Step},
    k8s::{self, Cause, Kube, Query, Reader},
    text,
};

const FIELDS_SHOWN: usize = 5;
/// `oc apply --server-side` takes over the fields of whoever wrote this annotation. Without it, the
/// fields that we created would outlive every apply that leaves them out.
const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// These webhooks refuse with a sentence and no reason or cause, so a word of it is all that tells
/// them apart. Only the advice depends on it.
const WEBHOOK_REFUSALS: [(&str, &str); 2] = [
    (
        "ClusterTopology",
        "Start Cluster API's managers with --feature-gates=ClusterTopology=true; for clusterctl, set \
         CLUSTER_TOPOLOGY=true. Stock OpenShift has that gate off.",
    ),
    (
        "infrastructureRef",
        "OpenShift's own webhook refuses a Cluster that has a class: everywhere through 4.21, and from 4.22 in \
         openshift-cluster-api.",
    ),
];

#[derive(Clone, Copy)]
pub enum Outcome {
    Created,
    Unchanged,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Created => "created",
            Self::Unchanged => "unchanged",
        })
    }
}

/// What to do about a refusal in a namespace, if anything is known.
pub type Advice = fn(&Cause, &str) -> Option<&'static str>;

/// Calls `done` after each object.
pub async fn create(
    kube: &Kube,
    namespace: &str,
    objects: &[Rendered],
    advice: Advice,
    mut done: impl FnMut(&Query, Outcome),
) -> Result<(), Error> {
    let mut faults = Vec::new();
    let mut missing = HashSet::new();
    for object in objects {
        let query = object.query(namespace);
        if let Some(existing) = Reader::Live(kube).get(&query).await? {
            faults.extend(conflict(object, namespace, &existing));
        } else {
            missing.insert(query);
        }
    }
    Error::unless_none(faults)?;
    // The last object is the one that the others are for, and its refusal says the most.
    for object in objects.iter().rev() {
        let query = object.query(namespace);
        if missing.contains(&query)
            && let Err(error) = kube.dry_run_create(&query, &appliable(object, namespace)).await
            && !error.already_exists()
        {
            return Err(explain(&error, advice(&error.cause, namespace)));
        }
    }
    for object in objects {
        let query = object.query(namespace);
        let outcome = if missing.contains(&query) {
            create_one(kube, namespace, object).await?
        } else {
            Outcome::Unchanged
        };
        done(&query, outcome);
    }
    Ok(())
}

/// Losing a race is success only if the winner made the same object.
async fn create_one(kube: &Kube, namespace: &str, object: &Rendered) -> Result<Outcome, Error> {
    let query = object.query(namespace);
    if kube.create_if_absent(&query, &appliable(object, namespace)).await?.is_some() {
        return Ok(Outcome::Created);
    }
    let winner = Reader::Live(kube).get(&query).await?.unwrap_or_default();
    Error::unless_none(conflict(object, namespace, &winner))?;
    Ok(Outcome::Unchanged)
}

fn appliable(object: &Rendered, namespace: &str) -> Value {
    let mut object = object.json(Some(namespace));
    if let Some(Value::Object(metadata)) = object.get_mut("metadata") {
        metadata.insert("annotations".into(), json!({LAST_APPLIED: "{}"}));
    }
    object
}

/// Why the object that exists cannot stand for ours.
fn conflict(object: &Rendered, namespace: &str, existing: &Value) -> Option<String> {
    let query = object.query(namespace);
    if existing.pointer("/metadata/deletionTimestamp").is_some() {
        return Some(format!("{query} is being deleted. Try again once it is gone."));
    }
    let fields = differences(object, existing);
    if fields.is_empty() {
        return None;
    }
    let shown = text::list(fields.iter().take(FIELDS_SHOWN));
    let more = match fields.len().saturating_sub(FIELDS_SHOWN) {
        0 => String::new(),
        hidden => format!(" and {hidden} more"),
    };
    Some(format!(
        "{query} exists and differs in {shown}{more}. It was not changed. To change it, leave --create out and \
         pipe the output to `oc apply --server-side --force-conflicts -f -`."
    ))
}

/// Only paths: the values may be secret.
fn differences(object: &Rendered, existing: &Value) -> Vec<String> {
    let differences = diff::between(&object.content, existing, pairing);
    let mut found: Vec<_> = differences
        .iter()
        .filter(|difference| !is_added_by_a_server(&object.kind, difference))
        .filter(|difference| !(is_blank(difference.desired) && is_blank(difference.existing)))
        .map(|difference| difference.path.to_string())
        .collect();
    let labels = existing.pointer("/metadata/labels");
    for (key, ours) in &object.labels {
        if labels.and_then(|labels| labels.get(key)).is_none_or(|theirs| theirs != ours) {
            found.push(format!("the label {key}"));
        }
    }
    found
}

/// A webhook adds the class's defaults to a Cluster's variables.
fn pairing(path: &Path) -> Pairing {
    if path.to_string() == "spec.topology.variables" { Pairing::ByName } else { Pairing::ByPosition }
}

fn is_added_by_a_server(kind: &Kind, difference: &Difference) -> bool {
    if !difference.desired.is_null() {
        return false;
    }
    match difference.path.0.as_slice() {
        // The metadata and the status.
        [_] => true,
        // A webhook gives each reference its namespace.
        [.., Step::Field(parent), Step::Field(field)] if parent == "ref" && field == "namespace" => true,
        // Nothing else is added to a class, a ConfigMap or a Secret.
        _ => kind.name != CLUSTER_CLASS.name && !kind.group.is_empty(),
    }
}

/// Go writes or drops these as it pleases.
fn is_blank(value: &Value) -> bool {
    value.is_null() || value.as_object().is_some_and(|fields| fields.values().all(is_blank))
}

fn explain(error: &k8s::Error, advice: Option<&str>) -> Error {
    match advice {
        Some(advice) => Error::new(format!("{error} {advice} Nothing was created.")),
        None => Error::new(format!("{error} Nothing was created.")),
    }
}

/// For a class, its Clusters and add-ons.
pub fn advice(cause: &Cause, namespace: &str) -> Option<&'static str> {
    let Cause::Status { code, resource, message, .. } = cause else { return None };
    if *code == 404 && resource.as_deref() == Some("namespaces") {
        return Some("Create the namespace, or name another with --namespace.");
    }
    if let Some((_, advice)) = WEBHOOK_REFUSALS.iter().find(|(word, _)| message.contains(word)) {
        return Some(advice);
    }
    (namespace == api::NAMESPACE)
        .then_some("OpenShift keeps this namespace for itself: name another with --namespace.")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::api::cluster::CLUSTER;

    #[test]
    fn a_missing_namespace_is_known_by_the_details_and_not_by_the_wording() {
        for (kind, message, is_advised) in
            [("namespaces", "gone", true), ("clusters", "no namespaces", false)]
        {
            let status = json!({"code": 404, "message": message, "details": {"kind": kind}});
            let cause = kube::Error::Api(serde_json::from_value(status).unwrap()).into();
            assert_eq!(advice(&cause, "tenants").is_some(), is_advised, "{message}");
        }
    }

    #[test]
    fn what_a_server_adds_is_no_difference() {
        let variable = |name, value| json!({"name": name, "value": value});
        for (kind, ours, theirs, expected) in [
            (&CLUSTER.kind, json!({"a": 1}), json!({"a": 1, "infrastructureRef": {"name": "x"}}), ""),
            (&CLUSTER.kind, json!({"a": [1], "b": 1}), json!({"a": [1, 2]}), "spec.a spec.b"),
            (
                &CLUSTER.kind,
                json!({"topology": {"variables": [variable("b", 1), variable("c", 1)]}}),
                json!({"topology": {"variables": [variable("a", 1), variable("b", 1), variable("c", 2)]}}),
                "spec.topology.variables[c].value",
            ),
            (
                &CLUSTER_CLASS,
                json!({"a": {"ref": {"name": "x"}}}),
                json!({"a": {"ref": {"name": "x", "namespace": "n"}, "metadata": {}}}),
                "",
            ),
            (
                &CLUSTER_CLASS,
                json!({"v": [{"name": "x"}]}),
                json!({"v": [{"name": "x", "default": 1}]}),
                "spec.v[x].default",
            ),
        ] {
            let object = Rendered::new(kind.clone(), "n", json!({"spec": ours}));
            assert_eq!(differences(&object, &json!({"spec": theirs})).join(" "), expected);
        }
    }
}
