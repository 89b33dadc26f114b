//! The size that a set returns to after a roll. It is stored with the grown size, in one patch.

use serde_json::{Value, json};

use crate::cluster::workers::set::{SURGE, Set};

/// Whoever has changed the spec since our last write may have meant its size, so that size then counts.
pub fn wanted(set: &Set) -> usize {
    let recorded = set.annotations.get(SURGE).and_then(|surge| surge.split_once('@'));
    let recorded = recorded.filter(|(_, generation)| generation.parse() == Ok(set.generation));
    recorded.and_then(|(wanted, _)| wanted.parse().ok()).unwrap_or(set.replicas).min(set.replicas)
}

/// For a patch that changes the spec, and leaves it with that many replicas.
pub fn annotations(set: &Set, replicas: usize) -> Value {
    let wanted = wanted(set);
    json!({SURGE: (replicas > wanted).then(|| format!("{wanted}@{}", set.generation + 1))})
}
