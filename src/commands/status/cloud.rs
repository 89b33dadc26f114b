//! The checklist's lines that need the credentials: on them, on the cloud, and on the companions.

use serde_json::Value;

use super::{
    Check, Level, Scene,
    drift::{self, Drift},
};
use crate::{
    cluster::{
        companions::{self, Standing},
        desired,
        survey::Survey,
        world::CompanionTarget,
    },
    notes::{Note, Notes},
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

pub(super) async fn examine(scene: &Scene<'_>, access: Access) -> Examined {
    let survey = scene.survey;
    let mut notes = Notes::default();
    let desired = match access {
        Access::Skipped(why) => {
            let checks = ["credentials", "cloud"].map(|name| Check::not_checked(name, why)).into();
            return Examined { checks, drift: Drift::not_compared(), findings: None };
        }
        Access::Lacking(problem) => Err(problem),
        Access::Available => survey.desired(Choice::default(), &mut notes).await,
    };
    let mut checks = inputs(survey, desired.as_ref().err(), &notes);
    // A failure here has failed `desired` too.
    let companions = survey.companions(&mut notes).unwrap_or_default();
    checks.extend(companions.iter().filter_map(|(target, object)| companion(scene, target, object)));

    let desired = match desired {
        Ok(desired) => desired,
        // Asking again would fail again, and a second refused login brings a lockout nearer.
        Err(problem) => {
            return Examined { checks, drift: Drift::not_compared(), findings: Some(Err(problem)) };
        }
    };
    let differences = drift::differences(scene, &desired).await;
    let kind = survey.pair.infra_cluster.query.kind.name;
    let findings = if differences.iter().any(|difference| difference.kind == kind) {
        survey.verify(Choice::default(), &mut notes).await
    } else {
        Ok(Findings::default())
    };
    let drift = Drift::new(survey, differences, findings.as_ref().ok());
    Examined { checks, drift, findings: Some(findings.map(|findings| findings.problems)) }
}

/// The credentials, and what the platform made of them.
fn inputs(survey: &Survey, problem: Option<&Problem>, notes: &Notes) -> Vec<Check> {
    let exists = survey.pair.infra_cluster.object.is_some();
    let credentials = credentials(survey, notes);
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
    checks.extend(notes.warnings().map(|warning| Level::Warn.of("configuration", warning)));
    checks
}

fn credentials(survey: &Survey, notes: &Notes) -> Check {
    const NAME: &str = "credentials";
    let read =
        notes.0.iter().find_map(|note| if let Note::Credentials(text) = note { Some(text) } else { None });
    let identity = survey.inputs().ok().and_then(|inputs| inputs.identity.as_ref());
    match read {
        None => Level::Skipped.of(NAME, "not used"),
        Some(text) if identity.is_some_and(|identity| identity.is_file) => {
            Level::Warn.of(NAME, format!("{text}. The cluster's own credentials were not tested"))
        }
        Some(text) => Level::Ok.of(NAME, text),
    }
}

fn companion(scene: &Scene<'_>, target: &CompanionTarget, wanted: &Value) -> Option<Check> {
    let (survey, query) = (scene.survey, &target.query);
    let is_needed =
        survey.pair.infra_cluster.object.as_ref().is_none_or(|object| desired::is_ours(&object.metadata));
    Some(match companions::standing(target, wanted) {
        Standing::Current => Level::Ok.of("companion", format!("{query} matches the credentials")),
        Standing::Missing if scene.is_trial => {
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
