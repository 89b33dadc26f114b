//! Keeps our conditions on a ClusterOperator that others write too.
//!
//! Each write is against a resourceVersion, so nobody's change is lost. Conditions that someone
//! wipes or contradicts are put back, but ever more slowly, so that two writers cannot loop.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use tokio::time::Instant;
use tracing::{debug, warn};

use super::{
    Activity, Outcome,
    conditions::{self, DEGRADED, INERTIA},
    observe,
};
use crate::{
    api::config::{ClusterOperator, Condition},
    backoff::{Backoff, Pace},
    k8s::{Error, Kube, Reader},
};

const AFTER_FAILURE: Backoff = Backoff::new(Duration::from_millis(50), Duration::from_secs(5));

pub struct Publisher {
    kube: Kube,
    troubled_since: Option<Timestamp>,
    written: Option<Outcome>,
    reassert: Pace,
    retry: (Backoff, Instant),
    last_error: Option<Error>,
    wake_at: Option<Instant>,
    failed: bool,
}

impl Publisher {
    pub fn new(kube: Kube) -> Self {
        Self {
            kube,
            troubled_since: None,
            written: None,
            reassert: Pace::new(),
            retry: (AFTER_FAILURE, Instant::now()),
            last_error: None,
            wake_at: None,
            failed: false,
        }
    }

    pub fn wake_at(&self) -> Option<Instant> {
        self.wake_at
    }

    pub fn take_failed(&mut self) -> bool {
        std::mem::take(&mut self.failed)
    }

    pub fn rest(&mut self) {
        self.troubled_since = None;
    }

    /// Returns whether the outcome is Degraded, even if that could not be written.
    pub async fn publish(&mut self, cached: &ClusterOperator, outcome: &Outcome) -> bool {
        let stored = &cached.status.conditions;
        let troubled = self.troubled_for(outcome, stored);
        let desired = conditions::desired(outcome, stored, troubled);
        let degraded = conditions::true_condition(&desired, DEGRADED).is_some();
        let is_ripening = !degraded && matches!(outcome.activity, Activity::Blocked(_));
        self.wake_at = is_ripening.then(|| Instant::now() + INERTIA.saturating_sub(troubled).unsigned_abs());

        if conditions::merge(stored, &desired, Timestamp::now()).is_some() {
            let again = self.written.as_ref() == Some(outcome);
            let mut due = if again { self.retry.1.max(self.reassert.due()) } else { self.retry.1 };
            if due <= Instant::now() {
                match self.write(&desired).await {
                    Ok(changed) => {
                        self.wrote(outcome, again && changed);
                        return degraded;
                    }
                    Err(error) => due = self.failed_with(error),
                }
            }
            self.wake_at = Some(self.wake_at.map_or(due, |at| at.min(due)));
        }
        degraded
    }

    fn troubled_for(&mut self, outcome: &Outcome, stored: &[Condition]) -> SignedDuration {
        let now = Timestamp::now();
        match outcome.activity {
            Activity::Blocked(_) if self.troubled_since.is_none() => {
                // Once we have written, the cache may still show trouble that is over.
                let inherited = conditions::troubled_since(stored).filter(|_| self.written.is_none());
                self.troubled_since = Some(inherited.map_or(now, |since| since.min(now)));
            }
            Activity::Done | Activity::Paused => self.troubled_since = None,
            Activity::Blocked(_) | Activity::Working => {}
        }
        self.troubled_since.map_or(SignedDuration::ZERO, |since| now.duration_since(since))
    }

    /// Reads first, because the cache may not show our own last write yet.
    async fn write(&self, desired: &[Condition]) -> Result<bool, Error> {
        let query = observe::operator_query();
        let Some(live) = Reader::Live(&self.kube).get::<ClusterOperator>(&query).await? else {
            return Ok(false);
        };
        let Some(all) = conditions::merge(&live.status.conditions, desired, Timestamp::now()) else {
            return Ok(false);
        };
        self.kube
            .patch(&query, &live.metadata.resource_version, json!({"status": {"conditions": all}}))
            .await?;
        Ok(true)
    }

    fn wrote(&mut self, outcome: &Outcome, reasserted: bool) {
        (self.written, self.last_error) = (Some(outcome.clone()), None);
        self.retry.0.reset();
        if reasserted {
            self.reassert.step();
        }
    }

    fn failed_with(&mut self, error: Error) -> Instant {
        if error.is_conflict() {
            debug!("{error}");
        } else {
            if self.last_error.as_ref() != Some(&error) {
                warn!("{error} Retrying");
            }
            (self.last_error, self.failed) = (Some(error), true);
        }
        self.retry.1 = Instant::now() + self.retry.0.next();
        self.retry.1
    }
}
