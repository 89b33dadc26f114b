//! What a Cluster must know of its ClusterClass, at either API version.

use std::{
    collections::{BTreeMap, BTreeSet},
    rc::Rc,
};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::Object;

pub type ClusterClass = Object<ClassSpec, ClassStatus>;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ClassSpec {
    pub infrastructure: Part,
    pub control_plane: ControlPlane,
    pub workers: Workers,
    pub variables: Vec<Variable>,
    pub patches: Vec<Patch>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct ClassStatus {
    /// Has those that an extension defines, too.
    pub variables: Vec<KnownVariable>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct KnownVariable {
    pub name: String,
    pub definitions: Vec<Variable>,
}

lenient! {
    pub struct Part {
        #[serde(alias = "ref")]
        pub template_ref: TemplateRef,
    }

    pub struct ControlPlane {
        #[serde(alias = "ref")]
        pub template_ref: TemplateRef,
        pub machine_infrastructure: Part,
    }

    pub struct TemplateRef {
        pub api_version: String,
        pub kind: String,
        pub name: String,
    }

    pub struct Workers {
        pub machine_deployments: Vec<WorkerClass>,
        pub machine_pools: Vec<WorkerClass>,
    }

    pub struct Patch {
        pub enabled_if: String,
        pub definitions: Vec<Definition>,
        pub external: Extension,
    }

    pub struct Definition {
        pub selector: Selector,
        pub json_patches: Vec<Operation>,
    }

    pub struct Selector {
        pub kind: String,
        pub match_resources: Resources,
    }

    pub struct Resources {
        pub control_plane: bool,
        pub machine_deployment_class: Names,
    }

    pub struct Names {
        pub names: Vec<String>,
    }

    pub struct Operation {
        pub path: String,
        pub value: Value,
        pub value_from: ValueFrom,
    }

    pub struct ValueFrom {
        pub variable: String,
        /// A Go template.
        pub template: String,
    }

    pub struct Extension {
        pub discover_variables_extension: String,
    }

    pub struct WorkerClass {
        pub class: String,
        pub metadata: WorkerMetadata,
        pub bootstrap: Part,
        pub infrastructure: Part,
        /// Where v1beta1 has those three.
        pub template: WorkerTemplate,
    }

    pub struct WorkerMetadata {
        pub annotations: BTreeMap<String, String>,
    }

    pub struct WorkerTemplate {
        pub metadata: WorkerMetadata,
        pub bootstrap: Part,
        pub infrastructure: Part,
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Variable {
    pub name: String,
    pub required: bool,
    pub schema: VariableSchema,
}

#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct VariableSchema {
    #[serde(rename = "openAPIV3Schema")]
    pub root: Schema,
}

/// The keywords that we write or check. Cluster API's webhook checks the rest.
#[derive(Clone, Default, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Schema {
    pub r#type: String,
    pub description: Option<String>,
    pub default: Option<Value>,
    pub r#enum: Option<Vec<Value>>,
    pub format: Option<String>,
    pub pattern: Option<String>,
    pub minimum: Option<i64>,
    pub maximum: Option<i64>,
    pub min_length: Option<usize>,
    pub max_length: Option<usize>,
    pub min_items: Option<usize>,
    pub max_items: Option<usize>,
    pub items: Option<Rc<Schema>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub properties: BTreeMap<String, Rc<Schema>>,
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub required: BTreeSet<String>,
    pub additional_properties: Option<Rc<Schema>>,
    #[serde(rename = "x-kubernetes-preserve-unknown-fields")]
    pub preserve_unknown_fields: Option<bool>,
}

impl WorkerClass {
    /// Those of its API version.
    pub fn templates(&self) -> impl Iterator<Item = &TemplateRef> {
        let parts =
            [&self.bootstrap, &self.infrastructure, &self.template.bootstrap, &self.template.infrastructure];
        parts.into_iter().map(|part| &part.template_ref).filter(|template| !template.kind.is_empty())
    }
}
