//! The pauses between the reads of a command that waits.

use std::time::Duration;

use tokio::time::{Instant, sleep_until};

const INTERVAL: Duration = Duration::from_secs(2);
/// Reading thousands of workers is slow, and must not keep the API server busy.
const PAUSE_PER_READ: u32 = 4;

#[derive(Clone, Copy)]
pub struct Poller {
    deadline: Option<Instant>,
    interval: Duration,
}

impl Poller {
    /// With no deadline, there is always time left.
    pub fn until(deadline: Option<Instant>) -> Self {
        Self { deadline, interval: INTERVAL }
    }

    /// With another shortest pause.
    pub fn every(self, interval: Duration) -> Self {
        Self { interval, ..self }
    }

    pub fn has_time_left(self) -> bool {
        self.deadline.is_none_or(|deadline| Instant::now() < deadline)
    }

    /// `read` is how long the last read took. The pause ends at the deadline, so the last read can be made then.
    pub async fn pause_after(self, read: Duration) {
        let next = Instant::now() + self.interval.max(read * PAUSE_PER_READ);
        sleep_until(self.deadline.map_or(next, |deadline| deadline.min(next))).await;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_slow_read_lengthens_the_pause_and_the_deadline_ends_it() {
        let seconds = Duration::from_secs;
        for (limit, interval, read, pause, has_time_left) in [
            (None, 2, 0, 2, true),
            (None, 2, 3, 12, true),
            (None, 15, 3, 15, true),
            (Some(60), 2, 3, 12, true),
            (Some(5), 2, 3, 5, false),
            (Some(0), 2, 0, 0, false),
        ] {
            let began = Instant::now();
            let poller = Poller::until(limit.map(|limit| began + seconds(limit))).every(seconds(interval));
            poller.pause_after(seconds(read)).await;
            assert_eq!((began.elapsed(), poller.has_time_left()), (seconds(pause), has_time_left));
        }
    }
}
