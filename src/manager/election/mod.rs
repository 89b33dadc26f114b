//! Leader election on a Lease: the I/O around [`Candidate`].
//!
//! Every replica watches the Lease, so a standby takes a released one at once and a leader learns
//! at once that it was deposed. Safety never rests on the watch, only on versioned writes.

mod candidate;
#[cfg(test)]
mod tests;

use std::{pin::pin, time::Duration};

use futures_util::{FutureExt, future::join};
use jiff::Timestamp;
use kube::runtime::events::EventType;
use serde_json::json;
use tokio::time::{Instant, sleep_until, timeout, timeout_at};
use tracing::{info, warn};

use super::probes::Heartbeat;
use crate::{
    api::{
        core::LEASE,
        lease::{Lease, LeaseSpec},
    },
    k8s::{Error, Event, Fence, Kube, Publisher, Query, Reader, Watch},
    net::backoff,
    report::{last_reported::LastReported, metrics},
};
use candidate::{Candidate, Move};
pub use candidate::{Lost, Timings};

/// The longest sleep, for the heartbeat's sake.
const TICK: Duration = Duration::from_secs(30);
/// Inside the pod's grace period. If it passes, the Lease expires by itself.
const RELEASE_DEADLINE: Duration = Duration::from_secs(5);

pub struct Elector {
    kube: Kube,
    query: Query,
    candidate: Candidate,
    /// As last seen, with the version that the next write is made against.
    lease: Option<Lease>,
    /// Claims in a row that did not succeed.
    failed_claims: u32,
    last_error: LastReported<Error>,
    /// Whether we ever sent a claim, which may have landed even if no answer came.
    has_claimed: bool,
    events: Publisher,
}

impl Elector {
    pub fn new(kube: &Kube, namespace: &str, name: &str, timings: Timings) -> Self {
        let identity = identity();
        info!(identity, "Standing for the Lease {namespace}/{name}");
        Self {
            kube: kube.clone(),
            query: Query::named(LEASE, name).within(namespace),
            candidate: Candidate::new(identity, timings, Instant::now()),
            lease: None,
            failed_claims: 0,
            last_error: LastReported::default(),
            has_claimed: false,
            events: Publisher::new(kube.clone()),
        }
    }

    /// Holds `fence` open for as long as this replica leads. `timings` are those that suit the cluster.
    /// It stands without them if they take long, and adopts them when they come.
    pub async fn run(
        &mut self,
        fence: &Fence,
        heartbeat: &Heartbeat,
        timings: impl Future<Output = Timings>,
    ) -> Lost {
        let gauge = metrics::LEADER.with_label_values(&[self.query.object_name()]);
        let mut watch = Watch::start(&self.kube, self.query.clone());
        let mut timings = pin!(timings.fuse());
        let (first, in_time) =
            heartbeat.during(join(watch.next(), timeout(backoff::GRACE, &mut timings))).await;
        if let Ok(timings) = in_time {
            self.adopt(timings);
        }
        self.observe(first);
        loop {
            heartbeat.beat();
            let limit = self.candidate.leads_until().unwrap_or(Instant::now() + TICK);
            match self.candidate.next(Instant::now()) {
                Move::Stop(lost) => return lost,
                Move::Claim => {
                    let _ = timeout_at(limit, self.claim()).await;
                    if let Some(until) = self.candidate.leads_until() {
                        fence.open_until(until);
                        gauge.set(1);
                    }
                }
                Move::Wait(until) => tokio::select! {
                    () = sleep_until(until.min(Instant::now() + TICK)) => {}
                    timings = &mut timings => self.adopt(timings),
                    lease = watch.next() => {
                        let _ = timeout_at(limit, self.heard(lease)).await;
                    }
                },
            }
        }
    }

    pub async fn release(mut self) {
        if !self.has_claimed {
            return;
        }
        let releasing = async {
            // A claim that shutdown cut short may land at any moment, hence the second round.
            for _ in 0..2 {
                self.read().await?;
                let Some(record) = self.candidate.release(Timestamp::now()) else { break };
                match self.write(record).await {
                    Err(error) if error.is_conflict() => continue,
                    written => written?,
                }
                info!("Released the Lease");
                self.event("stopped leading").publish(&self.kube).await;
                break;
            }
            Ok::<_, Error>(())
        };
        match timeout(RELEASE_DEADLINE, releasing).await {
            Ok(Ok(())) => {}
            Ok(Err(error)) => warn!("{error} The Lease is left to expire"),
            Err(_) => warn!("The API server did not answer. The Lease is left to expire"),
        }
    }

    /// The watch may lag behind our own writes, so a leader checks bad news before believing it.
    async fn heard(&mut self, lease: Option<Lease>) {
        let is_ours = lease.as_ref().is_some_and(|lease| self.candidate.is_ours(&lease.spec));
        if self.candidate.leads_until().is_none() {
            self.observe(lease);
        } else if !is_ours {
            self.refresh().await;
        }
    }

    fn adopt(&mut self, timings: Timings) {
        info!(?timings, "Using the election's timings");
        self.candidate.adopt(timings);
    }

    async fn claim(&mut self) {
        let sent_at = Instant::now();
        let record = self.candidate.claim(Timestamp::now());
        self.has_claimed = true;
        match self.write(record.clone()).await {
            Ok(()) => return self.claimed(record, sent_at),
            Err(error) if self.is_stale_copy(&error) => self.refresh().await,
            Err(error) => self.complain(&error),
        }
        if self.candidate.next(Instant::now()) == Move::Claim {
            self.failed_claims = self.failed_claims.saturating_add(1);
            let delay = backoff::CONTENDED_WRITE.after(self.failed_claims);
            tokio::time::sleep(delay.min(self.candidate.retry_period())).await;
        }
    }

    fn claimed(&mut self, sent: LeaseSpec, sent_at: Instant) {
        if self.candidate.leads_until().is_none() {
            info!("This replica leads");
            self.events.publish(self.event("became leader"));
        }
        let stored = self.lease.as_ref().map_or(sent, |lease| lease.spec.clone());
        self.candidate.claimed(stored, sent_at);
        self.failed_claims = 0;
        self.last_error.forget();
    }

    /// Whether a write failed only because the Lease has changed or gone since we saw it.
    fn is_stale_copy(&self, error: &Error) -> bool {
        error.is_conflict() || (error.code() == Some(404) && self.lease.is_some())
    }

    async fn refresh(&mut self) {
        if let Err(error) = self.read().await {
            self.complain(&error);
        }
    }

    async fn read(&mut self) -> Result<(), Error> {
        let lease = Reader::Live(&self.kube).get(&self.query).await?;
        self.observe(lease);
        Ok(())
    }

    async fn write(&mut self, record: LeaseSpec) -> Result<(), Error> {
        let mut metadata = self.lease.clone().unwrap_or_default().metadata;
        metadata.name.clone_from(&self.query.name);
        let lease = json!({"apiVersion": LEASE.api_version(), "kind": LEASE.name, "metadata": metadata, "spec": record});
        let stored = match self.lease {
            Some(_) => self.kube.replace(&self.query, &lease).await?,
            None => self.kube.create(&self.query, &lease).await?,
        };
        self.lease = Some(stored.parse().map_err(|cause| Error::reading(&self.query, cause))?);
        Ok(())
    }

    fn observe(&mut self, lease: Option<Lease>) {
        let before = self.candidate.holder().to_owned();
        self.candidate.observe(lease.as_ref().map(|lease| lease.spec.clone()), Instant::now());
        self.lease = lease;
        let holder = self.candidate.holder();
        if holder != before && !holder.is_empty() {
            info!("The Lease is held by {holder}");
        }
    }

    fn complain(&mut self, error: &Error) {
        if self.last_error.update(error) {
            warn!("{error} Retrying");
        }
    }

    fn event(&self, what: &str) -> Event {
        Event {
            about: self.query.clone(),
            uid: self.lease.as_ref().and_then(|lease| lease.metadata.uid.clone()),
            r#type: EventType::Normal,
            reason: "LeaderElection".into(),
            message: format!("{} {what}", self.candidate.identity()),
        }
    }
}

/// `<hostname>_<uuid>`, as controller-runtime makes it.
fn identity() -> String {
    let host = std::fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_else(|_| "unknown".into());
    let mut bytes = fastrand::u128(..).to_le_bytes();
    // fastrand seeds from the clock, which two replicas may share.
    let _ = openssl::rand::rand_bytes(&mut bytes);
    let hex = format!("{:032x}", u128::from_le_bytes(bytes));
    let groups = [0..8, 8..12, 12..16, 16..20, 20..32].map(|range| &hex[range]);
    format!("{}_{}", host.trim(), groups.join("-"))
}
