//! The list of sources, with their copies. The cloud is not asked.

use serde::Serialize;
use serde_json::Value;

use super::{
    Context, record,
    source::{self, Source},
};
use crate::{
    report::error::Error,
    workers::copy::Conversion,
    workers::{inventory::Inventory, set::Set, worker::Worker},
};

#[derive(Serialize)]
pub struct Listed {
    pub name: String,
    pub replicas: u64,
    converts: bool,
    pub obstacles: Vec<String>,
    pub copies: Vec<ListedCopy>,
}

#[derive(Serialize)]
pub struct ListedCopy {
    pub name: String,
    replicas: usize,
    pub state: Freshness,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Freshness {
    Current,
    /// `--roll` would change the set, or replace a worker.
    Stale,
    /// The set does not record what its source said.
    Unknown,
}

pub async fn list(context: &Context<'_>) -> Result<Vec<Listed>, Error> {
    let mut inventory =
        Inventory::read(context.reader(), &context.snapshot.pair.cluster.for_workers()).await?;
    if !inventory.workers.is_empty() {
        inventory.add_servers(context.reader(), context.snapshot.platform).await?;
    }
    let sources = source::in_the_cluster(context.reader()).await?;
    Ok(sources.into_iter().map(|source| listed(context, source, &inventory)).collect())
}

fn listed(context: &Context<'_>, source: Source, inventory: &Inventory) -> Listed {
    let copies: Vec<_> = inventory.sets.iter().filter(|set| record::is_a_copy(set, &source.name)).collect();
    let Conversion { faults: mut obstacles, losses, .. } = context.convert(&source);
    let earlier = copies.iter().flat_map(|set| record::ignored(set));
    let ignore: Vec<_> = context.options.ignore.iter().cloned().chain(earlier).collect();
    let refused = losses.iter().filter(|loss| !ignore.iter().any(|name| loss.is_named_by(name)));
    obstacles.extend(refused.map(|loss| format!("{} {}.", loss.field, loss.why)));
    let listed = |set: &Set| ListedCopy {
        name: set.name.clone(),
        replicas: set.replicas,
        state: freshness(set, &source, inventory),
    };
    Listed {
        copies: copies.into_iter().map(listed).collect(),
        replicas: source.object.pointer("/spec/replicas").and_then(Value::as_u64).unwrap_or(1),
        name: source.name,
        converts: obstacles.is_empty(),
        obstacles,
    }
}

fn freshness(set: &Set, source: &Source, inventory: &Inventory) -> Freshness {
    let is_unfinished = set.is_surged() || inventory.members(&set.name).any(|worker| is_due(worker, set));
    match record::has_source_changed(set, source) {
        _ if is_unfinished => Freshness::Stale,
        Some(true) => Freshness::Stale,
        Some(false) => Freshness::Current,
        None => Freshness::Unknown,
    }
}

fn is_due(Worker { machine, server, .. }: &Worker, set: &Set) -> bool {
    server.template.as_ref() != Some(&set.template)
        || machine.is_released()
        || machine.annotation(set.api.delete_mark()).is_some()
}
