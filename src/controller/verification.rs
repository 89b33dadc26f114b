//! Checking an existing InfraCluster against the cloud, as a state machine with no clock of its own.
//!
//! Only [`VerificationRequest::run`] does I/O. A result stands until its interval ends, or the inputs or the spec change.

use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use super::{
    discovery::{self, DiscoveryRequest},
    key::Key,
};
use crate::{
    backoff,
    diagnostics::Diagnostics,
    platform::Comparison,
    problem::{Problem, Reason},
};

pub struct VerificationRequest {
    pub cluster: DiscoveryRequest,
    pub uid: String,
    pub generation: i64,
    pub spec: Value,
    pub interval: Duration,
}

pub struct Answer {
    pub result: Result<Comparison, Problem>,
    pub diagnostics: Diagnostics,
    interval: Duration,
}

#[derive(Clone, Copy)]
pub struct Keys {
    everything: Key,
    login: Option<Key>,
}

impl VerificationRequest {
    pub fn key(&self) -> Key {
        self.keys().everything
    }

    pub async fn run(self: Box<Self>) -> Answer {
        let DiscoveryRequest { platform, version, inputs } = &self.cluster;
        let mut diagnostics = Diagnostics::default();
        let result = platform.compare(inputs, &self.spec, version, &mut diagnostics).await;
        Answer { result, diagnostics, interval: self.interval }
    }

    fn keys(&self) -> Keys {
        let inputs = self.cluster.keys();
        Keys {
            everything: Key::of((inputs.everything, &self.uid, self.generation)),
            login: Some(Key::of((
                inputs.credentials,
                self.spec.get("identityRef"),
                self.spec.get("cloudName"),
            ))),
        }
    }
}

#[derive(Default)]
pub enum Verification {
    #[default]
    Idle,
    /// The result for the same inputs stands until this one is there.
    Running {
        keys: Keys,
        previous: Option<Done>,
    },
    Done(Done),
}

pub struct Done {
    keys: Keys,
    pub answer: Answer,
    /// Tries in a row that told nothing.
    failures: u32,
    /// When the next check is.
    pub due: Instant,
}

impl Verification {
    /// What has just been created from the cloud's answer needs no second asking.
    pub fn of_a_new_object(found: &discovery::Found, uid: &str, interval: Duration, now: Instant) -> Self {
        let keys = Keys { everything: Key::of((found.keys.everything, uid, 1_i64)), login: None };
        let result = Ok(Comparison::with(Ok(found.spec.clone())));
        let answer = Answer { result, diagnostics: Diagnostics::default(), interval };
        Self::Done(Done { keys, answer, failures: 0, due: now + interval })
    }

    /// The last result that counts for `request`.
    pub fn result(&self, request: &VerificationRequest) -> Option<&Done> {
        match self {
            Self::Running { previous: Some(done), .. } | Self::Done(done) => {
                done.applies_to(request.keys()).then_some(done)
            }
            Self::Idle | Self::Running { previous: None, .. } => None,
        }
    }

    pub fn is_running_for(&self, request: &VerificationRequest) -> bool {
        matches!(self, Self::Running { keys, .. } if keys.everything == request.key())
    }

    pub fn start(&mut self, request: &VerificationRequest) {
        let keys = request.keys();
        let previous = match std::mem::take(self) {
            Self::Done(done) => Some(done),
            Self::Running { previous, .. } => previous,
            Self::Idle => None,
        };
        *self = Self::Running { keys, previous: previous.filter(|done| done.applies_to(keys)) };
    }

    pub fn finish(&mut self, answer: Answer, now: Instant) {
        let Self::Running { keys, previous } = self else { return };
        let mut failures = 0;
        let mut delay = answer.interval;
        if answer.result.as_ref().is_err_and(|problem| {
            problem.reason.is_cloud_outage() || problem.reason == Reason::CloudRepliesDisagree
        }) {
            failures = previous.as_ref().map_or(0, |done| done.failures).saturating_add(1);
            delay = delay.min(backoff::VERIFICATION.after(failures));
        } else if answer.is_refused_login() {
            delay = delay.max(backoff::REFUSED_LOGIN.after(1));
        }
        *self = Self::Done(Done { keys: *keys, answer, failures, due: now + delay });
    }
}

impl Answer {
    fn is_refused_login(&self) -> bool {
        self.result.as_ref().is_err_and(|problem| problem.reason == Reason::LoginRefused)
    }
}

impl Done {
    /// Any change is worth another look, but only other credentials are worth another login.
    fn applies_to(&self, keys: Keys) -> bool {
        if self.answer.is_refused_login() {
            self.keys.login == keys.login
        } else {
            self.keys.everything == keys.everything
        }
    }
}
