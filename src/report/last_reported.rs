//! Telling something once, and again only when it has changed.

/// What was told last.
pub struct LastReported<T>(Option<T>);

impl<T> Default for LastReported<T> {
    fn default() -> Self {
        Self(None)
    }
}

impl<T: Clone + PartialEq> LastReported<T> {
    /// Notes `latest` as told, and returns whether it differs from what was told before.
    pub fn update(&mut self, latest: &T) -> bool {
        let is_new = self.0.as_ref() != Some(latest);
        if is_new {
            self.0 = Some(latest.clone());
        }
        is_new
    }

    /// Makes anything worth telling again, and returns what was told last.
    pub fn forget(&mut self) -> Option<T> {
        self.0.take()
    }
}
