//! A Cluster's groups of machines, and what Cluster API makes each from. It replaces a group when that changes.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::{Class, overrides_of, pools::DEPLOYMENTS, variables_of};
use crate::{
    api::class::{Operation, Patch, Resources, TemplateRef, WorkerClass},
    class::values,
    json::at,
};

/// A pool that is a MachineDeployment, or a control plane that has machines.
pub struct Group {
    /// `None` for the control plane.
    pub pool: Option<String>,
    /// With the pool's own values and the class's defaults.
    pub values: Value,
    pub version: String,
    pub failure_domain: Option<String>,
    /// `None` leaves it to the autoscaler.
    replicas: Option<u64>,
    templates: Vec<String>,
    /// What the class's patches write, by the template's kind and the path.
    patched: BTreeMap<(String, String), Value>,
}

impl Group {
    pub fn all(class: &Class, cluster: &Value) -> Vec<Self> {
        let shared = variables_of(cluster);
        let text = |object: &Value, pointer: &str| Some(object.pointer(pointer)?.as_str()?.to_owned());
        let group = |part: &Value, templates: &[&TemplateRef], is_meant: &dyn Fn(&Resources) -> bool| {
            let mut values = shared.clone();
            values.extend(overrides_of(part));
            let values = class.variables.with_defaults(&values);
            Self {
                pool: text(part, "/name"),
                version: text(cluster, "/spec/topology/version").unwrap_or_default(),
                failure_domain: text(part, "/failureDomain"),
                replicas: at(part, "replicas").as_u64(),
                templates: templates.iter().map(|template| identity(class, template)).collect(),
                patched: patched(&class.spec.patches, is_meant, &values),
                values,
            }
        };
        let mut groups = Vec::new();
        if class.has_control_plane_machines() {
            let part = cluster.pointer("/spec/topology/controlPlane").unwrap_or(&Value::Null);
            let of_class = &class.spec.control_plane;
            let templates = [&of_class.template_ref, &of_class.machine_infrastructure.template_ref];
            groups.push(group(part, &templates, &|meant| meant.control_plane));
        }
        let pools =
            cluster.pointer(&format!("/spec/topology/workers/{DEPLOYMENTS}")).and_then(Value::as_array);
        for pool in pools.into_iter().flatten() {
            let name = text(pool, "/class").unwrap_or_default();
            let of_class =
                class.spec.workers.machine_deployments.iter().filter(|worker| worker.class == name);
            let templates: Vec<_> = of_class.flat_map(WorkerClass::templates).collect();
            groups.push(group(pool, &templates, &|meant| {
                meant.machine_deployment_class.names.iter().any(|pattern| selects(pattern, &name))
            }));
        }
        groups
    }

    /// Its namesake, before or after a change.
    pub fn among<'a>(&self, others: &'a [Self]) -> Option<&'a Self> {
        others.iter().find(|group| group.pool == self.pool)
    }

    /// How many of its machines the `later` groups no longer have, in words.
    pub fn loss(&self, later: &[Self]) -> Option<String> {
        let Some(remaining) = self.among(later) else { return Some(format!("all machines of {self}")) };
        let (old, new) = self.replicas.zip(remaining.replicas).filter(|(old, new)| old > new)?;
        Some(format!("{} of the {old} machines of {self}", old - new))
    }

    /// False for a new group, which has no machines yet.
    pub fn is_replaced(&self, earlier: &[Self]) -> bool {
        self.among(earlier).is_some_and(|old| {
            old.version != self.version
                || old.failure_domain != self.failure_domain
                || old.templates != self.templates
                || old.patched != self.patched
        })
    }
}

impl std::fmt::Display for Group {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.pool {
            Some(name) => write!(f, "the pool {name}"),
            None => f.write_str("the control plane"),
        }
    }
}

/// Whether a patch of a worker class reads that variable.
pub fn workers_read(class: &Class, variable: &str) -> bool {
    let is_it = |path: &str| path.split('.').next() == Some(variable);
    class.spec.patches.iter().any(|patch| {
        let mut for_workers = patch.definitions.iter().filter(|definition| {
            !definition.selector.match_resources.machine_deployment_class.names.is_empty()
        });
        for_workers.any(|definition| {
            mentions(&patch.enabled_if).chain(definition.json_patches.iter().flat_map(reads)).any(is_it)
        })
    })
}

/// A selector's name may begin or end with a wildcard.
fn selects(pattern: &str, worker_class: &str) -> bool {
    pattern == worker_class
        || pattern.strip_prefix('*').is_some_and(|end| worker_class.ends_with(end))
        || pattern.strip_suffix('*').is_some_and(|start| worker_class.starts_with(start))
}

/// Our templates' names end in a hash of their content, which is all that Cluster API compares.
fn identity(class: &Class, template: &TemplateRef) -> String {
    let hash = template.name.rsplit('-').next().filter(|_| class.is_ours());
    hash.unwrap_or(&template.name).into()
}

/// A Go template is not run: it stands for its result, together with the values that it reads.
fn patched(
    patches: &[Patch],
    is_meant: &dyn Fn(&Resources) -> bool,
    values: &Value,
) -> BTreeMap<(String, String), Value> {
    let value = |path: &str| at(values, path).clone();
    let mut written = BTreeMap::new();
    for patch in patches {
        let conditions: Vec<_> = mentions(&patch.enabled_if).map(value).collect();
        let is_plain = is_a_test_of_presence(&patch.enabled_if);
        if is_plain && !conditions.iter().all(values::is_set) {
            continue;
        }
        for definition in patch.definitions.iter().filter(|each| is_meant(&each.selector.match_resources)) {
            for operation in &definition.json_patches {
                let inputs: Vec<_> = reads(operation).map(value).collect();
                let condition = (!is_plain).then_some(&conditions);
                let result = json!([operation.value, operation.value_from.template, inputs, condition]);
                let place = (definition.selector.kind.clone(), operation.path.clone());
                let earlier = written.remove(&place).filter(|_| !is_plain || operation.path.ends_with("/-"));
                written.insert(place, json!([earlier, result]));
            }
        }
    }
    written
}

/// No condition, or one of the two forms that our classes have.
fn is_a_test_of_presence(condition: &str) -> bool {
    let inner = condition.strip_prefix("{{ if ").and_then(|rest| rest.strip_suffix(" }}true{{ end }}"));
    let terms = inner.map(|inner| inner.strip_prefix("and ").unwrap_or(inner));
    condition.is_empty() || terms.is_some_and(|terms| terms.split(' ').all(|term| term.starts_with('.')))
}

fn reads(operation: &Operation) -> impl Iterator<Item = &str> {
    // An item of a list counts as the whole list.
    let variable = operation.value_from.variable.split('[').next().filter(|name| !name.is_empty());
    variable.into_iter().chain(mentions(&operation.value_from.template))
}

/// The paths that a Go template names, as in `.image.url`.
fn mentions(template: &str) -> impl Iterator<Item = &str> {
    let words = template.split(|c: char| !c.is_alphanumeric() && !matches!(c, '.' | '_'));
    words.filter_map(|word| word.strip_prefix('.')).filter(|path| !path.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{class::Installed, platform::classes::Design};

    fn groups(design: Design, values: &Value, overrides: &Value) -> Vec<Group> {
        let installed = Installed::default();
        let objects = design.builder(&installed).unwrap().render("c", &installed).unwrap();
        let class = Class::new("c", None, &objects.last().unwrap().json(None).to_string()).unwrap();
        let listed = |values: &Value| -> Vec<_> {
            values
                .as_object()
                .unwrap()
                .iter()
                .map(|(name, value)| json!({"name": name, "value": value}))
                .collect()
        };
        let pools = json!([
            {"name": "a", "class": "default-worker"},
            {"name": "b", "class": "default-worker", "variables": {"overrides": listed(overrides)}},
        ]);
        let topology = json!({"variables": listed(values), "workers": {DEPLOYMENTS: pools}});
        Group::all(&class, &json!({"spec": {"topology": topology}}))
    }

    #[test]
    fn only_a_value_that_reaches_a_machine_replaces_it() {
        let (cloud, hosts) = (Design::OpenStackKamaji, Design::Metal3);
        let own = json!({"worker_flavor": "gpu"});
        for (design, values, expected) in [
            (cloud, json!({"ssh_key": "k"}), "the pool a, the pool b"),
            (cloud, json!({"worker_flavor": "big"}), "the pool a"),
            (cloud, json!({"worker_flavor": "SCS-2V-4-20"}), "none"),
            (cloud, json!({"worker_root_disk": 0, "openstack_security_groups": []}), "none"),
            (cloud, json!({"worker_root_disk_in_zone": true}), "none"),
            (cloud, json!({"secret_name": "new", "certSANs": ["a"]}), "none"),
            (hosts, json!({"apiServerBindPort": 443}), "the control plane"),
            (hosts, json!({"image": {"url": "u"}}), "the control plane, the pool a, the pool b"),
        ] {
            let (before, after) = (groups(design, &json!({}), &own), groups(design, &values, &own));
            let replaced = after.iter().filter(|group| group.is_replaced(&before));
            assert_eq!(crate::message::list(replaced), expected, "{values}");
        }
    }
}
