//! The objects of kustomize/, which `hack/manifests` builds into shipped.jsonl.

use serde::Deserialize;
use serde_json::{Value, json};

use super::kinds;
use crate::{error::Error, k8s::Query, release::Release};

const LINES: &str = include_str!("shipped.jsonl");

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

pub struct Shipped {
    pub query: Query,
    pub object: Value,
}

pub struct Selection<'a> {
    pub platform: &'a str,
    pub release: Release,
    pub components: &'a [Component],
    pub image: &'a str,
}

impl Selection<'_> {
    /// In the order in which to apply them.
    pub fn objects(&self) -> Result<Vec<Shipped>, Error> {
        let lines = LINES.lines().map(serde_json::from_str::<Line>).collect::<Result<Vec<_>, _>>();
        let mut lines =
            lines.map_err(|error| Error::new(format!("The built-in manifests are damaged: {error}.")))?;
        lines.retain(|line| {
            line.platforms.iter().any(|platform| platform == self.platform)
                && line.component.is_none_or(|component| self.components.contains(&component))
        });
        let mut objects: Vec<Shipped> = Vec::new();
        for kind in kinds::served_by(self.release) {
            for Line { object, .. } in
                lines.iter().filter(|line| line.object.get("kind") == Some(&json!(kind.name)))
            {
                let text = |pointer| object.pointer(pointer).and_then(Value::as_str).map(String::from);
                let query = Query {
                    name: text("/metadata/name"),
                    namespace: text("/metadata/namespace"),
                    ..Query::all(kind.clone())
                };
                let mut object = object.clone();
                json_patch::merge(&mut object, &json!({"apiVersion": kind.api_version()}));
                if let Some(image) = object.pointer_mut("/spec/template/spec/containers/0/image") {
                    *image = self.image.into();
                }
                objects.retain(|earlier| earlier.query != query);
                objects.push(Shipped { query, object });
            }
        }
        Ok(objects)
    }
}
