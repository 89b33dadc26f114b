//! A port's open connections, and which of them makes room for a new one.
//!
//! Refusing the newest would let idle connections lock the kubelet out, and closing the oldest would
//! let them cut every scrape short. So connections are grouped by how far they have come, and the
//! largest group gives one up: a flood displaces its own kind, and no group can fill the port for good.

use tokio::{
    sync::watch,
    task::{AbortHandle, JoinSet},
    time::Instant,
};

const LIMIT: usize = 64;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    /// The client has sent nothing.
    Silent,
    /// It has begun a handshake or a request.
    Talking,
    /// It has had a successful response.
    Served,
}

#[derive(Clone, Copy)]
struct Standing {
    stage: Stage,
    since: Instant,
}

/// How a connection tells what it has come to.
pub struct Progress(watch::Sender<Standing>);

impl Progress {
    pub fn reach(&self, stage: Stage) {
        self.0.send_replace(Standing { stage, since: Instant::now() });
    }
}

struct Open {
    task: AbortHandle,
    standing: watch::Receiver<Standing>,
}

/// Dropping it closes them all.
#[derive(Default)]
pub struct Connections {
    tasks: JoinSet<()>,
    open: Vec<Open>,
}

impl Connections {
    pub fn spawn<Task>(&mut self, connection: impl FnOnce(Progress) -> Task)
    where
        Task: Future<Output = ()> + Send + 'static,
    {
        while self.tasks.try_join_next().is_some() {}
        self.open.retain(|open| !open.task.is_finished());
        if self.open.len() >= LIMIT {
            self.evict();
        }
        let (progress, standing) = watch::channel(Standing { stage: Stage::Silent, since: Instant::now() });
        let task = self.tasks.spawn(connection(Progress(progress)));
        self.open.push(Open { task, standing });
    }

    fn evict(&mut self) {
        let standings: Vec<_> = self.open.iter().map(|open| *open.standing.borrow()).collect();
        if let Some(index) = most_dispensable(&standings) {
            self.open.remove(index).task.abort();
        }
    }
}

/// The one in the largest group that has made no progress for longest.
fn most_dispensable(standings: &[Standing]) -> Option<usize> {
    let group = |stage| standings.iter().enumerate().filter(move |(_, standing)| standing.stage == stage);
    // Of equals, the last is taken.
    let largest = [Stage::Served, Stage::Talking, Stage::Silent]
        .into_iter()
        .max_by_key(|&stage| group(stage).count())?;
    let (index, _) = group(largest).min_by_key(|(_, standing)| standing.since)?;
    Some(index)
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::{
        Stage::{Served, Silent, Talking},
        *,
    };

    #[test]
    fn the_largest_group_gives_up_its_stalest() {
        let start = Instant::now();
        for (connections, expected) in [
            ([(Served, 0), (Talking, 1), (Silent, 2), (Silent, 3)], 2),
            ([(Served, 0), (Silent, 1), (Talking, 2), (Talking, 3)], 2),
            ([(Served, 9), (Served, 1), (Talking, 0), (Silent, 0)], 1),
            ([(Served, 0), (Served, 1), (Silent, 2), (Silent, 3)], 2),
        ] {
            let standings = connections
                .map(|(stage, second)| Standing { stage, since: start + Duration::from_secs(second) });
            assert_eq!(most_dispensable(&standings), Some(expected), "{connections:?}");
        }
    }
}
