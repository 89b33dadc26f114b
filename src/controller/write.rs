//! Carries one write out, and remembers when the next may be tried.
//!
//! The cache only proposes a write. It is decided again on live reads, so a lagging watch cannot
//! defeat a pause or the gate.

use std::{collections::HashMap, time::Duration};

use serde_json::Value;
use tokio::time::Instant;
use tracing::{debug, info};

use super::{
    Activity, Settings,
    decide::{self, Mandate, Site},
    observe::{self, Pair},
    retry::{Key, Retry},
};
use crate::{
    api::{Metadata, Object, Unused},
    backoff::Pace,
    k8s::{Error, Event, Kube, Query, Reader},
    metrics,
    problem::Problem,
};

/// How long to wait for a watch to catch up, or for the API server to come back.
const SOON: Duration = Duration::from_secs(1);

/// Not `Debug`: it may hold a Secret.
#[derive(PartialEq, Hash)]
pub enum Write {
    Create(Value),
    /// A merge patch to an object that we created, unless it has changed since it was read.
    Amend {
        uid: String,
        resource_version: String,
        what: &'static str,
        patch: Value,
    },
}

impl Write {
    pub fn amend(of: &Metadata, what: &'static str, patch: Value) -> Self {
        Self::Amend { uid: of.uid.clone(), resource_version: of.resource_version.clone(), what, patch }
    }
}

pub struct Writer {
    kube: Kube,
    settings: Settings,
    pub retry: Retry,
    /// By kind, the uid that was last amended. Whoever undoes our patch must not get a loop.
    amended: HashMap<&'static str, (String, Pace)>,
    pub wake_at: Option<Instant>,
    /// Whether something failed in this pass. Waiting out a failure is none.
    pub failed: bool,
}

impl Writer {
    pub fn new(kube: Kube, settings: Settings) -> Self {
        let (retry, amended) = Default::default();
        Self { kube, settings, retry, amended, wake_at: None, failed: false }
    }

    pub fn begin_pass(&mut self) {
        (self.wake_at, self.failed) = (None, false);
    }

    pub fn live(&self) -> Reader<'_> {
        Reader::Live(&self.kube)
    }

    /// What to report until this attempt has an answer: its last failure stands.
    pub fn meanwhile(&mut self, key: Key) -> Result<Activity, Problem> {
        let last = self.retry.last(key);
        self.wake_at = last.map(|(_, due)| due).filter(|&due| Instant::now() < due);
        last.map_or(Ok(Activity::Working), |(problem, _)| Err(problem.clone()))
    }

    pub fn is_waiting(&self) -> bool {
        self.wake_at.is_some()
    }

    /// The live site and objects, if the cluster is still ours to act on.
    pub async fn look_again(&mut self, crds: Reader<'_>) -> Result<Option<(Site, Pair)>, Problem> {
        self.wake_at = Some(Instant::now() + SOON);
        let look = async {
            let snapshot = observe::snapshot(self.live(), &self.settings).await?;
            let Mandate::Serve(site) = decide::mandate(snapshot, &self.settings) else { return Ok(None) };
            let pair =
                observe::pair(crds, self.live(), site.platform, decide::name(&site.infrastructure)?).await?;
            Ok(Some((*site, pair)))
        };
        look.await.inspect_err(|_| self.failed = true)
    }

    pub async fn write(&mut self, key: Key, query: &Query, write: Write) -> Result<Activity, Problem> {
        let written = match write {
            Write::Create(object) => self.create(query, &object).await,
            Write::Amend { uid, resource_version, what, patch } => {
                self.amend(query, uid, &resource_version, what, patch).await
            }
        };
        written.map_err(|error| self.fail(key, error.into()))?;
        self.retry.clear(Instant::now());
        Ok(Activity::Working)
    }

    pub fn fail(&mut self, key: Key, problem: Problem) -> Problem {
        let now = Instant::now();
        let due = self.retry.failed(key, problem.clone(), now);
        debug!(reason = %problem.reason, "Trying again in {:.1?}", due - now);
        (self.wake_at, self.failed) = (Some(due), true);
        problem
    }

    async fn create(&self, query: &Query, object: &Value) -> Result<(), Error> {
        let Some(created) = self.kube.create_if_absent(query, object).await? else {
            info!("{query} was created by someone else");
            return Ok(());
        };
        metrics::CREATED.with_label_values(&[query.kind.name]).inc();
        let uid = created.parse::<Object<Unused, Unused>>().ok().map(|object| object.metadata.uid);
        self.announce(query, uid, "Created", format!("Created {query} at {}", query.kind.version)).await;
        Ok(())
    }

    async fn amend(
        &mut self,
        query: &Query,
        uid: String,
        resource_version: &str,
        what: &str,
        patch: Value,
    ) -> Result<(), Error> {
        self.amended.retain(|kind, (last, _)| *kind != query.kind.name || *last == uid);
        let (_, pace) = self.amended.entry(query.kind.name).or_insert_with(|| (uid.clone(), Pace::new()));
        if Instant::now() < pace.due() {
            self.wake_at = Some(pace.due());
            return Ok(());
        }
        match self.kube.patch(query, resource_version, patch).await {
            // The change that got in first starts another pass.
            Err(error) if error.is_conflict() => return Ok(()),
            patched => patched?,
        };
        pace.step();
        self.announce(query, Some(uid), "Updated", format!("Updated {query} {what}")).await;
        Ok(())
    }

    async fn announce(&self, about: &Query, uid: Option<String>, reason: &str, message: String) {
        info!("{message}");
        Event { about: about.clone(), uid, warning: false, reason: reason.into(), message }
            .emit(&self.kube)
            .await;
    }
}
