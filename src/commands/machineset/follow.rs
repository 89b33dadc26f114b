//! `machineset --wait`

use std::{collections::HashMap, time::Duration};

use jiff::Timestamp;
use tokio::time::{Instant, sleep};

use crate::{
    cluster::{
        snapshot::Snapshot,
        workers::{
            needs,
            progress::{self, Progress},
        },
    },
    error::Error,
    k8s::Reader,
    last_reported::LastReported,
};

const INTERVAL: Duration = Duration::from_secs(2);

/// A Machine or the set, and where it stands.
struct Line {
    subject: String,
    phase: String,
    progress: Progress,
}

/// Tells of each change until every Machine of the set is Running.
pub async fn until_running(
    reader: Reader<'_>,
    set: &str,
    user_data: &str,
    limit: Duration,
    tell: impl Fn(&str),
) -> Result<(), Error> {
    let deadline = Instant::now() + limit;
    let mut told: HashMap<String, LastReported<String>> = HashMap::new();
    loop {
        // A read that fails is one more thing to wait out.
        let lines = look(reader, set, user_data).await.unwrap_or_else(|error| {
            vec![Line {
                subject: format!("MachineSet {set}"),
                phase: "unknown".into(),
                progress: Progress::Stuck(error.to_string()),
            }]
        });
        for Line { subject, phase, progress } in &lines {
            let text = match progress {
                Progress::Stuck(cause) => format!("{subject} is {phase}: {cause}"),
                Progress::Running | Progress::Starting(_) | Progress::Failed(_) => {
                    format!("{subject} is {phase}")
                }
            };
            if told.entry(subject.clone()).or_default().update(&text) {
                tell(&text);
            }
        }
        let has_failed = lines.iter().any(|line| matches!(line.progress, Progress::Failed(_)));
        let is_late = Instant::now() >= deadline;
        if has_failed || is_late || lines.iter().all(|line| line.progress == Progress::Running) {
            return Error::unless_none(lines.into_iter().filter_map(|line| match line.progress {
                Progress::Running => None,
                Progress::Starting(cause) | Progress::Stuck(cause) | Progress::Failed(cause) => {
                    Some(format!("{} is {}: {cause}", line.subject, line.phase))
                }
            }));
        }
        sleep(INTERVAL.min(deadline - Instant::now())).await;
    }
}

async fn look(reader: Reader<'_>, name: &str, user_data: &str) -> Result<Vec<Line>, Error> {
    let snapshot = Snapshot::take(reader).await.map_err(|error| Error::new(error.to_string()))?;
    let unmet = needs::unmet(reader, &snapshot.pair.cluster, user_data).await?;
    let sets = progress::sets(reader, snapshot.platform).await?;
    let set =
        sets.iter().find(|set| set.name() == name).ok_or_else(|| Error::new("It is gone, or paused."))?;
    let now = Timestamp::now();
    let machines = set.machines.iter().map(|machine| Line {
        subject: format!("Machine {}", machine.name()),
        phase: machine.phase().into(),
        progress: machine.progress(&unmet, now),
    });
    let shortfall =
        |progress| Line { subject: format!("MachineSet {name}"), phase: "scaling up".into(), progress };
    Ok(machines.chain(set.shortfall(now).map(shortfall)).collect())
}
