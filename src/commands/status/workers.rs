//! The checklist's lines on Cluster API's controllers, its workers and their drain.

use std::collections::HashMap;

use super::{Check, CheckContext, Level};
use crate::{
    api::{
        self, Versioned,
        cluster::{MACHINE, MACHINE_SET},
    },
    cluster::workers::{
        controllers::{self, Controller},
        drain::{Drain, PLACEHOLDER},
        needs::{Needs, Stage},
        progress::{self, Judge, State},
        survey::{Survey, Worker},
    },
    k8s::{Error, Query, Reader},
    platform::workers::USUAL_USER_DATA,
};

const NAME: &str = "workers";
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
    const NAME: &str = "controllers";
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
        Ok(both) => {
            both.iter().filter_map(Controller::why_down).map(|why| Level::Fail.of(NAME, why)).collect()
        }
    }
}

async fn examine(context: &CheckContext<'_>) -> Result<Vec<Check>, Error> {
    let &CheckContext { reader, snapshot, .. } = context;
    let all = |versioned: &Versioned| Query::all(versioned.kind.clone()).within(api::NAMESPACE);
    let needed = [snapshot.pair.cluster.query.clone(), all(&MACHINE_SET), all(&MACHINE)];
    if let Some(query) = needed.iter().find(|query| reader.lacks(query)) {
        return Ok(vec![Check::not_gathered(NAME, query)]);
    }
    let survey = survey(context).await?;
    if !survey.has_workers() {
        return Ok(Vec::from_iter(without_workers(context).await?));
    }
    let of_sets = survey.sets.iter().map(|set| &set.user_data);
    let user_data = of_sets.chain(survey.workers.iter().map(|worker| &worker.machine.user_data));
    let needs = Needs::read(
        reader,
        snapshot.platform,
        &snapshot.pair.cluster,
        user_data.filter_map(Option::as_deref),
    )
    .await?;

    let mut checks = vec![drain(&survey, &needs)];
    checks.extend(counts(&survey));
    checks.extend(causes(&survey, Judge { platform: snapshot.platform, needs: &needs, now: context.now() }));
    for set in survey.sets.iter().filter(|set| set.is_surged()) {
        let advice = "If the roll has stopped, correct its cause, and run `machineset` with that set's source and --roll again";
        checks.push(
            Level::Warn.of(NAME, format!("MachineSet {} has extra workers for a roll. {advice}.", set.name)),
        );
    }
    for need in survey.sets.iter().flat_map(|set| needs.unmet(set.user_data.as_deref())) {
        if !checks.iter().any(|check| check.message.contains(need.message.trim_end_matches('.'))) {
            checks.push(Level::Warn.of(NAME, format!("No worker can be added: {}", need.message)));
        }
    }
    Ok(checks)
}

/// Reads no more than the verdict needs, since each kind can have thousands of objects.
async fn survey(context: &CheckContext<'_>) -> Result<Survey, Error> {
    let &CheckContext { reader, snapshot, .. } = context;
    let mut survey = Survey::of_the_machines(reader, &snapshot.pair.cluster).await?;
    let are_ready = |survey: &Survey| survey.workers.iter().all(Worker::is_ready);
    // YAML is slow to read, so in a dump the Machines' word on a healthy Node is taken.
    let needs_no_nodes =
        survey.workers.is_empty() || (matches!(reader, Reader::Dump(_)) && are_ready(&survey));
    if !needs_no_nodes {
        survey.add_nodes(reader).await?;
    }
    if !are_ready(&survey) {
        survey.add_servers(reader, snapshot.platform).await?;
        if let Ok(inputs) = snapshot.inputs() {
            survey.add_cloud_faults(snapshot.platform, inputs).await;
        }
    }
    Ok(survey)
}

async fn without_workers(context: &CheckContext<'_>) -> Result<Option<Check>, Error> {
    if context.snapshot.platform.workers.is_none() {
        return Ok(None);
    }
    let &CheckContext { reader, snapshot, .. } = context;
    let needs = Needs::read(reader, snapshot.platform, &snapshot.pair.cluster, [USUAL_USER_DATA]).await?;
    let unmet: Vec<_> = needs.unmet(Some(USUAL_USER_DATA)).map(|need| need.message.as_str()).collect();
    Ok(Some(if unmet.is_empty() {
        Level::Ok
            .of(NAME, "there is no Cluster API MachineSet yet, and everything for a first worker is in place")
    } else {
        Level::Skipped
            .of(NAME, format!("there is no Cluster API MachineSet. Before you make one: {}", unmet.join(" ")))
    }))
}

fn drain(survey: &Survey, needs: &Needs) -> Check {
    const NAME: &str = "drain";
    const LOSS: &str = "A worker that is removed now would lose its server under its running Pods";
    let why = match (survey.drain, needs.holding_up(Stage::Drain, None)) {
        (Drain::Enabled, None) => {
            return Level::Ok.of(NAME, "Cluster API drains a worker before it deletes the server");
        }
        (Drain::Enabled, Some(need)) => format!("No worker can be drained: {need}"),
        (Drain::Missing, _) => format!(
            "{LOSS}, because the Machine {PLACEHOLDER} does not exist. The manager creates it, so install, upgrade or \
             resume the manager. It overlooks only Machines whose set is paused or gone."
        ),
        (Drain::Terminating, _) => format!(
            "{LOSS}, because the Machine {PLACEHOLDER} is being deleted. The manager creates it again once it is gone. \
             If it stays, run `oc -n {} annotate machines.cluster.x-k8s.io {PLACEHOLDER} cluster.x-k8s.io/paused-`.",
            api::NAMESPACE
        ),
    };
    Level::Fail.of(NAME, why)
}

/// How many workers are Ready, by set or in sum.
fn counts(survey: &Survey) -> Vec<Check> {
    let mut ready: HashMap<Option<&str>, usize> = HashMap::new();
    for worker in survey.workers.iter().filter(|worker| worker.is_ready()) {
        *ready.entry(worker.machine.set.as_deref()).or_default() += 1;
    }
    let count = |subject: String, set, wanted| (subject, ready.get(&set).copied().unwrap_or(0), wanted);
    let of_sets = survey
        .sets
        .iter()
        .map(|set| count(format!("MachineSet {}", set.name), Some(set.name.as_str()), set.replicas));
    let mut counts: Vec<_> = of_sets.collect();
    if counts.len() > LINES_SHOWN {
        let ready = counts.iter().map(|&(_, ready, wanted)| ready.min(wanted)).sum();
        let wanted = counts.iter().map(|(.., wanted)| wanted).sum();
        counts = vec![(format!("{} MachineSets", counts.len()), ready, wanted)];
    }
    let of_no_set = survey.workers.iter().filter(|worker| worker.machine.set.is_none()).count();
    counts.extend((of_no_set > 0).then(|| count("Machines of no set".into(), None, of_no_set)));
    let line = |(subject, ready, wanted): (String, usize, usize)| {
        let level = if ready >= wanted { Level::Ok } else { Level::Warn };
        level.of(NAME, format!("{subject}: {ready} of {wanted} workers are Ready"))
    };
    counts.into_iter().map(line).collect()
}

fn causes(survey: &Survey, judge: Judge<'_>) -> Vec<Check> {
    let mut members: HashMap<Option<&str>, Vec<&Worker>> = HashMap::new();
    for worker in &survey.workers {
        members.entry(worker.machine.set.as_deref()).or_default().push(worker);
    }
    let of_sets = survey
        .sets
        .iter()
        .filter_map(|set| judge.resizing(set, &members.remove(&Some(set.name.as_str())).unwrap_or_default()));
    let mut groups =
        progress::grouped(survey.workers.iter().map(|worker| judge.worker(worker)).chain(of_sets));
    if let Some(&(state, _)) = groups.get(LINES_SHOWN) {
        let hidden = groups.split_off(LINES_SHOWN).len();
        let list = format!("oc -n {} get machines.cluster.x-k8s.io", api::NAMESPACE);
        groups.push((state, format!("Workers are held up by {hidden} more causes. List them with `{list}`")));
    }
    let line = |(state, text)| match state {
        State::Failed | State::Stuck => Level::Fail.of(NAME, text),
        State::UnderWay | State::Ready => Level::Warn.of(NAME, text).under_way(),
    };
    groups.into_iter().map(line).collect()
}
