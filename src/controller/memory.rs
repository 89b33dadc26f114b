//! What one reconcile leaves for the next. It is only about waiting, so a crash loses nothing else.

use std::{collections::BTreeMap, time::Duration};

use tokio::time::Instant;

use super::{
    decision::{Change, Decision, Outcome, Step, Streak, Write},
    discovery::Discovery,
    key::Key,
    world::World,
};
use crate::{backoff, k8s::Error};

/// A write that nobody has undone for this long is as quick the next time as the first.
const TRUCE: Duration = Duration::from_mins(1);

#[derive(Default)]
pub struct Memory {
    pub discovery: Discovery,
    /// When each began.
    streaks: BTreeMap<Streak, Instant>,
    attempts: BTreeMap<Step, Attempt>,
    /// Set while live reads fail.
    live_read: Option<Retry>,
}

/// The last try of a write.
pub struct Attempt {
    key: Key,
    pub result: Result<(), Error>,
    pub retry: Retry,
    is_create: bool,
}

#[derive(Clone, Copy)]
pub struct Retry {
    tries: u32,
    /// When the next try is.
    pub due: Instant,
}

impl Memory {
    pub fn began(&self, streak: Streak) -> Option<Instant> {
        self.streaks.get(&streak).copied()
    }

    pub fn last_attempt(&self, write: &Write) -> Option<&Attempt> {
        self.attempts.get(&write.step).filter(|attempt| attempt.key == write.key())
    }

    /// Whether this very patch was accepted a moment ago, so that doing it again is no news.
    pub fn repeats_a_patch(&self, write: &Write, now: Instant) -> bool {
        self.recent_attempt(write, now).is_some_and(Attempt::is_accepted_patch)
    }

    pub fn live_read_due(&self) -> Option<Instant> {
        self.live_read.map(|retry| retry.due)
    }

    pub fn record_live_read(&mut self, live: &World, now: Instant) {
        self.live_read = live.error().map(|_| Retry::following(self.live_read, backoff::READ, now));
    }

    pub fn record_write(&mut self, write: &Write, result: Result<(), Error>, now: Instant) {
        let backoff = match &result {
            Ok(()) => backoff::REPEATED_WRITE,
            Err(error) if error.is_conflict() || write.step == Step::WriteConditions => {
                backoff::CONTENDED_WRITE
            }
            Err(_) => backoff::WRITE,
        };
        let previous = self.recent_attempt(write, now).map(|last| last.retry);
        let attempt = Attempt {
            key: write.key(),
            result,
            retry: Retry::following(previous, backoff, now),
            is_create: matches!(write.change, Change::Create(_)),
        };
        self.attempts.insert(write.step, attempt);
    }

    /// Notes what goes on, and forgets what is over.
    pub fn record_decision(&mut self, decision: &Decision, now: Instant) {
        let Decision { ongoing, report, .. } = decision;
        self.streaks.retain(|streak, _| match streak {
            // A reconcile with nothing to tell does not say that these are over.
            Streak::Problems => matches!(report.outcome, Outcome::Retrying | Outcome::Working),
            Streak::Working => report.outcome == Outcome::Retrying,
            Streak::WriteFails(_) | Streak::WriteNotKept(_) => ongoing.is_partial,
            Streak::ReadsFail | Streak::Waiting => false,
        });
        self.streaks.extend(&ongoing.streaks);
        if ongoing.is_partial {
            return;
        }
        if !ongoing.discovery {
            self.discovery.stop(now);
        }
        // A patch that worked is remembered, so that whoever undoes it gets ever slower answers.
        self.attempts
            .retain(|_, attempt| ongoing.writes.contains(&attempt.key) || attempt.is_accepted_patch());
    }

    fn recent_attempt(&self, write: &Write, now: Instant) -> Option<&Attempt> {
        self.last_attempt(write).filter(|last| now < last.retry.due + TRUCE)
    }
}

impl Attempt {
    fn is_accepted_patch(&self) -> bool {
        self.result.is_ok() && !self.is_create
    }
}

impl Retry {
    fn following(previous: Option<Self>, backoff: backoff::Backoff, now: Instant) -> Self {
        let tries = previous.map_or(1, |previous| previous.tries.saturating_add(1));
        Self { tries, due: now + backoff.after(tries) }
    }
}
