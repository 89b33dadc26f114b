//! Takes the next step towards both objects existing.
//!
//! Before the cloud is asked, and again before a write, the decision is repeated on live reads.
//! The platform plans in a task of its own, which new inputs cancel and which holds up no pass.

use futures_util::future;
use jiff::Timestamp;
use serde_json::{Value, json};
use tokio::{task::JoinSet, time::Instant};

use super::{
    Activity, Outcome, Settings,
    decide::{self, Next, Site, Step},
    desired,
    observe::{self, Pair, Target},
    report::{self, Teller},
    retry::Key,
    status_patches,
    tend::Tender,
    write::{Write, Writer},
};
use crate::{
    k8s::{Cache, Kube, Reader},
    notes::Notes,
    platform::Inputs,
    problem::Problem,
};

type Plan = (Result<Value, Problem>, Notes);

struct Planning {
    key: Key,
    task: JoinSet<Plan>,
    plan: Option<Plan>,
}

pub struct Ensurer {
    writer: Writer,
    tender: Tender,
    teller: Teller,
    planning: Option<Planning>,
}

impl Ensurer {
    pub fn new(kube: Kube, settings: Settings) -> Self {
        Self {
            writer: Writer::new(kube.clone(), settings.clone()),
            tender: Tender::new(kube.clone(), settings),
            teller: Teller::new(kube),
            planning: None,
        }
    }

    pub fn wake_at(&self) -> Option<Instant> {
        self.writer.wake_at.into_iter().chain(self.tender.writer.wake_at).min()
    }

    /// Whether something failed in the last pass.
    pub fn failed(&self) -> bool {
        self.writer.failed || self.tender.writer.failed
    }

    /// Stops whatever is under way.
    pub fn rest(&mut self) {
        self.planning = None;
        self.writer.retry.clear(Instant::now());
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
        self.writer.begin_pass();
        self.tender.writer.begin_pass();
        let mut available = None;
        let activity = async {
            let cached = Reader::Cached(cache);
            let pair =
                observe::pair(cached, cached, site.platform, decide::name(&site.infrastructure)?).await?;
            report::objects(&pair);
            available = Some(pair.both().iter().all(|target| target.is_live()));
            let companions = Box::pin(self.tender.tend(cached, site, &pair)).await;
            let rest = match decide::next(site, &pair) {
                Ok(Next::Do(Step::CreateInfraCluster)) if companions != Ok(Activity::Done) => companions,
                Ok(Next::Do(step)) => return self.pursue(step, cached, site, &pair).await,
                Ok(Next::Done) => companions,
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
        known: &Pair,
    ) -> Result<Activity, Problem> {
        let inputs = match step {
            Step::CreateInfraCluster => observe::inputs(cached, site.platform, &site.infrastructure).await?,
            _ => Inputs::default(),
        };
        let key = Key::new((step, known.both().map(|target| &target.query)), &inputs);
        self.planning.take_if(|planning| planning.key != key);

        let meanwhile = self.writer.meanwhile(key);
        if self.writer.is_waiting() || self.planning.as_ref().is_some_and(|planning| planning.plan.is_none())
        {
            return meanwhile;
        }
        let spec = match self.planning.take().and_then(|planning| planning.plan) {
            Some((spec, notes)) => {
                self.teller.tell(notes, &known.infra_cluster.query).await;
                Some(spec.map_err(|problem| self.writer.fail(key, problem))?)
            }
            None => None,
        };

        let is_same = |(site, pair): &(Site, Pair)| {
            pair.infra_cluster.query == known.infra_cluster.query
                && decide::next(site, pair) == Ok(Next::Do(step))
        };
        let Some((_, pair)) = self.writer.look_again(cached).await?.filter(is_same) else { return meanwhile };
        let (infra, cluster) = (&pair.infra_cluster, &pair.cluster);
        let (target, write) = match (step, spec) {
            (Step::CreateInfraCluster, None) => {
                self.plan(key, site, inputs, &pair);
                return meanwhile;
            }
            (Step::CreateInfraCluster, Some(spec)) => {
                (infra, Some(Write::Create(desired::infra_cluster(site.platform, &pair, &spec))))
            }
            (Step::MarkProvisioned, _) => {
                (infra, mark(infra, "as ready", status_patches::provisioned(infra)))
            }
            (Step::CreateCluster, _) => {
                (cluster, Some(Write::Create(desired::cluster(&pair, pair.standing_spec()))))
            }
            (Step::MarkControlPlaneInitialized, _) => {
                let status = status_patches::control_plane_initialized(cluster, Timestamp::now());
                (cluster, mark(cluster, "with the condition ControlPlaneInitialized", status))
            }
        };
        let Some(write) = write else { return meanwhile };
        self.writer.write(key, &target.query, write).await
    }

    fn plan(&mut self, key: Key, site: &Site, inputs: Inputs, pair: &Pair) {
        let (platform, version) = (site.platform, pair.infra_cluster.query.kind.version.clone());
        let mut task = JoinSet::new();
        task.spawn(async move {
            let mut notes = Notes::default();
            (platform.spec(&inputs, &version, &mut notes).await, notes)
        });
        self.planning = Some(Planning { key, task, plan: None });
        self.writer.wake_at = None;
    }
}

fn mark(target: &Target, what: &'static str, status: Option<Value>) -> Option<Write> {
    Some(Write::amend(&target.object.as_ref()?.metadata, what, json!({"status": status?})))
}
