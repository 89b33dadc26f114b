//! Tells the log, the metrics and the Events where the job stands, once per change.

use tracing::{error, info, warn};

use super::{
    Activity, Outcome, Settings,
    decide::{self, Site},
    observe::{Pair, Snapshot},
};
use crate::{
    api,
    k8s::{Event, Kube, Query},
    metrics,
    notes::{Note, Notes},
    problem::{Problem, Reason},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum State {
    Waiting,
    Unsupported,
    Disabled,
    Standby,
    Paused,
    Progressing,
    Degraded,
    Ready,
}

impl State {
    const ALL: [Self; 8] = [
        Self::Waiting,
        Self::Unsupported,
        Self::Disabled,
        Self::Standby,
        Self::Paused,
        Self::Progressing,
        Self::Degraded,
        Self::Ready,
    ];

    fn export(self) {
        for state in Self::ALL {
            metrics::STATE
                .with_label_values(&[format!("{state:?}").to_lowercase()])
                .set((state == self).into());
        }
    }
}

pub struct Reporter {
    kube: Kube,
    said: Option<(State, String)>,
    problem: Option<Problem>,
}

impl Reporter {
    pub fn new(kube: Kube) -> Self {
        State::Waiting.export();
        Self { kube, said: None, problem: None }
    }

    pub fn idle(&mut self, (state, why): (State, &str)) {
        self.problem = None;
        metrics::PROBLEM.reset();
        metrics::OBJECT_EXISTS.reset();
        if self.is_news(state, why) {
            info!("{why}");
        }
    }

    pub async fn outcome(&mut self, site: &Site, outcome: &Outcome, degraded: bool) {
        let (state, message) = match &outcome.activity {
            Activity::Blocked(problem) => return self.blocked(site, problem, degraded).await,
            Activity::Working if self.problem.is_some() => return,
            Activity::Working => (State::Progressing, "Working on what is missing"),
            Activity::Paused => {
                (State::Paused, "Creation is paused by the annotation on the ClusterOperator")
            }
            Activity::Done => (State::Ready, "The InfraCluster and the Cluster exist"),
        };
        self.problem = None;
        metrics::PROBLEM.reset();
        if self.is_news(state, message) {
            info!("{message}");
        }
    }

    async fn blocked(&mut self, site: &Site, problem: &Problem, degraded: bool) {
        let Problem { reason, message } = problem;
        match (self.is_news(if degraded { State::Degraded } else { State::Progressing }, message), degraded) {
            (true, true) => error!(%reason, "{message}"),
            (true, false) => warn!(%reason, "{message}"),
            (false, _) => {}
        }
        if self.problem.replace(problem.clone()).as_ref() == Some(problem) {
            return;
        }
        metrics::PROBLEM.reset();
        metrics::PROBLEM.with_label_values(&[reason.to_string()]).set(1);
        if *reason != Reason::APIServerUnavailable {
            // An Event about the ClusterOperator would have to live in the namespace `default`.
            let name = decide::name(&site.infrastructure).unwrap_or("unknown");
            let about = Query::named(site.platform.infra_cluster.kind.clone(), name).within(api::NAMESPACE);
            let (reason, message) = (reason.to_string(), message.clone());
            Event { about, uid: None, warning: true, reason, message }.emit(&self.kube).await;
        }
    }

    fn is_news(&mut self, state: State, message: &str) -> bool {
        let news = Some((state, message.to_owned()));
        if self.said == news {
            return false;
        }
        state.export();
        self.said = news;
        true
    }
}

/// Logs the notes that the last attempt did not have.
pub struct Teller {
    kube: Kube,
    told: Notes,
}

impl Teller {
    pub fn new(kube: Kube) -> Self {
        Self { kube, told: Notes::default() }
    }

    pub async fn tell(&mut self, notes: Notes, about: &Query) {
        for note in notes.0.iter().filter(|note| !self.told.0.contains(note)) {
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
        self.told = notes;
    }
}

/// Standbys export this too, so that an alert can tell "no leader" from "nothing to do".
pub fn gate(snapshot: &Snapshot, settings: &Settings) {
    let platform = decide::platform(snapshot, settings).ok().and_then(Result::ok);
    match platform.and_then(|platform| decide::gate(snapshot, platform).on) {
        Some(on) => metrics::GATE.with_label_values::<&str>(&[]).set(on.into()),
        None => metrics::GATE.reset(),
    }
}

pub fn objects(pair: &Pair) {
    for target in pair.both() {
        metrics::OBJECT_EXISTS.with_label_values(&[target.query.kind.name]).set(target.is_live().into());
    }
}
