//! What must hold before a command lets Cluster API delete a worker.

use super::{Context, Waiter, record};
use crate::{
    NAME,
    api::{self, cluster::PAUSED},
    commands::drain,
    report::error::Error,
    workers::{drain::Obstacle, inventory::Inventory, set::Set, worker::Worker},
};

/// Fails for each obstacle to the drain of the set's workers that will not pass by itself, and returns the others.
pub(super) async fn check_the_drain(
    context: &Context<'_>,
    set: Option<&Set>,
    workers: &[&Worker],
) -> Result<Vec<Obstacle>, Error> {
    let Some(set) = set.filter(|_| !workers.is_empty()) else { return Ok(Vec::new()) };
    // Nothing that we do can hold a worker back whose deletion has begun.
    let staying: Vec<_> = workers.iter().copied().filter(|worker| worker.machine.deleted.is_none()).collect();
    if staying.iter().any(|worker| worker.machine.is_released()) {
        let name = &set.name;
        return Err(Error::new(format!(
            "MachineSet {name} is in the middle of a roll. First run `{NAME} roll {name} --abort`."
        )));
    }
    drain::those_that_may_pass(
        drain::obstacles(context.kube, Some(context.snapshot.platform), set, &staying).await?,
    )
}

/// Returns whether Cluster API would drain these workers now. A missing placeholder is created, for the next
/// look to find.
pub(super) async fn prepare_the_drain(
    context: &Context<'_>,
    set: Option<&Set>,
    workers: &[&Worker],
    waiter: &mut Waiter,
) -> Result<bool, Error> {
    let mut obstacles = check_the_drain(context, set, workers).await?;
    let is_ready = obstacles.is_empty();
    if obstacles.contains(&Obstacle::PlaceholderMissing) {
        obstacles.retain(|obstacle| *obstacle != Obstacle::PlaceholderMissing);
        let cluster = context.snapshot.pair.cluster.query.object_name();
        let told = drain::create_the_placeholder(context.kube, context.snapshot.platform, cluster).await?;
        told.inspect(|line| waiter.say(line));
    }
    waiter.held_up_by(obstacles);
    Ok(is_ready)
}

pub fn check_is_no_mirror(name: &str, inventory: &Inventory) -> Result<(), Error> {
    let is_a_mirror = inventory.mirrors.iter().any(|mirror| mirror == name);
    Error::unless_none(is_a_mirror.then(|| record::not_ours(name)))
}

pub fn check_is_not_paused(set: &Set) -> Result<(), Error> {
    let resume =
        format!("oc -n {} annotate machinesets.cluster.x-k8s.io {} {PAUSED}-", api::NAMESPACE, set.name);
    Error::unless_none(
        set.is_paused().then(|| format!("MachineSet {} is paused. To resume it, run `{resume}`.", set.name)),
    )
}
