//! A question to the cloud that is asked beside the reconciles, as a state machine with no clock of its own.
//!
//! A result is kept with the keys of its inputs, and counts only for as long as the inputs have those keys.

use std::time::Duration;

use tokio::time::Instant;

use super::key::Key;
use crate::{
    net::backoff::Backoff,
    report::{
        diagnostics::Diagnostics,
        problem::{Problem, Reason},
    },
};

#[derive(Clone, Copy)]
pub struct Keys {
    pub everything: Key,
    /// Of the credentials. `None` for a result that took no login.
    pub login: Option<Key>,
}

/// What a task comes back with.
pub struct Finding<T> {
    pub result: Result<T, Problem>,
    pub diagnostics: Diagnostics,
    pub next: Next,
}

/// When to ask again.
pub enum Next {
    After(Duration),
    /// Later for each such result in a row.
    Retry {
        backoff: Backoff,
        at_most: Duration,
    },
}

pub struct Finished<T> {
    pub keys: Keys,
    pub result: Result<T, Problem>,
    pub diagnostics: Diagnostics,
    /// Results in a row that asked for a retry.
    retries: u32,
    pub due: Instant,
}

pub struct BackgroundCheck<T> {
    running: Option<Keys>,
    /// It stands while the same question is asked again.
    last: Option<Finished<T>>,
}

impl<T> Default for BackgroundCheck<T> {
    fn default() -> Self {
        Self { running: None, last: None }
    }
}

impl<T> BackgroundCheck<T> {
    /// The last result, if it counts for `keys`.
    pub fn result(&self, keys: Keys) -> Option<&Finished<T>> {
        self.last.as_ref().filter(|last| last.applies_to(keys))
    }

    /// Whichever inputs it was for.
    pub fn last(&self) -> Option<&Finished<T>> {
        self.last.as_ref()
    }

    pub fn is_running(&self) -> bool {
        self.running.is_some()
    }

    pub fn is_running_for(&self, keys: Keys) -> bool {
        self.running.is_some_and(|running| running.everything == keys.everything)
    }

    pub fn start(&mut self, keys: Keys) {
        self.running = Some(keys);
        self.last.take_if(|last| !last.applies_to(keys));
    }

    pub fn finish(&mut self, Finding { result, diagnostics, next }: Finding<T>, now: Instant) {
        let Some(keys) = self.running.take() else { return };
        let (retries, delay) = match next {
            Next::After(delay) => (0, delay),
            Next::Retry { backoff, at_most } => {
                let retries = self.last.as_ref().map_or(0, |last| last.retries).saturating_add(1);
                (retries, backoff.after(retries).min(at_most))
            }
        };
        self.last = Some(Finished { keys, result, diagnostics, retries, due: now + delay });
    }

    /// No result is wanted now. A refused login is still waited out.
    pub fn stop(&mut self, now: Instant) {
        self.running = None;
        self.last.take_if(|last| !last.is_refused_login() || last.due <= now);
    }
}

impl<T> Finished<T> {
    fn is_refused_login(&self) -> bool {
        self.result.as_ref().is_err_and(|problem| problem.reason == Reason::LoginRefused)
    }

    /// Any new input is worth a try, but only new credentials are worth another login.
    fn applies_to(&self, keys: Keys) -> bool {
        if self.is_refused_login() {
            self.keys.login == keys.login
        } else {
            self.keys.everything == keys.everything
        }
    }
}
