//! The labels, annotations and taints in which a Machine API Machine differs from its set's template.
//!
//! Cluster API brings these to its Machines and Nodes itself.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use super::{Difference, Effect};
use crate::{
    api::workers::Taint,
    object::names::Labels,
    workers::{machine::Machine, set::Set},
};

/// The providers give it to the Node of a spot instance.
pub const INTERRUPTIBLE: &str = "machine.openshift.io/interruptible-instance";

pub fn differences(set: &Set, machine: &Machine) -> Vec<Difference> {
    let (new, old) = (&set.shape, &machine.shape);
    let mut found = of_a_map("Node label", &new.node_labels, &old.node_labels);
    found.extend(of_a_map("Node annotation", &new.node_annotations, &old.node_annotations));
    found.extend(of_taints(&new.taints, &old.taints));
    // Controllers and people add their own to a Machine, so only what the template has can be compared.
    for (key, value) in own_labels(set) {
        found.extend(in_place(
            "Machine label",
            key,
            Some(value),
            machine.labels.get(key).map(String::as_str),
        ));
    }
    for (key, value) in &set.machine_annotations {
        found.extend(in_place("Machine annotation", key, Some(value), machine.annotation(key)));
    }
    found
}

/// Without those of the selector, which a roll takes off a Machine.
pub fn own_labels(set: &Set) -> impl Iterator<Item = (&String, &String)> {
    let is_selected =
        |key: &String| set.selector.match_labels.as_ref().is_some_and(|labels| labels.contains_key(key));
    set.machine_labels.iter().filter(move |(key, _)| !is_selected(key))
}

pub fn is_same_taint(a: &Taint, b: &Taint) -> bool {
    a.key == b.key && a.effect == b.effect
}

fn of_a_map(noun: &str, new: &Labels, old: &Labels) -> Vec<Difference> {
    let keys: BTreeSet<_> = new.keys().chain(old.keys().filter(|key| *key != INTERRUPTIBLE)).collect();
    keys.into_iter()
        .filter_map(|key| in_place(noun, key, new.get(key), old.get(key).map(String::as_str)))
        .collect()
}

fn in_place(noun: &str, key: &str, new: Option<&String>, old: Option<&str>) -> Option<Difference> {
    (new.map(String::as_str) != old).then(|| Difference {
        field: format!("{noun} {key}"),
        old: json!(old),
        new: json!(new),
        effect: Effect::InPlace,
    })
}

fn of_taints(new: &[Taint], old: &[Taint]) -> Vec<Difference> {
    let value_in = |list: &[Taint], taint: &Taint| {
        list.iter().find(|other| is_same_taint(other, taint)).map_or(Value::Null, |found| json!(found.value))
    };
    let removed = old.iter().filter(|taint| value_in(new, taint).is_null());
    let difference = |taint: &Taint| {
        let (new, old) = (value_in(new, taint), value_in(old, taint));
        // On a Node that exists, it would evict the Pods at once, past their budgets.
        let evicts = taint.effect == "NoExecute" && !new.is_null();
        let effect = if evicts { Effect::NewServer } else { Effect::InPlace };
        (new != old).then(|| Difference {
            field: format!("taint {}:{}", taint.key, taint.effect),
            old,
            new,
            effect,
        })
    };
    new.iter().chain(removed).filter_map(difference).collect()
}
