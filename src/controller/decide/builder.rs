//! A decision in the making. It knows about time: what is due, and what has lasted.

use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use crate::{
    controller::{
        background::{BackgroundCheck, Finished, Keys},
        decision::{Action, Change, Decision, Now, Since, Step, Write},
        discovery::DiscoveryRequest,
        memory::Memory,
        verification::VerificationRequest,
    },
    k8s::{Cause, Error, Verb},
    net::backoff::GRACE,
    platform::Comparison,
    report::problem::Problem,
};

const CENSUS_RETRY: Duration = Duration::from_secs(3);

pub struct DecisionBuilder<'a> {
    memory: &'a Memory,
    pub now: Now,
    pub decision: Decision,
}

impl<'a> DecisionBuilder<'a> {
    pub fn new(memory: &'a Memory, now: Now) -> Self {
        Self { memory, now, decision: Decision::default() }
    }

    pub fn problems(&self) -> &[Problem] {
        &self.decision.report.problems
    }

    pub fn add_problem(&mut self, problem: Problem) {
        if !self.problems().contains(&problem) {
            self.decision.report.problems.push(problem);
        }
    }

    pub fn requeue_at(&mut self, time: Instant) {
        self.decision.requeue = Some(self.decision.requeue.map_or(time, |earlier| earlier.min(time)));
    }

    /// Returns whether `time` has come, and requeues for it if not.
    pub fn wait_until(&mut self, time: Instant) -> bool {
        let has_come = time <= self.now.instant;
        if !has_come {
            self.requeue_at(time);
        }
        has_come
    }

    /// Notes that `state` goes on, and returns when it began.
    pub fn note_ongoing(&mut self, state: Since) -> Instant {
        let began = self.memory.began(state).unwrap_or(self.now.instant);
        self.decision.ongoing.since.insert(state, began);
        began
    }

    /// Continues `state`, and returns whether it has lasted the grace. If not, it requeues for then.
    pub fn wait_out_grace(&mut self, state: Since) -> bool {
        let began = self.note_ongoing(state);
        self.wait_until(began + GRACE)
    }

    /// For a watch or a live read.
    pub fn add_read_error(&mut self, error: &Error) {
        self.tell_of_a_failed_read(error);
        self.decision.ongoing.is_partial = true;
    }

    /// It holds up no other step. If only the live read failed, no watch will tell when to try again.
    pub fn add_summary_error(&mut self, error: &Error) {
        self.tell_of_a_failed_read(error);
        self.requeue_at(self.now.instant + CENSUS_RETRY);
    }

    fn tell_of_a_failed_read(&mut self, error: &Error) {
        let began = self.note_ongoing(Since::ReadsFail);
        self.wait_until(began + GRACE);
        self.add_api_error(error, self.now.instant - began);
    }

    /// Makes `write` an action, unless its last try is still being waited out.
    pub fn queue(&mut self, write: Write) {
        let key = write.key();
        self.decision.ongoing.writes.push(key);
        if let Some(attempt) = self.memory.last_attempt(&write) {
            if let Some(failure) = &attempt.failure {
                self.add_api_error(&failure.error, failure.lasted);
            } else if self.wait_out_grace(Since::WriteNotKept(key)) {
                // Before that, it is only a watch that lags behind our own write.
                self.add_problem(not_kept(&write));
            }
            if !self.wait_until(attempt.retry.due) {
                return;
            }
        }
        // The live reads age while another one runs into its deadline, or another object is written.
        let is_fresh = !self.decision.ongoing.is_partial && self.decision.actions.is_empty();
        if is_fresh || write.step == Step::WriteConditions {
            self.decision.actions.push(Action::Write(Box::new(write)));
        }
    }

    /// The spec, if discovery has found it for these very inputs. Else discovery is started when due.
    pub fn discover(&mut self, request: DiscoveryRequest) -> Option<&'a Value> {
        self.decision.ongoing.discovery = true;
        let (check, keys) = (&self.memory.discovery, request.keys());
        let last = check.result(keys);
        if let Some(Finished { result: Ok(spec), diagnostics, due, .. }) = last
            && self.now.instant < *due
        {
            self.decision.report.diagnostics.extend(diagnostics);
            return Some(spec);
        }
        if self.is_due(check, keys) {
            self.decision.actions.push(Action::Discover(Box::new(request)));
        }
        if let Some(Finished { result: Err(problem), diagnostics, .. }) = last {
            self.decision.report.diagnostics.extend(diagnostics);
            self.add_problem(problem.clone());
        }
        None
    }

    /// The last result for these very inputs and this spec, if any. The next check is started when due.
    pub fn verify(&mut self, request: VerificationRequest) -> Option<&'a Result<Comparison, Problem>> {
        let (check, keys) = (&self.memory.verification, request.keys());
        if self.is_due(check, keys) {
            self.decision.actions.push(Action::Verify(Box::new(request)));
        }
        let last = check.result(keys)?;
        self.decision.report.diagnostics.extend(&last.diagnostics);
        Some(&last.result)
    }

    /// Whether any step is wanted, be it due, under way or waiting for its next try.
    pub fn has_work(&self) -> bool {
        self.decision.ongoing.discovery || !self.decision.ongoing.writes.is_empty()
    }

    /// The one rule for watches, live reads and writes: an error is a problem once it has lasted.
    fn add_api_error(&mut self, error: &Error, lasted: Duration) {
        if lasted >= GRACE {
            self.add_problem(error.clone().into());
        } else if !error.is_conflict() {
            self.decision.report.recent_errors.push(error.clone());
        }
    }

    /// Whether to start `check` now. If that is only a matter of time, it requeues for then.
    fn is_due<T>(&mut self, check: &BackgroundCheck<T>, keys: Keys) -> bool {
        !check.is_running_for(keys) && check.result(keys).is_none_or(|last| self.wait_until(last.due))
    }
}

fn not_kept(write: &Write) -> Problem {
    let verb = match &write.change {
        Change::Create(_) => Verb::Create,
        Change::Patch { patch, .. } => Verb::of_patch(patch),
        Change::Conditions(_) => Verb::UpdateStatus,
    };
    Error::new(verb, &write.query, Cause::NotKept).into()
}
