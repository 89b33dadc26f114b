//! `--create`: everything is looked at and tried before anything is created, and nothing is changed.

use serde_json::{Value, json};

use super::writes::{self, Action, Outcome, Write};
use crate::{
    api::{cluster::MACHINE_SET, core::SECRET},
    k8s::{self, Cause, Kube, Query, Reader},
    object::{
        diff::{self, Pairing, Path, Step},
        rendered::Rendered,
    },
    report::error::Error,
    text::message,
};

const FIELDS_SHOWN: usize = 5;
/// `oc apply --server-side` takes over the fields of whoever wrote this annotation. Without it, the
/// fields that we created would outlive every apply that leaves them out.
pub const LAST_APPLIED: &str = "kubectl.kubernetes.io/last-applied-configuration";

/// What a command knows of the kinds that it creates.
pub struct Rules {
    /// What to do about a refusal in a namespace, if anything is known.
    pub advice: fn(&Cause, &str) -> Option<&'static str>,
    /// Of an object in a namespace, if a command can change it.
    pub how_to_change: fn(&Rendered, &str) -> Option<String>,
    pub pairing: fn(&Path) -> Pairing,
    /// Whether a controller writes that field.
    pub is_filled_in_later: fn(&Rendered, &Path) -> bool,
    /// Whether that label, which we would not write, makes it another object.
    pub minds_label: fn(&Rendered, &str) -> bool,
}

impl Rules {
    pub const WORKERS: Self = Self {
        advice: |_, _| None,
        how_to_change: how_to_change_a_set,
        pairing: |_| Pairing::ByPosition,
        is_filled_in_later: |_, _| false,
        minds_label: |_, _| false,
    };
}

fn how_to_change_a_set(object: &Rendered, namespace: &str) -> Option<String> {
    let name = &object.name;
    (object.kind.name == MACHINE_SET.kind.name).then(|| {
        format!(
            "To bring it to what its source says, use --roll in place of --create. To change its size, run \
             `oc -n {namespace} scale machinesets.cluster.x-k8s.io {name} --replicas=N`."
        )
    })
}

/// Calls `done` after each object.
pub async fn create(
    kube: &Kube,
    namespace: &str,
    objects: &[Rendered],
    rules: &Rules,
    mut done: impl FnMut(&Query, Outcome),
) -> Result<(), Error> {
    let mut faults = Vec::new();
    let mut plan = Vec::new();
    let mut missing = Vec::new();
    for object in objects {
        let query = Query::of(object, namespace);
        let action = if let Some(existing) = Reader::Live(kube).get(&query).await? {
            faults.extend(conflict(kube, object, namespace, &existing, rules).await);
            Action::Keep
        } else {
            missing.push(query.clone());
            Action::CreateIfAbsent(appliable(object, namespace))
        };
        plan.push(Write { query, action });
    }
    Error::unless_none(faults)?;

    // The last object is the one that the others are for, and its refusal says the most.
    plan.reverse();
    let tried = writes::try_all(kube, plan).await;
    let tried = tried.map_err(|error| explain(&error, (rules.advice)(&error.cause, namespace)))?;
    for (write, object) in tried.iter().rev().zip(objects) {
        let (query, outcome) = (write.query(), write.make(kube).await?);
        // Losing a race is success only if the winner made the same object.
        if outcome == Outcome::Unchanged && missing.contains(query) {
            let winner = Reader::Live(kube).get(query).await?.unwrap_or_default();
            Error::unless_none(conflict(kube, object, namespace, &winner, rules).await)?;
        }
        done(query, outcome);
    }
    Ok(())
}

fn appliable(object: &Rendered, namespace: &str) -> Value {
    let mut json = object.json(Some(namespace));
    // An apply copies the whole object into that annotation, and `oc diff` masks nothing there.
    if object.kind.name != SECRET.name {
        json_patch::merge(&mut json, &json!({"metadata": {"annotations": {LAST_APPLIED: "{}"}}}));
    }
    json
}

/// The fault of an object that is on its way out, and so can be neither kept nor changed.
pub fn being_deleted(query: &Query, existing: &Value) -> Option<String> {
    existing.pointer("/metadata/deletionTimestamp")?;
    Some(format!("{query} is being deleted. Try again once it is gone."))
}

/// Why the object that exists cannot stand for ours.
async fn conflict(
    kube: &Kube,
    object: &Rendered,
    namespace: &str,
    existing: &Value,
    rules: &Rules,
) -> Option<String> {
    let query = Query::of(object, namespace);
    if let Some(fault) = being_deleted(&query, existing) {
        return Some(fault);
    }
    let comparison = Comparison { object, existing, rules };
    let mut fields = comparison.fields_unlike(&object.content);
    if !fields.is_empty() {
        fields = comparison.unexplained_by(&defaulted(kube, object, namespace).await);
    }
    // Only paths: the values may be secret.
    let labels = comparison.labels().into_iter().map(|key| format!("the label {key}"));
    let places: Vec<_> = fields.iter().map(Path::to_string).chain(labels).collect();
    if places.is_empty() {
        return None;
    }
    let advice = (rules.how_to_change)(object, namespace);
    Some(format!(
        "{query} exists and differs in {}. It was not changed. {}",
        message::some_of(&places, FIELDS_SHOWN),
        advice.as_deref().unwrap_or("Without --create, the command prints what it should hold.")
    ))
}

/// As the schema and the webhooks would store it. Only the server knows their defaults, and it tells them
/// in a dry run under a name that is free.
async fn defaulted(kube: &Kube, object: &Rendered, namespace: &str) -> Value {
    let mut trial = object.json(Some(namespace));
    json_patch::merge(
        &mut trial,
        &json!({"metadata": {"name": format!("dry-run-{:08x}", fastrand::u32(..))}}),
    );
    let stored = kube.dry_run().create(&Query::of(object, namespace), &trial).await;
    stored.ok().and_then(|stored| stored.parse().ok()).unwrap_or_else(|| object.content.clone())
}

/// Ours against the object that exists.
pub struct Comparison<'a> {
    pub object: &'a Rendered,
    pub existing: &'a Value,
    pub rules: &'a Rules,
}

impl Comparison<'_> {
    /// The fields that are neither as we would write them, nor as the server would then store them.
    pub fn unexplained_by(&self, defaulted: &Value) -> Vec<Path> {
        let unlike_the_defaults = self.fields_unlike(defaulted);
        let mut fields = self.fields_unlike(&self.object.content);
        fields.retain(|field| unlike_the_defaults.iter().any(|other| overlap(field, other)));
        fields
    }

    fn fields_unlike(&self, desired: &Value) -> Vec<Path> {
        let mut found = diff::between(desired, self.existing, self.rules.pairing);
        found.retain(|difference| !is_blank(difference.desired) || !is_blank(difference.existing));
        let paths = found.into_iter().map(|difference| difference.path);
        paths.filter(|path| self.is_ours_to_write(path)).collect()
    }

    /// The metadata and the status are not.
    fn is_ours_to_write(&self, path: &Path) -> bool {
        let is_beside_our_content =
            matches!(path.0.first(), Some(Step::Field(top)) if self.object.content.get(top).is_none());
        !is_beside_our_content && !(self.rules.is_filled_in_later)(self.object, path)
    }

    /// The keys of ours that differ, and then of the others that matter.
    fn labels(&self) -> Vec<String> {
        let ours = &self.object.labels;
        let stored = self.existing.pointer("/metadata/labels").and_then(Value::as_object);
        let stored = stored.cloned().unwrap_or_default();
        let changed =
            ours.iter().filter(|(key, value)| stored.get(*key).is_none_or(|theirs| theirs != *value));
        let extra = stored
            .keys()
            .filter(|key| !ours.contains_key(*key) && (self.rules.minds_label)(self.object, key));
        changed.map(|(key, _)| key).chain(extra).cloned().collect()
    }
}

/// Whether one is the other, or lies below it.
fn overlap(one: &Path, other: &Path) -> bool {
    one.0.starts_with(&other.0) || other.0.starts_with(&one.0)
}

/// Go writes or drops these as it pleases.
fn is_blank(value: &Value) -> bool {
    value.is_null() || value.as_object().is_some_and(|fields| fields.values().all(is_blank))
}

fn explain(error: &k8s::Error, advice: Option<&str>) -> Error {
    match advice {
        Some(advice) => Error::new(format!("{error} {advice} Nothing was created.")),
        None => Error::new(format!("{error} Nothing was created.")),
    }
}
