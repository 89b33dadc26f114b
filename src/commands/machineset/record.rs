//! What a copy remembers in its annotations, so that a later command repeats the earlier choices.

use serde::Deserialize;
use serde_json::{Value, json};

use super::source::Source;
use crate::{
    cluster::workers::set::Set,
    error::Error,
    message,
    names::Labels,
    rendered::{self, Rendered},
};

const SOURCE: &str = "infracluster.openshift.io/source";
const SOURCE_HASH: &str = "infracluster.openshift.io/source-hash";
const IGNORE: &str = "infracluster.openshift.io/ignore";
/// The labels and annotations of its Machines that came from the source. A roll removes no others.
const COPIED_KEYS: &str = "infracluster.openshift.io/copied-keys";
const FIRST_PLACEMENT: &str = "infracluster.openshift.io/first-placement";
/// The template's API version, and whether it has the cloud's ids. Either changes its name, and not the server.
const RENDERING: &str = "infracluster.openshift.io/rendering";
pub const ALL: [&str; 6] = [RENDERING, SOURCE, SOURCE_HASH, IGNORE, COPIED_KEYS, FIRST_PLACEMENT];

pub fn usual_name(source: &str) -> String {
    format!("{source}-capi")
}

/// A set that records no source is known by its name.
pub fn is_a_copy(set: &Set, source: &str) -> bool {
    set.is_ours && set.annotations.get(SOURCE).map_or(set.name == usual_name(source), |own| own == source)
}

/// The name of the source's copy, where `--name` gives none.
pub fn name_of_the_copy(source: &str, sets: &[Set]) -> Result<String, Error> {
    let usual = usual_name(source);
    let copies: Vec<_> = sets.iter().filter(|set| is_a_copy(set, source)).map(|set| &set.name).collect();
    match copies.as_slice() {
        [only] => Ok((*only).clone()),
        all if all.is_empty() || all.contains(&&usual) => Ok(usual),
        all => Err(Error::new(format!(
            "{source} has several copies: {}. Choose one with --name.",
            message::list(all)
        ))),
    }
}

/// Fails unless `machineset` made the set, and from this source as far as is known.
pub fn check_is_a_copy(set: &Set, source: &str) -> Result<(), Error> {
    let name = &set.name;
    match set.annotations.get(SOURCE) {
        _ if !set.is_ours => Err(Error::new(not_ours(name))),
        Some(own) if own != source => {
            Err(Error::new(format!("MachineSet {name} is a copy of {own}, and not of {source}.")))
        }
        Some(_) | None => Ok(()),
    }
}

pub fn not_ours(set: &str) -> String {
    format!("MachineSet {set} was not made by machineset, which leaves it alone.")
}

pub fn ignored(set: &Set) -> Vec<String> {
    split(set, IGNORE).map(Into::into).collect()
}

/// A set without a record got all that the source has for its Machines.
pub fn copied_keys(set: &Set, source: &Source) -> Vec<String> {
    if set.annotations.contains_key(SOURCE) {
        return split(set, COPIED_KEYS).map(Into::into).collect();
    }
    metadata_keys(&source.object)
}

fn metadata_keys(set: &Value) -> Vec<String> {
    let metadata = |field| set.pointer("/spec/template/metadata")?.get(field)?.as_object();
    ["labels", "annotations"]
        .into_iter()
        .filter_map(metadata)
        .flat_map(|fields| fields.keys().cloned())
        .collect()
}

pub fn has_no_source(set: &Set) -> bool {
    set.is_ours && !set.annotations.contains_key(SOURCE)
}

fn split<'a>(set: &'a Set, key: &str) -> impl Iterator<Item = &'a str> + use<'a> {
    set.annotations.get(key).into_iter().flat_map(|list| list.split(','))
}

/// `None` if the set does not record what its source said.
pub fn has_source_changed(set: &Set, source: &Source) -> Option<bool> {
    Some(*set.annotations.get(SOURCE_HASH)? != hash(source))
}

fn hash(source: &Source) -> String {
    let fields = [
        "/spec/deletePolicy",
        "/spec/minReadySeconds",
        "/spec/template/metadata/labels",
        "/spec/template/metadata/annotations",
        "/spec/template/spec/metadata/labels",
        "/spec/template/spec/metadata/annotations",
        "/spec/template/spec/lifecycleHooks/preDrain",
        "/spec/template/spec/lifecycleHooks/preTerminate",
        "/spec/template/spec/taints",
        "/spec/template/spec/providerSpec/value",
    ];
    rendered::hash(&json!(fields.map(|field| source.object.pointer(field))))
}

pub struct Choices<'a> {
    pub source: &'a Source,
    pub ignored: &'a [String],
    pub skip_cloud: bool,
}

impl Choices<'_> {
    /// Whether the set's template differs from `template` only in how it was written, and so may stay.
    pub fn only_rewrite(&self, template: &Rendered, set: &Set) -> bool {
        has_source_changed(set, self.source) == Some(false)
            && set.annotations.get(RENDERING).is_some_and(|earlier| *earlier != self.rendering(template))
    }

    fn rendering(&self, template: &Rendered) -> String {
        format!("{},{}", template.kind.version, if self.skip_cloud { "filters" } else { "ids" })
    }

    /// Writes the record into `set`. `kept` is the spec of the existing set's template, if that is to stay.
    pub fn write(&self, [template, set]: &mut [Rendered; 2], existing: Option<&Set>, kept: Option<Value>) {
        let record = [
            (SOURCE, self.source.name.clone()),
            (SOURCE_HASH, hash(self.source)),
            (IGNORE, self.ignored.join(",")),
            (COPIED_KEYS, metadata_keys(&set.content).join(",")),
            (RENDERING, self.rendering(template)),
        ];
        let record = record.into_iter().filter(|(_, value)| !value.is_empty());
        set.annotations = record.map(|(key, value)| (key.into(), value)).collect::<Labels>();
        let Some(existing) = existing else { return };

        // A worker is known to be outdated by its template's name. So the placement, which is not in the
        // template, goes into that name once it differs from the set's first.
        let placement = Set::deserialize(&set.content).map(|set| set.placement).unwrap_or_default();
        let first = existing.annotations.get(FIRST_PLACEMENT).unwrap_or(&existing.placement);
        if placement != *first {
            template.name = format!("{}-{}", set.name, rendered::hash(&json!([template.name, placement])));
            set.annotations.insert(FIRST_PLACEMENT.into(), first.clone());
        }
        if let Some(spec) = kept.filter(|_| placement == existing.placement) {
            template.name.clone_from(&existing.template);
            template.content = json!({"spec": spec});
            set.annotations
                .extend(existing.annotations.get(RENDERING).map(|old| (RENDERING.into(), old.clone())));
        }
        let reference =
            json!({"spec": {"template": {"spec": {"infrastructureRef": {"name": template.name}}}}});
        json_patch::merge(&mut set.content, &reference);
    }
}
