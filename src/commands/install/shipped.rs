//! The objects of kustomize/, which `hack/manifests` builds into shipped.jsonl.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    kinds,
    version::{self, Target},
};
use crate::{
    api::{core::DEPLOYMENT, release::Release},
    k8s::Query,
    report::error::Error,
};

const LINES: &str = include_str!("shipped.jsonl");
/// The kind, namespace and name of what only earlier releases shipped.
const RETIRED: [(&str, &str, &str); 2] = [
    ("Role", "kube-system", "infracluster-controller-vsphere"),
    ("RoleBinding", "kube-system", "infracluster-controller-vsphere"),
];
/// Of a ClusterRole and its binding.
pub const DRAIN_RIGHTS: &str = "infracluster-controller-drain";
/// Of an admission policy and its binding.
pub const PLACEHOLDER_GUARD: &str = "infracluster-controller-keep-placeholder";
/// Before it, Cluster API's account may do everything.
const FIRST_WITHOUT_DRAIN_RIGHTS: Release = Release::new(4, 23);

#[derive(Clone, Copy, PartialEq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Component {
    Standby,
    StatusJob,
}

#[derive(Deserialize)]
struct Line {
    platforms: Vec<String>,
    /// The one that adds this object, or changes it.
    component: Option<Component>,
    object: Value,
}

/// What names an object at any API version.
pub struct Identity {
    kind: String,
    namespace: Option<String>,
    name: Option<String>,
}

impl Identity {
    fn of(object: &Value) -> Self {
        let text = |pointer| object.pointer(pointer).and_then(Value::as_str).map(String::from);
        Self {
            kind: text("/kind").unwrap_or_default(),
            namespace: text("/metadata/namespace"),
            name: text("/metadata/name"),
        }
    }

    pub fn is(&self, query: &Query) -> bool {
        self.kind == query.kind.name && self.namespace == query.namespace && self.name == query.name
    }
}

/// On any platform, and with any component.
pub fn by_any_release() -> Result<Vec<Identity>, Error> {
    let retired = RETIRED.map(|(kind, namespace, name)| Identity {
        kind: kind.into(),
        namespace: Some(namespace.into()),
        name: Some(name.into()),
    });
    Ok(lines()?.iter().map(|line| Identity::of(&line.object)).chain(retired).collect())
}

fn lines() -> Result<Vec<Line>, Error> {
    let lines: Result<_, _> = LINES.lines().map(serde_json::from_str).collect();
    lines.map_err(|error| Error::new(format!("The built-in manifests are damaged: {error}.")))
}

pub struct Shipped {
    pub query: Query,
    pub object: Value,
}

pub struct Selection<'a> {
    pub platform: &'a str,
    pub release: Release,
    pub components: &'a [Component],
    pub target: &'a Target,
}

impl Selection<'_> {
    /// In the order in which to apply them.
    pub fn objects(&self) -> Result<Vec<Shipped>, Error> {
        let mut lines = lines()?;
        lines.retain(|line| {
            line.platforms.iter().any(|platform| platform == self.platform)
                && line.component.is_none_or(|component| self.components.contains(&component))
        });
        let mut objects: Vec<Shipped> = Vec::new();
        for kind in kinds::served_by(self.release) {
            for Line { object, .. } in
                lines.iter().filter(|line| line.object.get("kind") == Some(&json!(kind.name)))
            {
                let Identity { namespace, name, .. } = Identity::of(object);
                let query = Query { namespace, name, ..Query::all(kind.clone()) };
                if query.object_name() == DRAIN_RIGHTS && self.release < FIRST_WITHOUT_DRAIN_RIGHTS {
                    continue;
                }
                let mut object = object.clone();
                json_patch::merge(&mut object, &json!({"apiVersion": kind.api_version()}));
                if let Some(image) = object.pointer_mut("/spec/template/spec/containers/0/image") {
                    *image = self.target.image.as_str().into();
                }
                if kind == DEPLOYMENT {
                    let labels = json!({version::LABEL: self.target.version.to_string()});
                    json_patch::merge(&mut object, &json!({"metadata": {"labels": labels}}));
                }
                objects.retain(|earlier| earlier.query != query);
                objects.push(Shipped { query, object });
            }
        }
        Ok(objects)
    }
}
