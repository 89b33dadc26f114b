//! A decision in the making. It knows about time: what is due, and what has lasted.

use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use crate::{
    backoff::GRACE,
    controller::{
        decision::{Action, Change, Decision, Now, Streak, Write},
        discovery::{Failure, Progress, Request},
        memory::Memory,
    },
    k8s::{Cause, Error, Verb},
    problem::Problem,
};

pub struct Draft<'a> {
    memory: &'a Memory,
    pub now: Now,
    pub decision: Decision,
}

impl<'a> Draft<'a> {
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

    /// Whether `time` has come. If not, the decision comes back then.
    pub fn is_due(&mut self, time: Instant) -> bool {
        let is_due = time <= self.now.instant;
        if !is_due {
            self.decision.requeue = Some(self.decision.requeue.map_or(time, |earlier| earlier.min(time)));
        }
        is_due
    }

    /// Notes that `streak` goes on, and returns whether it has for `duration`.
    pub fn has_lasted(&mut self, streak: Streak, duration: Duration) -> bool {
        let began = self.memory.began(streak).unwrap_or(self.now.instant);
        self.decision.ongoing.streaks.insert(streak, began);
        self.is_due(began + duration)
    }

    /// The one rule for watches, live reads and writes: an error is a problem once it has lasted.
    pub fn add_api_error(&mut self, streak: Streak, error: &Error) {
        if self.has_lasted(streak, GRACE) {
            self.add_problem(error.clone().into());
        } else if !error.is_conflict() {
            self.decision.report.recent_errors.push(error.clone());
        }
    }

    /// Makes `write` an action, unless its last try is still being waited out.
    pub fn write(&mut self, write: Write) {
        let key = write.key();
        self.decision.ongoing.writes.push(key);
        if let Some(attempt) = self.memory.last_attempt(&write) {
            match &attempt.result {
                Err(error) => self.add_api_error(Streak::WriteFails(key), error),
                // For a moment this is only a watch that lags behind our own write.
                Ok(()) if self.has_lasted(Streak::WriteNotKept(key), GRACE) => {
                    self.add_problem(not_kept(&write));
                }
                Ok(()) => {}
            }
            if !self.is_due(attempt.retry.due) {
                return;
            }
        }
        self.decision.actions.push(Action::Write(Box::new(write)));
    }

    /// The spec, if discovery has found it for these very inputs. Else discovery is started when due.
    pub fn discover(&mut self, request: Request) -> Option<&'a Value> {
        self.decision.ongoing.discovery = true;
        let is_due = match self.memory.discovery.progress(&request, self.now.instant) {
            Progress::Found(found) => {
                self.decision.report.notes.extend(&found.notes);
                return Some(&found.spec);
            }
            Progress::NotStarted => true,
            Progress::Running { previous: None } => false,
            Progress::Running { previous: Some(failure) } => {
                self.add_failure(failure);
                false
            }
            Progress::Failed(failure) => {
                self.add_failure(failure);
                self.is_due(failure.due)
            }
        };
        if is_due {
            self.decision.actions.push(Action::Discover(Box::new(request)));
        }
        None
    }

    /// Whether any step is wanted, be it due, under way or waiting for its next try.
    pub fn has_work(&self) -> bool {
        self.decision.ongoing.discovery || !self.decision.ongoing.writes.is_empty()
    }

    fn add_failure(&mut self, failure: &Failure) {
        self.decision.report.notes.extend(&failure.notes);
        self.add_problem(failure.problem.clone());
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
