//! The checklist's lines on Cluster API's controllers, its workers and their drain.

use std::collections::{BTreeSet, HashMap};

use super::{Check, CheckContext, CheckName, Level};
use crate::{
    api::{
        self, Versioned,
        cluster::{MACHINE, MACHINE_SET},
    },
    k8s::{Error, Query, Reader},
    platform::{Platform, workers::USUAL_USER_DATA},
    workers::{
        baseline::{DryRun, Surroundings},
        cause::Cause,
        controllers::{self, Controller},
        drain::{self, Facts, Obstacle},
        inventory::{self, Inventory},
        needs::Needs,
        outdated::Freshness,
        progress::{self, Group, Judge, State},
        rights::{self, Unchecked},
        stranded::{self, Stranded},
        worker::{self, Worker},
    },
};

const NAME: CheckName = CheckName::Workers;
/// Beyond these, sets are summed up and causes are counted.
const LINES_SHOWN: usize = 8;

pub async fn checks(context: &CheckContext<'_>) -> Vec<Check> {
    if context.is_trial {
        return Vec::new();
    }
    let mut checks = controller_checks(context).await;
    match examine(context).await {
        Ok(of_the_workers) => checks.extend(of_the_workers),
        Err(error) if error.code() == Some(403) => checks.push(Check::not_checked(NAME, error)),
        Err(error) => checks.push(Level::Warn.problem(NAME, &error.into()).unseen()),
    }
    checks
}

async fn controller_checks(context: &CheckContext<'_>) -> Vec<Check> {
    const NAME: CheckName = CheckName::Controllers;
    let (reader, platform) = (context.reader, context.snapshot.platform);
    if let Some(query) = controllers::queries(platform).iter().find(|query| reader.lacks(query)) {
        return vec![Check::not_gathered(NAME, query)];
    }
    match controllers::read(reader, platform).await {
        Err(error) => vec![Check::not_checked(NAME, error)],
        Ok(both) if both.iter().all(Controller::is_up) => {
            let [cluster_api, provider] = both.map(|controller| controller.deployment);
            vec![Level::Ok.of(NAME, format!("{cluster_api} and {provider} are ready"))]
        }
        Ok(both) => both
            .iter()
            .filter(|each| !each.is_up())
            .map(|down| Level::Fail.of(NAME, down.to_string()))
            .collect(),
    }
}

async fn examine(context: &CheckContext<'_>) -> Result<Vec<Check>, Error> {
    let &CheckContext { reader, snapshot, .. } = context;
    let all = |versioned: &Versioned| Query::all(versioned.kind.clone()).within(api::NAMESPACE);
    let needed = [snapshot.pair.cluster.query.clone(), all(&MACHINE_SET), all(&MACHINE)];
    if let Some(query) = needed.iter().find(|query| reader.lacks(query)) {
        return Ok(vec![Check::not_gathered(NAME, query)]);
    }
    let inventory = inventory(context).await?;
    let stranded =
        stranded::find(reader, &inventory, snapshot.pair.cluster.query.object_name(), context.now()).await?;
    let stranded = stranded.iter().take(LINES_SHOWN).map(|each| match each {
        Stranded::DeploymentWithoutSet { is_new: true, .. } => {
            Level::Warn.of(NAME, each.to_string()).under_way()
        }
        _ => Level::Fail.of(NAME, each.to_string()),
    });
    if !inventory.has_workers() {
        let mut checks: Vec<_> = stranded.collect();
        if checks.is_empty() {
            checks.extend(without_workers(context).await?);
        }
        return Ok(checks);
    }
    let of_sets = inventory.sets.iter().map(|set| &set.user_data);
    let user_data = of_sets.chain(inventory.workers.iter().map(|worker| &worker.machine.user_data));
    let needs = Needs::read(
        reader,
        snapshot.platform,
        &snapshot.pair.cluster.for_workers(),
        user_data.filter_map(Option::as_deref),
    )
    .await?;

    let obstacles = drain_obstacles(context, &inventory, &needs).await?;
    let groups =
        groups(&inventory, Judge { rules: snapshot.platform.machines, needs: &needs, now: context.now() });
    let mut checks = drain(&obstacles);
    checks.extend(counts(&inventory).into_iter().chain(stranded).chain(causes(&groups, snapshot.platform)));
    checks.extend(unfinished_rolls(context, &inventory).await?);
    for set in inventory.sets.iter().filter(|set| set.is_paused()) {
        let name = &set.name;
        checks.push(Level::Warn.of(NAME, format!("MachineSet {name} is paused, so it replaces no worker.")));
    }
    let unmet: BTreeSet<_> =
        inventory.sets.iter().flat_map(|set| needs.unmet(set.user_data.as_deref())).collect();
    for need in unmet {
        let is_told = obstacles.contains(&Obstacle::Unmet(need.clone()))
            || groups.iter().any(|group| group.first.cause == Some(Cause::Unmet(need.clone())));
        if !is_told {
            checks.push(Level::Warn.of(NAME, format!("No worker can be added: {need}")));
        }
    }
    Ok(checks)
}

/// Reads no more than the verdict needs, since each kind can have thousands of objects.
async fn inventory(context: &CheckContext<'_>) -> Result<Inventory, Error> {
    let &CheckContext { reader, snapshot, .. } = context;
    let mut inventory = Inventory::read(reader, &snapshot.pair.cluster.for_workers()).await?;
    let are_ready = |inventory: &Inventory| inventory.workers.iter().all(Worker::is_ready);
    // YAML is slow to read, so in a dump the Machines' word on a healthy Node is taken.
    let needs_no_nodes =
        inventory.workers.is_empty() || (matches!(reader, Reader::Dump(_)) && are_ready(&inventory));
    if !needs_no_nodes {
        inventory.add_nodes(reader).await?;
    }
    if !inventory.workers.is_empty() {
        inventory.add_servers(reader, snapshot.platform).await?;
        if let Ok(inputs) = snapshot.inputs() {
            worker::add_cloud_faults(&mut inventory.workers, snapshot.platform, inputs).await;
        }
    }
    Ok(inventory)
}

/// Their workers run, so each is only a warning.
async fn unfinished_rolls(context: &CheckContext<'_>, inventory: &Inventory) -> Result<Vec<Check>, Error> {
    let mut surroundings = Surroundings::on(Some(context.snapshot.platform));
    surroundings.read_templates(context.reader).await?;
    let (mut members, mut checks) = (by_set(inventory), Vec::new());
    for set in &inventory.sets {
        let mut workers = members.remove(&Some(set.name.as_str())).unwrap_or_default();
        workers.retain(|worker| worker.machine.deleted.is_none());
        let comparisons = surroundings.compare(context.reader, set, &workers, &mut DryRun::default()).await;
        let outdated =
            comparisons.iter().filter(|comparison| comparison.freshness() == Freshness::Outdated).count();
        let state = if outdated > 0 {
            format!("has {outdated} of {} workers that are outdated", workers.len())
        } else if set.is_surged() || workers.iter().any(|worker| worker.machine.is_released()) {
            "has extra workers for a roll".into()
        } else {
            continue;
        };
        let (name, command) = (&set.name, crate::NAME);
        checks.push(Level::Warn.of(NAME, format!("MachineSet {name} {state}. `{command} workers {name}` shows why, and whether a roll is running.")));
    }
    checks.truncate(LINES_SHOWN);
    Ok(checks)
}

fn by_set(inventory: &Inventory) -> HashMap<Option<&str>, Vec<&Worker>> {
    let mut members: HashMap<_, Vec<_>> = HashMap::new();
    for worker in &inventory.workers {
        members.entry(worker.machine.set.as_deref()).or_default().push(worker);
    }
    members
}

async fn without_workers(context: &CheckContext<'_>) -> Result<Option<Check>, Error> {
    if context.snapshot.platform.workers.is_none() {
        return Ok(None);
    }
    let &CheckContext { reader, snapshot, .. } = context;
    let needs =
        Needs::read(reader, snapshot.platform, &snapshot.pair.cluster.for_workers(), [USUAL_USER_DATA])
            .await?;
    let unmet: Vec<_> = needs.unmet(Some(USUAL_USER_DATA)).map(ToString::to_string).collect();
    Ok(Some(if unmet.is_empty() {
        Level::Ok
            .of(NAME, "there is no Cluster API MachineSet yet, and everything for a first worker is in place")
    } else {
        Level::Skipped
            .of(NAME, format!("there is no Cluster API MachineSet. Before you make one: {}", unmet.join(" ")))
    }))
}

async fn drain_obstacles(
    context: &CheckContext<'_>,
    inventory: &Inventory,
    needs: &Needs,
) -> Result<Vec<Obstacle>, Error> {
    let (reader, cluster) = (context.reader, &context.snapshot.pair.cluster);
    let facts = Facts {
        placeholder: inventory.standing,
        rights: &rights::of_the_kubeconfig(reader, cluster.query.object_name()).await,
        needs,
        skip_rules: &inventory::skip_rules(reader, &cluster.for_workers()).await?,
        now: context.now(),
    };
    Ok(drain::obstacles(&facts, &Vec::from_iter(&inventory.sets), &Vec::from_iter(&inventory.workers)))
}

fn drain(obstacles: &[Obstacle]) -> Vec<Check> {
    const NAME: CheckName = CheckName::Drain;
    let line = |obstacle: &Obstacle| match obstacle {
        Obstacle::RightsNotChecked(why @ Unchecked::InADump) => Check::not_checked(NAME, why).by_choice(),
        Obstacle::RightsNotChecked(why) => Check::not_checked(NAME, why),
        Obstacle::NodeUnnoticed { .. } => Level::Warn.of(NAME, obstacle.to_string()).under_way(),
        _ => Level::Fail.of(NAME, obstacle.to_string()),
    };
    let mut checks: Vec<_> = obstacles.iter().map(line).collect();
    checks.sort_by_key(|check| check.level != Level::Fail);
    if let Some(level) = checks.get(LINES_SHOWN).map(|check| check.level) {
        let hidden = checks.split_off(LINES_SHOWN).len();
        checks.push(level.of(NAME, format!("There are {hidden} more obstacles to the drain.")));
    }
    if checks.is_empty() {
        checks.push(Level::Ok.of(NAME, "Cluster API drains a worker before it deletes the server"));
    }
    checks
}

/// How many workers are Ready, by set or in sum.
fn counts(inventory: &Inventory) -> Vec<Check> {
    let mut ready: HashMap<Option<&str>, usize> = HashMap::new();
    for worker in inventory.workers.iter().filter(|worker| worker.is_ready()) {
        *ready.entry(worker.machine.set.as_deref()).or_default() += 1;
    }
    let count = |subject: String, set, wanted| (subject, ready.get(&set).copied().unwrap_or(0), wanted);
    let of_sets = inventory
        .sets
        .iter()
        .map(|set| count(format!("MachineSet {}", set.name), Some(set.name.as_str()), set.replicas));
    let mut counts: Vec<_> = of_sets.collect();
    if counts.len() > LINES_SHOWN {
        let ready = counts.iter().map(|&(_, ready, wanted)| ready.min(wanted)).sum();
        let wanted = counts.iter().map(|(.., wanted)| wanted).sum();
        counts = vec![(format!("{} MachineSets", counts.len()), ready, wanted)];
    }
    let of_no_set = inventory.workers.iter().filter(|worker| worker.machine.set.is_none()).count();
    counts.extend((of_no_set > 0).then(|| count("Machines of no set".into(), None, of_no_set)));
    let line = |(subject, ready, wanted): (String, usize, usize)| {
        let level = if ready >= wanted { Level::Ok } else { Level::Warn };
        level.of(NAME, format!("{subject}: {ready} of {wanted} workers are Ready"))
    };
    counts.into_iter().map(line).collect()
}

fn groups(inventory: &Inventory, judge: Judge<'_>) -> Vec<Group> {
    let mut members = by_set(inventory);
    let of_sets = inventory
        .sets
        .iter()
        .filter_map(|set| judge.resizing(set, &members.remove(&Some(set.name.as_str())).unwrap_or_default()));
    progress::grouped(inventory.workers.iter().map(|worker| judge.worker(worker)).chain(of_sets))
}

fn causes(groups: &[Group], platform: &Platform) -> Vec<Check> {
    let line = |group: &Group, text| match group.first.state {
        State::Failed | State::Stuck => Level::Fail.of(NAME, text),
        State::UnderWay | State::Ready => Level::Warn.of(NAME, text).under_way(),
    };
    let mut checks: Vec<_> =
        groups.iter().take(LINES_SHOWN).map(|group| line(group, group.describe(Some(platform)))).collect();
    if let Some(next) = groups.get(LINES_SHOWN) {
        let hidden = groups.len() - LINES_SHOWN;
        let list = format!("oc -n {} get machines.cluster.x-k8s.io", api::NAMESPACE);
        checks.push(line(
            next,
            format!("Workers are held up by {hidden} more causes. List them with `{list}`"),
        ));
    }
    checks
}
