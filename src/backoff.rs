//! Delays that double up to a cap, with jitter so that replicas and clusters fall out of step.

use std::time::Duration;

use tokio::time::Instant;

#[derive(Clone, Debug)]
pub struct Backoff {
    first: Duration,
    cap: Duration,
    failures: u32,
}

impl Backoff {
    pub const fn new(first: Duration, cap: Duration) -> Self {
        Self { first, cap, failures: 0 }
    }

    pub fn next(&mut self) -> Duration {
        let delay = self.first.saturating_mul(2u32.saturating_pow(self.failures)).min(self.cap);
        self.failures = self.failures.saturating_add(1);
        jittered(delay)
    }

    pub fn reset(&mut self) {
        self.failures = 0;
    }
}

/// Adds up to a quarter. It never subtracts, so `delay` stays a floor.
pub fn jittered(delay: Duration) -> Duration {
    delay.mul_f64(1.0 + fastrand::f64() / 4.0)
}

/// Spaces out writes that put back what someone else undid, so that two writers cannot loop.
pub struct Pace {
    backoff: Backoff,
    due: Instant,
}

impl Pace {
    /// After this long without a write, the next is as quick as the first.
    const TRUCE: Duration = Duration::from_mins(1);

    pub fn new() -> Self {
        Self {
            backoff: Backoff::new(Duration::from_millis(250), Duration::from_mins(1)),
            due: Instant::now(),
        }
    }

    pub fn due(&self) -> Instant {
        self.due
    }

    /// Counts a write.
    pub fn step(&mut self) {
        let now = Instant::now();
        if now > self.due + Self::TRUCE {
            self.backoff.reset();
        }
        self.due = now + self.backoff.next();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn doubles_to_the_cap_with_jitter_and_starts_over_on_reset() {
        fastrand::seed(1);
        let mut backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(8));
        for floor in [1.0, 2.0, 4.0].into_iter().chain([8.0; 100]) {
            let delay = backoff.next().as_secs_f64();
            assert!(floor < delay && delay <= floor * 1.25, "{delay} for {floor}");
        }
        backoff.reset();
        assert!(backoff.next() < Duration::from_secs(2));
    }
}
