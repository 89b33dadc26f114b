//! The current answer to a [`Query`], kept fresh by a task that ends with its handle.
//!
//! Whenever a watch ends, for any reason, the task lists again. Our lists are a few objects long,
//! so this one path cheaply covers 410, a restart, a removed CRD and a missed event. While listing
//! fails, the answer is that error and never the objects of old.

#[cfg(test)]
mod tests;

use std::{pin::pin, sync::Arc, time::Duration};

use futures_util::{StreamExt, future};
use kube::api::{WatchEvent, WatchParams};
use serde::de::DeserializeOwned;
use tokio::{
    sync::{Notify, watch},
    task::JoinSet,
    time::{Instant, sleep, timeout},
};
use tracing::{debug, info, warn};

use super::{
    Cause, DEADLINE, Error, Kube, Query, Raw,
    client::List,
    reader::{first, none_if_not_served},
};
use crate::{net::backoff, report::last_reported::LastReported};

const WATCH_SECONDS: u32 = 290;
/// A watch that lasted this long worked, and its end is no failure.
const HEALTHY_AFTER: Duration = DEADLINE.saturating_mul(2);

pub(super) type Listing = Result<Vec<Raw>, Error>;

pub struct Watch {
    query: Query,
    /// `None` until the first list has returned.
    answer: watch::Receiver<Option<Listing>>,
    last_error: LastReported<Error>,
    _task: JoinSet<()>,
}

impl Watch {
    pub fn start(kube: &Kube, query: Query) -> Self {
        Self::notifying(kube, query, None, Arc::default())
    }

    /// Goes on from `listed`, if the caller has just listed.
    pub(super) fn notifying(
        kube: &Kube,
        query: Query,
        listed: Option<Result<List, Error>>,
        changed: Arc<Notify>,
    ) -> Self {
        let (sender, answer) = watch::channel(listed.as_ref().map(listing_of));
        let mut task = JoinSet::new();
        task.spawn(WatchTask { kube: kube.clone(), query: query.clone(), sender, changed }.run(listed));
        Self { query, answer, last_error: LastReported::default(), _task: task }
    }

    /// The latest answer. Only the first call waits, for one list.
    pub(super) fn answer(&self) -> impl Future<Output = Listing> + use<> {
        let (mut answer, query) = (self.answer.clone(), self.query.clone());
        async move {
            let answer = answer.wait_for(Option::is_some).await.ok().and_then(|answer| answer.clone());
            answer.unwrap_or_else(|| Err(Error::reading(&query, Cause::Transport("the watch ended".into()))))
        }
    }

    pub(super) fn has(&self, answer: &Listing) -> bool {
        self.answer.borrow().as_ref() == Some(answer)
    }

    /// Waits for the first answer or a different one, to a query for one object. Errors are logged
    /// and waited out. Cancel-safe.
    pub async fn next<T: DeserializeOwned>(&mut self) -> Option<T> {
        while self.answer.changed().await.is_ok() {
            let Some(answer) = self.answer.borrow_and_update().clone() else { continue };
            match none_if_not_served(answer).and_then(|objects| first(&self.query, &objects)) {
                Ok(object) => {
                    if self.last_error.forget().is_some() {
                        info!("Reading {} works again", self.query);
                    }
                    return object;
                }
                Err(error) if self.last_error.update(&error) => warn!("{error} Retrying"),
                Err(_) => {}
            }
        }
        future::pending().await
    }
}

pub(super) fn listing_of(listed: &Result<List, Error>) -> Listing {
    listed.as_ref().map(|list| list.items.clone()).map_err(Clone::clone)
}

struct WatchTask {
    kube: Kube,
    query: Query,
    sender: watch::Sender<Option<Listing>>,
    changed: Arc<Notify>,
}

impl WatchTask {
    async fn run(self, mut given: Option<Result<List, Error>>) {
        let mut tries: u32 = 0;
        let mut refusal = LastReported::default();
        loop {
            let listed = match given.take() {
                Some(listed) => listed,
                None => self.kube.list_versioned(&self.query).await,
            };
            self.publish(listing_of(&listed));
            if let Ok(list) = listed {
                let began = Instant::now();
                let limit = Duration::from_secs(WATCH_SECONDS.into()) + DEADLINE;
                let ended = timeout(limit, self.follow(list)).await;
                debug!(?ended, "The watch on {} ended", self.query);
                if let Ok(Err(cause @ Cause::Status { code: 403, .. })) = &ended
                    && refusal.update(cause)
                {
                    warn!("Could not watch {}: {cause}. Listing it every few seconds instead", self.query);
                }
                if began.elapsed() > HEALTHY_AFTER {
                    tries = 0;
                }
            }
            tries = tries.saturating_add(1);
            sleep(backoff::READ.after(tries)).await;
        }
    }

    async fn follow(&self, list: List) -> Result<(), Cause> {
        let params = WatchParams {
            field_selector: self.query.fields(),
            label_selector: self.query.labels.clone(),
            timeout: Some(WATCH_SECONDS),
            bookmarks: false,
            ..WatchParams::default()
        };
        let mut events = pin!(self.kube.api(&self.query).watch(&params, &list.resource_version).await?);
        let mut objects = list.items;
        while let Some(event) = events.next().await.transpose()? {
            match event {
                WatchEvent::Added(object) | WatchEvent::Modified(object) => {
                    objects.retain(|known| known.name() != object.name());
                    let place = objects.partition_point(|known| known.name() < object.name());
                    objects.insert(place, object);
                }
                WatchEvent::Deleted(object) => {
                    objects.retain(|known| known.name() != object.name());
                }
                WatchEvent::Bookmark(_) => continue,
                WatchEvent::Error(status) => return Err(kube::Error::Api(status).into()),
            }
            self.publish(Ok(objects.clone()));
        }
        Ok(())
    }

    fn publish(&self, answer: Listing) {
        if self.sender.borrow().as_ref() != Some(&answer) {
            self.sender.send_replace(Some(answer));
            self.changed.notify_one();
        }
    }
}
