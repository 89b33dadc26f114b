//! What `status` found. Names, levels and verdicts are a stable interface; messages are for people.

use jiff::Timestamp;
use serde::Serialize;

use crate::{
    cluster::assess::DriftedField,
    k8s::Query,
    message,
    problem::{Problem, Reason},
};

/// A failure of one often explains those of the ones after it.
const CAUSES_FIRST: [&str; 13] = [
    "platform",
    "provider",
    "crds",
    "controllers",
    "manager",
    "leader",
    "credentials",
    "cloud",
    "verified",
    "drift",
    "operator",
    "companion",
    "infracluster",
];

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub well: bool,
    pub verdict: Verdict,
    /// The gate is off, so this says whether it would work.
    pub trial: bool,
    /// The name of the failed check to look at first.
    pub start_with: Option<&'static str>,
    version: &'static str,
    time: String,
    pub cluster: Option<Cluster>,
    pub checks: Vec<Check>,
    pub drift: Vec<DriftedField>,
}

#[derive(Serialize)]
pub struct Cluster {
    pub name: String,
    pub platform: &'static str,
    pub release: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// Every check that applies was seen to pass, but for those that the user chose to skip.
    Well,
    Unhealthy,
    /// Nothing was seen to be wrong, but not enough could be seen, or something is still under way.
    Unknown,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Ok,
    Warn,
    Fail,
    Skipped,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Check {
    pub name: &'static str,
    pub level: Level,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    pub message: String,
    /// The level tells of our view, and not of the cluster.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub could_not_look: bool,
    /// The user chose not to look, so the verdict does not wait for this.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub by_choice: bool,
    /// Nothing is wrong yet, and time will tell.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub under_way: bool,
}

impl Report {
    pub fn new(checks: Vec<Check>, time: Timestamp, trial: bool) -> Self {
        let rank = |name| CAUSES_FIRST.iter().position(|&first| first == name).unwrap_or(usize::MAX);
        let failed = checks.iter().filter(|check| check.level == Level::Fail);
        let first = failed.min_by_key(|check| (check.could_not_look, rank(check.name)));
        let is_open = |check: &Check| check.under_way || (check.could_not_look && !check.by_choice);
        let verdict = match first {
            Some(check) if !check.could_not_look => Verdict::Unhealthy,
            None if !checks.iter().any(is_open) => Verdict::Well,
            _ => Verdict::Unknown,
        };
        Self {
            well: verdict == Verdict::Well,
            verdict,
            trial,
            start_with: first.map(|check| check.name),
            version: env!("CARGO_PKG_VERSION"),
            time: format!("{time:.0}"),
            cluster: None,
            checks,
            drift: Vec::new(),
        }
    }

    /// Only the lines that hold before the manager is installed, as a trial's do.
    pub fn of_the_prerequisites(mut self, time: Timestamp) -> Self {
        let names = ["platform", "gate", "provider", "crds", "credentials", "cloud", "configuration"];
        self.checks.retain(|check| names.contains(&check.name));
        Self { cluster: self.cluster, ..Self::new(self.checks, time, self.trial) }
    }

    /// Of the prerequisites. Those that fail without a reason are the platform and the provider.
    pub fn needs_a_person(&self) -> bool {
        let mut failed = self.checks.iter().filter(|check| check.level == Level::Fail);
        failed.any(|check| check.reason.as_deref().and_then(Reason::named).is_none_or(Reason::needs_a_person))
    }

    pub fn has(&self, reason: Reason) -> bool {
        self.checks.iter().any(|check| check.reason == Some(reason.to_string()))
    }
}

impl Level {
    pub fn of(self, name: &'static str, message: impl AsRef<str>) -> Check {
        let message = message::line(message.as_ref(), 2000);
        Check {
            name,
            level: self,
            reason: None,
            message,
            could_not_look: false,
            by_choice: false,
            under_way: false,
        }
    }

    pub fn problem(self, name: &'static str, problem: &Problem) -> Check {
        let could_not_look = problem.reason.is_cloud_outage()
            || matches!(
                problem.reason,
                Reason::APIServerUnavailable
                    | Reason::NotLoggedIn
                    | Reason::AccessDenied
                    | Reason::IdentityUnreadable
            );
        Check { reason: Some(problem.reason.to_string()), could_not_look, ..self.of(name, &problem.message) }
    }
}

impl Check {
    pub fn not_checked(name: &'static str, why: impl std::fmt::Display) -> Self {
        Level::Skipped.of(name, format!("not checked: {why}")).unseen()
    }

    pub fn not_gathered(name: &'static str, query: &Query) -> Self {
        Self::not_checked(name, format!("the dump does not hold {query}"))
    }

    pub fn unseen(self) -> Self {
        Self { could_not_look: true, ..self }
    }

    pub fn under_way(self) -> Self {
        Self { under_way: true, ..self }
    }

    pub fn by_choice(self) -> Self {
        Self { by_choice: true, ..self }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_was_seen_to_fail_outranks_what_could_not_be_seen() {
        let fail = |name| Level::Fail.of(name, "");
        let unreachable = || Level::Fail.problem("cloud", &Reason::CloudUnreachable.because(""));
        for (checks, verdict, start_with) in [
            (
                vec![Level::Warn.of("gate", ""), Check::not_checked("cloud", "").by_choice()],
                Verdict::Well,
                None,
            ),
            (vec![Check::not_checked("workers", "")], Verdict::Unknown, None),
            (vec![Level::Warn.of("workers", "").under_way()], Verdict::Unknown, None),
            (vec![unreachable()], Verdict::Unknown, Some("cloud")),
            (vec![unreachable(), fail("workers")], Verdict::Unhealthy, Some("workers")),
            (
                vec![fail("operator"), fail("credentials"), fail("cluster")],
                Verdict::Unhealthy,
                Some("credentials"),
            ),
        ] {
            let report = Report::new(checks, Timestamp::UNIX_EPOCH, false);
            assert_eq!((report.verdict, report.start_with), (verdict, start_with));
            assert_eq!(report.well, verdict == Verdict::Well);
        }
    }
}
