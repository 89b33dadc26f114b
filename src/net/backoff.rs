//! How long to wait after a failure, and how long to keep quiet about one.

use std::time::Duration;

/// How long the API server may fail a watch, a live read or a write before that is reported. One that
/// is starting refuses everyone until it has read the RBAC rules.
pub const GRACE: Duration = Duration::from_secs(10);

/// The cap is what "catches up within seconds" costs while the API server is away.
pub const READ: Backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(3));
/// A write to the Lease or the ClusterOperator, which mostly fails because another writer was first.
pub const CONTENDED_WRITE: Backoff = Backoff::new(Duration::from_millis(50), Duration::from_secs(3));
pub const WRITE: Backoff = Backoff::new(Duration::from_secs(1), Duration::from_mins(3));
/// A write that puts back what someone else undid. Two writers must not loop.
pub const REPEATED_WRITE: Backoff = Backoff::new(Duration::from_millis(250), Duration::from_mins(1));
pub const DISCOVERY: Backoff = Backoff::new(Duration::from_secs(1), Duration::from_mins(3));
/// A check of an existing object that met an outage. Nothing waits for it, so it is in no hurry.
pub const VERIFICATION: Backoff = Backoff::new(Duration::from_secs(5), Duration::from_mins(15));
/// The whole cluster shares the account, and Keystone may lock it.
pub const REFUSED_LOGIN: Backoff = Backoff::new(Duration::from_mins(1), Duration::from_mins(3));

/// Delays that double up to a cap.
#[derive(Clone, Copy, Debug)]
pub struct Backoff {
    first: Duration,
    cap: Duration,
}

impl Backoff {
    const fn new(first: Duration, cap: Duration) -> Self {
        Self { first, cap }
    }

    /// The delay after that many tries in a row, from one. Up to a quarter is added, so that replicas
    /// and clusters fall out of step.
    pub fn after(self, tries: u32) -> Duration {
        let delay = self.first.saturating_mul(2u32.saturating_pow(tries.saturating_sub(1))).min(self.cap);
        delay.mul_f64(1.0 + fastrand::f64() / 4.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn doubles_to_the_cap_with_jitter() {
        fastrand::seed(1);
        let backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(8));
        for (tries, floor) in (1..).zip([1.0, 2.0, 4.0].into_iter().chain([8.0; 100])) {
            let delay = backoff.after(tries).as_secs_f64();
            assert!(floor < delay && delay <= floor * 1.25, "{delay} for {floor}");
        }
    }
}
