//! A ClusterResourceSet and its sources.
//!
//! Cluster API applies sources in order and their keys sorted, but reorders what shares a key. So
//! each object has a numbered key of its own.

use std::collections::{BTreeMap, HashMap};

use k8s_openapi::ByteString;
use serde_json::{Value, json};

use super::{Error, Installed, Labels, Rendered, manifests::Manifest};
use crate::{
    api::{
        cluster::Version,
        core::{CONFIG_MAP, SECRET},
        providers::RESOURCE_SET,
    },
    notes::Notes,
    yaml,
};

/// `oc apply` copies an object into an annotation of at most 256 KiB. The rest is for its metadata.
const APPLY_LIMIT: usize = 250 << 10;
const SOURCE_LIMIT: usize = 1 << 20;
const MOST_SOURCES: usize = 100;
/// Any other type blocks the whole set.
const SECRET_TYPE: &str = "addons.cluster.x-k8s.io/resource-set";

/// Cluster API has no default namespace, where `kubectl` has one.
const NAMESPACED: &str = "ConfigMap ControllerRevision CronJob CSIStorageCapacity DaemonSet Deployment Endpoints \
    EndpointSlice Event HorizontalPodAutoscaler Ingress Job Lease LimitRange NetworkPolicy PersistentVolumeClaim \
    Pod PodDisruptionBudget PodTemplate ReplicaSet ReplicationController ResourceClaim ResourceClaimTemplate \
    ResourceQuota Role RoleBinding Secret Service ServiceAccount StatefulSet";
/// What ties a saved object to the cluster that it came from.
const SET_BY_A_SERVER: [&str; 7] = [
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "selfLink",
    "managedFields",
    "ownerReferences",
];

#[derive(Clone, Copy, clap::ValueEnum, serde::Serialize)]
#[value(rename_all = "PascalCase")]
pub enum Strategy {
    /// Create what is missing, once
    ApplyOnce,
    /// Patch the objects again whenever a source changes
    Reconcile,
}

pub struct Addons {
    pub name: String,
    pub selector: Labels,
    pub strategy: Strategy,
}

#[derive(Default)]
struct Source {
    is_secret: bool,
    data: BTreeMap<String, String>,
    weight: usize,
}

impl Addons {
    /// The set comes last: Cluster API skips a missing source and may still report success.
    pub fn render(
        &self,
        mut manifests: Vec<Manifest>,
        installed: &Installed,
        notes: &mut Notes,
    ) -> Result<Vec<Rendered>, Error> {
        for manifest in &mut manifests {
            make_creatable(manifest, notes);
        }
        warn_of_repeats(&manifests, notes);
        let sources = pack(&manifests, notes)?;
        if sources.len() > MOST_SOURCES {
            return Err(Error::new(format!(
                "These manifests need {} sources, and a set takes {MOST_SOURCES}. Put the Secrets next to each \
                 other, or make several sets.",
                sources.len()
            )));
        }
        let mut objects: Vec<_> = sources
            .into_iter()
            .zip(1..)
            .map(|(source, n)| source.render(&format!("{}-{n}", self.name)))
            .collect();
        let resources: Vec<_> =
            objects.iter().map(|o| json!({"kind": o.kind.name, "name": o.name})).collect();
        let kind = installed.kind(&RESOURCE_SET);
        let (Version::V1Beta1 | Version::V1Beta2) = kind.version.parse()?;
        let content = json!({"spec": {
            "clusterSelector": {"matchLabels": self.selector},
            "strategy": self.strategy,
            "resources": resources,
        }});
        objects.push(Rendered::new(kind, &self.name, content));
        Ok(objects)
    }
}

impl Source {
    fn render(self, name: &str) -> Rendered {
        if !self.is_secret {
            return Rendered::new(CONFIG_MAP, name, json!({"data": self.data}));
        }
        let data: BTreeMap<_, _> =
            self.data.into_iter().map(|(key, text)| (key, ByteString(text.into()))).collect();
        Rendered::new(SECRET, name, json!({"type": SECRET_TYPE, "data": data}))
    }
}

fn make_creatable(manifest: &mut Manifest, notes: &mut Notes) {
    let label = manifest.to_string();
    let is_built_in = !group(manifest).contains('.') || group(manifest).ends_with(".k8s.io");
    let is_service = is_built_in && manifest.kind == "Service";
    let is_namespaced = is_built_in && NAMESPACED.split_whitespace().any(|kind| kind == manifest.kind);
    let Some(Value::Object(metadata)) = manifest.fields.get_mut("metadata") else { return };
    if is_namespaced
        && metadata.get("namespace").is_none_or(|namespace| namespace.is_null() || namespace == "")
    {
        metadata.insert("namespace".into(), "default".into());
        notes.warn(format!("{label} names no namespace, so it goes into default."));
    }
    if metadata.contains_key("uid") || metadata.contains_key("resourceVersion") {
        metadata.retain(|key, _| !SET_BY_A_SERVER.contains(&key.as_str()));
        manifest.fields.remove("status");
        notes.warn(
            "Objects that were saved from a cluster lose their status, owners, uid and resourceVersion.",
        );
        if is_service
            && let Some(Value::Object(spec)) = manifest.fields.get_mut("spec")
            && spec.get("clusterIP").is_some_and(|address| address != "None")
        {
            spec.retain(|key, _| !key.starts_with("clusterIP"));
            notes.warn(format!(
                "{label} loses its clusterIP, which belongs to the cluster that it came from."
            ));
        }
    }
}

fn warn_of_repeats(manifests: &[Manifest], notes: &mut Notes) {
    let mut seen = HashMap::new();
    for manifest in manifests {
        let namespace = manifest.fields.get("metadata").and_then(|metadata| metadata.get("namespace"));
        if let Some(first) =
            seen.insert((group(manifest), &manifest.kind, namespace, &manifest.name), manifest)
        {
            notes.warn(format!("{manifest} is also in {}. Only one of the two will stand.", first.origin));
        }
    }
}

fn group(manifest: &Manifest) -> &str {
    let version = manifest.fields.get("apiVersion").and_then(Value::as_str).unwrap_or_default();
    version.split_once('/').map_or("", |(group, _)| group)
}

fn pack(manifests: &[Manifest], notes: &mut Notes) -> Result<Vec<Source>, Error> {
    let mut sources: Vec<Source> = Vec::new();
    for manifest in manifests {
        let is_secret = manifest.kind == SECRET.name && group(manifest).is_empty();
        let object = Value::Object(manifest.fields.clone());
        let readable = yaml::document(&object).ok().filter(|text| weight(text, is_secret) <= APPLY_LIMIT);
        // Without indentation, a large CRD is half the size.
        let text = readable.unwrap_or_else(|| yaml::compact(&object));
        let weight = weight(&text, is_secret);
        if text.len() > SOURCE_LIMIT {
            return Err(Error::new(format!(
                "{manifest} is {} KiB, and a source holds 1024.",
                text.len().div_ceil(1024)
            )));
        } else if weight > APPLY_LIMIT {
            notes.warn(format!(
                "{manifest} is too large for `oc apply`. Use --create or `oc apply --server-side`."
            ));
        }
        let fits =
            |source: &mut Source| source.is_secret == is_secret && source.weight + weight <= APPLY_LIMIT;
        let mut source = sources.pop_if(fits).unwrap_or(Source { is_secret, ..Source::default() });
        source.data.insert(format!("{:04}.yaml", source.data.len() + 1), text);
        source.weight += weight;
        sources.push(source);
    }
    Ok(sources)
}

/// An entry's size in `oc apply`'s annotation, where Go writes each of `<>&` in six bytes.
fn weight(text: &str, is_secret: bool) -> usize {
    const KEY: usize = 16;
    if is_secret {
        return KEY + text.len().div_ceil(3) * 4;
    }
    KEY + Value::from(text).to_string().len()
        + 5 * text.matches(['<', '>', '&', '\u{2028}', '\u{2029}']).count()
}
