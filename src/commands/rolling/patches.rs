//! The merge patches with which a roll changes Machines and Nodes. Pure functions.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::look::StoredNode;
use crate::{
    api::workers::Taint,
    object::{
        json::{items_at, text_at, unless_empty},
        names::Labels,
    },
    workers::{
        machine::Machine,
        outdated::node::{INTERRUPTIBLE, is_same_taint, own_labels},
        set::Set,
    },
};

/// With the effect PreferNoSchedule, so that an evicted Pod does not land on a Node that is next.
const OUTDATED: &str = "infracluster.openshift.io/outdated";
const NO_SCALE_DOWN: &str = "cluster-autoscaler.kubernetes.io/scale-down-disabled";
/// Beside that annotation, if a roll has put it there.
const PINNED: &str = "infracluster.openshift.io/pinned";
/// On a Machine: what it has lost and its Node may still have. The Machine API passes no removal on.
const REMOVALS: &str = "infracluster.openshift.io/node-removals";

#[derive(Clone, Copy, Default)]
pub struct NodeMarks {
    pub is_outdated: bool,
    /// The autoscaler must not take it for idle.
    pub is_pinned: bool,
}

/// A stored format.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Removals {
    labels: Vec<String>,
    annotations: Vec<String>,
    taints: Vec<Taint>,
}

/// `None` if the Node has exactly these marks.
pub fn mark(node: &StoredNode, NodeMarks { is_outdated, is_pinned }: NodeMarks) -> Option<Value> {
    let mut patch = Map::new();
    let mut taints = items_at(&node.spec, "taints").to_vec();
    if taints.iter().any(|taint| text_at(taint, "key") == OUTDATED) != is_outdated {
        taints.retain(|taint| text_at(taint, "key") != OUTDATED);
        taints.extend(is_outdated.then(|| json!({"key": OUTDATED, "effect": "PreferNoSchedule"})));
        patch.insert("spec".into(), json!({"taints": unless_empty(json!(taints))}));
    }
    let has = |key| node.metadata.annotations.contains_key(key);
    if (is_pinned && !has(NO_SCALE_DOWN)) || (!is_pinned && has(PINNED)) {
        let value = is_pinned.then_some("true");
        patch.insert("metadata".into(), json!({"annotations": {NO_SCALE_DOWN: value, PINNED: value}}));
    }
    (!patch.is_empty()).then_some(patch.into())
}

/// Gives a Machine API Machine the template's labels, annotations and taints, and notes what its Node must lose.
pub fn to_the_template(set: &Set, machine: &Machine) -> Value {
    let (new, old) = (&set.shape, &machine.shape);
    let lost = |new: &Labels, old: &Labels| -> Vec<String> {
        old.keys().filter(|key| !new.contains_key(*key) && *key != INTERRUPTIBLE).cloned().collect()
    };
    let mut removals = Removals::of(machine).unwrap_or_default();
    removals.labels.extend(lost(&new.node_labels, &old.node_labels));
    removals.annotations.extend(lost(&new.node_annotations, &old.node_annotations));
    // The Machine API does not change the value of a taint that the Node has either.
    removals.taints.extend(old.taints.iter().filter(|taint| !new.taints.contains(taint)).cloned());
    let mut annotations = set.machine_annotations.clone();
    annotations.insert(REMOVALS.into(), json!(removals).to_string());
    json!({
        "metadata": {"labels": own_labels(set).collect::<std::collections::BTreeMap<_, _>>(), "annotations": annotations},
        "spec": {
            "metadata": {
                "labels": replacing(&removals.labels, &new.node_labels),
                "annotations": replacing(&removals.annotations, &new.node_annotations),
            },
            "taints": unless_empty(json!(new.taints)),
        },
    })
}

impl Removals {
    pub fn of(machine: &Machine) -> Option<Self> {
        machine.annotation(REMOVALS).map(|stored| serde_json::from_str(stored).unwrap_or_default())
    }

    /// Brings the Node to its Machine. `None` if it is there.
    pub fn for_the_node(&self, machine: &Machine, node: &StoredNode) -> Option<Value> {
        let shape = &machine.shape;
        let is_among = |list: &[Taint], stored: &Value| {
            Taint::deserialize(stored)
                .is_ok_and(|stored| list.iter().any(|taint| is_same_taint(taint, &stored)))
        };
        let mut taints = items_at(&node.spec, "taints").to_vec();
        taints.retain(|stored| !is_among(&self.taints, stored));
        for taint in &shape.taints {
            if !taints.iter().any(|stored| is_among(std::slice::from_ref(taint), stored)) {
                taints.push(json!(taint));
            }
        }
        let labels = replacing(&self.labels, &shape.node_labels);
        let annotations = replacing(&self.annotations, &shape.node_annotations);
        let holds = |stored: &Labels, wanted: &Map<String, Value>| {
            wanted.iter().all(|(key, value)| stored.get(key).map(String::as_str) == value.as_str())
        };
        let stored_taints = items_at(&node.spec, "taints");
        let is_there = holds(&node.metadata.labels, &labels)
            && holds(&node.metadata.annotations, &annotations)
            && taints.len() == stored_taints.len()
            && taints.iter().all(|taint| stored_taints.contains(taint));
        let metadata = json!({"labels": labels, "annotations": annotations});
        (!is_there).then(|| json!({"metadata": metadata, "spec": {"taints": unless_empty(json!(taints))}}))
    }

    pub fn done() -> Value {
        json!({"metadata": {"annotations": {REMOVALS: null}}})
    }
}

fn replacing(removed: &[String], kept: &Labels) -> Map<String, Value> {
    let removed = removed.iter().map(|key| (key.clone(), Value::Null));
    removed.chain(kept.iter().map(|(key, value)| (key.clone(), json!(value)))).collect()
}
