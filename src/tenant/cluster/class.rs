//! The class that a Cluster is made from, whoever wrote it.

use serde_json::Value;

use crate::{
    NAME,
    api::{MANAGED_BY, Metadata},
    report::error::Error,
    tenant::{
        api::{
            class::{ClassSpec, ClusterClass, Schema, TemplateRef, Variable, WorkerClass},
            providers::{KAMAJI_TEMPLATE, KUBEADM_CONTROL_PLANE_TEMPLATE, METAL3_CLUSTER_TEMPLATE, kamaji},
        },
        designs::Design,
        parts::{builder::REVISION_LABEL, validation, values::Variables},
    },
    text::message,
};

pub struct Class {
    pub name: String,
    /// `None` is the Cluster's own.
    pub namespace: Option<String>,
    pub spec: ClassSpec,
    pub variables: Variables,
    pub author: Author,
}

/// What a variable's name means is known only in our own classes.
#[derive(Clone, Copy, PartialEq)]
pub enum Author {
    Us,
    /// Before 0.2.0, with no revision.
    UsEarlier,
    Others,
}

impl Class {
    pub fn new(name: &str, namespace: Option<String>, json: &str) -> Result<Self, Error> {
        let ClusterClass { metadata, mut spec, status } = serde_json::from_str(json)
            .map_err(|error| Error::new(format!("The ClusterClass {name} is malformed: {error}.")))?;
        let author = match metadata.label(MANAGED_BY) {
            _ if metadata.label(REVISION_LABEL).is_some() => Author::Us,
            Some(manager) if manager == NAME => Author::UsEarlier,
            _ => Author::Others,
        };
        // Only the status has the variables that an extension defines. The spec's own come later, and win.
        let is_open = status.variables.is_empty()
            && spec.patches.iter().any(|patch| !patch.external.discover_variables_extension.is_empty());
        let known = status
            .variables
            .into_iter()
            .filter_map(|known| Some(Variable { name: known.name, ..known.definitions.into_iter().next()? }));
        let variables = Variables::new(&known.chain(spec.variables.drain(..)).collect::<Vec<_>>());
        let variables = if is_open { variables.open() } else { variables };
        Ok(Self { name: name.into(), namespace, spec, variables, author })
    }

    pub fn templates(&self) -> impl Iterator<Item = &TemplateRef> {
        let ClassSpec { infrastructure, control_plane, workers, .. } = &self.spec;
        let workers =
            workers.machine_deployments.iter().chain(&workers.machine_pools).flat_map(WorkerClass::templates);
        workers.chain([
            &infrastructure.template_ref,
            &control_plane.machine_infrastructure.template_ref,
            &control_plane.template_ref,
        ])
    }

    /// Whether an extension may define variables that we cannot see.
    pub fn has_hidden_variables(&self) -> bool {
        self.variables.schema().preserve_unknown_fields.is_some()
    }

    /// Each variable and each of its fields, by the path that `--set` takes.
    pub fn list_variables(&self) -> Vec<Listed> {
        let mut listed = Vec::new();
        list(self.variables.schema(), "", &mut listed);
        listed
    }

    pub fn is_ours(&self) -> bool {
        self.author != Author::Others
    }

    /// `None` unless it is ours, and still has the templates' kinds that we gave it.
    pub fn design(&self) -> Option<Design> {
        let kinds = (
            self.spec.infrastructure.template_ref.kind.as_str(),
            self.spec.control_plane.template_ref.kind.as_str(),
        );
        Design::ALL.into_iter().find(|design| self.is_ours() && design.kinds() == kinds)
    }

    pub fn has_kamaji(&self) -> bool {
        self.spec.control_plane.template_ref.kind == KAMAJI_TEMPLATE.name
    }

    pub fn has_kamaji_v1alpha1(&self) -> bool {
        let api_version = &self.spec.control_plane.template_ref.api_version;
        match api_version.rsplit('/').next().unwrap_or_default().parse() {
            Ok(kamaji::Version::V1Alpha1) => self.has_kamaji(),
            Ok(kamaji::Version::V1Alpha2) | Err(_) => false,
        }
    }

    pub fn has_kubeadm(&self) -> bool {
        self.spec.control_plane.template_ref.kind == KUBEADM_CONTROL_PLANE_TEMPLATE.name
    }

    pub fn has_control_plane_machines(&self) -> bool {
        !self.spec.control_plane.machine_infrastructure.template_ref.kind.is_empty()
    }

    /// A control plane that a cloud manages has none, and its provider refuses the field.
    pub fn has_control_plane_replicas(&self) -> bool {
        let kind = &self.spec.control_plane.template_ref.kind;
        !kind.contains("ManagedControlPlane") && !kind.starts_with("ROSA")
    }

    pub fn is_our_metal3(&self) -> bool {
        self.is_ours() && self.spec.infrastructure.template_ref.kind == METAL3_CLUSTER_TEMPLATE.name
    }
}

#[derive(serde::Serialize)]
pub struct Listed {
    pub name: String,
    pub r#type: String,
    /// For a field: if its object is set.
    pub required: bool,
    pub default: Option<Value>,
    pub description: String,
}

fn list(object: &Schema, path: &str, listed: &mut Vec<Listed>) {
    for (name, schema) in &object.properties {
        let path = validation::join(path, &message::line(name, 100));
        listed.push(Listed {
            name: path.clone(),
            r#type: type_name(schema),
            required: object.required.contains(name) && schema.default.is_none(),
            default: schema.default.clone(),
            description: message::line(schema.description.as_deref().unwrap_or_default(), 500),
        });
        // Longer paths are of no use, and together they would outgrow the class.
        if path.len() < 200 {
            list(schema, &path, listed);
        }
    }
}

fn type_name(schema: &Schema) -> String {
    match (&schema.r#enum, &schema.items, &schema.additional_properties) {
        (Some(allowed), ..) => format!("one of {}", message::list(allowed)),
        (_, Some(items), _) => format!("list of {}", type_name(items)),
        (.., Some(values)) => format!("map of {}", type_name(values)),
        _ if schema.r#type.is_empty() => "any".into(),
        _ => schema.r#type.clone(),
    }
}
