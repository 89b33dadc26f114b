//! One watched object, for a loop that keeps what it has while the object cannot be read.

use serde::de::DeserializeOwned;
use tracing::warn;

use crate::{
    k8s::{Cause, Error, Kube, Query, Watch},
    news::News,
};

pub struct Followed {
    watch: Watch,
    malformed: News<Error>,
}

impl Followed {
    pub fn start(kube: &Kube, query: Query) -> Self {
        Self { watch: Watch::start(kube, query), malformed: News::default() }
    }

    /// The next state that can be read, which is `None` if the object does not exist. Cancel-safe.
    pub async fn next<T: DeserializeOwned>(&mut self) -> Option<T> {
        loop {
            match self.watch.next().await {
                Ok(object) => {
                    self.malformed.forget();
                    return object;
                }
                // The watch logs its own failures, but it never parses the object.
                Err(error) => {
                    if matches!(error.cause, Cause::Malformed(_)) && self.malformed.update(&error) {
                        warn!("{error} Waiting for it to be corrected");
                    }
                }
            }
        }
    }
}
