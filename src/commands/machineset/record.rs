//! What a copy remembers in its annotations, so that a later command repeats the earlier choices.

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
pub const ALL: [&str; 5] = [SOURCE, SOURCE_HASH, IGNORE, COPIED_KEYS, FIRST_PLACEMENT];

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
        _ if !set.is_ours => {
            Err(Error::new(format!("MachineSet {name} was not made by machineset, which leaves it alone.")))
        }
        Some(own) if own != source => {
            Err(Error::new(format!("MachineSet {name} is a copy of {own}, and not of {source}.")))
        }
        Some(_) | None => Ok(()),
    }
}

pub fn ignored(set: &Set) -> Vec<String> {
    split(set, IGNORE).map(Into::into).collect()
}

pub fn copied_keys(set: &Set) -> impl Iterator<Item = &str> {
    split(set, COPIED_KEYS)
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

/// Writes the record into `set`.
pub fn write(
    [template, set]: &mut [Rendered; 2],
    source: &Source,
    ignore: &[String],
    existing: Option<&Set>,
) {
    let metadata = |field| set.content.pointer("/spec/template/metadata")?.get(field)?.as_object();
    let keys =
        ["labels", "annotations"].into_iter().filter_map(metadata).flat_map(|fields| fields.keys().cloned());
    let record = [
        (SOURCE, source.name.clone()),
        (SOURCE_HASH, hash(source)),
        (IGNORE, ignore.join(",")),
        (COPIED_KEYS, keys.collect::<Vec<_>>().join(",")),
    ];
    set.annotations = record
        .into_iter()
        .filter(|(_, value)| !value.is_empty())
        .map(|(key, value)| (key.into(), value))
        .collect::<Labels>();
    if let Some(existing) = existing {
        name_for_its_placement(template, set, existing);
    }
}

/// A worker is known to be outdated by its template's name. The zone and the user data are not in the template, so
/// they go into its name once they differ from the set's first.
fn name_for_its_placement(template: &mut Rendered, set: &mut Rendered, existing: &Set) {
    let text = |field| set.content.pointer("/spec/template/spec")?.pointer(field).and_then(Value::as_str);
    let placement = |zone: &str, user_data: Option<&str>| format!("{zone}/{}", user_data.unwrap_or_default());
    let wanted = placement(text("/failureDomain").unwrap_or_default(), text("/bootstrap/dataSecretName"));
    let first = existing.annotations.get(FIRST_PLACEMENT).cloned();
    let first = first.unwrap_or_else(|| placement(&existing.zone, existing.user_data.as_deref()));
    if wanted == first {
        return;
    }
    template.name = format!("{}-{}", set.name, rendered::hash(&json!([template.name, wanted])));
    set.annotations.insert(FIRST_PLACEMENT.into(), first);
    json_patch::merge(
        &mut set.content,
        &json!({"spec": {"template": {"spec": {"infrastructureRef": {"name": template.name}}}}}),
    );
}
