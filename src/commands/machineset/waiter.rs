//! Following a set: looking again and again, and telling of each change.

use std::{collections::HashMap, time::Duration};

use jiff::Timestamp;
use tokio::time::Instant;

use super::Context;
use crate::{
    cluster::snapshot::Snapshot,
    commands::poll::Poller,
    platform::Platform,
    report::{error::Error, last_reported::LastReported},
    workers::{
        drain::Obstacle,
        inventory::Inventory,
        needs::Needs,
        progress::{self, Judge, Progress, State},
        worker,
    },
};

/// Reads that keep failing for so long end a command that has no other limit.
const OUTAGE_LIMIT: Duration = Duration::from_mins(5);

pub struct Waiter {
    tell: fn(&str),
    deadline: Option<Instant>,
    told: HashMap<String, LastReported<Progress>>,
    told_obstacles: Vec<Obstacle>,
    told_error: LastReported<Error>,
    last_look: Option<Duration>,
    /// What the last look found to be in the way.
    obstacles: Vec<String>,
}

/// One look at a set.
pub(super) struct View {
    pub inventory: Inventory,
    pub needs: Needs,
    /// Of the set's Machines, in the inventory's order, and then of the set if it must resize.
    pub progress: Vec<Progress>,
}

impl Waiter {
    pub fn new(limit: Option<Duration>, tell: fn(&str)) -> Self {
        let deadline = limit.map(|limit| Instant::now() + limit);
        Self {
            tell,
            deadline,
            told: HashMap::new(),
            told_obstacles: Vec::new(),
            told_error: LastReported::default(),
            last_look: None,
            obstacles: Vec::new(),
        }
    }

    pub(super) fn say(&self, line: &str) {
        (self.tell)(line);
    }

    /// The next look, after a pause. It fails once the time has run out, with what was in the way.
    pub(super) async fn look(&mut self, context: &Context<'_>, set: &str) -> Result<View, Error> {
        let first_try = Instant::now();
        loop {
            self.pause().await?;
            let began = Instant::now();
            let seen = Box::pin(view(context, set)).await;
            self.last_look = Some(began.elapsed());
            match seen {
                Ok(view) => {
                    let platform = context.snapshot.platform;
                    for progress in &view.progress {
                        if self.told.entry(progress.name().into()).or_default().update(progress) {
                            self.say(&progress.describe_briefly(Some(platform)));
                        }
                    }
                    self.obstacles = view.obstacles(platform);
                    return Ok(view);
                }
                Err(error) if self.deadline.is_none() && first_try.elapsed() > OUTAGE_LIMIT => {
                    return Err(error);
                }
                Err(error) => {
                    if self.told_error.update(&error) {
                        self.say(&error.to_string());
                    }
                    self.obstacles = vec![error.to_string()];
                }
            }
        }
    }

    pub(super) fn held_up_by(&mut self, obstacles: Vec<Obstacle>) {
        for obstacle in obstacles.iter().filter(|obstacle| !self.told_obstacles.contains(obstacle)) {
            self.say(&obstacle.to_string());
        }
        self.obstacles.extend(obstacles.iter().map(ToString::to_string));
        self.told_obstacles = obstacles;
    }

    async fn pause(&mut self) -> Result<(), Error> {
        let Some(last_look) = self.last_look else { return Ok(()) };
        let poller = Poller::until(self.deadline);
        if !poller.has_time_left() {
            let late = "The time has run out. Run the same command again to go on.".into();
            return Error::unless_none(self.obstacles.drain(..).chain([late]));
        }
        poller.pause_after(last_look).await;
        Ok(())
    }
}

impl View {
    pub fn obstacles(&self, platform: &Platform) -> Vec<String> {
        progress::grouped(self.progress.iter().cloned())
            .iter()
            .map(|group| group.describe(Some(platform)))
            .collect()
    }
}

pub async fn wait_until_ready(context: &Context<'_>, set: &str, mut waiter: Waiter) -> Result<(), Error> {
    loop {
        let view = waiter.look(context, set).await?;
        if view.inventory.set(set).is_none() {
            return Err(Error::new(format!("MachineSet {set} is gone.")));
        }
        let worst = view.progress.iter().map(|progress| progress.state).min();
        if matches!(worst, None | Some(State::Ready | State::Failed)) {
            return Error::unless_none(explained(context, set, view).await);
        }
    }
}

/// What is in the way, with the cloud's own words where it can be asked.
async fn explained(context: &Context<'_>, set: &str, mut view: View) -> Vec<String> {
    if let (false, Ok(inputs)) = (context.options.skip_cloud, context.snapshot.inputs()) {
        worker::add_cloud_faults(&mut view.inventory.workers, context.snapshot.platform, inputs).await;
    }
    judged(context.snapshot.platform, set, view.inventory, view.needs).obstacles(context.snapshot.platform)
}

pub(super) async fn view(context: &Context<'_>, set: &str) -> Result<View, Error> {
    let reader = context.reader();
    let snapshot =
        Snapshot::take_without_inputs(reader).await.map_err(|error| Error::new(error.to_string()))?;
    let mut inventory = Inventory::read(reader, &snapshot.pair.cluster.for_workers()).await?;
    inventory.add_nodes(reader).await?;
    inventory.add_servers(reader, snapshot.platform).await?;
    let needs = Needs::read(
        reader,
        snapshot.platform,
        &snapshot.pair.cluster.for_workers(),
        inventory.set(set).and_then(|set| set.user_data.as_deref()),
    )
    .await?;
    Ok(judged(snapshot.platform, set, inventory, needs))
}

fn judged(platform: &Platform, set: &str, inventory: Inventory, needs: Needs) -> View {
    let judge = Judge { rules: platform.machines, needs: &needs, now: Timestamp::now() };
    let members: Vec<_> = inventory.members(set).collect();
    let mut progress: Vec<_> = members.iter().map(|worker| judge.worker(worker)).collect();
    progress.extend(inventory.set(set).and_then(|set| judge.resizing(set, &members)));
    View { inventory, needs, progress }
}
