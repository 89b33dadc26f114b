//! `addons --apply`. It writes by itself, since `oc diff` and `oc apply` would show and copy a Secret's data.

use json_patch::merge;
use serde_json::{Value, json};

use super::{
    Addons,
    stored::{self, REVISIONS, StoredSet},
};
use crate::{
    api::{cluster::CLUSTER, core::SECRET, is_ours},
    commands::{
        Failure,
        create::{LAST_APPLIED, being_deleted},
        writes::{self, Action, Outcome, Write},
    },
    k8s::{self, ConnectError, Kube, Query, Reader},
    object::{
        json::{items_at, text_at},
        rendered::Rendered,
    },
    report::error::Error,
    tenant::{Management, api::providers::RESOURCE_SET, refusals::advice},
    text::message,
};

const NAMES_SHOWN: usize = 20;

/// Not `Debug`: it may hold a Secret.
pub struct Change<'a> {
    kube: &'a Kube,
    namespace: &'a str,
    /// The sources, the set, and then the sources that it no longer names.
    writes: Vec<Write>,
    /// A sentence for each manifest that differs, with no value.
    pub manifests: Vec<String>,
    /// Which Clusters get the change.
    pub reach: String,
}

impl<'a> Change<'a> {
    /// `objects` are what `addons` renders.
    pub async fn plan(
        addons: &Addons,
        objects: &[Rendered],
        existing: Option<&StoredSet>,
        management: &'a Management,
    ) -> Result<Self, Failure> {
        let (kube, namespace) = management.place().ok_or(ConnectError::NoCluster)?;
        let (set, sources) = objects.split_last().ok_or("There is no set to apply.")?;
        let stored = stored::sources(kube, namespace, &addons.name, sources.len()).await?;
        let mut writes = Vec::new();
        for source in sources {
            let query = Query::of(source, namespace);
            let namesake = stored.iter().find(|(found, _)| *found == query).map(|(_, found)| found);
            let action = write_source(&query, source, namesake)?;
            writes.push(Write { query, action });
        }
        let is_stored = |source: &Rendered| {
            let query = Query::of(source, namespace);
            stored.iter().any(|(at, found)| *at == query && found.get("data") == source.content.get("data"))
        };
        let rewritten: Vec<_> = sources.iter().filter(|source| !is_stored(source)).collect();
        let ours = stored.iter().filter(|(_, source)| is_ours(source));
        let own: Vec<_> =
            ours.clone().map(|(query, _)| query).chain(writes.iter().map(|write| &write.query)).collect();
        let action = write_set(set, existing, &own, namespace)?;
        writes.push(Write { query: Query::of(set, namespace), action });
        Error::unless_none(addons.withholds_changes(existing).filter(|_| !rewritten.is_empty()))?;

        // The last one goes first, so that an interruption leaves no gap in the numbers.
        let retired = ours.clone().rev().filter(|(query, _)| writes.iter().all(|kept| kept.query != *query));
        let deletions = delete_unless_shared(retired.collect(), &addons.name, management).await?;
        writes.extend(deletions);
        let old = ours.map(|(query, source)| (query.kind.name, source));
        let manifests = describe_manifests(old, sources, &rewritten);
        Ok(Self { kube, namespace, writes, manifests, reach: reach(addons, set, management).await? })
    }

    /// Calls `done` after each object.
    pub async fn make(
        &mut self,
        is_dry_run: bool,
        mut done: impl FnMut(&Query, Outcome),
    ) -> Result<(), Error> {
        let kube = if is_dry_run { self.kube.dry_run() } else { self.kube.clone() };
        let tried = writes::try_all(&kube, std::mem::take(&mut self.writes)).await;
        for write in tried.map_err(|error| self.explain(&error, "Nothing was changed."))? {
            let made = write.make(&kube).await;
            let outcome =
                made.map_err(|error| self.explain(&error, "Run the command again to finish the change."))?;
            done(write.query(), outcome);
        }
        Ok(())
    }

    fn explain(&self, error: &k8s::Error, state: &str) -> Error {
        Error::new(format!("{error} {} {state}", advice(&error.cause, self.namespace).unwrap_or_default()))
    }
}

fn replace_unless_equal(old: &Value, new: Value) -> Action {
    if *old == new { Action::Keep } else { Action::Replace(new) }
}

fn write_source(query: &Query, source: &Rendered, existing: Option<&Value>) -> Result<Action, Error> {
    let Some(existing) = existing else { return Ok(Action::Create(source.json(query.namespace.as_deref()))) };
    check_that_it_may_change(query, existing)?;
    let mut changed = existing.clone();
    merge(&mut changed, &json!({"data": null}));
    merge(&mut changed, &source.content);
    if query.kind == SECRET
        && let Some(Value::Object(annotations)) = changed.pointer_mut("/metadata/annotations")
    {
        // `oc apply` has copied the data there, where no tool hides it.
        annotations.remove(LAST_APPLIED);
    }
    Ok(replace_unless_equal(existing, changed))
}

/// `own` are our sources, old and new.
fn write_set(
    set: &Rendered,
    existing: Option<&StoredSet>,
    own: &[&Query],
    namespace: &str,
) -> Result<Action, Error> {
    let Some(existing) = existing else { return Ok(Action::Create(set.json(Some(namespace)))) };
    let StoredSet { query, object } = existing;
    check_that_it_may_change(query, object)?;
    let wanted = |pointer| set.content.pointer(pointer);
    if wanted("/spec/clusterSelector") != object.pointer("/spec/clusterSelector")
        || wanted("/spec/strategy") != Some(&json!(existing.strategy()))
    {
        return Err(Error::new(format!(
            "{query} has another selector or strategy, and Cluster API lets neither change. {}",
            existing.how_to_replace()
        )));
    }
    // What was added to the set by hand stays, before or after our sources as it was.
    let is_foreign = |resource: &&Value| {
        let (kind, name) = (text_at(resource, "kind"), text_at(resource, "name"));
        !own.iter().any(|query| query.kind.name == kind && query.object_name() == name)
    };
    let listed = items_at(object, "spec.resources");
    let before = listed.iter().take_while(is_foreign);
    let after = listed.iter().skip_while(is_foreign).filter(is_foreign);
    let resources: Vec<_> = before.chain(items_at(&set.content, "spec.resources")).chain(after).collect();
    let mut changed = object.clone();
    merge(&mut changed, &json!({"spec": {"resources": resources}}));
    let revisions = set.annotations.get(REVISIONS).map(String::as_str);
    if revisions != existing.revisions_annotation() {
        merge(&mut changed, &json!({"metadata": {"annotations": {REVISIONS: revisions}}}));
    }
    Ok(replace_unless_equal(object, changed))
}

fn check_that_it_may_change(query: &Query, object: &Value) -> Result<(), Error> {
    if !is_ours(object) {
        return Err(Error::new(format!(
            "{query} exists, and `addons` did not make it. Choose another --name."
        )));
    }
    Error::unless_none(being_deleted(query, object))
}

async fn delete_unless_shared(
    retired: Vec<&(Query, Value)>,
    set: &str,
    management: &Management,
) -> Result<Vec<Write>, k8s::Error> {
    let Some((kube, namespace)) = management.place().filter(|_| !retired.is_empty()) else {
        return Ok(Vec::new());
    };
    let all = Query::all(management.installed.kind(&RESOURCE_SET)).within(namespace);
    let mut others: Vec<Value> = Reader::Live(kube).list_as(&all).await?;
    others.retain(|other| text_at(other, "metadata.name") != set);
    let mut deletions = Vec::new();
    for (query, source) in retired {
        let is_listed = others.iter().any(|other| stored::lists(other, query.kind.name, query.object_name()));
        if !is_listed && !is_owned_by_another_set(source, set) {
            let uid = text_at(source, "metadata.uid").into();
            deletions.push(Write { query: query.clone(), action: Action::Delete { uid } });
        }
    }
    Ok(deletions)
}

/// Cluster API makes a set an owner of its sources, but only once it selects a Cluster.
fn is_owned_by_another_set(source: &Value, set: &str) -> bool {
    items_at(source, "metadata.ownerReferences").iter().any(|owner| {
        owner.get("kind").is_some_and(|kind| kind == RESOURCE_SET.name)
            && owner.get("name").is_some_and(|name| name != set)
    })
}

/// Nothing for a new set, in which every manifest is new. `rewritten` are the sources whose data changes.
fn describe_manifests<'s>(
    old: impl Iterator<Item = (&'s str, &'s Value)>,
    new: &'s [Rendered],
    rewritten: &[&'s Rendered],
) -> Vec<String> {
    let content = |source: &'s Rendered| (source.kind.name, &source.content);
    let (old, new) = (stored::manifests_in(old), stored::manifests_in(new.iter().map(content)));
    let mut lines = Vec::new();
    for (name, json) in &new {
        match old.get(name) {
            None if !old.is_empty() => lines.push(format!("The manifest {name} is new.")),
            Some(before) if before != json => lines.push(format!("The manifest {name} changes.")),
            _ => {}
        }
    }
    for name in old.keys().filter(|name| !new.contains_key(*name)) {
        lines.push(format!("The manifest {name} leaves the set, and stays in the clusters that have it."));
    }
    let mut beside = stored::manifests_in(rewritten.iter().copied().map(content));
    beside.retain(|name, json| old.get(name) == Some(json));
    if !beside.is_empty() {
        lines.push(format!(
            "Cluster API applies a source whole, so it also undoes what was changed by hand in these objects: {}.",
            message::some_of(&beside.keys().collect::<Vec<_>>(), NAMES_SHOWN)
        ));
    }
    lines
}

async fn reach(addons: &Addons, set: &Rendered, management: &Management) -> Result<String, Failure> {
    if set.content.pointer("/spec/strategy") == Some(&json!(super::Strategy::ApplyOnce)) {
        return Ok(
            "Under the strategy ApplyOnce, no running cluster gets a changed source. Each gets a new source."
                .into(),
        );
    }
    let (kube, namespace) = management.place().ok_or(ConnectError::NoCluster)?;
    let terms: Vec<_> = addons.selector.iter().map(|(key, value)| format!("{key}={value}")).collect();
    let query = Query::labelled(management.installed.kind(&CLUSTER.kind), &terms.join(",")).within(namespace);
    let clusters = kube.list(&query).await?;
    let names: Vec<_> = clusters.iter().map(k8s::Raw::name).collect();
    if names.is_empty() {
        return Ok(format!("No Cluster in {namespace} has the labels {} yet.", terms.join(",")));
    }
    Ok(format!("Cluster API brings the set to these Clusters: {}.", message::some_of(&names, NAMES_SHOWN)))
}
