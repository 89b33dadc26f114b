//! A field in which a changed class or Cluster differs. Its path decides whether its value may be shown.

use std::fmt;

use serde_json::Value;

use super::{
    parts::health::HealthCheck,
    rules::{self, fields},
};
use crate::{
    api::cluster::Version,
    object::diff::{self, Pairing, Path, Step},
};

/// The lists of variables in a class, a Cluster and a pool.
const VARIABLE_LISTS: [&str; 2] = ["variables", "overrides"];
/// A file or a command may hold a password. kubeadm's fields have these words in their names, and so have ours.
const SECRET_WORDS: [&str; 2] = ["Files", "Commands"];

/// Not `Debug`: it may hold a password.
pub struct Change {
    path: Path,
    old: Value,
    new: Value,
    /// In another class, any variable may hold a password.
    class_is_ours: bool,
}

pub fn between(old: &Value, new: &Value, class_is_ours: bool) -> Vec<Change> {
    let found = diff::between(new, old, pairing).into_iter();
    found
        .map(|each| Change {
            path: each.path,
            old: each.existing.clone(),
            new: each.desired.clone(),
            class_is_ours,
        })
        .collect()
}

fn pairing(path: &Path) -> Pairing {
    match fields(path).as_slice() {
        [Some("spec"), Some("variables" | "patches")] | [.., Some("overrides")] => Pairing::ByName,
        _ => rules::pairing(path),
    }
}

impl Change {
    pub fn is_of_a_health_check(&self) -> bool {
        let names = [Version::V1Beta1, Version::V1Beta2].map(HealthCheck::field);
        let is_one = |path: &Path| fields(path).iter().flatten().any(|field| names.contains(field));
        [&self.old, &self.new].into_iter().any(|value| any_path(&mut self.path.clone(), value, &is_one))
    }

    /// A class's patch, or a whole variable of it.
    fn is_of_a_definition(&self) -> bool {
        matches!(
            fields(&self.path).as_slice(),
            [Some("spec"), Some("patches"), None, ..] | [Some("spec"), Some("variables"), None]
        )
    }

    fn is_secret(&self, path: &Path) -> bool {
        let mut from_the_list =
            path.0.iter().skip_while(|step| !VARIABLE_LISTS.iter().any(|list| is_field(step, list)));
        from_the_list.any(|step| match step {
            Step::Item(_) if !self.class_is_ours => true,
            Step::Field(name) | Step::Item(name) => SECRET_WORDS.iter().any(|word| name.contains(word)),
        })
    }

    fn show(&self, value: &Value) -> String {
        if value.is_null() {
            "unset".into()
        } else if any_path(&mut self.path.clone(), value, &|path| self.is_secret(path)) {
            "(not shown)".into()
        } else {
            value.to_string()
        }
    }

    /// Without the two fields that wrap each variable's schema.
    fn short_path(&self) -> Path {
        match self.path.0.as_slice() {
            [spec, list, variable, schema, root, rest @ ..]
                if is_field(schema, "schema") && is_field(root, "openAPIV3Schema") =>
            {
                Path([spec, list, variable].into_iter().chain(rest).cloned().collect())
            }
            _ => self.path.clone(),
        }
    }
}

impl fmt::Display for Change {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = self.short_path();
        if self.is_of_a_definition() {
            write!(f, "{path}: {}", if self.old.is_null() { "added" } else { "brought up to date" })
        } else {
            write!(f, "{path}: {} -> {}", self.show(&self.old), self.show(&self.new))
        }
    }
}

fn is_field(step: &Step, name: &str) -> bool {
    matches!(step, Step::Field(field) if field == name)
}

/// Whether `test` holds for the path of `value`, or of anything in it.
fn any_path(path: &mut Path, value: &Value, test: &dyn Fn(&Path) -> bool) -> bool {
    let inner: Vec<_> = match value {
        Value::Object(fields) => {
            fields.iter().map(|(name, field)| (Step::Field(name.clone()), field)).collect()
        }
        Value::Array(items) => {
            items.iter().enumerate().map(|(n, item)| (Step::item(item, n), item)).collect()
        }
        _ => Vec::new(),
    };
    test(path)
        || inner.into_iter().any(|(step, value)| {
            path.0.push(step);
            let holds = any_path(path, value, test);
            path.0.pop();
            holds
        })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn change(topology: &Value, class_is_ours: bool) -> Change {
        let old = json!({"spec": {"topology": {"variables": []}}});
        let mut new = old.clone();
        json_patch::merge(&mut new, &json!({"spec": {"topology": topology}}));
        between(&old, &new, class_is_ours).remove(0)
    }

    #[test]
    fn the_path_decides_what_is_shown_and_the_value_does_not() {
        let variable = |name: &str, value: Value| json!([{"name": name, "value": value}]);
        let shared = |name, value| json!({"variables": variable(name, value)});
        let of_a_pool = |name| {
            let pool = json!({"name": "p", "variables": {"overrides": variable(name, json!("a"))}});
            json!({"workers": {"machineDeployments": [pool]}})
        };
        for (topology, class_is_ours, is_shown) in [
            (shared("ssh_key", json!("Files and Commands")), true, true),
            (shared("ssh_key", json!("a")), false, false),
            (shared("controlPlaneFiles", json!([{"content": "a"}])), true, false),
            (shared("added", json!({"postCommands": ["a"]})), true, false),
            (of_a_pool("ssh_key"), true, true),
            (of_a_pool("ssh_key"), false, false),
            (of_a_pool("preKubeadmCommands"), true, false),
            (json!({"version": "overrides"}), false, true),
        ] {
            let line = change(&topology, class_is_ours).to_string();
            assert_eq!(!line.ends_with("(not shown)"), is_shown, "{topology}");
        }
    }

    #[test]
    fn a_health_check_is_known_by_its_field() {
        assert!(
            change(&json!({"controlPlane": {"healthCheck": {"enabled": false}}}), true)
                .is_of_a_health_check()
        );
        assert!(
            !change(&json!({"variables": [{"name": "a", "value": "healthCheck"}]}), true)
                .is_of_a_health_check()
        );
    }
}
