//! Telling one attempt from another without holding its inputs, which may be secret.

use std::hash::{DefaultHasher, Hash, Hasher};

/// A hash of what an action depends on. When that changes, an earlier failure no longer counts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(u64);

impl Key {
    pub fn of(value: impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        value.hash(&mut hasher);
        Self(hasher.finish())
    }
}
