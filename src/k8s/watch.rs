//! The current answer to a [`Query`], kept fresh by a task that ends with its handle.
//!
//! Whenever a watch ends, for any reason, the task lists again. Our lists are a few objects long,
//! so this one path cheaply covers 410, a restart, a removed CRD and a missed event.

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

use super::{Cause, DEADLINE, Error, Kube, Query, Raw};
use crate::backoff::Backoff;

const WATCH_SECONDS: u32 = 290;
/// The cap is what "catches up within seconds" costs while the API server is away.
const RETRY: Backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(3));

/// An API server that is starting refuses everyone until it has read the RBAC rules.
const REFUSAL_GRACE: Duration = Duration::from_secs(10);

type Answer = Result<Vec<Raw>, Error>;

pub struct Watch {
    query: Query,
    answer: watch::Receiver<Option<Answer>>,
    _task: JoinSet<()>,
}

impl Watch {
    pub fn start(kube: &Kube, query: Query) -> Self {
        Self::notifying(kube, query, Arc::default())
    }

    pub(super) fn notifying(kube: &Kube, query: Query, changed: Arc<Notify>) -> Self {
        let (sender, answer) = watch::channel(None);
        let mut task = JoinSet::new();
        task.spawn(Follower { kube: kube.clone(), query: query.clone(), sender, changed }.run());
        Self { query, answer, _task: task }
    }

    /// The latest answer. Only the first call waits, for one list.
    pub(super) fn answer(&self) -> impl Future<Output = Answer> + use<> {
        let (mut answer, query) = (self.answer.clone(), self.query.clone());
        async move {
            let answer = answer.wait_for(Option::is_some).await.ok().and_then(|answer| answer.clone());
            answer.unwrap_or_else(|| Err(Error::reading(&query, Cause::Transport("the watch ended".into()))))
        }
    }

    /// Waits for the first answer or a different one, to a query for one object. Cancel-safe.
    pub async fn next<T: DeserializeOwned>(&mut self) -> Result<Option<T>, Error> {
        if self.answer.changed().await.is_err() {
            future::pending::<()>().await;
        }
        let answer = self.answer.borrow_and_update().clone();
        super::cache::first(&self.query, &answer.unwrap_or(Ok(Vec::new()))?)
    }
}

struct Follower {
    kube: Kube,
    query: Query,
    sender: watch::Sender<Option<Answer>>,
    changed: Arc<Notify>,
}

impl Follower {
    async fn run(self) {
        let mut retry = RETRY;
        let (mut failing, mut refused_since) = (false, None);
        loop {
            let began = Instant::now();
            let list = self.kube.list_versioned(&self.query).await;
            let is_refused = list.as_ref().is_err_and(|error| error.code() == Some(403));
            refused_since = is_refused.then_some(refused_since.unwrap_or(began));
            match list {
                Ok(list) => {
                    if std::mem::take(&mut failing) {
                        info!("Reading {} works again", self.query);
                    }
                    self.publish(Ok(list.items.clone()));
                    let limit = Duration::from_secs(WATCH_SECONDS.into()) + DEADLINE;
                    let ended =
                        timeout(limit, self.follow(list.items, &list.metadata.resource_version)).await;
                    debug!(?ended, "The watch on {} ended", self.query);
                    if began.elapsed() > DEADLINE * 2 {
                        retry.reset();
                    }
                }
                Err(error) if error.cause == Cause::NotServed => self.publish(Ok(Vec::new())),
                Err(error) => {
                    if !std::mem::replace(&mut failing, true) {
                        warn!("{error} Retrying");
                    }
                    // An outage says nothing about the objects, so the last answer stands.
                    if refused_since.is_some_and(|since| since.elapsed() > REFUSAL_GRACE)
                        || !matches!(*self.sender.borrow(), Some(Ok(_)))
                    {
                        self.publish(Err(error));
                    }
                }
            }
            sleep(retry.next()).await;
        }
    }

    async fn follow(&self, mut objects: Vec<Raw>, resource_version: &str) -> Result<(), Cause> {
        let params = WatchParams {
            field_selector: self.query.fields(),
            label_selector: self.query.labels.map(Into::into),
            timeout: Some(WATCH_SECONDS),
            bookmarks: false,
            ..WatchParams::default()
        };
        let request = kube::core::Request::new(self.query.path()).watch(&params, resource_version);
        let events = self.kube.client.request_events::<Raw>(request.map_err(Cause::unsent)?);
        let mut events = pin!(timeout(DEADLINE, events).await.map_err(|_| Cause::Timeout)??);
        while let Some(event) = events.next().await.transpose()? {
            let (object, exists) = match event {
                WatchEvent::Added(object) | WatchEvent::Modified(object) => (object, true),
                WatchEvent::Deleted(object) => (object, false),
                WatchEvent::Bookmark(_) => continue,
                WatchEvent::Error(status) => return Err(kube::Error::Api(status).into()),
            };
            objects.retain(|known| known.identity.name != object.identity.name);
            objects.extend(exists.then_some(object));
            objects.sort_by(|a, b| a.identity.name.cmp(&b.identity.name));
            self.publish(Ok(objects.clone()));
        }
        Ok(())
    }

    fn publish(&self, answer: Answer) {
        if self.sender.borrow().as_ref() != Some(&answer) {
            self.sender.send_replace(Some(answer));
            self.changed.notify_one();
        }
    }
}
