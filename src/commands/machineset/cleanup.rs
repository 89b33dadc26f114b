//! What a set leaves behind. Each step can be repeated.

use serde::Deserialize;

use super::{Context, Waiter};
use crate::{
    api::{Versioned, cluster::MACHINE_SET, is_ours, workers::Head},
    k8s::Query,
    report::error::Error,
    workers::{inventory, set::Set},
};

#[derive(Deserialize)]
struct Template {
    metadata: Head,
}

/// Those that `machineset` made for `set`, but for `kept` and those that a set uses. `set`'s own use counts too,
/// since another roll may have begun, unless the set is about to go or this is a dry run.
pub(super) async fn delete_templates(
    context: &Context<'_>,
    set: &str,
    kept: Option<&str>,
    waiter: &Waiter,
) -> Result<(), Error> {
    let templates: Vec<Template> = inventory::list(context.reader(), context.support.template).await?;
    let sets: Vec<Set> = inventory::list(context.reader(), &MACHINE_SET).await?;
    let own_use_counts = kept.is_some() && !context.kube.is_dry_run();
    let is_used = |name: &str| {
        kept == Some(name)
            || sets.iter().any(|user| user.template == name && (own_use_counts || user.name != set))
    };
    for Template { metadata } in templates {
        if is_ours(&metadata) && is_named_for(&metadata.name, set) && !is_used(&metadata.name) {
            delete_one(context, context.support.template, &metadata.name, &metadata.uid, waiter).await?;
        }
    }
    Ok(())
}

pub(super) async fn delete_one(
    context: &Context<'_>,
    kind: &Versioned,
    name: &str,
    uid: &str,
    waiter: &Waiter,
) -> Result<(), Error> {
    delete_found(context, &context.query(kind, name).await?, uid, waiter).await
}

pub(super) async fn delete_found(
    context: &Context<'_>,
    query: &Query,
    uid: &str,
    waiter: &Waiter,
) -> Result<(), Error> {
    context.kube.delete(query, uid).await?;
    waiter.say(&format!("{query} deleted"));
    Ok(())
}

fn is_named_for(template: &str, set: &str) -> bool {
    let hash = template.strip_prefix(set).and_then(|rest| rest.strip_prefix('-'));
    hash.is_some_and(|hash| hash.len() == 8 && hash.chars().all(|c| c.is_ascii_hexdigit()))
}
