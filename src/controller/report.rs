//! Turns a decision's report into log lines, metrics and Events, once for each change.

use std::collections::BTreeMap;

use kube::runtime::events::EventType;
use prometheus::HistogramTimer;
use tracing::{debug, error, info, warn};

use super::{
    apply::Written,
    decision::{Decision, Outcome, Report, Step, Write},
};
use crate::{
    api::config::Condition,
    cluster::{gate::GateState, summary::Summary},
    k8s::{Error, Event, Kube, Publisher},
    report::{
        diagnostics::{Diagnostic, Diagnostics},
        last_reported::LastReported,
        metrics,
        problem::{Problem, Reason},
    },
    workers::drain::Obstacle,
};

/// The Go original's value of the `controller` label, so that its dashboards keep working.
const CONTROLLER: &str = "clusteroperator";
const STATES: [&str; 8] =
    ["waiting", "unsupported", "disabled", "standby", "paused", "progressing", "degraded", "ready"];

pub struct Reporter {
    events: Publisher,
    outcome: LastReported<Outcome>,
    problems: Vec<Problem>,
    recent_errors: Vec<Error>,
    diagnostics: Diagnostics,
    /// The last of each type.
    health: BTreeMap<String, Condition>,
}

impl Reporter {
    pub fn new(kube: Kube) -> Self {
        export_state("waiting");
        metrics::MAX_WORKERS.with_label_values(&[CONTROLLER]).set(1);
        metrics::RECONCILE_ERRORS.with_label_values(&[CONTROLLER]);
        for result in ["success", "error", "requeue", "requeue_after"] {
            metrics::RECONCILES.with_label_values(&[CONTROLLER, result]);
        }
        Self {
            events: Publisher::new(kube),
            outcome: LastReported::default(),
            problems: Vec::new(),
            recent_errors: Vec::new(),
            diagnostics: Diagnostics::default(),
            health: BTreeMap::new(),
        }
    }

    pub fn report(&mut self, decision: &Decision) {
        let report = &decision.report;
        count(decision);
        export_gate(report.gate);
        for error in report.recent_errors.iter().filter(|error| !self.recent_errors.contains(error)) {
            warn!("{error} Retrying");
        }
        self.recent_errors.clone_from(&report.recent_errors);
        self.report_diagnostics(report);
        if report.outcome == Outcome::Retrying {
            return;
        }
        export_objects(report);
        export_workers(report.summary.as_ref());
        self.report_health(report);
        // Another try is no recovery, so the problems stand until it has an answer.
        if report.outcome != Outcome::Working || self.problems.is_empty() {
            self.report_outcome(report);
        }
    }

    /// Tells of a write that changed an object. A patch that only repeats the last one is no news.
    pub fn written(&mut self, write: &Write, written: &Written, is_repeat: bool) {
        let query = &write.query;
        let (reason, message) = match write.step {
            Step::CreateCompanion
            | Step::CreateInfraCluster
            | Step::CreateCluster
            | Step::CreatePlaceholder => {
                metrics::CREATED.with_label_values(&[query.kind.name]).inc();
                ("Created", format!("Created {query} at {}", query.kind.version))
            }
            _ if is_repeat => return,
            Step::MarkProvisioned => ("Updated", format!("Updated {query} as ready")),
            Step::MarkControlPlaneInitialized => {
                ("Updated", format!("Updated {query} with the condition ControlPlaneInitialized"))
            }
            Step::ExemptPlaceholder => {
                ("Updated", format!("Updated {query}, so that health checks leave it out"))
            }
            Step::RotateSecret => ("Updated", format!("Updated {query} with the rotated credentials")),
            Step::WriteConditions => return,
        };
        info!("{message}");
        self.events.publish(Event {
            about: query.clone(),
            uid: Some(written.uid.clone()),
            r#type: EventType::Normal,
            reason: reason.into(),
            message,
        });
    }

    fn report_outcome(&mut self, report: &Report) {
        let is_new_outcome = self.outcome.update(&report.outcome);
        if is_new_outcome {
            announce(&report.outcome);
        }
        metrics::PROBLEM.reset();
        for problem in &report.problems {
            metrics::PROBLEM.with_label_values(&[problem.reason.to_string()]).set(1);
        }
        for problem @ Problem { reason, message, .. } in &report.problems {
            let is_new = !self.problems.contains(problem);
            match report.outcome {
                Outcome::Degraded if is_new || is_new_outcome => error!(%reason, "{message}"),
                _ if is_new => warn!(%reason, "{message}"),
                _ => {}
            }
            if is_new && *reason != Reason::APIServerUnavailable {
                self.warning_event(report, reason.to_string(), message);
            }
        }
        self.problems.clone_from(&report.problems);
    }

    fn report_health(&mut self, report: &Report) {
        if report.subject.is_none() {
            self.health.clear();
        }
        for condition in &report.health {
            if self.health.insert(condition.r#type.clone(), condition.clone()).as_ref() == Some(condition) {
                continue;
            }
            let Condition { r#type: kind, status, reason, message, .. } = condition;
            let (reason, message) =
                (reason.clone().unwrap_or_default(), message.as_deref().unwrap_or_default());
            // Every new cluster passes through these two.
            let is_usual =
                matches!(Reason::named(&reason), Some(Reason::ObjectMissing | Reason::WaitingForProvider));
            match status.as_str() {
                "True" => info!("{kind} is True"),
                _ if is_usual => debug!(reason, "{kind} is {status}: {message}"),
                "False" => {
                    error!(reason, "{kind} is False: {message}");
                    self.warning_event(report, reason, message);
                }
                _ => warn!(reason, "{kind} is {status}"),
            }
        }
        metrics::CONDITION.reset();
        for Condition { r#type, status, reason, .. } in self.health.values() {
            metrics::CONDITION
                .with_label_values(&[r#type, status, reason.as_deref().unwrap_or_default()])
                .set(1);
        }
    }

    fn report_diagnostics(&mut self, report: &Report) {
        // Between two tries there are none, and the next would repeat them all.
        if report.diagnostics.0.is_empty() {
            return;
        }
        let told = std::mem::replace(&mut self.diagnostics, report.diagnostics.clone());
        for note in report.diagnostics.0.iter().filter(|note| !told.0.contains(note)) {
            match note {
                Diagnostic::Evidence(text) => info!("Evidence: {text}"),
                Diagnostic::Credentials(text) => info!("Using {text}"),
                Diagnostic::Warning(text) => {
                    warn!("{text}");
                    self.warning_event(report, "ConfigurationWarning".into(), text);
                }
            }
        }
    }

    fn warning_event(&mut self, report: &Report, reason: String, message: &str) {
        if let Some(about) = report.subject.clone() {
            self.events.publish(Event {
                about,
                uid: None,
                r#type: EventType::Warning,
                reason,
                message: message.into(),
            });
        }
    }
}

/// Measures a reconcile, from its start until it is dropped.
pub struct Timer {
    _seconds: HistogramTimer,
}

impl Timer {
    pub fn start() -> Self {
        metrics::ACTIVE_WORKERS.with_label_values(&[CONTROLLER]).set(1);
        Self { _seconds: metrics::RECONCILE_SECONDS.with_label_values(&[CONTROLLER]).start_timer() }
    }
}

impl Drop for Timer {
    fn drop(&mut self) {
        metrics::ACTIVE_WORKERS.with_label_values(&[CONTROLLER]).set(0);
    }
}

/// The `result` label of a reconcile, with controller-runtime's values.
pub fn result(Decision { actions, report, requeue, .. }: &Decision) -> &'static str {
    let is_failure = |problem: &Problem| problem.reason != Reason::WaitingForPlatform;
    if !report.recent_errors.is_empty() || report.problems.iter().any(is_failure) {
        "error"
    } else if !actions.is_empty() {
        "requeue"
    } else if (requeue.is_some() && report.outcome != Outcome::Done) || !report.problems.is_empty() {
        "requeue_after"
    } else {
        "success"
    }
}

fn count(decision: &Decision) {
    let result = result(decision);
    metrics::RECONCILES.with_label_values(&[CONTROLLER, result]).inc();
    if result == "error" {
        metrics::RECONCILE_ERRORS.with_label_values(&[CONTROLLER]).inc();
    }
}

/// An outcome with problems has no line of its own: the problems have.
fn announce(outcome: &Outcome) {
    let (state, line) = match outcome {
        Outcome::Retrying => return,
        Outcome::Waiting => ("waiting", None),
        Outcome::NotServed(why) => ("unsupported", Some(why.as_str())),
        Outcome::GateOff(why) => ("disabled", Some(why.as_str())),
        Outcome::Standby => ("standby", Some("Standing by until this replica leads")),
        Outcome::Paused => ("paused", Some("Creation is paused by the annotation on the ClusterOperator")),
        Outcome::Working => ("progressing", Some("Working on what is missing")),
        Outcome::Blocked => ("progressing", None),
        Outcome::Degraded => ("degraded", None),
        Outcome::Done => ("ready", Some("The InfraCluster and the Cluster exist")),
    };
    export_state(state);
    if let Some(line) = line {
        info!("{line}");
    }
}

fn export_state(current: &str) {
    for state in STATES {
        metrics::STATE.with_label_values(&[state]).set((state == current).into());
    }
}

/// Standbys export this too, so that an alert can tell "no leader" from "nothing to do".
fn export_gate(gate: Option<GateState>) {
    match gate {
        Some(GateState::On) => metrics::GATE.with_label_values::<&str>(&[]).set(1),
        Some(GateState::Off) => metrics::GATE.with_label_values::<&str>(&[]).set(0),
        Some(GateState::Unknown) => metrics::GATE.reset(),
        None => {}
    }
}

fn export_objects(report: &Report) {
    metrics::OBJECT_EXISTS.reset();
    for object in &report.objects {
        metrics::OBJECT_EXISTS.with_label_values(&[object.kind]).set(object.is_live.into());
    }
}

/// Without a summary nothing is exported, since an old count could hide a fault.
fn export_workers(summary: Option<&Summary>) {
    for gauge in [&metrics::REPLICAS, &metrics::READY_REPLICAS, &metrics::CONTROLLER_UP] {
        gauge.reset();
    }
    let Some(summary) = summary else { return };
    let count = |replicas: usize| replicas.try_into().unwrap_or(i64::MAX);
    for set in summary.sets.iter().filter(|set| !set.is_terminating) {
        metrics::REPLICAS.with_label_values(&[&set.name]).set(count(set.replicas));
        metrics::READY_REPLICAS.with_label_values(&[&set.name]).set(count(set.ready_replicas));
    }
    for controller in &summary.controllers {
        metrics::CONTROLLER_UP.with_label_values(&[controller.deployment]).set(controller.is_up().into());
    }
}

/// `None` while it is not known, or there is no worker.
pub fn export_drain(obstacles: Option<&[Obstacle]>) {
    let is_unchecked = |obstacle: &Obstacle| matches!(obstacle, Obstacle::RightsNotChecked(_));
    match obstacles {
        Some([]) => metrics::DRAIN.with_label_values::<&str>(&[]).set(1),
        Some(found) if !found.iter().all(is_unchecked) => {
            metrics::DRAIN.with_label_values::<&str>(&[]).set(0);
        }
        Some(_) | None => metrics::DRAIN.reset(),
    }
}
