//! The checklist's lines that need the credentials: on them, on the cloud, and on the companions.

use serde_json::Value;

use super::{Check, CheckContext, CheckName, Level, Topic};
use crate::{
    api,
    cluster::{
        companions::{self, Standing},
        targets::CompanionTarget,
    },
    platform::Comparison,
    report::{
        diagnostics::{Diagnostic, Diagnostics},
        problem::{Problem, Reason},
    },
};

pub enum Access {
    /// With why.
    Skipped(&'static str),
    /// No credentials were found to ask with.
    Lacking(Problem),
    Available,
}

pub struct Examined {
    pub checks: Vec<Check>,
    /// `None` if the cloud was not to be asked, or there is no InfraCluster to ask about.
    pub compared: Option<Result<Comparison, Problem>>,
    pub diagnostics: Diagnostics,
}

/// Logs in once, for the InfraCluster that exists or else for the one that would be created.
pub(super) async fn examine(context: &CheckContext<'_>, access: Access) -> Examined {
    let snapshot = context.snapshot;
    let existing = snapshot.pair.infra_cluster.object.as_ref();
    let mut diagnostics = Diagnostics::default();
    let answer = match access {
        Access::Skipped(why) => {
            // Only the cloud can pass a trial. Later, the manager's condition stands in.
            let skipped = |name| Check { by_choice: !context.is_trial, ..Check::not_checked(name, why) };
            return Examined {
                checks: [CheckName::Credentials, CheckName::Cloud].map(skipped).into(),
                compared: None,
                diagnostics,
            };
        }
        Access::Lacking(problem) => Err(problem),
        Access::Available if existing.is_some() => snapshot.compare(&mut diagnostics).await,
        Access::Available => snapshot
            .desired(&mut diagnostics)
            .await
            .map(|desired| Comparison::with(Ok(desired.infra_cluster))),
    };
    let companions = snapshot.companions(&mut diagnostics);
    // Someone else's InfraCluster has credentials of its own.
    let needs_companions = existing.is_some_and(|object| api::is_ours(&object.metadata));
    let problem = match &answer {
        Err(problem) => Some(problem),
        Ok(comparison) => {
            companions.as_ref().err().filter(|_| needs_companions).or(comparison.desired.as_ref().err())
        }
    };
    let mut checks = inputs(context, problem, &diagnostics);
    checks.extend(
        companions.iter().flatten().filter_map(|(target, object)| companion(context, target, object)),
    );
    Examined { checks, compared: existing.map(|_| answer), diagnostics }
}

/// The credentials, and what the platform made of them.
fn inputs(context: &CheckContext<'_>, problem: Option<&Problem>, diagnostics: &Diagnostics) -> Vec<Check> {
    let exists = context.snapshot.pair.infra_cluster.object.is_some();
    let credentials = credentials(context, diagnostics);
    let failed = |name, problem: &Problem| {
        let check = Level::Fail.problem(name, problem).telling_only(Topic::Found(problem.reason));
        // Where an object exists, most of these only keep us from judging it.
        if exists && !problem.reason.locks_the_provider_out() { check.unseen() } else { check }
    };
    let mut checks = match problem.map(|problem| (problem, problem.reason)) {
        None => vec![credentials, Level::Ok.of(CheckName::Cloud, "every value of the spec was found")],
        Some((problem, reason)) if reason.is_about_credentials() || reason == Reason::UnsupportedAuthType => {
            vec![failed(CheckName::Credentials, problem), Level::Skipped.of(CheckName::Cloud, "not reached")]
        }
        // Whether the object settles it is for the line `verified` to say.
        Some((problem, reason)) if exists && reason.is_settled_by_an_existing_object() => {
            vec![
                credentials,
                Level::Warn
                    .problem(CheckName::Cloud, &problem.about_an_existing_object())
                    .telling_only(Topic::Found(reason)),
            ]
        }
        Some((problem, _)) => vec![credentials, failed(CheckName::Cloud, problem)],
    };
    checks.extend(diagnostics.warnings().map(|warning| Level::Warn.of(CheckName::Configuration, warning)));
    checks
}

fn credentials(context: &CheckContext<'_>, diagnostics: &Diagnostics) -> Check {
    const NAME: CheckName = CheckName::Credentials;
    let read = diagnostics
        .0
        .iter()
        .find_map(|note| if let Diagnostic::Credentials(text) = note { Some(text) } else { None });
    match read {
        None => Level::Skipped.of(NAME, "not used"),
        Some(text) if context.snapshot.uses_own_credentials() => {
            let check =
                Level::Warn.of(NAME, format!("{text}. The cluster's own credentials were not tested"));
            Check { could_not_look: context.is_trial, ..check }
        }
        Some(text) => Level::Ok.of(NAME, text),
    }
}

fn companion(context: &CheckContext<'_>, target: &CompanionTarget, wanted: &Value) -> Option<Check> {
    let (snapshot, query) = (context.snapshot, &target.query);
    let is_needed =
        snapshot.pair.infra_cluster.object.as_ref().is_none_or(|object| api::is_ours(&object.metadata));
    Some(match companions::standing(target, wanted) {
        Standing::Current => Level::Ok.of(CheckName::Companion, format!("{query} matches the credentials")),
        Standing::Missing if context.is_trial => {
            Level::Skipped.of(CheckName::Companion, format!("{query} is not expected before TechPreview"))
        }
        Standing::Missing if is_needed => {
            Level::Fail.of(CheckName::Companion, format!("{query} does not exist"))
        }
        Standing::Missing => return None,
        Standing::Stale if !companions::is_ours(target) => Level::Warn.of(
            CheckName::Companion,
            format!("{query} does not match the credentials. Someone else made it, so it is left as it is."),
        ),
        Standing::Stale if target.is_secret() => {
            Level::Fail.of(CheckName::Companion, format!("{query} is behind its source"))
        }
        Standing::Stale => Level::Fail.problem(CheckName::Companion, &companions::outdated(target)),
    })
}
