//! Takes the next step towards both objects existing.
//!
//! The cache only proposes a step. Before the cloud is asked, and again before a write, the
//! decision is repeated on live reads, so a lagging watch cannot defeat a pause or the gate.
//! The platform plans in a task of its own, which new inputs cancel and which holds up no pass.

use std::time::Duration;

use futures_util::future;
use serde_json::Value;
use tokio::{task::JoinSet, time::Instant};
use tracing::{debug, info, warn};

use super::{
    Activity, Outcome, Settings,
    decide::{self, Mandate, Next, Site, Step},
    desired,
    observe::{self, Pair},
    report,
    retry::{Key, Retry},
};
use crate::{
    api::{Object, Unused},
    k8s::{Cache, Event, Kube, Query, Reader},
    metrics,
    platform::{Inputs, Note, Notes},
    problem::Problem,
};

/// How long to wait for a watch to catch up, or for the API server to come back.
const SOON: Duration = Duration::from_secs(1);

type Plan = (Result<Value, Problem>, Notes);

struct Planning {
    key: Key,
    task: JoinSet<Plan>,
    plan: Option<Plan>,
}

pub struct Ensurer {
    kube: Kube,
    settings: Settings,
    retry: Retry,
    planning: Option<Planning>,
    notes: Notes,
    wake_at: Option<Instant>,
    failed: bool,
}

impl Ensurer {
    pub fn new(kube: Kube, settings: Settings) -> Self {
        let (retry, notes) = Default::default();
        Self { kube, settings, retry, notes, planning: None, wake_at: None, failed: false }
    }

    pub fn wake_at(&self) -> Option<Instant> {
        self.wake_at
    }

    /// Whether something failed since the last call. Waiting out a failure is none.
    pub fn take_failed(&mut self) -> bool {
        std::mem::take(&mut self.failed)
    }

    /// Stops whatever is under way.
    pub fn rest(&mut self) {
        self.planning = None;
        self.retry.clear(Instant::now());
    }

    /// Returns when the platform has an answer. Cancel-safe.
    pub async fn planned(&mut self) {
        let Some(planning) = self.planning.as_mut().filter(|planning| planning.plan.is_none()) else {
            return future::pending().await;
        };
        match planning.task.join_next().await {
            Some(Ok(plan)) => planning.plan = Some(plan),
            _ => self.planning = None,
        }
    }

    pub async fn ensure(&mut self, cache: &Cache, site: &Site) -> Outcome {
        self.wake_at = None;
        let mut available = None;
        let activity = async {
            let cached = Reader::Cached(cache);
            let pair =
                observe::pair(cached, cached, site.platform, decide::name(&site.infrastructure)?).await?;
            report::objects(&pair);
            available = Some(pair.both().iter().all(|target| target.is_live()));
            let rest = match decide::next(site, &pair) {
                Ok(Next::Do(step)) => return self.pursue(step, cached, site, &pair).await,
                Ok(Next::Done) => Ok(Activity::Done),
                Ok(Next::Paused) => Ok(Activity::Paused),
                Err(problem) => Err(problem),
            };
            self.rest();
            rest
        };
        let activity = activity.await.unwrap_or_else(Activity::Blocked);
        Outcome { available, activity }
    }

    async fn pursue(
        &mut self,
        step: Step,
        cached: Reader<'_>,
        site: &Site,
        pair: &Pair,
    ) -> Result<Activity, Problem> {
        let inputs = match step {
            Step::CreateInfraCluster => observe::inputs(cached, site.platform, &site.infrastructure).await?,
            Step::CreateCluster => Inputs::default(),
        };
        let key = Key::new((step, pair.both().map(|target| &target.query)), &inputs);
        self.planning.take_if(|planning| planning.key != key);

        // The last failure stands until the next attempt has an answer.
        let last = self.retry.last(key).map(|(problem, due)| (problem.clone(), due));
        let meanwhile = last.clone().map_or(Ok(Activity::Working), |(problem, _)| Err(problem));
        self.wake_at = last.map(|(_, due)| due).filter(|&due| Instant::now() < due);
        if self.wake_at.is_some() || self.planning.as_ref().is_some_and(|planning| planning.plan.is_none()) {
            return meanwhile;
        }
        let spec = match self.planning.take().and_then(|planning| planning.plan) {
            Some((spec, notes)) => {
                self.tell(notes, &pair.infra_cluster.query).await;
                Some(spec.map_err(|problem| self.fail(key, problem))?)
            }
            None => None,
        };

        self.wake_at = Some(Instant::now() + SOON);
        let confirmed = self.confirm(step, cached, pair).await.inspect_err(|_| self.failed = true)?;
        let Some(pair) = confirmed else { return meanwhile };
        let written = match (step, spec) {
            (Step::CreateInfraCluster, None) => {
                self.plan(key, site, inputs, &pair);
                return meanwhile;
            }
            (Step::CreateInfraCluster, Some(spec)) => {
                self.create(&pair.infra_cluster.query, &desired::infra_cluster(&pair, &spec)).await
            }
            (Step::CreateCluster, _) => {
                let spec = pair.infra_cluster.object.as_ref().map_or(&Value::Null, |object| &object.spec);
                self.create(&pair.cluster.query, &desired::cluster(&pair, spec)).await
            }
        };
        written.map_err(|problem| self.fail(key, problem))?;
        self.retry.clear(Instant::now());
        Ok(Activity::Working)
    }

    /// The live objects, if they call for the same step as the cached ones.
    async fn confirm(&self, step: Step, cached: Reader<'_>, known: &Pair) -> Result<Option<Pair>, Problem> {
        let live = Reader::Live(&self.kube);
        let Mandate::Serve(site) =
            decide::mandate(observe::snapshot(live, &self.settings).await?, &self.settings)
        else {
            return Ok(None);
        };
        let pair = observe::pair(cached, live, site.platform, decide::name(&site.infrastructure)?).await?;
        let same = pair.infra_cluster.query == known.infra_cluster.query
            && decide::next(&site, &pair) == Ok(Next::Do(step));
        Ok(same.then_some(pair))
    }

    fn plan(&mut self, key: Key, site: &Site, inputs: Inputs, pair: &Pair) {
        let (spec, version) = (site.platform.spec, pair.infra_cluster.query.kind.version.clone());
        let mut task = JoinSet::new();
        task.spawn(async move {
            let mut notes = Notes::default();
            (spec(&inputs, &version, &mut notes).await, notes)
        });
        self.planning = Some(Planning { key, task, plan: None });
        self.wake_at = None;
    }

    async fn create(&self, query: &Query, object: &Value) -> Result<(), Problem> {
        let Some(created) = self.kube.create_if_absent(query, object).await? else {
            info!("{query} was created by someone else");
            return Ok(());
        };
        metrics::CREATED.with_label_values(&[query.kind.name]).inc();
        let message = format!("Created {query} at {}", query.kind.version);
        info!("{message}");
        let uid = created.parse::<Object<Unused, Unused>>().ok().map(|object| object.metadata.uid);
        Event { about: query.clone(), uid, warning: false, reason: "Created".into(), message }
            .emit(&self.kube)
            .await;
        Ok(())
    }

    fn fail(&mut self, key: Key, problem: Problem) -> Problem {
        let now = Instant::now();
        let due = self.retry.failed(key, problem.clone(), now);
        debug!(reason = %problem.reason, "Trying again in {:.1?}", due - now);
        (self.wake_at, self.failed) = (Some(due), true);
        problem
    }

    /// Logs the notes that the last attempt did not have.
    async fn tell(&mut self, notes: Notes, about: &Query) {
        for note in notes.0.iter().filter(|note| !self.notes.0.contains(note)) {
            match note {
                Note::Evidence(text) => info!("Evidence: {text}"),
                Note::Credentials(text) => info!("Using {text}"),
                Note::Warning(text) => {
                    warn!("{text}");
                    let (reason, message) = ("ConfigurationWarning".into(), text.clone());
                    Event { about: about.clone(), uid: None, warning: true, reason, message }
                        .emit(&self.kube)
                        .await;
                }
            }
        }
        self.notes = notes;
    }
}
