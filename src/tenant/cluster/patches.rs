//! What a class's patches write into the templates of a group of machines.
//!
//! A Go template is not run. It stands for its result, together with the values that it reads.

use std::collections::BTreeMap;

use serde_json::Value;

use super::go_template::{Condition, paths_in};
use crate::{
    object::json::at,
    tenant::{
        api::class::{Definition, Operation, Patch},
        parts::values,
    },
};

/// Whose templates are patched.
#[derive(Clone, Copy)]
pub enum Target<'a> {
    ControlPlane,
    WorkerClass(&'a str),
}

/// Two that are equal give equal templates.
#[derive(PartialEq)]
pub struct Patched(BTreeMap<Place, Vec<Write>>);

#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Place {
    template_kind: String,
    path: String,
}

#[derive(PartialEq)]
struct Write {
    fixed: Value,
    go_template: String,
    inputs: Vec<Value>,
    /// What its condition reads, if we cannot tell whether that holds.
    uncertain_on: Option<Vec<Value>>,
}

impl Patched {
    pub fn new(patches: &[Patch], target: Target<'_>, values: &Value) -> Self {
        let value = |path: &str| at(values, path).clone();
        let mut written = BTreeMap::<Place, Vec<Write>>::new();
        for patch in patches {
            let uncertain_on = match Condition::parse(&patch.enabled_if) {
                Condition::AllSet(paths) if paths.iter().all(|path| values::is_set(at(values, path))) => None,
                Condition::AllSet(_) => continue,
                Condition::Opaque(paths) => Some(paths.into_iter().map(value).collect::<Vec<_>>()),
            };
            for definition in patch.definitions.iter().filter(|definition| target.is_selected_by(definition))
            {
                for operation in &definition.json_patches {
                    let place = Place {
                        template_kind: definition.selector.kind.clone(),
                        path: operation.path.clone(),
                    };
                    let writes = written.entry(place).or_default();
                    let appends = operation.path.ends_with("/-");
                    if uncertain_on.is_none() && !appends {
                        writes.clear();
                    }
                    writes.push(Write {
                        fixed: operation.value.clone(),
                        go_template: operation.value_from.template.clone(),
                        inputs: paths_read_by(operation).map(value).collect(),
                        uncertain_on: uncertain_on.clone(),
                    });
                }
            }
        }
        Self(written)
    }
}

impl Target<'_> {
    fn is_selected_by(self, definition: &Definition) -> bool {
        let selected = &definition.selector.match_resources;
        match self {
            Self::ControlPlane => selected.control_plane,
            Self::WorkerClass(name) => {
                selected.machine_deployment_class.names.iter().any(|pattern| fits(pattern, name))
            }
        }
    }
}

/// A selector's name may begin or end with a wildcard.
fn fits(pattern: &str, worker_class: &str) -> bool {
    pattern == worker_class
        || pattern.strip_prefix('*').is_some_and(|end| worker_class.ends_with(end))
        || pattern.strip_suffix('*').is_some_and(|start| worker_class.starts_with(start))
}

/// Whether a patch of a worker class reads that variable.
pub fn workers_read(patches: &[Patch], variable: &str) -> bool {
    let is_for_workers = |definition: &&Definition| {
        !definition.selector.match_resources.machine_deployment_class.names.is_empty()
    };
    let mut paths = Vec::new();
    for patch in patches {
        for definition in patch.definitions.iter().filter(is_for_workers) {
            paths.extend(paths_in(&patch.enabled_if));
            paths.extend(definition.json_patches.iter().flat_map(paths_read_by));
        }
    }
    paths.iter().any(|path| path.split('.').next() == Some(variable))
}

fn paths_read_by(operation: &Operation) -> impl Iterator<Item = &str> {
    // An item of a list counts as the whole list.
    let variable = operation.value_from.variable.split('[').next().filter(|name| !name.is_empty());
    variable.into_iter().chain(paths_in(&operation.value_from.template))
}
