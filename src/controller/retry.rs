//! When a failed step may be tried again: after a growing delay, or at once if its inputs change.

use std::{
    hash::{DefaultHasher, Hash, Hasher},
    time::Duration,
};

use tokio::time::Instant;

use crate::{
    backoff::{Backoff, jittered},
    platform::Inputs,
    problem::{Problem, Reason},
};

const BACKOFF: Backoff = Backoff::new(Duration::from_secs(1), Duration::from_mins(3));
/// The whole cluster shares the account, and Keystone may lock it.
const AFTER_REFUSED_LOGIN: Duration = Duration::from_mins(1);

/// What an attempt depends on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Key {
    everything: u64,
    credentials: u64,
}

impl Key {
    pub fn new(step: impl Hash, inputs: &Inputs) -> Self {
        Self { everything: hash((step, inputs)), credentials: hash(&inputs.secrets) }
    }
}

fn hash(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

struct Failure {
    key: Key,
    problem: Problem,
    until: Instant,
    backoff: Backoff,
}

impl Failure {
    fn is_login(&self) -> bool {
        self.problem.reason == Reason::LoginRefused
    }

    fn applies_to(&self, key: Key) -> bool {
        if self.is_login() { self.key.credentials == key.credentials } else { self.key == key }
    }
}

#[derive(Default)]
pub struct Retry(Option<Failure>);

impl Retry {
    /// The last failure of this very attempt, and when the next is due.
    pub fn last(&self, key: Key) -> Option<(&Problem, Instant)> {
        self.0
            .as_ref()
            .filter(|failure| failure.applies_to(key))
            .map(|failure| (&failure.problem, failure.until))
    }

    /// Returns when the next attempt is due.
    pub fn failed(&mut self, key: Key, problem: Problem, now: Instant) -> Instant {
        let mut backoff =
            self.0.take().filter(|last| last.applies_to(key)).map_or(BACKOFF, |last| last.backoff);
        let mut delay = backoff.next();
        if problem.reason == Reason::LoginRefused {
            delay = delay.max(jittered(AFTER_REFUSED_LOGIN));
        }
        self.0.insert(Failure { key, problem, until: now + delay, backoff }).until
    }

    /// The step is done or no longer wanted. A refused login is still waited out.
    pub fn clear(&mut self, now: Instant) {
        self.0.take_if(|failure| !failure.is_login() || failure.until <= now);
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::platform::{Host, SecretName};

    fn key(machine: &str, password: &str) -> Key {
        let mut inputs =
            Inputs { machines: vec![Host { name: machine.into(), ..Host::default() }], ..Inputs::default() };
        inputs
            .secrets
            .insert(SecretName { namespace: "n", name: "s" }, [("k".into(), password.into())].into());
        Key::new((), &inputs)
    }

    #[test]
    fn delays_grow_from_a_second_to_minutes_and_start_over_with_new_inputs() {
        let (mut retry, now) = (Retry::default(), Instant::now());
        let mut fail = |key| (retry.failed(key, Reason::CloudError.because(""), now) - now).as_secs();
        let delays: Vec<_> = (0..12).map(|_| fail(key("a", "p"))).collect();
        assert!(delays[0] == 1 && delays[..9].is_sorted() && (180..=225).contains(&delays[11]), "{delays:?}");
        assert_eq!(fail(key("b", "p")), 1);
        assert!(retry.last(key("b", "p")).is_some() && retry.last(key("c", "p")).is_none());
    }

    #[test]
    fn only_new_credentials_cut_the_minute_after_a_refused_login_short() {
        let (mut retry, now) = (Retry::default(), Instant::now());
        let due = retry.failed(key("a", "wrong"), Reason::LoginRefused.because(""), now);
        assert!(due >= now + Duration::from_mins(1));
        retry.clear(now);
        assert_eq!(retry.last(key("another machine", "wrong")).map(|(_, due)| due), Some(due));
        assert!(retry.last(key("a", "right")).is_none());
    }
}
