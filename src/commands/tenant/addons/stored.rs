//! A set and its sources, as the management cluster has them.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use serde::Deserialize;
use serde_json::Value;

use super::{MOST_SOURCES, Strategy, source_name};
use crate::{
    api::{
        core::{CONFIG_MAP, SECRET},
        providers::RESOURCE_SET,
    },
    commands::{manifests, tenant::Management},
    k8s::{self, Kube, Query, Reader},
};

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

/// Whatever has the name of a source, from the first to the first gap after number `least`.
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
            let query = Query::named(kind, &source_name(set, number)).within(namespace);
            if let Some(source) = Reader::Live(kube).get(&query).await? {
                found.push((query, source));
            }
        }
        if found.len() == before && number > least {
            break;
        }
    }
    Ok(found)
}

/// The manifests in those sources as JSON, by words such as "Secret kube-system/cloud-config".
pub fn manifests_in<'a>(sources: impl Iterator<Item = (&'a str, &'a Value)>) -> BTreeMap<String, Box<str>> {
    let mut found = BTreeMap::new();
    for (kind, source) in sources {
        for (_, entry) in source.get("data").and_then(Value::as_object).into_iter().flatten() {
            let text = if kind == SECRET.name {
                ByteString::deserialize(entry).unwrap_or_default().0
            } else {
                entry.as_str().unwrap_or_default().into()
            };
            // An entry that was broken by hand counts as absent.
            for manifest in manifests::parse(kind, &text).unwrap_or_default() {
                let fields = Value::from(manifest.fields());
                let namespace = fields.pointer("/metadata/namespace").and_then(Value::as_str);
                let place = namespace.map(|namespace| format!("{namespace}/")).unwrap_or_default();
                found.insert(format!("{} {place}{}", manifest.kind, manifest.name), manifest.json);
            }
        }
    }
    found
}
