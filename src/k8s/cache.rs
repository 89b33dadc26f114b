//! Watches on whatever was read since the last sweep.
//!
//! So the manager holds a Secret only while it needs one, and wakes for exactly the objects that its
//! last reconcile looked at.

use std::{cell::RefCell, collections::BTreeMap, sync::Arc};

use tokio::sync::Notify;

use super::{
    Kube, Query, Watch,
    watch::{Answer, answer_of},
};

pub struct Cache {
    kube: Kube,
    entries: RefCell<BTreeMap<Query, Entry>>,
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
        Self { kube, entries: RefCell::default(), changed: Arc::default() }
    }

    /// Ends the watches that nobody has read since the last sweep.
    pub fn sweep(&self) {
        self.entries
            .borrow_mut()
            .retain(|_, entry| std::mem::replace(&mut entry.usage, Usage::Unread) != Usage::Unread);
    }

    /// Returns once any answer has changed since the last return.
    pub async fn changed(&self) {
        self.changed.notified().await;
    }

    pub(super) fn list(&self, query: &Query) -> impl Future<Output = Answer> + use<> {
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

    /// Lists live. A watch that says otherwise is lagging or dead, and starts over from this list.
    pub(super) async fn refresh(&self, query: &Query) -> Answer {
        let usage = self.entries.borrow().get(query).map(|entry| entry.usage);
        if matches!(usage, None | Some(Usage::Listed)) {
            return self.list(query).await;
        }
        let listed = self.kube.list_versioned(query).await;
        let answer = answer_of(&listed);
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
