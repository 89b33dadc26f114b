//! client-go's leader election, as a state machine with no I/O and no clock of its own.
//!
//! A record expires its own duration after *we saw it change*. Its timestamps are written for
//! people and never read, so clocks may disagree. A leader stops at the renew deadline, counted
//! from when it *sent* its last good write, which is before anyone else can see the record expire.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use crate::api::lease::LeaseSpec;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Timings {
    pub lease: Duration,
    pub renew_deadline: Duration,
    pub retry: Duration,
}

impl Timings {
    /// OpenShift's: they outlast a minute without the API server.
    pub const HIGHLY_AVAILABLE: Self = Self::seconds(137, 107, 26);
    pub const SINGLE_NODE: Self = Self::seconds(270, 240, 60);

    const fn seconds(lease: u64, renew_deadline: u64, retry: u64) -> Self {
        Self {
            lease: Duration::from_secs(lease),
            renew_deadline: Duration::from_secs(renew_deadline),
            retry: Duration::from_secs(retry),
        }
    }

    pub fn is_valid(self) -> bool {
        self.lease > self.renew_deadline
            && self.renew_deadline > self.retry.mul_f64(1.2)
            && !self.retry.is_zero()
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Lost {
    #[error("it could not be renewed within {0:?}")]
    Deadline(Duration),
    #[error("its holder is now {0:?}")]
    Taken(String),
}

#[derive(Debug, PartialEq)]
pub enum Move {
    /// Write [`Candidate::claim`], against the version last observed.
    Claim,
    Wait(Instant),
    Stop(Lost),
}

pub struct Candidate {
    identity: String,
    /// Those of our last good write, which are what the others go by.
    timings: Timings,
    next_timings: Timings,
    /// The last record. It is remembered when the Lease is deleted: its holder may still be at work.
    record: LeaseSpec,
    deleted: bool,
    changed_at: Instant,
    /// When our last good write was sent. From the first one on, we lead.
    renewed_at: Option<Instant>,
}

impl Candidate {
    pub fn new(identity: String, timings: Timings, now: Instant) -> Self {
        Self {
            identity,
            timings,
            next_timings: timings,
            record: LeaseSpec::default(),
            deleted: true,
            changed_at: now,
            renewed_at: None,
        }
    }

    pub fn identity(&self) -> &str {
        &self.identity
    }

    /// They take effect with the next claim, which is then due.
    pub fn adopt(&mut self, timings: Timings) {
        self.next_timings = timings;
    }

    pub fn retry_period(&self) -> Duration {
        self.timings.retry
    }

    pub fn holder(&self) -> &str {
        self.record.holder_identity.as_deref().unwrap_or_default()
    }

    pub fn is_ours(&self, record: &LeaseSpec) -> bool {
        record.holder_identity.as_ref() == Some(&self.identity)
    }

    pub fn leads_until(&self) -> Option<Instant> {
        self.renewed_at.map(|at| at + self.timings.renew_deadline)
    }

    pub fn observe(&mut self, record: Option<LeaseSpec>, now: Instant) {
        self.deleted = record.is_none();
        if let Some(record) = record.filter(|record| *record != self.record) {
            self.record = record;
            self.changed_at = now;
        }
    }

    pub fn next(&self, now: Instant) -> Move {
        let due = match self.renewed_at {
            Some(at) if now >= at + self.timings.renew_deadline => {
                return Move::Stop(Lost::Deadline(self.timings.renew_deadline));
            }
            Some(_) if !self.is_ours(&self.record) => return Move::Stop(Lost::Taken(self.holder().into())),
            Some(_) if self.deleted || self.timings != self.next_timings => now,
            Some(at) => at + self.timings.retry,
            None if self.holder().is_empty() || self.is_ours(&self.record) => now,
            None => self.record_expires_at(),
        };
        if now < due { Move::Wait(due) } else { Move::Claim }
    }

    fn record_expires_at(&self) -> Instant {
        let seconds = self.record.lease_duration_seconds.and_then(|seconds| seconds.try_into().ok());
        self.changed_at + Duration::from_secs(seconds.unwrap_or(0))
    }

    pub fn claim(&self, wall: Timestamp) -> LeaseSpec {
        let mut record = self.record.clone();
        if !self.is_ours(&record) {
            let transitions = record.lease_transitions.unwrap_or(0).saturating_add(1);
            record.lease_transitions = Some(if self.deleted { 0 } else { transitions });
            record.holder_identity = Some(self.identity.clone());
            record.acquire_time = Some(micro_time(wall));
        }
        // Rounded up: others must never think the Lease shorter than we do.
        let seconds = self.next_timings.lease.as_nanos().div_ceil(1_000_000_000);
        record.lease_duration_seconds = Some(seconds.try_into().unwrap_or(i32::MAX));
        record.renew_time = Some(micro_time(wall));
        record
    }

    pub fn claimed(&mut self, record: LeaseSpec, sent_at: Instant) {
        self.observe(Some(record), sent_at);
        self.renewed_at = Some(sent_at);
        self.timings = self.next_timings;
    }

    /// The record that frees the Lease, if it is ours to free.
    pub fn release(&self, wall: Timestamp) -> Option<LeaseSpec> {
        (!self.deleted && self.is_ours(&self.record)).then(|| LeaseSpec {
            holder_identity: Some(String::new()),
            lease_duration_seconds: Some(1),
            acquire_time: Some(micro_time(wall)),
            renew_time: Some(micro_time(wall)),
            ..self.record.clone()
        })
    }
}

/// The API server takes exactly six decimals.
fn micro_time(time: Timestamp) -> String {
    format!("{time:.6}")
}
