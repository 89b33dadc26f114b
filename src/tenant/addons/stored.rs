//! A set and its sources, as the management cluster has them.

use std::{collections::BTreeMap, fmt};

use k8s_openapi::ByteString;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    Strategy,
    packing::{MOST_SOURCES, PackedSource, SET_LABEL, numbered},
};
use crate::{
    api::core::{CONFIG_MAP, SECRET},
    commands::manifests,
    k8s::{self, Kube, Query, Reader},
    object::{
        json::{at, items_at, text_at},
        rendered::hash,
    },
    tenant::{Management, api::providers::RESOURCE_SET, names::Labels},
};

/// A set's [`Revisions`], as JSON.
pub const REVISIONS: &str = "infracluster.openshift.io/source-revisions";

/// The revision of the set at which a source joined it, by `KIND/NAME`. Its first sources have none.
#[derive(Default)]
pub struct Revisions(BTreeMap<String, String>);

impl Revisions {
    pub fn annotations(&self) -> Labels {
        if self.0.is_empty() { Labels::new() } else { [(REVISIONS.into(), json!(self.0).to_string())].into() }
    }
}

pub struct StoredSet {
    pub query: Query,
    pub object: Value,
}

impl StoredSet {
    pub async fn read(management: &Management, name: &str) -> Result<Option<Self>, k8s::Error> {
        let Some((kube, namespace)) = management.place() else { return Ok(None) };
        let query = Query::named(management.installed.kind(&RESOURCE_SET), name).within(namespace);
        let object = Reader::Live(kube).get(&query).await?;
        Ok(object.map(|object| Self { query, object }))
    }

    /// Cluster API's default is ApplyOnce.
    pub fn strategy(&self) -> Strategy {
        match self.object.pointer("/spec/strategy").and_then(Value::as_str) {
            Some("Reconcile") => Strategy::Reconcile,
            _ => Strategy::ApplyOnce,
        }
    }

    pub fn revisions_annotation(&self) -> Option<&str> {
        at(&self.object, "metadata.annotations").get(REVISIONS)?.as_str()
    }

    /// Cluster API remembers the hash of a source that has left the set. If that came back as it was, as in a
    /// rollback, no cluster would get it. So a source that joins holds the set's revision, for as long as it stays.
    pub fn stamp(&self, sources: &mut [PackedSource]) -> Revisions {
        let stored = self.revisions_annotation().and_then(|json| serde_json::from_str(json).ok());
        let mut stored: BTreeMap<String, String> = stored.unwrap_or_default();
        // It is written into a manifest, so it may be nothing but what we wrote.
        stored.retain(|_, revision| {
            revision.len() == 8 && revision.bytes().all(|byte| byte.is_ascii_hexdigit())
        });
        // Each change to the list of sources raises the generation.
        let current =
            hash(&json!([at(&self.object, "metadata.uid"), at(&self.object, "metadata.generation")]));
        let mut revisions = Revisions::default();
        // No other source has changed the object of a solitary one meanwhile.
        for source in sources.iter_mut().filter(|source| !source.is_solitary) {
            let key = format!("{}/{}", source.kind.name, source.name);
            let joins = !lists(&self.object, source.kind.name, &source.name);
            if let Some(revision) = if joins { Some(current.clone()) } else { stored.remove(&key) } {
                source.stamp(&revision);
                revisions.0.insert(key, revision);
            }
        }
        revisions
    }

    /// The sources are orphaned, or the garbage collector could take those of the new set.
    pub fn how_to_replace(&self) -> String {
        format!(
            "To replace the set, run `oc -n {} delete {} {} --cascade=orphan`, and then this command with --apply. \
             The clusters keep their objects meanwhile.",
            self.query.namespace.as_deref().unwrap_or_default(),
            RESOURCE_SET.crd_name(),
            self.query.object_name()
        )
    }
}

/// Whether a ClusterResourceSet has that source.
pub fn lists(set: &Value, kind: &str, name: &str) -> bool {
    items_at(set, "spec.resources")
        .iter()
        .any(|listed| text_at(listed, "kind") == kind && text_at(listed, "name") == name)
}

/// Whatever has the name of a source, from the first to the first gap after number `least`, and the solitary ones.
///
/// Not by the set's own list, which an interrupted change has shortened already.
pub async fn sources(
    kube: &Kube,
    namespace: &str,
    set: &str,
    least: usize,
) -> Result<Vec<(Query, Value)>, k8s::Error> {
    let mut found = Vec::new();
    for number in 1..=MOST_SOURCES {
        let before = found.len();
        for kind in [CONFIG_MAP, SECRET] {
            let query = Query::named(kind, &numbered(set, number)).within(namespace);
            if let Some(source) = Reader::Live(kube).get(&query).await? {
                found.push((query, source));
            }
        }
        if found.len() == before && number > least {
            break;
        }
    }
    for kind in [CONFIG_MAP, SECRET] {
        let solitary = Query::labelled(kind.clone(), &format!("{SET_LABEL}={set}")).within(namespace);
        for source in Reader::Live(kube).list_as::<Value>(&solitary).await? {
            found.push((
                Query::named(kind.clone(), text_at(&source, "metadata.name")).within(namespace),
                source,
            ));
        }
    }
    Ok(found)
}

/// Prints as "Secret kube-system/cloud-config".
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct ManifestId {
    kind: String,
    namespace: Option<String>,
    name: String,
}

impl fmt::Display for ManifestId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { kind, name, .. } = self;
        match &self.namespace {
            Some(namespace) => write!(f, "{kind} {namespace}/{name}"),
            None => write!(f, "{kind} {name}"),
        }
    }
}

/// The manifests in those sources as JSON.
pub fn manifests_in<'a>(
    sources: impl Iterator<Item = (&'a str, &'a Value)>,
) -> BTreeMap<ManifestId, Box<str>> {
    let mut found = BTreeMap::new();
    for (kind, source) in sources {
        for (_, entry) in source.get("data").and_then(Value::as_object).into_iter().flatten() {
            let text = if kind == SECRET.name {
                ByteString::deserialize(entry).unwrap_or_default().0
            } else {
                entry.as_str().unwrap_or_default().into()
            };
            // An entry that was broken by hand counts as absent.
            for manifest in manifests::parse(kind, text).unwrap_or_default() {
                let fields = Value::from(manifest.fields());
                let namespace = at(&fields, "metadata.namespace").as_str().map(Into::into);
                found.insert(
                    ManifestId { kind: manifest.kind, namespace, name: manifest.name },
                    manifest.json,
                );
            }
        }
    }
    found
}
