//! A Cluster's groups of machines, and what Cluster API makes each from. It replaces a group when that changes.

use std::fmt;

use serde_json::Value;

use super::{
    Class,
    patches::{Patched, Target},
    values_in, variables_of,
};
use crate::tenant::api::{
    class::{TemplateRef, WorkerClass},
    cluster::{Cluster, Part},
};

#[derive(Clone, Debug, PartialEq)]
pub enum GroupName {
    ControlPlane,
    Pool(String),
}

/// A pool that is a MachineDeployment, or a control plane that has machines.
pub struct Group {
    pub name: GroupName,
    /// With the pool's own values and the class's defaults.
    pub values: Value,
    pub version: String,
    pub failure_domain: Option<String>,
    /// `None` leaves it to the autoscaler.
    replicas: Option<u64>,
    templates: Vec<String>,
    patched: Patched,
}

impl Group {
    pub fn all(class: &Class, cluster: &Cluster) -> Vec<Self> {
        let topology = &cluster.spec.topology;
        let mut groups = Vec::new();
        if class.has_control_plane_machines() {
            let part = topology.control_plane.clone().unwrap_or_default();
            groups.push(Self::new(class, cluster, &part, Target::ControlPlane));
        }
        for pool in &topology.workers.machine_deployments {
            let target = Target::WorkerClass(pool.class.as_deref().unwrap_or_default());
            groups.push(Self::new(class, cluster, pool, target));
        }
        groups
    }

    fn new(class: &Class, cluster: &Cluster, part: &Part, target: Target<'_>) -> Self {
        let mut values = variables_of(cluster);
        values.extend(values_in(part.overrides()));
        let values = class.variables.with_defaults(&values);
        Self {
            name: match target {
                Target::ControlPlane => GroupName::ControlPlane,
                Target::WorkerClass(_) => GroupName::Pool(part.name().into()),
            },
            version: cluster.spec.topology.version.clone().unwrap_or_default(),
            failure_domain: part.failure_domain.clone(),
            replicas: part.replicas,
            templates: templates(class, target)
                .into_iter()
                .map(|template| identity(class, template))
                .collect(),
            patched: Patched::new(&class.spec.patches, target, &values),
            values,
        }
    }

    pub fn pool(&self) -> Option<&str> {
        match &self.name {
            GroupName::ControlPlane => None,
            GroupName::Pool(name) => Some(name),
        }
    }

    /// Its namesake, before or after a change.
    pub fn among<'a>(&self, others: &'a [Self]) -> Option<&'a Self> {
        others.iter().find(|group| group.name == self.name)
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

impl fmt::Display for Group {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.name.fmt(f)
    }
}

impl fmt::Display for GroupName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::ControlPlane => f.write_str("the control plane"),
            Self::Pool(name) => write!(f, "the pool {name}"),
        }
    }
}

fn templates<'a>(class: &'a Class, target: Target<'_>) -> Vec<&'a TemplateRef> {
    match target {
        Target::ControlPlane => {
            let control_plane = &class.spec.control_plane;
            vec![&control_plane.template_ref, &control_plane.machine_infrastructure.template_ref]
        }
        Target::WorkerClass(name) => {
            let workers = class.spec.workers.machine_deployments.iter();
            workers.filter(|worker| worker.class == name).flat_map(WorkerClass::templates).collect()
        }
    }
}

/// Our templates' names end in a hash of their content, which is all that Cluster API compares.
fn identity(class: &Class, template: &TemplateRef) -> String {
    let hash = template.name.rsplit('-').next().filter(|_| class.is_ours());
    hash.unwrap_or(&template.name).into()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::tenant::{designs::Design, parts::Installed};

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
        let topology = json!({"variables": listed(values), "workers": {"machineDeployments": pools}});
        Group::all(&class, &serde_json::from_value(json!({"spec": {"topology": topology}})).unwrap())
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
            assert_eq!(crate::text::message::list(replaced), expected, "{values}");
        }
    }
}
