//! Two small bounded things for the guard: a cache whose entries go stale, and a rate limit.

use std::{collections::HashMap, time::Duration};

use tokio::time::Instant;

pub type Digest = [u8; 32];

const CAPACITY: usize = 256;

pub struct Cache<V>(HashMap<Digest, (V, Instant)>);

impl<V> Default for Cache<V> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<V> Cache<V> {
    pub fn fresh(&self, key: &Digest) -> Option<&V> {
        self.0.get(key).filter(|(_, until)| Instant::now() < *until).map(|(value, _)| value)
    }

    /// Fresh or stale.
    pub fn has(&self, key: &Digest) -> bool {
        self.0.contains_key(key)
    }

    pub fn remove(&mut self, key: &Digest) {
        self.0.remove(key);
    }

    pub fn insert(&mut self, key: Digest, value: V, ttl: Duration) {
        self.0.insert(key, (value, Instant::now() + ttl));
        if self.0.len() > CAPACITY
            && let Some((&stalest, _)) = self.0.iter().min_by_key(|(_, (_, until))| *until)
        {
            self.0.remove(&stalest);
        }
    }
}

/// Five a second, in bursts of up to twenty.
#[derive(Default)]
pub struct Budget {
    /// When what was spent so far will have been earned back.
    even_at: Option<Instant>,
}

impl Budget {
    const COST: Duration = Duration::from_millis(200);
    const BURST: u32 = 20;

    pub fn spend(&mut self) -> bool {
        let now = Instant::now();
        let even_at = self.even_at.map_or(now, |at| at.max(now)) + Self::COST;
        let affordable = even_at <= now + Self::COST * Self::BURST;
        if affordable {
            self.even_at = Some(even_at);
        }
        affordable
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::advance;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn entries_go_stale_and_the_stalest_makes_room() {
        let key = |n: u64| openssl::sha::sha256(&n.to_le_bytes());
        let mut cache = Cache::default();
        (0..1000).for_each(|n| cache.insert(key(n), n, Duration::from_secs(n)));
        assert_eq!(cache.0.len(), CAPACITY);
        advance(Duration::from_secs(998)).await;
        assert_eq!((cache.fresh(&key(999)), cache.fresh(&key(998))), (Some(&999), None));
        assert!(cache.has(&key(998)) && !cache.has(&key(0)));
    }

    #[tokio::test(start_paused = true)]
    async fn the_budget_allows_a_burst_and_then_a_rate() {
        let mut budget = Budget::default();
        for (pause, expected) in [(0, 20), (1, 5), (3600, 20)] {
            advance(Duration::from_secs(pause)).await;
            assert_eq!((0..100).filter(|_| budget.spend()).count(), expected);
        }
    }
}
