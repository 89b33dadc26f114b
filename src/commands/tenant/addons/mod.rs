//! A ClusterResourceSet and its sources.
//!
//! Cluster API applies sources in order and their keys sorted, but reorders what shares a key. So
//! each object has a numbered key of its own.

pub mod apply;
mod prepare;
pub mod stored;

use std::collections::BTreeMap;

use k8s_openapi::ByteString;
use serde_json::{Value, json};

use crate::{
    api::{
        cluster::Version,
        core::{CONFIG_MAP, SECRET},
        providers::RESOURCE_SET,
    },
    class::Installed,
    commands::manifests::Manifest,
    diagnostics::Diagnostics,
    error::Error,
    names::Labels,
    rendered::Rendered,
    yaml,
};
use prepare::Preparation;
use stored::StoredSet;

/// `oc apply` copies an object into an annotation of at most 256 KiB. The rest is for its metadata.
const APPLY_LIMIT: usize = 250 << 10;
const SOURCE_LIMIT: usize = 1 << 20;
const MOST_SOURCES: usize = 100;
/// Any other type blocks the whole set.
const SECRET_TYPE: &str = "addons.cluster.x-k8s.io/resource-set";

#[derive(Clone, Copy, PartialEq, clap::ValueEnum, serde::Serialize)]
#[value(rename_all = "PascalCase")]
pub enum Strategy {
    /// A running cluster never gets a change
    ApplyOnce,
    /// A changed manifest reaches the running clusters
    Reconcile,
}

pub struct Addons {
    pub name: String,
    pub selector: Labels,
    /// `None` is that of the set which exists, since it cannot be changed.
    pub strategy: Option<Strategy>,
    /// For the objects that name none.
    pub default_namespace: Option<String>,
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
        manifests: Vec<Manifest>,
        existing: Option<&StoredSet>,
        installed: &Installed,
        diagnostics: &mut Diagnostics,
    ) -> Result<Vec<Rendered>, Error> {
        let mut preparation = Preparation::new(&manifests, self.default_namespace.as_deref());
        let mut sources = Vec::new();
        for manifest in manifests {
            let object = preparation.prepare(&manifest);
            pack(&mut sources, &manifest, &object, diagnostics)?;
        }
        preparation.report(diagnostics);
        let mut objects: Vec<_> = sources
            .into_iter()
            .zip(1..)
            .map(|(source, n)| source.render(&source_name(&self.name, n)))
            .collect();
        let resources: Vec<_> =
            objects.iter().map(|o| json!({"kind": o.kind.name, "name": o.name})).collect();
        let kind = installed.kind(&RESOURCE_SET);
        let (Version::V1Beta1 | Version::V1Beta2) = kind.version.parse()?;
        let content = json!({"spec": {
            "clusterSelector": {"matchLabels": self.selector},
            "strategy": self.strategy.or(existing.map(StoredSet::strategy)).unwrap_or(Strategy::Reconcile),
            "resources": resources,
        }});
        objects.push(Rendered::new(kind, &self.name, content));
        Ok(objects)
    }

    /// Why a change would reach no running cluster, unless the user has asked for that.
    pub fn withholds_changes(&self, existing: Option<&StoredSet>) -> Option<String> {
        let set = existing.filter(|set| self.strategy.is_none() && set.strategy() == Strategy::ApplyOnce)?;
        Some(format!(
            "{} has the strategy ApplyOnce, so no running cluster gets a change. {} To keep that strategy, \
             add --strategy ApplyOnce.",
            set.query,
            set.how_to_replace()
        ))
    }
}

fn source_name(set: &str, number: usize) -> String {
    format!("{set}-{number}")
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

/// Adds the object to the last source, or to a new one.
fn pack(
    sources: &mut Vec<Source>,
    manifest: &Manifest,
    object: &Value,
    diagnostics: &mut Diagnostics,
) -> Result<(), Error> {
    let is_secret = manifest.kind == SECRET.name && manifest.group().is_empty();
    let text = text(object, is_secret);
    let weight = weight(&text, is_secret);
    if text.len() > SOURCE_LIMIT {
        return Err(Error::new(format!(
            "{manifest} is {} KiB, and a source holds 1024.",
            text.len().div_ceil(1024)
        )));
    } else if weight > APPLY_LIMIT {
        diagnostics.warn(format!(
            "{manifest} is too large for `oc apply`. Use --apply, or `oc apply --server-side`."
        ));
    }
    let fits = |source: &mut Source| source.is_secret == is_secret && source.weight + weight <= APPLY_LIMIT;
    let mut source = sources.pop_if(fits).unwrap_or(Source { is_secret, ..Source::default() });
    if sources.len() == MOST_SOURCES {
        return Err(Error::new(format!(
            "From {manifest} on, these manifests need more than the {MOST_SOURCES} sources that a set takes. Put \
             the Secrets next to each other, or make several sets."
        )));
    }
    source.data.insert(format!("{:04}.yaml", source.data.len() + 1), text);
    source.weight += weight;
    sources.push(source);
    Ok(())
}

/// YAML for people to read, unless its indentation makes it too large.
fn text(object: &Value, is_secret: bool) -> String {
    let compact = yaml::compact(object);
    let fits = |text: &String| weight(text, is_secret) <= APPLY_LIMIT && text.len() <= 4 * compact.len();
    let readable = fits(&compact).then(|| yaml::document(object).ok()).flatten();
    readable.filter(fits).unwrap_or(compact)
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
