//! The checklist's lines on Cluster API's workers.

use jiff::Timestamp;

use super::{Check, CheckContext, Level};
use crate::{
    api::{
        self, Versioned,
        cluster::{MACHINE, MACHINE_SET},
    },
    cluster::{
        snapshot::Snapshot,
        workers::{
            needs,
            progress::{self, Progress, Set},
        },
    },
    k8s::{Error, Query, Reader},
    platform::workers::USUAL_USER_DATA,
};

const NAME: &str = "workers";
/// One cause usually holds up a whole set.
const MACHINES_SHOWN: usize = 3;

pub async fn checks(context: &CheckContext<'_>) -> Vec<Check> {
    if context.snapshot.platform.workers.is_none() || context.is_trial {
        return Vec::new();
    }
    examine(context).await.unwrap_or_else(|error| match error.code() {
        Some(403) => vec![Check::not_checked(NAME, error)],
        _ => vec![Level::Warn.problem(NAME, &error.into()).unseen()],
    })
}

async fn examine(context: &CheckContext<'_>) -> Result<Vec<Check>, Error> {
    let &CheckContext { reader, snapshot, .. } = context;
    let all = |versioned: &Versioned| Query::all(versioned.kind.clone()).within(api::NAMESPACE);
    let needed = [snapshot.pair.cluster.query.clone(), all(&MACHINE_SET), all(&MACHINE)];
    if let Some(query) = needed.iter().find(|query| reader.lacks(query)) {
        return Ok(vec![Check::not_gathered(NAME, query)]);
    }
    let sets = progress::sets(reader, snapshot.platform).await?;
    if sets.is_empty() {
        return Ok(vec![without_a_set(reader, snapshot).await?]);
    }
    let mut checks = Vec::new();
    for set in &sets {
        checks.extend(of_set(reader, snapshot, set, context.now()).await?);
    }
    Ok(checks)
}

async fn without_a_set(reader: Reader<'_>, snapshot: &Snapshot) -> Result<Check, Error> {
    let unmet = needs::unmet(reader, &snapshot.pair.cluster, USUAL_USER_DATA).await?;
    if unmet.is_empty() {
        return Ok(
            Level::Ok.of(NAME, "there is no Cluster API MachineSet yet, and a Machine has all that it needs")
        );
    }
    let unmet: Vec<_> = unmet.into_iter().map(|need| need.message).collect();
    Ok(Level::Skipped
        .of(NAME, format!("there is no Cluster API MachineSet. Before you make one: {}", unmet.join(" "))))
}

async fn of_set(
    reader: Reader<'_>,
    snapshot: &Snapshot,
    set: &Set,
    now: Timestamp,
) -> Result<Vec<Check>, Error> {
    let name = set.name();
    let unmet =
        needs::unmet(reader, &snapshot.pair.cluster, set.user_data_secret().unwrap_or(USUAL_USER_DATA))
            .await?;
    let line = |subject: String, progress| match progress {
        Progress::Running => None,
        Progress::Starting(what) => Some(Level::Warn.of(NAME, format!("{subject}: {what}"))),
        Progress::Stuck(cause) | Progress::Failed(cause) => {
            Some(Level::Fail.of(NAME, format!("{subject}: {cause}")))
        }
    };
    let machines = set.machines.iter();
    let mut checks: Vec<_> = machines
        .filter_map(|machine| {
            line(format!("Machine {} is {}", machine.name(), machine.phase()), machine.progress(&unmet, now))
        })
        .collect();
    let running = set.machines.len() - checks.len();
    checks.sort_by_key(|check| check.level != Level::Fail);
    checks.truncate(MACHINES_SHOWN);
    checks.extend(set.shortfall(now).and_then(|progress| line(format!("MachineSet {name}"), progress)));

    let level = if checks.is_empty() { Level::Ok } else { Level::Warn };
    checks.insert(
        0,
        level.of(NAME, format!("MachineSet {name}: {running} of {} Machines are Running", set.replicas())),
    );
    for need in unmet {
        if !checks.iter().any(|check| check.message.contains(&need.message)) {
            checks.push(
                Level::Warn.of(NAME, format!("MachineSet {name} cannot add a worker: {}", need.message)),
            );
        }
    }
    Ok(checks)
}
