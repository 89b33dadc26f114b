//! Packs manifests into the ConfigMaps and Secrets of a set.
//!
//! Cluster API applies sources in order and their keys sorted, but reorders what shares a key. So each
//! object has a numbered key of its own. Under Reconcile, it applies a source whole whenever the hash of its
//! values is not the one that it remembers for that kind and name.

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use serde_json::{Value, json};

use super::{Strategy, contents};
use crate::{
    api::{
        Kind,
        core::{CONFIG_MAP, SECRET},
    },
    commands::manifests::Manifest,
    object::{
        json::at,
        rendered::{Rendered, hash},
    },
    report::{diagnostics::Diagnostics, error::Error},
    yaml,
};

/// `oc apply` copies an object into an annotation of at most 256 KiB. The rest is for its metadata.
const APPLY_LIMIT: usize = 250 << 10;
pub const SOURCE_LIMIT: usize = 1 << 20;
pub const MOST_SOURCES: usize = 100;
/// Any other type blocks the whole set.
const SECRET_TYPE: &str = "addons.cluster.x-k8s.io/resource-set";
/// Has the set's name, on the sources that have no number to be found by.
pub const SET_LABEL: &str = "infracluster.openshift.io/resource-set";

pub struct Packer<'a> {
    set: &'a str,
    strategy: Strategy,
    pub sources: Vec<PackedSource>,
}

pub struct PackedSource {
    pub kind: Kind,
    pub name: String,
    /// It has one object that cannot be patched, and is named after that. So no other change has it applied again.
    pub is_solitary: bool,
    entries: Vec<String>,
    weight: usize,
}

pub fn numbered(set: &str, number: usize) -> String {
    format!("{set}-{number}")
}

impl<'a> Packer<'a> {
    pub fn new(set: &'a str, strategy: Strategy) -> Self {
        Self { set, strategy, sources: Vec::new() }
    }

    /// `object` is the manifest as it is to be applied.
    pub fn add(
        &mut self,
        manifest: &Manifest,
        object: &Value,
        diagnostics: &mut Diagnostics,
    ) -> Result<(), Error> {
        let kind = if contents::is_or_holds_a_secret(manifest, object) { SECRET } else { CONFIG_MAP };
        let (text, weight) = entry(object, compact(manifest, object)?, &kind);
        if weight > APPLY_LIMIT {
            diagnostics.warn(format!(
                "{manifest} is too large for `oc apply`. Use --apply, or `oc apply --server-side`."
            ));
        }
        let is_solitary = self.strategy == Strategy::Reconcile && contents::is_unpatchable(manifest);
        let has_room = |last: &mut PackedSource| {
            !is_solitary && !last.is_solitary && last.kind == kind && last.weight + weight <= APPLY_LIMIT
        };
        let mut source = self.sources.pop_if(has_room).unwrap_or_else(|| {
            let name = if is_solitary { self.name_after(manifest, object) } else { self.next_number() };
            PackedSource { kind, name, is_solitary, entries: Vec::new(), weight: 0 }
        });
        // Of an object that is given twice, the later stands.
        self.sources.retain(|earlier| earlier.name != source.name);
        if self.sources.len() == MOST_SOURCES {
            return Err(Error::new(format!(
                "From {manifest} on, these manifests need more than the {MOST_SOURCES} sources that a set takes. Put \
                 the Secrets next to each other, or make several sets."
            )));
        }
        source.entries.push(text);
        source.weight += weight;
        self.sources.push(source);
        Ok(())
    }

    fn next_number(&self) -> String {
        numbered(self.set, self.sources.iter().filter(|source| !source.is_solitary).count() + 1)
    }

    fn name_after(&self, manifest: &Manifest, object: &Value) -> String {
        let identity = hash(&json!([at(object, "metadata.namespace"), manifest.name]));
        format!("{}-{}-{identity}", self.set, manifest.kind.to_lowercase())
    }
}

impl PackedSource {
    /// Changes the source's hash, and none of its objects.
    pub fn stamp(&mut self, revision: &str) {
        if let Some(first) = self.entries.first_mut() {
            first.insert_str(0, &format!("# revision: {revision}\n"));
        }
    }

    pub fn render(self, set: &str) -> Rendered {
        let entries = self.entries.into_iter().zip(1..).map(|(text, n)| (format!("{n:04}.yaml"), text));
        let content = if self.kind == SECRET {
            let data: BTreeMap<_, _> = entries.map(|(key, text)| (key, ByteString(text.into()))).collect();
            json!({"type": SECRET_TYPE, "data": data})
        } else {
            json!({"data": entries.collect::<BTreeMap<_, _>>()})
        };
        let mut source = Rendered::new(self.kind, &self.name, content);
        if self.is_solitary {
            source.labels.insert(SET_LABEL.into(), set.into());
        }
        source
    }
}

/// The shortest text of an object, unless no source can hold even that.
pub fn compact(manifest: &Manifest, object: &Value) -> Result<String, Error> {
    let text = yaml::compact(object);
    if text.len() > SOURCE_LIMIT {
        let size = text.len().div_ceil(1024);
        return Err(Error::new(format!("{manifest} is {size} KiB, and a source holds 1024.")));
    }
    Ok(text)
}

/// YAML for people to read, unless its indentation makes it too large. With its weight.
fn entry(object: &Value, compact: String, source: &Kind) -> (String, usize) {
    let compact_weight = weight(&compact, source);
    if compact_weight <= APPLY_LIMIT
        && let Ok(readable) = yaml::document(object)
        && readable.len() <= 4 * compact.len()
    {
        let readable_weight = weight(&readable, source);
        if readable_weight <= APPLY_LIMIT {
            return (readable, readable_weight);
        }
    }
    (compact, compact_weight)
}

/// An entry's size in `oc apply`'s annotation, where Go writes each of `<>&` in six bytes.
fn weight(text: &str, source: &Kind) -> usize {
    const KEY: usize = 16;
    if *source == SECRET {
        return KEY + text.len().div_ceil(3) * 4;
    }
    KEY + Value::from(text).to_string().len()
        + 5 * text.matches(['<', '>', '&', '\u{2028}', '\u{2029}']).count()
}
