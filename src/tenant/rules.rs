//! How a Cluster, a class or a set that exists is compared with ours.

use super::{
    api::providers::{CLUSTER_CLASS, RESOURCE_SET},
    refusals::advice,
};
use crate::{
    api::{
        MANAGED_BY,
        cluster::CLUSTER,
        core::{CONFIG_MAP, SECRET},
    },
    commands::create::Rules,
    object::{
        diff::{Pairing, Path, Step},
        rendered::Rendered,
    },
};

pub const RULES: Rules = Rules { advice, how_to_change, pairing, is_filled_in_later, minds_label };

/// What Cluster API's controllers write into a Cluster's spec.
const FILLED_IN_LATER: [&str; 3] = ["controlPlaneEndpoint", "controlPlaneRef", "infrastructureRef"];

fn how_to_change(object: &Rendered, _namespace: &str) -> Option<String> {
    let (kind, name) = (object.kind.name, &object.name);
    if is_a_cluster(object) {
        Some(format!("To change it, run `cluster {name} --update` with only the flags that should change."))
    } else if kind == CLUSTER_CLASS.name {
        Some(
            "To change it, use --update in place of --create, with only the flags that should change.".into(),
        )
    } else if [RESOURCE_SET.name, CONFIG_MAP.name, SECRET.name].contains(&kind) {
        Some("To change it, use --apply in place of --create.".into())
    } else {
        None
    }
}

/// A Cluster's variables and pools have names, and their order means nothing.
pub fn pairing(path: &Path) -> Pairing {
    match fields(path).as_slice() {
        [Some("spec"), Some("topology"), Some("variables")]
        | [Some("spec"), Some("topology"), Some("workers"), Some(_)] => Pairing::ByName,
        _ => Pairing::ByPosition,
    }
}

/// `None` stands for an item of a list.
pub fn fields(path: &Path) -> Vec<Option<&str>> {
    let steps = path.0.iter();
    steps.map(|step| if let Step::Field(name) = step { Some(name.as_str()) } else { None }).collect()
}

fn is_filled_in_later(object: &Rendered, path: &Path) -> bool {
    is_a_cluster(object)
        && matches!(fields(path).as_slice(), [_, Some(field), ..] if FILLED_IN_LATER.contains(field))
}

/// A Cluster's labels choose its add-ons.
fn minds_label(object: &Rendered, key: &str) -> bool {
    is_a_cluster(object) && key != MANAGED_BY && !key.contains("cluster.x-k8s.io/")
}

fn is_a_cluster(object: &Rendered) -> bool {
    object.kind.name == CLUSTER.kind.name
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::commands::create::Comparison;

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
            let comparison =
                Comparison { object: &object, existing: &json!({"spec": stored}), rules: &RULES };
            let fields = comparison.unexplained_by(&json!({"spec": defaulted}));
            let found: Vec<_> = fields.iter().map(Path::to_string).collect();
            assert_eq!(found.join(" "), expected);
        }
    }
}
