//! The right to write.
//!
//! It expires by the clock, not by a message, so a process that wakes from a freeze cannot write
//! before its election notices that the Lease is gone.

use tokio::{sync::watch, time::Instant};

#[derive(Clone, Copy)]
enum Term {
    None,
    Until(Instant),
    Forever,
}

#[derive(Clone)]
pub struct Fence(watch::Sender<Term>);

impl Fence {
    pub fn closed() -> Self {
        Self(watch::Sender::new(Term::None))
    }

    pub fn open() -> Self {
        Self(watch::Sender::new(Term::Forever))
    }

    pub fn open_until(&self, deadline: Instant) {
        self.0.send_replace(Term::Until(deadline));
    }

    pub fn is_open(&self) -> bool {
        match *self.0.borrow() {
            Term::None => false,
            Term::Until(deadline) => Instant::now() < deadline,
            Term::Forever => true,
        }
    }

    pub async fn opened(&self) {
        let mut changes = self.0.subscribe();
        while !self.is_open() && changes.changed().await.is_ok() {}
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn closes_by_the_clock_alone() {
        let fence = Fence::closed();
        assert!(!fence.is_open());
        fence.open_until(Instant::now() + Duration::from_secs(5));
        assert!(fence.is_open());
        tokio::time::advance(Duration::from_secs(5)).await;
        assert!(!fence.is_open());
    }
}
