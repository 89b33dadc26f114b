//! The steps of an install: check what the manager needs, apply, and wait until all is well.

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use super::{Installer, Target, is_installed};
use crate::{
    commands::{
        Failure,
        checklist::{Check, CheckName, Report, Request, Scope},
        poll::Poller,
    },
    k8s::Kube,
    report::diagnostics::Diagnostics,
};

/// What the flags say.
pub struct Options {
    pub target: Target,
    pub standby: Option<bool>,
    pub wait: Option<Duration>,
    pub dry_run: bool,
    pub skip_cloud: bool,
}

/// A step that can take long.
#[derive(Clone, Copy)]
pub enum Wait {
    ForPrerequisites,
    UntilWell,
}

/// What the user is shown on the way.
pub trait Console {
    async fn during(&self, wait: Wait, is_an_upgrade: bool, work: impl Future<Output = Report>) -> Report;
    /// What prints a line about a write.
    fn teller(&self) -> fn(&str);
    fn warn(&self, diagnostics: &Diagnostics);
}

pub enum Outcome {
    /// Nothing was written, and the report says why.
    Refused(Report),
    Applied,
    /// It is applied, and this is the last report of the wait.
    Awaited(Report),
}

impl Options {
    /// `check` makes the checklist of `status`.
    pub async fn install(
        &self,
        kube: &Kube,
        check: impl AsyncFn(Request) -> Report,
        console: &impl Console,
    ) -> Result<Outcome, Failure> {
        let deadline = self.wait.map(|patience| Instant::now() + patience);
        // This only chooses a sentence, and TechPreview's reboots can fail a read.
        let is_an_upgrade = is_installed(kube).await.unwrap_or(false);
        let prerequisites = Box::pin(check(self.request(Scope::Prerequisites, deadline)));
        let report = console.during(Wait::ForPrerequisites, is_an_upgrade, prerequisites).await;
        if report.trial || !report.well {
            return Ok(Outcome::Refused(report));
        }

        let kube = if self.dry_run { kube.dry_run() } else { kube.clone() };
        let mut diagnostics = Diagnostics::default();
        Installer::new(&kube, &self.target)
            .await?
            .apply(self.standby, console.teller(), &mut diagnostics)
            .await?;
        console.warn(&diagnostics);
        if deadline.is_none() {
            return Ok(Outcome::Applied);
        }
        let waiting = Box::pin(self.wait_until_well(check, deadline));
        Ok(Outcome::Awaited(console.during(Wait::UntilWell, is_an_upgrade, waiting).await))
    }

    /// As `status --wait` does, except that a roll holds up no install.
    async fn wait_until_well(
        &self,
        check: impl AsyncFn(Request) -> Report,
        deadline: Option<Instant>,
    ) -> Report {
        let once = self.request(Scope::All, None);
        let during_a_roll = async {
            loop {
                let began = Instant::now();
                let report = Box::pin(check(Request { skip_cloud: true, ..once })).await;
                if report.checks.iter().any(is_of_a_roll) && despite_a_roll(report).well {
                    break;
                }
                // The other branch keeps the deadline.
                Poller::until(None).pause_after(began.elapsed()).await;
            }
            // Only one, since refused logins can lock the account.
            Some(despite_a_roll(Box::pin(check(once)).await)).filter(|report| report.well)
        };
        tokio::select! {
            report = Box::pin(check(self.request(Scope::All, deadline))) => despite_a_roll(report),
            Some(report) = Box::pin(during_a_roll) => report,
        }
    }

    fn request(&self, scope: Scope, deadline: Option<Instant>) -> Request {
        Request {
            scope,
            skip_cloud: self.skip_cloud,
            wait: deadline.map(|deadline| deadline - Instant::now()),
        }
    }
}

fn is_of_a_roll(check: &Check) -> bool {
    check.name == CheckName::Workers && check.under_way
}

/// The lines stay, and a worker that has failed or is stuck still counts.
fn despite_a_roll(mut report: Report) -> Report {
    for check in report.checks.iter_mut().filter(|check| is_of_a_roll(check)) {
        check.under_way = false;
    }
    Report::new(report.checks, Timestamp::now(), report.trial)
}
