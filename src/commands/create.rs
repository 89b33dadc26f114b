//! `--create`: everything is looked at and tried before anything is created, and nothing is changed.

use std::{collections::HashSet, fmt};

use serde_json::{Value, json};

use crate::{
    api::{
        MANAGED_BY,
        cluster::{CLUSTER, MACHINE_SET},
        core::{CONFIG_MAP, SECRET},
        providers::{CLUSTER_CLASS, RESOURCE_SET},
    },
    diff::{self, Difference, Pairing, Step},
    error::Error,
    k8s::{self, Cause, Kube, Query, Reader},
    message,
    rendered::Rendered,
};

const FIELDS_SHOWN: usize = 5;
/// `oc apply --server-side` takes over the fields of whoever wrote this annotation. Without it, the
/// fields that we created would outlive every apply that leaves them out.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// What Cluster API's controllers write into a Cluster's spec.
const FILLED_IN_LATER: [&str; 3] = ["controlPlaneEndpoint", "controlPlaneRef", "infrastructureRef"];

#[derive(Clone, Copy)]
pub enum Outcome {
    Created,
    Unchanged,
    Changed,
    Deleted,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Created => "created",
            Self::Unchanged => "unchanged",
            Self::Changed => "changed",
            Self::Deleted => "deleted",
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
        let query = Query::of(object, namespace);
        if let Some(existing) = Reader::Live(kube).get(&query).await? {
            faults.extend(conflict(kube, object, namespace, &existing).await);
        } else {
            missing.insert(query);
        }
    }
    Error::unless_none(faults)?;
    // The last object is the one that the others are for, and its refusal says the most.
    for object in objects.iter().rev() {
        let query = Query::of(object, namespace);
        if missing.contains(&query)
            && let Err(error) = kube.dry_run().create(&query, &appliable(object, namespace)).await
            && !error.already_exists()
        {
            return Err(explain(&error, advice(&error.cause, namespace)));
        }
    }
    for object in objects {
        let query = Query::of(object, namespace);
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
    let query = Query::of(object, namespace);
    if kube.create_if_absent(&query, &appliable(object, namespace)).await?.is_some() {
        return Ok(Outcome::Created);
    }
    let winner = Reader::Live(kube).get(&query).await?.unwrap_or_default();
    Error::unless_none(conflict(kube, object, namespace, &winner).await)?;
    Ok(Outcome::Unchanged)
}

fn appliable(object: &Rendered, namespace: &str) -> Value {
    let mut json = object.json(Some(namespace));
    // An apply copies the whole object into that annotation, and `oc diff` masks nothing there.
    if object.kind.name != SECRET.name {
        json_patch::merge(&mut json, &json!({"metadata": {"annotations": {LAST_APPLIED: "{}"}}}));
    }
    json
}

/// The fault of an object that is on its way out, and so can be neither kept nor changed.
pub fn being_deleted(query: &Query, existing: &Value) -> Option<String> {
    existing.pointer("/metadata/deletionTimestamp")?;
    Some(format!("{query} is being deleted. Try again once it is gone."))
}

/// Why the object that exists cannot stand for ours.
async fn conflict(kube: &Kube, object: &Rendered, namespace: &str, existing: &Value) -> Option<String> {
    let query = Query::of(object, namespace);
    if let Some(fault) = being_deleted(&query, existing) {
        return Some(fault);
    }
    if differences(object, &object.content, existing).is_empty() {
        return None;
    }
    let fields = differences(object, &defaulted(kube, object, namespace).await, existing);
    if fields.is_empty() {
        return None;
    }
    let shown = message::some_of(&fields, FIELDS_SHOWN);
    Some(format!(
        "{query} exists and differs in {shown}. It was not changed. {}",
        how_to_change(object, namespace)
    ))
}

fn how_to_change(object: &Rendered, namespace: &str) -> String {
    let (kind, name) = (object.kind.name, &object.name);
    if kind == CLUSTER.kind.name {
        format!("To change it, run `cluster {name} --update` with only the flags that should change.")
    } else if kind == MACHINE_SET.kind.name {
        format!(
            "To bring it to what its source says, use --roll in place of --create. To change its size, run \
             `oc -n {namespace} scale machinesets.cluster.x-k8s.io {name} --replicas=N`."
        )
    } else if kind == CLUSTER_CLASS.name {
        "To change it, use --update in place of --create, with only the flags that should change.".into()
    } else if [RESOURCE_SET.name, CONFIG_MAP.name, SECRET.name].contains(&kind) {
        "To change it, use --apply in place of --create.".into()
    } else {
        "Without --create, the command prints what it should hold.".into()
    }
}

/// As the schema and the webhooks would store it. Only the server knows their defaults, and it tells them
/// in a dry run under a name that is free.
async fn defaulted(kube: &Kube, object: &Rendered, namespace: &str) -> Value {
    let mut trial = object.json(Some(namespace));
    json_patch::merge(
        &mut trial,
        &json!({"metadata": {"name": format!("dry-run-{:08x}", fastrand::u32(..))}}),
    );
    let stored = kube.dry_run().create(&Query::of(object, namespace), &trial).await;
    stored.ok().and_then(|stored| stored.parse().ok()).unwrap_or_else(|| object.content.clone())
}

/// Only paths: the values may be secret.
fn differences(object: &Rendered, defaulted: &Value, existing: &Value) -> Vec<String> {
    let is_cluster = object.kind.name == CLUSTER.kind.name;
    let counts = |difference: &Difference| match difference.path.0.as_slice() {
        _ if is_blank(difference.desired) && is_blank(difference.existing) => false,
        [Step::Field(top), ..] if object.content.get(top).is_none() => false,
        [_, Step::Field(field), ..] if is_cluster => !FILLED_IN_LATER.contains(&field.as_str()),
        _ => true,
    };
    let unexplained: Vec<_> =
        diff::between(defaulted, existing, pairing).into_iter().filter(counts).collect();
    let is_unexplained = |difference: &Difference| {
        let (here, mut others) = (&difference.path.0, unexplained.iter().map(|other| &other.path.0));
        others.any(|other| other.starts_with(here) || here.starts_with(other))
    };
    let differences = diff::between(&object.content, existing, pairing).into_iter().filter(counts);
    let mut found: Vec<_> =
        differences.filter(is_unexplained).map(|difference| difference.path.to_string()).collect();

    let stored = existing.pointer("/metadata/labels").and_then(Value::as_object).cloned().unwrap_or_default();
    let changed =
        object.labels.iter().filter(|(key, ours)| stored.get(*key).is_none_or(|theirs| theirs != *ours));
    // A Cluster's labels choose its add-ons.
    let is_extra = |key: &&String| {
        is_cluster
            && !object.labels.contains_key(*key)
            && *key != MANAGED_BY
            && !key.contains("cluster.x-k8s.io/")
    };
    found.extend(
        changed
            .map(|(key, _)| key)
            .chain(stored.keys().filter(is_extra))
            .map(|key| format!("the label {key}")),
    );
    found
}

/// Variables and pools have names, and their order means nothing.
pub fn pairing(path: &diff::Path) -> Pairing {
    let path = path.to_string();
    let is_named = path == "spec.topology.variables"
        || path.strip_prefix("spec.topology.workers.").is_some_and(|list| !list.contains('['));
    if is_named { Pairing::ByName } else { Pairing::ByPosition }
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_is_stored_beside_our_fields_is_a_difference_unless_a_server_adds_it() {
        let variables = |names: &[&str]| {
            let listed: Vec<_> = names.iter().map(|name| json!({"name": name, "value": 1})).collect();
            json!({"topology": {"variables": listed}})
        };
        let (cluster, a) = (&CLUSTER.kind, || json!({"a": 1}));
        for (kind, ours, defaulted, stored, expected) in [
            (cluster, a(), a(), json!({"a": 1, "infrastructureRef": {"name": "x"}, "empty": {}}), ""),
            (cluster, a(), json!({"a": 1, "b": 2}), json!({"a": 1, "b": 2}), ""),
            (cluster, a(), json!({"a": 1, "b": 2}), a(), ""),
            (cluster, a(), json!({"a": 1, "b": 2}), json!({"a": 1, "b": 3}), "spec.b"),
            (cluster, a(), a(), json!({"a": 2, "failureDomain": "az1"}), "spec.a spec.failureDomain"),
            (
                cluster,
                variables(&["b"]),
                variables(&["b", "c"]),
                variables(&["c", "a", "b"]),
                "spec.topology.variables[a]",
            ),
            (
                &RESOURCE_SET,
                json!({"s": {"a": "b"}}),
                json!({"s": {"a": "b"}}),
                json!({"s": {"a": "b", "c": "d"}}),
                "spec.s.c",
            ),
        ] {
            let object = Rendered::new(kind.clone(), "n", json!({"spec": ours}));
            let found = differences(&object, &json!({"spec": defaulted}), &json!({"spec": stored}));
            assert_eq!(found.join(" "), expected);
        }
    }
}
