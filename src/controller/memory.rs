//! What one reconcile leaves for the next. It is only about waiting, so a crash loses nothing else.

use std::{collections::BTreeMap, time::Duration};

use serde_json::Value;
use tokio::time::Instant;

use super::{
    background::BackgroundCheck,
    decision::{Decision, Since, Step, Write},
    key::Key,
};
use crate::{
    cluster::world::World,
    k8s::Error,
    net::backoff::{self, Backoff, GRACE},
    platform::Comparison,
};

/// A write that nobody has undone for this long is as quick the next time as the first.
const RESET_INTERVAL: Duration = Duration::from_mins(1);

#[derive(Default)]
pub struct Memory {
    pub discovery: BackgroundCheck<Value>,
    pub verification: BackgroundCheck<Comparison>,
    /// When each began.
    since: BTreeMap<Since, Instant>,
    attempts: BTreeMap<Step, Attempt>,
    failed_live_read: Option<(Error, Retry)>,
}

/// The last try of a write.
pub struct Attempt {
    key: Key,
    /// `None` if it was accepted.
    pub failure: Option<WriteFailure>,
    pub retry: Retry,
}

pub struct WriteFailure {
    pub error: Error,
    /// When the first try in this row of failures was.
    since: Instant,
    /// From that try to the last.
    pub lasted: Duration,
}

#[derive(Clone, Copy)]
pub struct Retry {
    tries: u32,
    /// When the next try is.
    pub due: Instant,
}

impl Memory {
    pub fn began(&self, state: Since) -> Option<Instant> {
        self.since.get(&state).copied()
    }

    pub fn last_attempt(&self, write: &Write) -> Option<&Attempt> {
        self.attempts.get(&write.step).filter(|attempt| attempt.key == write.key())
    }

    /// Whether this very write was accepted a moment ago.
    pub fn is_repeat(&self, write: &Write, now: Instant) -> bool {
        self.recent_attempt(write, now).is_some_and(|attempt| attempt.failure.is_none())
    }

    /// The error of the last live read and the time of the next, until that time.
    pub fn failed_live_read(&self, now: Instant) -> Option<(&Error, Instant)> {
        let (error, retry) = self.failed_live_read.as_ref()?;
        (now < retry.due).then_some((error, retry.due))
    }

    pub fn record_live_read(&mut self, live: &World, now: Instant) {
        let previous = self.failed_live_read.take().map(|(_, retry)| retry);
        self.failed_live_read =
            live.error().map(|error| (error.clone(), Retry::next(previous, backoff::READ, now)));
    }

    pub fn record_write(&mut self, write: &Write, result: Result<(), Error>, now: Instant) {
        let previous = self.recent_attempt(write, now);
        let backoff = match &result {
            Ok(()) => backoff::REPEATED_WRITE,
            Err(error) if error.is_conflict() || write.step == Step::WriteConditions => {
                backoff::CONTENDED_WRITE
            }
            Err(_) => backoff::WRITE,
        };
        let mut retry = Retry::next(previous.map(|last| last.retry), backoff, now);
        let since = previous.and_then(|last| last.failure.as_ref()).map_or(now, |failure| failure.since);
        let failure = result.err().map(|error| WriteFailure { error, since, lasted: now - since });
        // One try falls on the end of the grace, to tell whether the failure has lasted.
        if failure.is_some() && now < since + GRACE {
            retry.due = retry.due.min(since + GRACE);
        }
        self.attempts.insert(write.step, Attempt { key: write.key(), failure, retry });
    }

    /// Notes what goes on, and forgets what is over.
    pub fn record_decision(&mut self, Decision { ongoing, report, .. }: &Decision, now: Instant) {
        self.since.retain(|state, _| state.outlasts(&report.outcome));
        self.since.extend(&ongoing.since);
        if ongoing.is_partial {
            return;
        }
        if !ongoing.discovery {
            self.discovery.stop(now);
        }
        // An accepted write is remembered, so that whoever undoes it gets ever slower answers.
        self.attempts.retain(|_, attempt| attempt.failure.is_none() || ongoing.writes.contains(&attempt.key));
    }

    fn recent_attempt(&self, write: &Write, now: Instant) -> Option<&Attempt> {
        self.last_attempt(write).filter(|last| now < last.retry.due + RESET_INTERVAL)
    }
}

impl Retry {
    fn next(previous: Option<Self>, backoff: Backoff, now: Instant) -> Self {
        let tries = previous.map_or(1, |previous| previous.tries.saturating_add(1));
        Self { tries, due: now + backoff.after(tries) }
    }
}
