//! The checklist's lines that need the credentials: on them, on the cloud, and on the companions.

use serde_json::Value;

use super::{
    Check, CheckContext, Level,
    drift::{self, Drift},
};
use crate::{
    cluster::{
        companions::{self, Standing},
        desired,
        snapshot::Snapshot,
        world::CompanionTarget,
    },
    diagnostics::{Diagnostic, Diagnostics},
    platform::{Choice, Findings},
    problem::{Problem, Reason},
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
    pub drift: Drift,
    /// On the existing InfraCluster, if the cloud was to be asked.
    pub findings: Option<Result<Vec<Problem>, Problem>>,
}

pub(super) async fn examine(context: &CheckContext<'_>, access: Access) -> Examined {
    let snapshot = context.snapshot;
    let mut diagnostics = Diagnostics::default();
    let desired = match access {
        Access::Skipped(why) => {
            let checks = ["credentials", "cloud"].map(|name| Check::not_checked(name, why)).into();
            return Examined { checks, drift: Drift::not_compared(), findings: None };
        }
        Access::Lacking(problem) => Err(problem),
        Access::Available => snapshot.desired(Choice::default(), &mut diagnostics).await,
    };
    let mut checks = inputs(snapshot, desired.as_ref().err(), &diagnostics);
    // A failure here has failed `desired` too.
    let companions = snapshot.companions(&mut diagnostics).unwrap_or_default();
    checks.extend(companions.iter().filter_map(|(target, object)| companion(context, target, object)));

    let desired = match desired {
        Ok(desired) => desired,
        // Asking again would fail again, and a second refused login brings a lockout nearer.
        Err(problem) => {
            return Examined { checks, drift: Drift::not_compared(), findings: Some(Err(problem)) };
        }
    };
    let differences = drift::differences(context, &desired).await;
    let kind = snapshot.pair.infra_cluster.query.kind.name;
    let findings = if differences.iter().any(|difference| difference.kind == kind) {
        snapshot.verify(Choice::default(), &mut diagnostics).await
    } else {
        Ok(Findings::default())
    };
    let drift = Drift::new(snapshot, differences, findings.as_ref().ok());
    Examined { checks, drift, findings: Some(findings.map(|findings| findings.problems)) }
}

/// The credentials, and what the platform made of them.
fn inputs(snapshot: &Snapshot, problem: Option<&Problem>, diagnostics: &Diagnostics) -> Vec<Check> {
    let exists = snapshot.pair.infra_cluster.object.is_some();
    let credentials = credentials(snapshot, diagnostics);
    let mut checks = match problem.map(|problem| (problem, problem.reason)) {
        None => vec![credentials, Level::Ok.of("cloud", "every value of the spec was found")],
        Some((problem, reason)) if reason.is_about_credentials() || reason == Reason::UnsupportedAuthType => {
            vec![Level::Fail.problem("credentials", problem), Level::Skipped.of("cloud", "not reached")]
        }
        // An administrator has settled it already.
        Some((problem, reason)) if exists && reason.is_settled_by_an_existing_object() => {
            vec![credentials, Level::Warn.problem("cloud", problem)]
        }
        Some((problem, _)) => vec![credentials, Level::Fail.problem("cloud", problem)],
    };
    checks.extend(diagnostics.warnings().map(|warning| Level::Warn.of("configuration", warning)));
    checks
}

fn credentials(snapshot: &Snapshot, diagnostics: &Diagnostics) -> Check {
    const NAME: &str = "credentials";
    let read = diagnostics
        .0
        .iter()
        .find_map(|note| if let Diagnostic::Credentials(text) = note { Some(text) } else { None });
    let identity = snapshot.inputs().ok().and_then(|inputs| inputs.identity.as_ref());
    match read {
        None => Level::Skipped.of(NAME, "not used"),
        Some(text) if identity.is_some_and(|identity| identity.is_file) => {
            Level::Warn.of(NAME, format!("{text}. The cluster's own credentials were not tested"))
        }
        Some(text) => Level::Ok.of(NAME, text),
    }
}

fn companion(context: &CheckContext<'_>, target: &CompanionTarget, wanted: &Value) -> Option<Check> {
    let (snapshot, query) = (context.snapshot, &target.query);
    let is_needed =
        snapshot.pair.infra_cluster.object.as_ref().is_none_or(|object| desired::is_ours(&object.metadata));
    Some(match companions::standing(target, wanted) {
        Standing::Current => Level::Ok.of("companion", format!("{query} matches the credentials")),
        Standing::Missing if context.is_trial => {
            Level::Skipped.of("companion", format!("the manager will create {query}"))
        }
        Standing::Missing if is_needed => Level::Fail.of("companion", format!("{query} does not exist")),
        Standing::Missing => return None,
        Standing::Stale if !companions::is_ours(target) => Level::Warn.of(
            "companion",
            format!("{query} does not match the credentials. Someone else made it, so it is left as it is."),
        ),
        Standing::Stale if target.is_secret() => {
            Level::Fail.of("companion", format!("{query} is behind its source"))
        }
        Standing::Stale => Level::Fail.problem("companion", &companions::outdated(target)),
    })
}
