//! The control loop: observe, decide, ensure, report.
//!
//! There is one object of each kind, so there is no work queue. Any change to anything that the
//! last pass read starts another pass, and a pass that finds nothing to do calls nobody.

pub mod decide;
mod ensure;
pub mod observe;
mod publish;
mod report;
mod retry;
pub mod survey;
mod tend;
mod write;

use std::{convert::Infallible, time::Duration};

use tokio::time::{Instant, sleep_until};

use crate::{
    k8s::{Cache, Kube, Reader},
    metrics,
    platform::{self, Platform},
    problem::{Problem, Reason},
};
use decide::Mandate;
pub use decide::{companions, conditions, desired, status_patches};
use ensure::Ensurer;
use publish::Publisher;
use report::{Reporter, State};

/// The Go original's value of the `controller` label, so that its dashboards keep working.
const LABEL: &str = "clusteroperator";
/// The longest sleep. It proves the loop alive and costs no request.
const TICK: Duration = Duration::from_secs(30);

#[derive(Clone)]
pub struct Settings {
    pub platforms: Vec<&'static Platform>,
    /// `None` means the one in ClusterVersion.
    pub release_version: Option<String>,
    pub mark_control_plane_initialized: bool,
}

impl Settings {
    pub fn from_env() -> Self {
        // A payload replaces the placeholder with its version. Elsewhere it stays.
        let is_real = |version: &String| !matches!(version.as_str(), "" | "0.0.1-snapshot");
        Self {
            platforms: platform::ALL.to_vec(),
            release_version: std::env::var("RELEASE_VERSION").ok().filter(is_real),
            mark_control_plane_initialized: false,
        }
    }
}

/// Where the job stands after a pass.
#[derive(Clone, Debug, PartialEq)]
pub struct Outcome {
    /// Whether both objects exist and stay. `None` if they could not be read.
    pub available: Option<bool>,
    pub activity: Activity,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Activity {
    Done,
    Paused,
    /// Under way, with nothing to tell yet.
    Working,
    Blocked(Problem),
}

/// Runs on every replica, and acts only while `kube`'s fence is open. `on_pass` learns of each
/// pass, and whether the cluster could be read.
pub async fn run(kube: Kube, settings: Settings, on_pass: impl Fn(bool)) -> Infallible {
    metrics::MAX_WORKERS.with_label_values(&[LABEL]).set(1);
    let errors = metrics::RECONCILE_ERRORS.with_label_values(&[LABEL]);
    let active = metrics::ACTIVE_WORKERS.with_label_values(&[LABEL]);
    let [success, error, _, later] = ["success", "error", "requeue", "requeue_after"]
        .map(|result| metrics::RECONCILES.with_label_values(&[LABEL, result]));

    let cache = Cache::new(kube.clone());
    let mut ensurer = Ensurer::new(kube.clone(), settings.clone());
    let mut publisher = Publisher::new(kube.clone());
    let mut reporter = Reporter::new(kube.clone());
    loop {
        active.set(1);
        let timer = metrics::RECONCILE_SECONDS.with_label_values(&[LABEL]).start_timer();
        let leading = kube.fence().is_open();
        let snapshot = observe::snapshot(Reader::Cached(&cache), &settings).await;
        on_pass(snapshot.is_ok());
        let mandate = snapshot.map_or_else(
            |error| Mandate::Wait(error.into()),
            |snapshot| {
                report::gate(&snapshot, &settings);
                decide::mandate(snapshot, &settings)
            },
        );

        let (mut wake, mut failed) = (Vec::new(), false);
        match mandate {
            Mandate::Serve(site) if leading => {
                let outcome = ensurer.ensure(&cache, &site).await;
                let degraded = publisher.publish(&site.operator, &outcome).await;
                reporter.outcome(&site, &outcome, degraded).await;
                failed = ensurer.failed() | publisher.take_failed();
                wake.extend(ensurer.wake_at().into_iter().chain(publisher.wake_at()));
            }
            idle => {
                ensurer.rest();
                publisher.rest();
                failed |=
                    matches!(&idle, Mandate::Wait(problem) if problem.reason != Reason::WaitingForPlatform);
                reporter.idle(match &idle {
                    Mandate::Serve(_) => (State::Standby, "Standing by until this replica leads"),
                    Mandate::Wait(problem) => (State::Waiting, &problem.message),
                    Mandate::GateOff(why) => (State::Disabled, why),
                    Mandate::NotServed(why) => (State::Unsupported, why),
                });
            }
        }
        cache.sweep();
        drop(timer);
        active.set(0);
        errors.inc_by(failed.into());
        (if failed {
            &error
        } else if wake.is_empty() {
            &success
        } else {
            &later
        })
        .inc();

        tokio::select! {
            () = cache.changed() => {}
            () = ensurer.planned() => {}
            () = kube.fence().opened(), if !leading => {}
            () = sleep_until(wake.into_iter().fold(Instant::now() + TICK, Ord::min)) => {}
        }
    }
}
