//! What a copy remembers in its annotations, so that a later command repeats the earlier choices.

use serde::Deserialize;
use serde_json::{Value, json};

use super::source::Source;
use crate::{
    object::{
        names::Labels,
        rendered::{self, Rendered},
    },
    report::error::Error,
    text::message,
    workers::set::{Placement, Set},
};

const SOURCE: &str = "infracluster.openshift.io/source";
const SOURCE_HASH: &str = "infracluster.openshift.io/source-hash";
const IGNORE: &str = "infracluster.openshift.io/ignore";
/// The labels and annotations of its Machines that came from the source. A roll removes no others.
const COPIED_KEYS: &str = "infracluster.openshift.io/copied-keys";
const FIRST_PLACEMENT: &str = "infracluster.openshift.io/first-placement";
/// The template's API version, and whether it has the cloud's ids. Either changes its name, and not the server.
const RENDERING: &str = "infracluster.openshift.io/rendering";
const FINGERPRINT: &str = "infracluster.openshift.io/server-fingerprint";
pub const ALL: [&str; 7] =
    [FINGERPRINT, RENDERING, SOURCE, SOURCE_HASH, IGNORE, COPIED_KEYS, FIRST_PLACEMENT];

pub fn usual_name(source: &str) -> String {
    format!("{source}-capi")
}

/// A set that records no source is known by its name.
pub fn is_a_copy(set: &Set, source: &str) -> bool {
    set.is_ours && set.annotations.get(SOURCE).map_or(set.name == usual_name(source), |own| own == source)
}

/// The name to print, where `--name` gives none.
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

/// For a set `name` that does not exist. Fails if the user may have meant another.
pub fn check_has_no_other_copy(source: &str, name: &str, sets: &[Set]) -> Result<(), Error> {
    let others: Vec<_> = sets.iter().filter(|set| is_a_copy(set, source)).map(|set| &set.name).collect();
    Error::unless_none((!others.is_empty()).then(|| {
        format!(
            "There is no MachineSet {name}. {source} has these copies: {}. To reach one, name it with --name.",
            message::list(others)
        )
    }))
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

pub fn fingerprint(set: &Set) -> Option<&String> {
    set.annotations.get(FINGERPRINT)
}

/// How a template names what is in the cloud.
#[derive(Clone, Copy, PartialEq)]
pub enum Lookup {
    Ids,
    Filters,
}

impl Lookup {
    fn as_stored(self) -> &'static str {
        match self {
            Self::Ids => "ids",
            Self::Filters => "filters",
        }
    }
}

/// The API version at which the set's template was written, and its lookup.
pub fn rendering(set: &Set) -> Option<(&str, Lookup)> {
    let (version, stored) = set.annotations.get(RENDERING)?.split_once(',')?;
    Some((version, [Lookup::Ids, Lookup::Filters].into_iter().find(|lookup| lookup.as_stored() == stored)?))
}

/// Whether the set's template is the one that was rendered with that name.
pub fn has_template(set: &Set, rendered: &str) -> bool {
    set.template == rendered
        || set.template == name_with_placement(&set.name, rendered, &set.placement.encoded())
}

fn name_with_placement(set: &str, template: &str, placement: &str) -> String {
    format!("{set}-{}", rendered::hash(&json!([template, placement])))
}

pub struct Choices<'a> {
    pub source: &'a Source,
    pub ignored: &'a [String],
    pub lookup: Lookup,
    pub fingerprint: String,
}

impl Choices<'_> {
    /// Writes the record into the set. `kept` is the spec of the existing set's template, if that is to stay.
    pub fn write(&self, objects: &mut [Rendered; 2], existing: Option<&Set>, kept: Option<Value>) {
        let [template, set] = &mut *objects;
        let record = [
            (SOURCE, self.source.name.clone()),
            (SOURCE_HASH, hash(self.source)),
            (IGNORE, self.ignored.join(",")),
            (COPIED_KEYS, metadata_keys(&set.content).join(",")),
            (RENDERING, format!("{},{}", template.kind.version, self.lookup.as_stored())),
            (FINGERPRINT, self.fingerprint.clone()),
        ];
        let record = record.into_iter().filter(|(_, value)| !value.is_empty());
        set.annotations = record.map(|(key, value)| (key.into(), value)).collect::<Labels>();
        let Some(existing) = existing else { return };

        let placement = Set::deserialize(&set.content).map(|set| set.placement).unwrap_or_default();
        name_for_the_placement(objects, existing, &placement);
        if let Some(spec) = kept.filter(|_| placement == existing.placement) {
            keep_the_template(objects, existing, &spec);
        }
        let [template, set] = objects;
        let reference =
            json!({"spec": {"template": {"spec": {"infrastructureRef": {"name": template.name}}}}});
        json_patch::merge(&mut set.content, &reference);
    }
}

/// A worker that was made from the set's template is up to date. So the placement, which is not in the template,
/// goes into the template's name once it differs from the set's first.
fn name_for_the_placement([template, set]: &mut [Rendered; 2], existing: &Set, placement: &Placement) {
    let first =
        existing.annotations.get(FIRST_PLACEMENT).cloned().unwrap_or_else(|| existing.placement.encoded());
    if placement.encoded() != first {
        template.name = name_with_placement(&set.name, &template.name, &placement.encoded());
        set.annotations.insert(FIRST_PLACEMENT.into(), first);
    }
}

fn keep_the_template([template, set]: &mut [Rendered; 2], existing: &Set, spec: &Value) {
    template.name.clone_from(&existing.template);
    template.content = json!({"spec": spec});
    set.annotations.remove(RENDERING);
    set.annotations.extend(existing.annotations.get(RENDERING).map(|old| (RENDERING.into(), old.clone())));
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Sets in the field hold these values, and other ones would replace their workers.
    #[test]
    fn stored_hashes_and_template_names_never_change() {
        let placement = Placement {
            zone: "az1".into(),
            user_data: "worker-user-data".into(),
            first_taints: vec![("gpu".into(), String::new())],
        };
        assert_eq!(placement.encoded(), "az1, worker-user-data, gpu=");
        assert_eq!(Placement::default().encoded(), ", ");
        assert_eq!(name_with_placement("a-capi", "a-capi-d52dac8d", &placement.encoded()), "a-capi-7248ecc9");
        let object = json!({"spec": {"minReadySeconds": 9, "template": {"spec": {"providerSpec": {"value": {"flavor": "a"}}}}}});
        assert_eq!(hash(&Source { name: "a".into(), object }), "90abbac4");
    }
}
