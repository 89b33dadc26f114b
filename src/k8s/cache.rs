//! Reads that are either live or from watches, behind one interface.
//!
//! The cache watches whatever was asked of it since the last sweep. So the manager holds a Secret
//! only while it needs one, and wakes for exactly the objects that its last pass looked at.

use std::{cell::RefCell, collections::HashMap, sync::Arc};

use serde::de::DeserializeOwned;
use tokio::sync::Notify;

use super::{Error, Kube, Query, Raw, Watch};

pub struct Cache {
    kube: Kube,
    /// Each watch, and whether it was read since the last sweep.
    watches: RefCell<HashMap<Query, (Watch, bool)>>,
    changed: Arc<Notify>,
}

impl Cache {
    pub fn new(kube: Kube) -> Self {
        Self { kube, watches: RefCell::default(), changed: Arc::default() }
    }

    /// Ends the watches that nobody has read since the last sweep.
    pub fn sweep(&self) {
        self.watches.borrow_mut().retain(|_, (_, read)| std::mem::take(read));
    }

    /// Returns once any answer has changed since the last return.
    pub async fn changed(&self) {
        self.changed.notified().await;
    }

    fn list(&self, query: &Query) -> impl Future<Output = Result<Vec<Raw>, Error>> + use<> {
        let mut watches = self.watches.borrow_mut();
        let start = || (Watch::notifying(&self.kube, query.clone(), self.changed.clone()), true);
        let (watch, read) = watches.entry(query.clone()).or_insert_with(start);
        *read = true;
        watch.answer()
    }
}

#[derive(Clone, Copy)]
pub enum Reader<'a> {
    Live(&'a Kube),
    Cached(&'a Cache),
}

impl Reader<'_> {
    pub async fn list(self, query: &Query) -> Result<Vec<Raw>, Error> {
        match self {
            Self::Live(kube) => Box::pin(kube.list(query)).await,
            Self::Cached(cache) => cache.list(query).await,
        }
    }

    pub async fn get<T: DeserializeOwned>(self, query: &Query) -> Result<Option<T>, Error> {
        first(query, &self.list(query).await?)
    }
}

pub(super) fn first<T: DeserializeOwned>(query: &Query, objects: &[Raw]) -> Result<Option<T>, Error> {
    objects.first().map(Raw::parse).transpose().map_err(|cause| Error::reading(query, cause))
}
