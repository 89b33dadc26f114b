//! A class as its parts describe it, and its translation into a ClusterClass and templates.
//!
//! A variable reaches an object whole or through `quote`, never as text that is parsed again.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::{Installed, Setting, health::HealthCheck, values::Variables};
use crate::{
    api::{Kind, cluster::Version, to_json},
    object::rendered::Rendered,
    report::{diagnostics::Diagnostics, error::Error},
    tenant::api::{
        class::{Schema, Variable, VariableSchema},
        providers::CLUSTER_CLASS,
    },
};

pub const WORKER_CLASS: &str = "default-worker";
/// Stands in a template where its webhook wants a value and a patch always sets one.
pub const PATCHED: &str = "set-by-the-class";
/// On a ClusterClass. Those from before 0.2.0 lack it, and `cluster` makes up for what they do not do.
pub const REVISION_LABEL: &str = "infracluster.openshift.io/class-revision";
const SPEC: &str = "/spec/template/spec";

/// In the order of their creation.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Role {
    Infrastructure,
    ControlPlane,
    ControlPlaneMachine,
    WorkerBootstrap,
    WorkerMachine,
}

impl Role {
    fn name(self) -> &'static str {
        match self {
            Self::Infrastructure => "cluster",
            Self::ControlPlane => "control-plane",
            Self::ControlPlaneMachine => "control-plane-machine",
            Self::WorkerBootstrap => "worker-bootstrap",
            Self::WorkerMachine => "worker-machine",
        }
    }

    fn matches(self) -> Value {
        match self {
            Self::Infrastructure => json!({"infrastructureCluster": true}),
            Self::ControlPlane | Self::ControlPlaneMachine => json!({"controlPlane": true}),
            Self::WorkerBootstrap | Self::WorkerMachine => {
                json!({"machineDeploymentClass": {"names": [WORKER_CLASS]}})
            }
        }
    }
}

/// Where a patch gets its value. A variable is named by its path, with dots.
pub enum PatchValue {
    Fixed(Value),
    Variable(&'static str),
    /// This text, followed by the variable's.
    Prefixed(&'static str, &'static str),
    /// A filter for each name in the list.
    NameFilters(&'static str),
    /// A Go template that gives YAML.
    Expression(&'static str),
}

impl PatchValue {
    fn operation(&self, path: &str) -> Value {
        let from = match self {
            Self::Fixed(value) => return json!({"op": "add", "path": path, "value": value}),
            Self::Variable(name) => json!({"variable": name}),
            Self::Prefixed(text, name) => {
                json!({"template": format!("{{{{ print {text:?} .{name} | quote }}}}")})
            }
            Self::Expression(template) => json!({"template": template}),
            Self::NameFilters(name) => {
                let each = r#"{"filter": {"name": {{ quote . }} } }"#;
                json!({"template": format!("[{{{{ range .{name} }}}}{each},{{{{ end }}}}]")})
            }
        };
        json!({"op": "add", "path": path, "valueFrom": from})
    }
}

pub struct Template {
    kind: Kind,
    spec: Value,
    /// By the variables that enable them. Those that always apply come first.
    patches: BTreeMap<Vec<&'static str>, Vec<(String, PatchValue)>>,
}

impl Template {
    pub fn new(kind: Kind, spec: Value) -> Self {
        Self { kind, spec, patches: BTreeMap::new() }
    }

    /// From a variable that is required or has a default. `path` is below the template's spec.
    pub fn always(self, path: &str, variable: &'static str) -> Self {
        self.patch(None, path, PatchValue::Variable(variable))
    }

    pub fn if_set(self, path: &str, variable: &'static str) -> Self {
        self.patch(Some(variable), path, PatchValue::Variable(variable))
    }

    /// JSON Patch makes no parents, so those that the spec lacks are added first.
    pub fn patch(mut self, if_set: Option<&'static str>, path: &str, source: PatchValue) -> Self {
        let operations = self.patches.entry(Vec::from_iter(if_set)).or_default();
        for (parent, rest) in path.match_indices('/').map(|(at, _)| path.split_at(at)) {
            let pointer = format!("{SPEC}/{parent}");
            if self.spec.pointer(&format!("/{parent}")).is_none()
                && operations.iter().all(|(to, _)| *to != pointer)
            {
                operations
                    .push((pointer, PatchValue::Fixed(if rest == "/-" { json!([]) } else { json!({}) })));
            }
        }
        operations.push((format!("{SPEC}/{path}"), source));
        self
    }

    /// Comes after the patch of the first variable, which must make the parents of `path`.
    pub fn if_both(mut self, variables: [&'static str; 2], path: &str, source: PatchValue) -> Self {
        self.patches.entry(variables.into()).or_default().push((format!("{SPEC}/{path}"), source));
        self
    }

    fn render(&self, class: &str, role: Role) -> Rendered {
        let patched = self.patches.values().flatten().map(|(path, source)| {
            (path.clone(), if let PatchValue::Fixed(value) = source { value.clone() } else { Value::Null })
        });
        let template = Rendered::template(self.kind.clone(), &format!("{class}-{}", role.name()), &self.spec);
        Rendered { patched: patched.collect(), ..template }
    }

    fn class_patches(&self, role: Role) -> impl Iterator<Item = Value> {
        self.patches.iter().map(move |(if_set, operations)| {
            let operations: Vec<_> = operations.iter().map(|(path, source)| source.operation(path)).collect();
            let selector =
                json!({"apiVersion": self.kind.api_version(), "kind": self.kind.name, "matchResources": role.matches()});
            let condition = match if_set.as_slice() {
                [] => None,
                [only] => Some(format!(".{only}")),
                all => Some(format!("and .{}", all.join(" ."))),
            };
            json!({
                "name": if_set.last().map_or(role.name().into(), |variable| format!("{}/{variable}", role.name())),
                "enabledIf": condition.map(|condition| format!("{{{{ if {condition} }}}}true{{{{ end }}}}")),
                "definitions": [{"selector": selector, "jsonPatches": operations}],
            })
        })
    }
}

#[derive(Default)]
pub struct ClassBuilder {
    variables: Vec<Variable>,
    templates: BTreeMap<Role, Template>,
    /// For the workers, and for a control plane that has machines.
    pub health_check: Option<HealthCheck>,
}

impl ClassBuilder {
    pub fn required(&mut self, name: &str, root: Schema) {
        self.variables.push(Variable { name: name.into(), required: true, schema: VariableSchema { root } });
    }

    pub fn optional(&mut self, name: &str, root: Schema) {
        self.variables.push(Variable { name: name.into(), required: false, schema: VariableSchema { root } });
    }

    pub fn add(&mut self, role: Role, template: Template) {
        self.templates.insert(role, template);
    }

    pub fn set_defaults(&mut self, settings: &[Setting], diagnostics: &mut Diagnostics) -> Result<(), Error> {
        let mut defaults =
            Variables::new(&self.variables).optional().apply(Map::new(), settings, diagnostics)?;
        for variable in &mut self.variables {
            if let Some(default) = defaults.remove(&variable.name) {
                variable.schema.root.default = Some(default);
            }
        }
        Ok(())
    }

    /// The variables to which `existing` gives a default, and this class another or none.
    pub fn lost_defaults(&self, existing: &Variables) -> Vec<String> {
        let ours = Variables::new(&self.variables).defaults();
        let lost = existing.defaults().into_iter().filter(|(name, default)| ours.get(name) != Some(default));
        lost.map(|(name, _)| name).collect()
    }

    /// The templates, and then the ClusterClass.
    pub fn render(&self, name: &str, installed: &Installed) -> Result<Vec<Rendered>, Error> {
        let templates: BTreeMap<_, _> =
            self.templates.iter().map(|(&role, template)| (role, template.render(name, role))).collect();
        let kind = installed.kind(&CLUSTER_CLASS);
        let version = kind.version.parse()?;
        let key = match version {
            Version::V1Beta1 => "ref",
            Version::V1Beta2 => "templateRef",
        };
        let reference = |role| {
            let to = |to: &Rendered| json!({"apiVersion": to.kind.api_version(), "kind": to.kind.name, "name": to.name});
            templates.get(&role).map(to)
        };
        let part = |role| reference(role).map(|reference| json!({key: reference}));
        let bootstrap = part(Role::WorkerBootstrap);
        let machine = part(Role::WorkerMachine);
        let check_key = HealthCheck::field(version);
        let check = self.health_check.map(|check| check.render(version));
        let worker = match version {
            Version::V1Beta1 => json!({
                "class": WORKER_CLASS, "template": {"bootstrap": bootstrap, "infrastructure": machine}, check_key: check,
            }),
            Version::V1Beta2 => {
                json!({"class": WORKER_CLASS, "bootstrap": bootstrap, "infrastructure": machine, check_key: check})
            }
        };
        let hosts = part(Role::ControlPlaneMachine);
        let control_plane = json!({
            key: reference(Role::ControlPlane),
            check_key: hosts.as_ref().and(check),
            "machineInfrastructure": hosts,
        });
        let patches = self.templates.iter().flat_map(|(&role, template)| template.class_patches(role));
        let content = to_json(json!({"spec": {
            "infrastructure": part(Role::Infrastructure),
            "controlPlane": control_plane,
            "workers": {"machineDeployments": [worker]},
            "variables": self.variables,
            "patches": patches.collect::<Vec<_>>(),
        }}));
        let labels = [(REVISION_LABEL.into(), "2".into())].into();
        Ok(templates
            .into_values()
            .chain([Rendered { labels, ..Rendered::new(kind, name, content) }])
            .collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::tenant::api::providers::KAMAJI_TEMPLATE;

    #[test]
    fn a_templates_name_follows_its_content_and_nothing_else() {
        let name = |template: Template| template.render("c", Role::ControlPlane).name;
        let of = |spec| Template::new(KAMAJI_TEMPLATE, spec);
        assert_ne!(name(of(json!({"a": 1}))), name(of(json!({"a": 2}))));
        assert_eq!(name(of(json!({"a": 1, "b": 2}))), name(of(json!({"b": 2, "a": 1})).always("a", "v")));
    }

    #[test]
    fn missing_parents_are_added_once() {
        let template =
            Template::new(KAMAJI_TEMPLATE, json!({"a": {}})).always("a/b/c/-", "x").always("a/b/c/-", "y");
        let patched = template.render("c", Role::ControlPlane).patched;
        let patched: Vec<_> =
            patched.iter().map(|(to, value)| format!("{} {value}", &to[SPEC.len()..])).collect();
        assert_eq!(patched, ["/a/b {}", "/a/b/c []", "/a/b/c/- null", "/a/b/c/- null"]);
    }
}
