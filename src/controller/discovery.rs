//! Working the InfraCluster's spec out, as a state machine with no clock of its own.
//!
//! Only [`DiscoveryRequest::run`] does I/O. Its answer is kept with the key of its inputs, and counts only
//! for as long as the inputs have that key.

use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use super::key::Key;
use crate::{
    backoff,
    diagnostics::Diagnostics,
    platform::{Inputs, Platform},
    problem::{Problem, Reason},
};

/// How long a spec may wait for its create to succeed. The cloud can change, and no watch tells of that.
const SPEC_LIFETIME: Duration = Duration::from_mins(5);

pub struct DiscoveryRequest {
    pub platform: &'static Platform,
    /// The InfraCluster's API version.
    pub version: String,
    pub inputs: Inputs,
}

pub struct Answer {
    spec: Result<Value, Problem>,
    diagnostics: Diagnostics,
}

impl DiscoveryRequest {
    pub fn key(&self) -> Key {
        Key::of((self.platform.name, &self.version, &self.inputs))
    }

    pub async fn run(self: Box<Self>) -> Answer {
        let mut diagnostics = Diagnostics::default();
        let spec = self.platform.spec(&self.inputs, &self.version, &mut diagnostics).await;
        Answer { spec, diagnostics }
    }

    pub fn keys(&self) -> Keys {
        Keys { everything: self.key(), credentials: Key::of(&self.inputs.secrets) }
    }
}

#[derive(Default)]
pub enum Discovery {
    #[default]
    Idle,
    /// The failure of the try before stands until this one has an answer.
    Running {
        keys: Keys,
        previous: Option<Failure>,
    },
    Found(Found),
    Failed(Failure),
}

#[derive(Clone, Copy)]
pub struct Keys {
    pub everything: Key,
    pub credentials: Key,
}

pub struct Found {
    pub keys: Keys,
    pub spec: Value,
    pub diagnostics: Diagnostics,
    expires: Instant,
}

pub struct Failure {
    keys: Keys,
    pub problem: Problem,
    pub diagnostics: Diagnostics,
    tries: u32,
    /// When the next try is.
    pub due: Instant,
}

/// How far discovery has got with one request.
pub enum Progress<'a> {
    NotStarted,
    Running { previous: Option<&'a Failure> },
    Found(&'a Found),
    Failed(&'a Failure),
}

impl Discovery {
    pub fn progress(&self, request: &DiscoveryRequest, now: Instant) -> Progress<'_> {
        let wanted = request.keys();
        match self {
            Self::Running { keys, previous } if keys.everything == wanted.everything => {
                Progress::Running { previous: previous.as_ref() }
            }
            Self::Found(found) if found.keys.everything == wanted.everything && now < found.expires => {
                Progress::Found(found)
            }
            Self::Failed(failure) if failure.applies_to(wanted) => Progress::Failed(failure),
            Self::Idle | Self::Running { .. } | Self::Found(_) | Self::Failed(_) => Progress::NotStarted,
        }
    }

    pub fn is_running(&self) -> bool {
        matches!(self, Self::Running { .. })
    }

    pub fn start(&mut self, request: &DiscoveryRequest) {
        let keys = request.keys();
        let previous = match std::mem::take(self) {
            Self::Failed(failure) => Some(failure),
            Self::Running { previous, .. } => previous,
            Self::Idle | Self::Found(_) => None,
        };
        *self = Self::Running { keys, previous: previous.filter(|failure| failure.applies_to(keys)) };
    }

    pub fn finish(&mut self, Answer { spec, diagnostics }: Answer, now: Instant) {
        let Self::Running { keys, previous } = self else { return };
        let keys = *keys;
        *self = match spec {
            Ok(spec) => Self::Found(Found { keys, spec, diagnostics, expires: now + SPEC_LIFETIME }),
            Err(problem) => {
                let tries = previous.as_ref().map_or(1, |failure| failure.tries.saturating_add(1));
                let backoff = if problem.reason == Reason::LoginRefused {
                    backoff::REFUSED_LOGIN
                } else {
                    backoff::DISCOVERY
                };
                Self::Failed(Failure { keys, problem, diagnostics, tries, due: now + backoff.after(tries) })
            }
        };
    }

    /// No spec is wanted now. A refused login is still waited out.
    pub fn stop(&mut self, now: Instant) {
        if !matches!(self, Self::Failed(failure) if failure.is_refused_login() && now < failure.due) {
            *self = Self::Idle;
        }
    }
}

impl Failure {
    fn is_refused_login(&self) -> bool {
        self.problem.reason == Reason::LoginRefused
    }

    /// Any new input is worth a try, but only new credentials are worth another login.
    fn applies_to(&self, keys: Keys) -> bool {
        if self.is_refused_login() {
            self.keys.credentials == keys.credentials
        } else {
            self.keys.everything == keys.everything
        }
    }
}
