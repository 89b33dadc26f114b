//! Following a set: looking again and again, and telling of each change.

use std::{collections::HashMap, time::Duration};

use jiff::Timestamp;
use tokio::time::{Instant, sleep_until};

use super::Copier;
use crate::{
    cluster::{
        snapshot::Snapshot,
        workers::{
            needs::Needs,
            progress::{self, Judge, Progress, State},
            survey::Survey,
        },
    },
    error::Error,
    last_reported::LastReported,
};

const INTERVAL: Duration = Duration::from_secs(2);
/// A look at thousands of workers is slow, and must not keep the API server busy.
const PAUSE_PER_LOOK: u32 = 4;
/// Reads that keep failing for so long end a command that has no other limit.
const OUTAGE_LIMIT: Duration = Duration::from_mins(5);

pub struct Follower {
    tell: fn(&str),
    deadline: Option<Instant>,
    told: HashMap<String, LastReported<String>>,
    last_look: Option<Duration>,
    /// What the last look found to be in the way.
    obstacles: Vec<String>,
}

/// One look at a set.
pub(super) struct View {
    pub survey: Survey,
    pub needs: Needs,
    /// Of the set's Machines, in the survey's order, and then of the set if it must resize.
    pub progress: Vec<Progress>,
}

impl Follower {
    pub fn new(limit: Option<Duration>, tell: fn(&str)) -> Self {
        let deadline = limit.map(|limit| Instant::now() + limit);
        Self { tell, deadline, told: HashMap::new(), last_look: None, obstacles: Vec::new() }
    }

    pub(super) fn has_a_limit(&self) -> bool {
        self.deadline.is_some()
    }

    pub(super) fn say(&self, line: &str) {
        (self.tell)(line);
    }

    /// The next look, after a pause. It fails once the time has run out, with what was in the way.
    pub(super) async fn look(&mut self, copier: &Copier<'_>, set: &str) -> Result<View, Error> {
        let first_try = Instant::now();
        loop {
            self.pause().await?;
            let began = Instant::now();
            let seen = Box::pin(copier.view(set)).await;
            self.last_look = Some(began.elapsed());
            match seen {
                Ok(view) => {
                    view.progress
                        .iter()
                        .for_each(|progress| self.tell_once(&progress.name, &progress.to_string()));
                    self.obstacles = view.obstacles();
                    return Ok(view);
                }
                Err(error) if self.deadline.is_none() && first_try.elapsed() > OUTAGE_LIMIT => {
                    return Err(error);
                }
                Err(error) => self.held_up_by(&error.to_string()),
            }
        }
    }

    pub(super) fn held_up_by(&mut self, obstacle: &str) {
        self.tell_once("", obstacle);
        self.obstacles.push(obstacle.into());
        self.obstacles.dedup();
    }

    fn tell_once(&mut self, subject: &str, line: &str) {
        if self.told.entry(subject.into()).or_default().update(&line.to_owned()) {
            self.say(line);
        }
    }

    async fn pause(&mut self) -> Result<(), Error> {
        let Some(last_look) = self.last_look else { return Ok(()) };
        if self.deadline.is_some_and(|deadline| deadline <= Instant::now()) {
            let late = "The time has run out. Run the same command again to go on.".into();
            return Error::unless_none(self.obstacles.drain(..).chain([late]));
        }
        let next = Instant::now() + INTERVAL.max(last_look * PAUSE_PER_LOOK);
        sleep_until(self.deadline.map_or(next, |deadline| deadline.min(next))).await;
        Ok(())
    }
}

impl View {
    pub fn obstacles(&self) -> Vec<String> {
        progress::grouped(self.progress.iter().cloned()).into_iter().map(|(_, line)| line).collect()
    }
}

impl Copier<'_> {
    pub async fn wait_until_ready(&self, set: &str, mut follower: Follower) -> Result<(), Error> {
        loop {
            let view = follower.look(self, set).await?;
            if view.survey.set(set).is_none() {
                return Err(Error::new(format!("MachineSet {set} is gone.")));
            }
            let worst = view.progress.iter().map(|progress| progress.state).min();
            if matches!(worst, None | Some(State::Ready | State::Failed)) {
                return Error::unless_none(self.explained(set, view).await);
            }
        }
    }

    /// What is in the way, with the cloud's own words where it can be asked.
    pub(super) async fn explained(&self, set: &str, mut view: View) -> Vec<String> {
        if let (false, Ok(inputs)) = (self.options.skip_cloud, self.snapshot.inputs()) {
            view.survey.add_cloud_faults(self.snapshot.platform, inputs).await;
        }
        self.judged(set, view.survey, view.needs).obstacles()
    }

    async fn view(&self, set: &str) -> Result<View, Error> {
        let reader = self.reader();
        let snapshot =
            Snapshot::take_without_inputs(reader).await.map_err(|error| Error::new(error.to_string()))?;
        let mut survey = Survey::of_the_machines(reader, &snapshot.pair.cluster).await?;
        survey.add_nodes(reader).await?;
        survey.add_servers(reader, snapshot.platform).await?;
        let needs = Needs::read(
            reader,
            snapshot.platform,
            &snapshot.pair.cluster,
            survey.set(set).and_then(|set| set.user_data.as_deref()),
        )
        .await?;
        Ok(self.judged(set, survey, needs))
    }

    fn judged(&self, set: &str, survey: Survey, needs: Needs) -> View {
        let judge = Judge { platform: self.snapshot.platform, needs: &needs, now: Timestamp::now() };
        let members: Vec<_> = survey.members(set).collect();
        let mut progress: Vec<_> = members.iter().map(|worker| judge.worker(worker)).collect();
        progress.extend(survey.set(set).and_then(|set| judge.resizing(set, &members)));
        View { survey, needs, progress }
    }
}
