//! `machineset --delete`. The set goes after its workers and templates, so a second run still finds what is left.

use serde_json::json;

use super::{Context, Waiter, cleanup, record, safety, source, waiter, waiter::View};
use crate::{
    api::{
        cluster::{MACHINE, MACHINE_SET},
        core::NODE,
    },
    k8s::Query,
    report::error::Error,
    text::message,
    workers::{inventory::Inventory, node::Node, placeholder::REMOVABLE, set::Set, worker::Worker},
};

/// What `--delete` would remove.
pub struct Deletion {
    pub source: String,
    pub set: String,
    /// `None` if the set is gone already.
    uid: Option<String>,
    /// The Machines whose deletion has not begun, each with its Node.
    pub workers: Vec<(String, Option<String>)>,
    /// No other Node could run the Pods.
    pub takes_the_last_workers: bool,
}

impl Deletion {
    pub fn has_a_set(&self) -> bool {
        self.uid.is_some()
    }
}

/// The source need not exist any more.
pub async fn plan_deletion(context: &Context<'_>) -> Result<Deletion, Error> {
    let source = match (&context.options.source, &context.options.file) {
        (Some(name), None) => name.clone(),
        (name, file) => source::choose(name.as_deref(), file.as_deref(), Vec::new())?.name,
    };
    let name = context.options.name.clone().unwrap_or_else(|| record::usual_name(&source));
    let view = waiter::view(context, &name).await?;
    let inventory = &view.inventory;
    safety::check_is_no_mirror(&name, inventory)?;
    let set = inventory.set(&name);
    match set {
        Some(set) => record::check_is_a_copy(set, &source).and_then(|()| safety::check_is_not_paused(set))?,
        None => check_is_no_typo(context, &source, &name, inventory).await?,
    }
    let (members, others): (Vec<_>, Vec<_>) =
        inventory.workers.iter().partition(|worker| worker.machine.set.as_ref() == Some(&name));
    safety::check_the_drain(context, set, &members).await?;

    let stays = |worker: &&Worker| worker.machine.deleted.is_none();
    let mut other_nodes =
        others.into_iter().filter(stays).filter_map(Worker::found_node).chain(&inventory.other_nodes);
    let going: Vec<_> = members.into_iter().filter(stays).collect();
    let has_a_ready_node = |worker: &&Worker| worker.found_node().is_some_and(Node::is_ready);
    let with_its_node = |worker: &&Worker| (worker.machine.name.clone(), worker.machine.node.clone());
    Ok(Deletion {
        takes_the_last_workers: set.is_some_and(|set| set.replicas > 0)
            && going.iter().any(has_a_ready_node)
            && !other_nodes.any(Node::takes_any_pod),
        workers: going.iter().map(with_its_node).collect(),
        uid: set.map(|set| set.uid.clone()),
        set: name,
        source,
    })
}

pub async fn delete(context: &Context<'_>, deletion: &Deletion, mut waiter: Waiter) -> Result<(), Error> {
    let name = &deletion.set;
    let mut inventory = remove_the_workers(context, deletion, &mut waiter).await?.inventory;
    for node in inventory.nodes_left_by(name) {
        if node.is_ready() {
            waiter.say(&format!("Node {} has no Machine and is still Ready, so it stays", node.name));
        } else {
            cleanup::delete_found(context, &Query::named(NODE, &node.name), &node.uid, &waiter).await?;
        }
    }
    cleanup::delete_templates(context, name, None, &waiter).await?;
    if let Some(uid) = &deletion.uid {
        cleanup::delete_one(context, &MACHINE_SET, name, uid, &waiter).await?;
    }
    let is_it = |set: &Set| Some(&set.uid) == deletion.uid.as_ref();
    while !context.kube.is_dry_run() && inventory.sets.iter().any(is_it) {
        inventory = waiter.look(context, name).await?.inventory;
    }
    if context.kube.is_dry_run() {
        inventory.sets.retain(|set| !is_it(set));
        inventory.workers.retain(|worker| worker.machine.set.as_ref() != Some(name));
    }
    remove_the_placeholder(context, inventory, name, &mut waiter).await?;
    waiter.say(&if deletion.has_a_set() {
        format!("MachineSet {name} is gone, with its workers")
    } else {
        format!("There is no MachineSet {name}")
    });
    Ok(())
}

/// Unless a worker still needs it.
async fn remove_the_placeholder(
    context: &Context<'_>,
    mut inventory: Inventory,
    set: &str,
    waiter: &mut Waiter,
) -> Result<(), Error> {
    while let Some(placeholder) = inventory.placeholder.as_ref().filter(|_| !inventory.has_workers()) {
        let query = context.query(&MACHINE, &placeholder.name).await?;
        if context.kube.is_dry_run() {
            // Its policy would refuse, since the annotation is not stored.
            waiter.say(&format!("{query} deleted"));
            break;
        }
        let release = json!({"metadata": {"annotations": {REMOVABLE: "true"}}});
        if placeholder.annotation(REMOVABLE).is_some()
            || context.patch(&MACHINE, &placeholder.name, &placeholder.resource_version, &release).await?
        {
            return cleanup::delete_found(context, &query, &placeholder.uid, waiter).await;
        }
        inventory = waiter.look(context, set).await?.inventory;
    }
    Ok(())
}

/// A set that is gone may be one whose deletion was interrupted.
async fn check_is_no_typo(
    context: &Context<'_>,
    source: &str,
    name: &str,
    inventory: &Inventory,
) -> Result<(), Error> {
    let is_a_source =
        source::in_the_cluster(context.reader()).await?.iter().any(|known| known.name == source);
    record::check_has_no_other_copy(source, name, &inventory.sets)?;
    if inventory.sets.is_empty() || (is_a_source && !inventory.sets.iter().any(record::has_no_source)) {
        return Ok(());
    }
    let names = message::list(inventory.sets.iter().map(|set| &set.name));
    Err(Error::new(format!(
        "There is no MachineSet {name}. Cluster API has: {names}. Name the source, and the set with --name."
    )))
}

/// Returns a view in which the set has none.
async fn remove_the_workers(
    context: &Context<'_>,
    deletion: &Deletion,
    waiter: &mut Waiter,
) -> Result<View, Error> {
    let name = &deletion.set;
    loop {
        let view = waiter.look(context, name).await?;
        let workers: Vec<_> = view.inventory.members(name).collect();
        let set = view.inventory.set(name);
        if set.is_some_and(|set| Some(&set.uid) != deletion.uid.as_ref()) {
            return Err(Error::new(format!(
                "Someone has made a new MachineSet {name} meanwhile, which stays."
            )));
        }
        if context.kube.is_dry_run() {
            for worker in workers {
                waiter.say(&format!("Machine {} drained and deleted", worker.machine.name));
            }
            return Ok(view);
        }
        if workers.is_empty() && set.is_none_or(|set| set.replicas == 0) {
            return Ok(view);
        }
        let is_safe = safety::prepare_the_drain(context, set, &workers, waiter).await?;
        if let Some(set) = set.filter(|set| is_safe && set.replicas > 0) {
            scale_to_zero(context, set, waiter).await?;
        }
    }
}

async fn scale_to_zero(context: &Context<'_>, set: &Set, waiter: &Waiter) -> Result<(), Error> {
    if context
        .patch(&MACHINE_SET, &set.name, &set.resource_version, &json!({"spec": {"replicas": 0}}))
        .await?
    {
        waiter.say(&format!("MachineSet {} scaled to 0, so Cluster API drains its workers", set.name));
    }
    Ok(())
}
