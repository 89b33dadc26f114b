//! What `status` finds, and `install` goes by. Names, levels and verdicts are a stable interface; messages are for people.

use std::{fmt, time::Duration};

use jiff::Timestamp;
use serde::Serialize;

use crate::{
    cluster::assess::DriftedField,
    k8s::Query,
    report::problem::{Problem, Reason},
    text::message,
};

/// What to check, and for how long.
#[derive(Clone, Copy)]
pub struct Request {
    pub scope: Scope,
    pub skip_cloud: bool,
    pub wait: Option<Duration>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    All,
    /// What an install needs. Waiting ends at a trial, and at a fault that will not pass.
    Prerequisites,
}

/// In the order in which failures are looked at, since one often explains those after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum CheckName {
    Platform,
    Provider,
    Crds,
    Controllers,
    Manager,
    Leader,
    Credentials,
    Cloud,
    Verified,
    Drift,
    Operator,
    Companion,
    InfraCluster,
    Cluster,
    ControlPlane,
    Drain,
    Workers,
    Gate,
    Release,
    Configuration,
    Proxy,
    Danger,
}

impl CheckName {
    /// Whether it holds before the manager is installed.
    fn is_a_prerequisite(self) -> bool {
        matches!(
            self,
            Self::Platform
                | Self::Gate
                | Self::Release
                | Self::Provider
                | Self::Crds
                | Self::Credentials
                | Self::Cloud
                | Self::Configuration
        )
    }
}

impl fmt::Display for CheckName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub well: bool,
    pub verdict: Verdict,
    /// The gate is off, so this says whether it would work.
    pub trial: bool,
    /// The name of the failed check to look at first.
    pub start_with: Option<CheckName>,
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
    pub name: CheckName,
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
    #[serde(skip)]
    pub telling: Option<Telling>,
}

/// A problem that several lines may tell.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Topic {
    /// This run found it, in the objects or by asking the cloud.
    Found(Reason),
    /// InfraClusterVerified begins with it.
    Reported(Reason),
}

/// What a line's message begins with.
#[derive(Clone, Copy)]
pub struct Telling {
    topic: Topic,
    says_more: bool,
}

impl Report {
    pub fn new(checks: Vec<Check>, time: Timestamp, trial: bool) -> Self {
        let failed = checks.iter().filter(|check| check.level == Level::Fail);
        let first = failed.min_by_key(|check| (check.could_not_look, check.name));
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
    pub fn keep_prerequisites(mut self, time: Timestamp) -> Self {
        // A trial's verdict must be the one that `status` gives.
        self.checks.retain(|check| {
            check.name.is_a_prerequisite()
                || (self.trial && (check.could_not_look || check.level == Level::Fail))
        });
        Self { cluster: self.cluster, ..Self::new(self.checks, time, self.trial) }
    }

    /// Of the prerequisites. Those that fail without a reason are the platform and the provider.
    pub fn needs_a_person(&self) -> bool {
        let mut failed = self.checks.iter().filter(|check| check.level == Level::Fail);
        failed.any(|check| check.reason.as_deref().and_then(Reason::named).is_none_or(Reason::needs_a_person))
    }

    /// Whether TechPreview alone will not do.
    pub fn has_a_later_step(&self) -> bool {
        self.checks.iter().any(|check| check.name == CheckName::Provider && check.level == Level::Warn)
    }

    /// The line that says all that this one does. The line to start with is always told in full.
    pub fn said_by(&self, index: usize) -> Option<CheckName> {
        let check = self.checks.get(index).filter(|check| Some(check.name) != self.start_with)?;
        let is_the_start = |other: &&Check| other.level == Level::Fail && Some(other.name) == self.start_with;
        let mut others =
            self.checks.iter().find(is_the_start).into_iter().chain(self.checks.iter().take(index));
        others.find(|other| check.repeats(other)).map(|other| other.name)
    }

    pub fn has(&self, reason: Reason) -> bool {
        self.checks.iter().any(|check| check.reason.as_deref().and_then(Reason::named) == Some(reason))
    }
}

impl Level {
    pub fn of(self, name: CheckName, message: impl AsRef<str>) -> Check {
        let message = message::line(message.as_ref(), 2000);
        Check {
            name,
            level: self,
            reason: None,
            message,
            could_not_look: false,
            by_choice: false,
            under_way: false,
            telling: None,
        }
    }

    pub fn problem(self, name: CheckName, problem: &Problem) -> Check {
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
    pub fn not_checked(name: CheckName, why: impl fmt::Display) -> Self {
        Level::Skipped.of(name, format!("not checked: {why}")).unseen()
    }

    pub fn not_gathered(name: CheckName, query: &Query) -> Self {
        Self::not_checked(name, format!("the dump does not hold {query}"))
    }

    pub fn telling_only(self, topic: Topic) -> Self {
        Self { telling: Some(Telling { topic, says_more: false }), ..self }
    }

    pub fn telling_more_than(self, topic: Topic) -> Self {
        Self { telling: Some(Telling { topic, says_more: true }), ..self }
    }

    fn repeats(&self, other: &Self) -> bool {
        self.telling.zip(other.telling).is_some_and(|(own, other)| own.topic == other.topic && !own.says_more)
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
    fn a_line_points_to_another_only_if_that_says_all_of_it() {
        use CheckName::{Cloud, Credentials, Operator, Verified};
        let (found, reported) = (Topic::Found(Reason::LoginRefused), Topic::Reported(Reason::LoginRefused));
        let only = |name, topic| Level::Fail.of(name, "").telling_only(topic);
        let more = |name, topic| Level::Fail.of(name, "").telling_more_than(topic);
        let warning = |name| Level::Warn.of(name, "").telling_only(found);
        for (checks, expected) in [
            ([only(Credentials, found), only(Verified, found)], [None, Some(Credentials)]),
            ([only(Credentials, found), more(Verified, found)], [None, None]),
            ([only(Credentials, found), only(Verified, reported)], [None, None]),
            ([only(Operator, reported), more(Verified, reported)], [Some(Verified), None]),
            ([warning(Cloud), warning(Verified)], [None, Some(Cloud)]),
            ([Level::Fail.of(Cloud, "same"), Level::Fail.of(Verified, "same")], [None, None]),
        ] {
            let report = Report::new(checks.into(), Timestamp::UNIX_EPOCH, false);
            assert_eq!([0, 1].map(|index| report.said_by(index)), expected);
        }
    }

    #[test]
    fn what_was_seen_to_fail_outranks_what_could_not_be_seen() {
        let fail = |name| Level::Fail.of(name, "");
        let unreachable = || Level::Fail.problem(CheckName::Cloud, &Reason::CloudUnreachable.because(""));
        for (checks, verdict, start_with) in [
            (
                vec![
                    Level::Warn.of(CheckName::Gate, ""),
                    Check::not_checked(CheckName::Cloud, "").by_choice(),
                ],
                Verdict::Well,
                None,
            ),
            (vec![Check::not_checked(CheckName::Workers, "")], Verdict::Unknown, None),
            (vec![Level::Warn.of(CheckName::Workers, "").under_way()], Verdict::Unknown, None),
            (vec![unreachable()], Verdict::Unknown, Some(CheckName::Cloud)),
            (vec![unreachable(), fail(CheckName::Workers)], Verdict::Unhealthy, Some(CheckName::Workers)),
            (
                vec![fail(CheckName::Operator), fail(CheckName::Credentials), fail(CheckName::Cluster)],
                Verdict::Unhealthy,
                Some(CheckName::Credentials),
            ),
        ] {
            let report = Report::new(checks, Timestamp::UNIX_EPOCH, false);
            assert_eq!((report.verdict, report.start_with), (verdict, start_with));
            assert_eq!(report.well, verdict == Verdict::Well);
        }
    }
}
