//! Watches on whatever was read since the last sweep.
//!
//! So the manager holds a Secret only while it needs one, and wakes for exactly the objects that its
//! last reconcile looked at.

use std::{cell::RefCell, collections::BTreeMap, sync::Arc};

use futures_util::future::join_all;
use tokio::sync::Notify;

use super::{
    Cause, Kube, Query, Watch,
    watch::{Listing, listing_of},
};
use crate::api::crd::CRD;

pub struct Cache {
    kube: Kube,
    entries: RefCell<BTreeMap<Query, Entry>>,
    /// What [`Cache::refresh_all`] has listed, until the next sweep.
    live: RefCell<BTreeMap<Query, Listing>>,
    changed: Arc<Notify>,
}

struct Entry {
    watch: Watch,
    usage: Usage,
}

/// What has happened to a watch since the last sweep.
#[derive(Clone, Copy, PartialEq)]
enum Usage {
    Unread,
    Read,
    /// It was started, so its answer is as good as a live read.
    Listed,
}

impl Cache {
    pub fn new(kube: Kube) -> Self {
        Self { kube, entries: RefCell::default(), live: RefCell::default(), changed: Arc::default() }
    }

    /// Ends the watches that nobody has read since the last sweep.
    pub fn sweep(&self) {
        self.live.take();
        self.entries
            .borrow_mut()
            .retain(|_, entry| std::mem::replace(&mut entry.usage, Usage::Unread) != Usage::Unread);
    }

    /// Returns once any answer has changed since the last return.
    pub async fn changed(&self) {
        self.changed.notified().await;
    }

    pub(super) fn list(&self, query: &Query) -> impl Future<Output = Listing> + use<> {
        let mut entries = self.entries.borrow_mut();
        let entry = entries.entry(query.clone()).or_insert_with(|| Entry {
            watch: Watch::notifying(&self.kube, query.clone(), None, self.changed.clone()),
            usage: Usage::Listed,
        });
        if entry.usage == Usage::Unread {
            entry.usage = Usage::Read;
        }
        entry.watch.answer()
    }

    /// Lists live, in one round trip, all that was read since the last sweep. A reader that goes in stages
    /// would wait for each of them in turn.
    pub async fn refresh_all(&self) {
        let is_due = |(query, entry): &(&Query, &Entry)| entry.usage == Usage::Read && query.kind != CRD;
        let queries: Vec<_> =
            self.entries.borrow().iter().filter(is_due).map(|(query, _)| query.clone()).collect();
        let answers = join_all(queries.iter().map(|query| self.refresh(query))).await;
        // The others may have aged while one ran into its deadline, so they are then read again when asked for.
        let has_failed =
            |answer: &Listing| answer.as_ref().is_err_and(|error| error.cause != Cause::NotServed);
        let are_fresh = !answers.iter().any(has_failed);
        self.live.replace(
            queries.into_iter().zip(answers).filter(|(_, answer)| are_fresh || has_failed(answer)).collect(),
        );
    }

    /// Lists live. A watch that says otherwise is lagging or dead, and starts over from this list.
    pub(super) async fn refresh(&self, query: &Query) -> Listing {
        if let Some(answer) = self.live.borrow().get(query) {
            return answer.clone();
        }
        let usage = self.entries.borrow().get(query).map(|entry| entry.usage);
        if matches!(usage, None | Some(Usage::Listed)) {
            return self.list(query).await;
        }
        let listed = self.kube.list_versioned(query).await;
        let answer = listing_of(&listed);
        if let Some(entry) = self.entries.borrow_mut().get_mut(query) {
            entry.usage = Usage::Read;
            if !entry.watch.has(&answer) {
                entry.watch = Watch::notifying(&self.kube, query.clone(), Some(listed), self.changed.clone());
                self.changed.notify_one();
            }
        }
        answer
    }
}
