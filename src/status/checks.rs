//! The checklist's judgements. Names and levels are a stable interface; messages are for people.

use serde::Serialize;
use serde_json::Value;

use super::drift::Difference;
use crate::{
    NAME,
    api::{MANAGED_BY, config::Condition},
    controller::{
        GateState,
        decide::{
            companions::{self, Standing},
            conditions, desired,
            eligibility::{self, PAUSE_ANNOTATION},
            health,
            status_patches::{self, ControlPlane},
            steps,
        },
        survey::{self, Survey},
        world::{CompanionTarget, Target},
    },
    notes::{Note, Notes},
    platform::Danger,
    problem::{Problem, Reason},
    text,
};

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Level {
    Ok,
    Warn,
    Fail,
    Skipped,
}

#[derive(Serialize)]
pub struct Check {
    pub name: &'static str,
    pub level: Level,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    pub message: String,
}

impl Level {
    pub fn of(self, name: &'static str, message: impl AsRef<str>) -> Check {
        Check { name, level: self, reason: None, message: text::line(message.as_ref(), 2000) }
    }

    pub fn problem(self, name: &'static str, problem: &Problem) -> Check {
        Check { reason: Some(problem.reason.to_string()), ..self.of(name, &problem.message) }
    }
}

pub fn no_survey(error: &survey::Error) -> Check {
    match error {
        survey::Error::NotServed(why) => Level::Fail.of("platform", why),
        survey::Error::Problem(problem) => Level::Fail.problem("platform", problem),
    }
}

pub fn cluster(survey: &Survey) -> Vec<Check> {
    let gate = match survey.gate.state {
        GateState::On => Level::Ok.of("gate", format!("on: {}", survey.gate.why)),
        GateState::Off => Level::Warn.of("gate", format!("off: {}", survey.gate.why)),
        GateState::Unknown => Level::Warn.of("gate", format!("unknown: {}", survey.gate.why)),
    };
    let targets = survey.pair.both();
    let versions = targets.map(|target| format!("{} {}", target.query.kind.name, target.query.kind.version));
    let crds = match targets.into_iter().try_for_each(steps::check_writable) {
        Ok(()) => Level::Ok.of("crds", text::list(versions)),
        Err(problem) => Level::Fail.problem("crds", &problem),
    };
    vec![Level::Ok.of("platform", survey.platform.name), gate, crds, operator(survey)]
}

/// What the manager itself last said, which may differ from what a workstation sees.
fn operator(survey: &Survey) -> Check {
    let Some(operator) = &survey.operator else {
        return Level::Fail.of("operator", "ClusterOperator cluster-api does not exist");
    };
    let is_true = |kind| conditions::true_condition(&operator.status.conditions, kind);
    let is_unknown =
        |condition: &&Condition| condition.r#type == conditions::AVAILABLE && condition.status == "Unknown";
    let quote = |level: Level, condition: &Condition| Check {
        reason: condition.reason.as_ref().map(|reason| reason.replace('\n', " ")),
        ..level.of(
            "operator",
            format!("{} ({})", condition.message.as_deref().unwrap_or_default(), condition.r#type),
        )
    };
    if let Some(condition) = is_true(conditions::DEGRADED) {
        quote(Level::Fail, condition)
    } else if eligibility::is_paused(operator) {
        Level::Warn.of("operator", format!("creation is paused by the annotation {PAUSE_ANNOTATION}"))
    } else if let Some(condition) = is_true(conditions::PROGRESSING) {
        quote(Level::Warn, condition)
    } else if let Some(condition) = operator.status.conditions.iter().find(is_unknown) {
        quote(Level::Warn, condition)
    } else if is_true(conditions::AVAILABLE).is_none() {
        Level::Warn.of(
            "operator",
            "no manager has reported. Check that one runs, and that its --platforms has this one.",
        )
    } else {
        Level::Ok.of("operator", "ClusterOperator cluster-api reports no trouble")
    }
}

/// The credentials, and what the platform made of them.
pub fn inputs(survey: &Survey, problem: Option<&Problem>, notes: &Notes) -> Vec<Check> {
    use Reason::{
        CABundleInvalid, CloudNotFound, CloudsYAMLInvalid, CredentialsIncomplete, CredentialsMissing,
        LoginRefused, UnsupportedAuthType,
    };
    let read =
        notes.0.iter().find_map(|note| if let Note::Credentials(text) = note { Some(text) } else { None });
    let credentials = read.map_or_else(
        || Level::Skipped.of("credentials", "not used"),
        |text| Level::Ok.of("credentials", text),
    );
    let exists = survey.pair.infra_cluster.object.is_some();
    let mut checks = match problem.map(|problem| (problem, problem.reason)) {
        None => vec![credentials, Level::Ok.of("cloud", "every value of the spec was found")],
        Some((
            problem,
            CredentialsMissing
            | CredentialsIncomplete
            | CloudsYAMLInvalid
            | CloudNotFound
            | UnsupportedAuthType
            | LoginRefused
            | CABundleInvalid,
        )) => vec![Level::Fail.problem("credentials", problem), Level::Skipped.of("cloud", "not reached")],
        // An administrator has settled it already.
        Some((problem, reason)) if exists && reason.is_settled_by_an_existing_object() => {
            vec![credentials, Level::Warn.problem("cloud", problem)]
        }
        Some((problem, _)) => vec![credentials, Level::Fail.problem("cloud", problem)],
    };
    checks.extend(notes.warnings().map(|warning| Level::Warn.of("configuration", warning)));
    checks
}

pub fn objects(survey: &Survey) -> Vec<Check> {
    let (infra, cluster) = (&survey.pair.infra_cluster, &survey.pair.cluster);
    let mut checks = vec![
        object("infracluster", infra, health::infra_cluster_problem(survey.platform, infra)),
        object("cluster", cluster, health::cluster_problem(cluster)),
    ];
    checks.extend(control_plane(cluster));
    let warn = |target: &Target, danger: &str| {
        Level::Warn.of("danger", format!("{}: {danger}", target.query.kind.name))
    };
    for target in [infra, cluster] {
        let mut owners = target.object.iter().flat_map(|object| &object.metadata.owner_references);
        if owners.any(|owner| owner.kind == "ClusterOperator") {
            let danger = "it has an ownerReference to the ClusterOperator, so deleting that deletes it, and with a \
                          Cluster go its workers' servers. Remove the reference.";
            checks.push(warn(target, danger));
        }
    }
    for Danger::Owning(danger) | Danger::Fragile(danger) in health::dangers(survey.platform, infra) {
        checks.push(warn(infra, &danger));
    }
    checks
}

/// cluster-capi-operator sets the condition only while it is absent, so False can last for ever.
fn control_plane(cluster: &Target) -> Option<Check> {
    match status_patches::control_plane(cluster) {
        ControlPlane::Unmentioned => return None,
        ControlPlane::Initialized => {
            return Some(Level::Ok.of("controlplane", "ControlPlaneInitialized is True"));
        }
        ControlPlane::NotInitialized => {}
    }
    let remedy = "Run the manager with --mark-control-plane-initialized, which the kustomize component \
                  control-plane-initialized adds.";
    let also = if desired::is_ours(&cluster.object.as_ref()?.metadata) {
        String::new()
    } else {
        format!(" It writes only to its own Cluster, so also label this one {MANAGED_BY}={NAME}.")
    };
    Some(Level::Fail.of(
        "controlplane",
        format!(
            "ControlPlaneInitialized is not True, so Cluster API does not watch the nodes. {remedy}{also}"
        ),
    ))
}

pub fn companion(survey: &Survey, target: &CompanionTarget, wanted: &Value) -> Option<Check> {
    let query = &target.query;
    let is_needed =
        survey.pair.infra_cluster.object.as_ref().is_none_or(|object| desired::is_ours(&object.metadata));
    Some(match companions::standing(target, wanted) {
        Standing::Current => Level::Ok.of("companion", format!("{query} matches the credentials")),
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

fn object(name: &'static str, target: &Target, problem: Option<Problem>) -> Check {
    match problem {
        _ if target.is_terminating() => Level::Fail.problem(name, &steps::terminating(target)),
        Some(problem) => Level::Fail.problem(name, &problem),
        None => Level::Ok.of(name, format!("{} is ready", target.query)),
    }
}

/// Two values that disagree fail. A field that only one side has is a warning: other creators
/// and defaulting webhooks leave such differences in objects that work. So is another identity, and
/// the `internal` endpoint, which cluster-capi-operator writes where we write the VIP.
pub fn drift(compared: bool, differences: &[Difference], internal: &Value) -> Vec<Check> {
    if !compared {
        return vec![Level::Skipped.of("drift", "nothing to compare")];
    }
    if differences.is_empty() {
        return vec![Level::Ok.of("drift", "none")];
    }
    let show = |value: &Value| if value.is_null() { "unset".into() } else { value.to_string() };
    let check = |Difference { kind, field, existing, desired }: &Difference| {
        let part = field.strip_prefix("spec.controlPlaneEndpoint.");
        let is_harmless = existing.is_null()
            || desired.is_null()
            || field.starts_with("spec.identityRef")
            || part.is_some_and(|part| internal.get(part) == Some(existing));
        let level = if is_harmless { Level::Warn } else { Level::Fail };
        level.of("drift", format!("{kind} {field} is {}, and would now be {}", show(existing), show(desired)))
    };
    differences.iter().map(check).collect()
}
