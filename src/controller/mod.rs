//! The control loop: observe, decide, report, apply. Start at [`Reconciler::reconcile`].
//!
//! There is one object of each kind, so there is no work queue. Any change to anything that the last
//! reconcile read starts another, and one that finds nothing to do calls nobody.

mod apply;
mod background;
mod decide;
mod decision;
mod discovery;
mod drain_rights;
mod key;
mod memory;
mod report;
#[cfg(test)]
mod tests;
mod verification;

use std::{convert::Infallible, time::Duration};

use serde_json::Value;
use tokio::{
    task::JoinSet,
    time::{Instant, sleep_until},
};

use crate::{
    cluster::{
        observe::observe,
        world::{Role, Settings},
    },
    k8s::{Cache, Kube, Reader},
    platform::Comparison,
};
use background::Finding;
use decide::decide;
pub use decision::Readiness;
use decision::{Action, Now, Outcome, Report, Step};
use drain_rights::DrainRights;
use memory::Memory;
use report::Reporter;

/// The longest sleep. It proves the loop alive and costs no request.
const TICK: Duration = Duration::from_secs(30);

/// Runs on every replica, and acts only while `kube`'s fence is open. `on_reconcile` learns of each
/// reconcile, and how well it saw the cluster.
pub async fn run(kube: Kube, settings: Settings, on_reconcile: impl Fn(Readiness)) -> Infallible {
    Reconciler::new(kube, settings, Now::read).run(on_reconcile).await
}

struct Reconciler {
    kube: Kube,
    settings: Settings,
    clock: fn() -> Now,
    cache: Cache,
    memory: Memory,
    reporter: Reporter,
    /// The cloud is asked in tasks of their own, so that it holds up no reconcile.
    discovery: JoinSet<Finding<Value>>,
    verification: JoinSet<Finding<Comparison>>,
    drain_rights: DrainRights,
}

impl Reconciler {
    fn new(kube: Kube, settings: Settings, clock: fn() -> Now) -> Self {
        Self {
            cache: Cache::new(kube.clone()),
            memory: Memory::default(),
            reporter: Reporter::new(kube.clone()),
            discovery: JoinSet::new(),
            verification: JoinSet::new(),
            drain_rights: DrainRights::default(),
            kube,
            settings,
            clock,
        }
    }

    async fn run(mut self, on_reconcile: impl Fn(Readiness)) -> Infallible {
        loop {
            let role = if self.kube.fence().is_open() { Role::Leader } else { Role::Standby };
            let timer = report::Timer::start();
            let requeue = Box::pin(self.reconcile(role, &on_reconcile)).await;
            drop(timer);
            self.wait(role, requeue).await;
        }
    }

    /// Takes the next step towards both objects existing, and returns when to come back.
    async fn reconcile(&mut self, role: Role, on_reconcile: impl Fn(Readiness)) -> Option<Instant> {
        let cached = observe(Reader::Cached(&self.cache), &self.settings, role).await;
        let mut decision = decide(&cached, &self.memory, self.now());

        // The cache only proposes. A watch that lags must not defeat a pause, or hide a new input.
        // Discovery writes nothing, and its answer counts only if the live inputs turn out to be the same.
        if decision.actions.iter().any(|action| !matches!(action, Action::Discover(_))) {
            self.cache.refresh_all().await;
            let live = observe(Reader::Refreshing(&self.cache), &self.settings, role).await;
            decision = decide(&live, &self.memory, self.now()).confirming(&decision);
            // The live reads took time, in which a watch may have told of a change.
            let latest = observe(Reader::Cached(&self.cache), &self.settings, role).await;
            decision = decision.confirming(&decide(&latest, &self.memory, self.now()));
            self.memory.record_live_read(&live, Instant::now());
        }
        self.cache.sweep();

        self.memory.record_decision(&decision, Instant::now());
        self.reporter.report(&decision);
        self.export_drain(&decision.report);
        on_reconcile(decision.report.readiness);
        if decision.actions.is_empty() {
            return decision.requeue;
        }
        for action in decision.actions {
            self.apply(action).await;
        }
        // What came of the actions is in memory now, for the next decision to judge.
        Some(Instant::now())
    }

    async fn apply(&mut self, action: Action) {
        match action {
            Action::Discover(request) => {
                self.memory.discovery.start(request.keys());
                self.discovery = JoinSet::new();
                self.discovery.spawn(request.run());
            }
            Action::Verify(request) => {
                self.memory.verification.start(request.keys());
                self.verification = JoinSet::new();
                self.verification.spawn(request.run());
            }
            Action::Write(write) => {
                let result = apply::write(&self.kube, &write, self.now().wall).await;
                if let Ok(Some(written)) = &result {
                    self.reporter.written(&write, written, self.memory.is_repeat(&write, Instant::now()));
                    self.count_as_verified(write.step, &written.uid);
                }
                self.memory.record_write(&write, result.map(drop), Instant::now());
            }
        }
    }

    fn export_drain(&mut self, report: &Report) {
        if report.outcome == Outcome::Retrying {
            return;
        }
        let Some(summary) = report.summary.as_ref().filter(|summary| summary.has_workers) else {
            self.drain_rights = DrainRights::default();
            return report::export_drain(None);
        };
        let now = self.now().wall;
        let obstacles =
            self.drain_rights.latest(&self.kube).map(|rights| summary.drain_obstacles(rights, now));
        report::export_drain(obstacles.as_deref());
    }

    fn now(&self) -> Now {
        (self.clock)()
    }

    fn count_as_verified(&mut self, step: Step, uid: &str) {
        if step == Step::CreateInfraCluster
            && let Some(interval) = self.settings.verify_interval
            && let Some(found) = self.memory.discovery.last()
        {
            self.memory.verification = verification::of_a_new_object(found, uid, interval, Instant::now());
        }
    }

    /// Returns when there is a reason to reconcile again.
    async fn wait(&mut self, role: Role, requeue: Option<Instant>) {
        if !self.memory.discovery.is_running() {
            self.discovery = JoinSet::new();
        }
        let tick = Instant::now() + TICK;
        tokio::select! {
            biased;
            Some(Ok(finding)) = self.discovery.join_next() => self.memory.discovery.finish(finding, Instant::now()),
            Some(Ok(finding)) = self.verification.join_next() => self.memory.verification.finish(finding, Instant::now()),
            () = self.drain_rights.answered() => {}
            () = self.cache.changed() => {}
            () = self.kube.fence().opened(), if role == Role::Standby => {}
            () = sleep_until(requeue.map_or(tick, |requeue| requeue.min(tick))) => {}
        }
    }
}
