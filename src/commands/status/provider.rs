//! The checklist's line on whether OpenShift brings Cluster API and a provider to this cluster.
//!
//! TechPreview cannot be turned off again, so the trial must know this first.

use serde_json::json;

use super::{Check, CheckContext, Level};
use crate::{
    api::config::{CLUSTER_VERSION, ClusterVersion},
    cluster::gate::{self, GateState},
    commands::oc,
    k8s::Query,
    message,
    release::Release,
};

const NAME: &str = "provider";
/// From OpenShift 4.23 and 5.0. The first needs the second.
const CAPABILITIES: [&str; 2] = ["ClusterAPI", "CompatibilityRequirements"];

/// Once the provider's CRD is there, it has been brought.
pub async fn checks(context: &CheckContext<'_>) -> Vec<Check> {
    let snapshot = context.snapshot;
    if !context.is_trial && !snapshot.pair.infra_cluster.crd.spec.versions.is_empty() {
        return Vec::new();
    }
    if let Err(problem) = snapshot.can_have_a_provider() {
        return vec![Level::Fail.problem(NAME, &problem)];
    }
    let query = Query::named(CLUSTER_VERSION, "version");
    let version = match context.reader.get::<ClusterVersion>(&query).await {
        Ok(version) => version,
        Err(error) => return vec![Check::not_checked(NAME, error)],
    };
    let release = snapshot.release_version.as_deref().and_then(Release::of);
    let Some((version, release)) = version.zip(release) else {
        return vec![Check::not_checked(
            NAME,
            format!("{query} does not tell the release and its capabilities"),
        )];
    };
    let obstacles = [missing_capabilities(&version, context), feature_set(context, release)];
    let mut checks: Vec<_> = obstacles.into_iter().flatten().map(|why| Level::Fail.of(NAME, why)).collect();
    if checks.is_empty() {
        let platform = snapshot.platform.name;
        checks.push(
            Level::Ok.of(NAME, format!("OpenShift {release} has Cluster API and a provider for {platform}")),
        );
    }
    checks
}

/// A capability that the release does not know holds nothing back.
fn missing_capabilities(version: &ClusterVersion, context: &CheckContext<'_>) -> Option<String> {
    let state = &version.status.capabilities;
    let has = |list: &[String], name: &str| list.iter().any(|each| each == name);
    let needed = CAPABILITIES.into_iter().chain([context.snapshot.platform.capability]);
    let missing: Vec<_> = needed
        .filter(|name| has(&state.known_capabilities, name) && !has(&state.enabled_capabilities, name))
        .collect();
    if missing.is_empty() {
        return None;
    }
    let asked_for = &version.spec.capabilities.additional_enabled_capabilities;
    let to_add = missing.iter().copied().filter(|name| !has(asked_for, name));
    let all: Vec<_> = asked_for.iter().map(String::as_str).chain(to_add).collect();
    let patch = json!({"spec": {"capabilities": {"additionalEnabledCapabilities": all}}});
    Some(format!(
        "Cluster API needs capabilities that are not enabled: {}. A capability cannot be disabled again. To enable \
         them, run `{}`.",
        message::list(missing),
        oc::merge("clusterversion version", &patch)
    ))
}

/// Any feature set but the default is final.
fn feature_set(context: &CheckContext<'_>, release: Release) -> Option<String> {
    let snapshot = context.snapshot;
    let spec = &snapshot.feature_gate()?.spec;
    if snapshot.gate.state != GateState::Off || matches!(spec.feature_set.as_str(), "" | "Default") {
        return None;
    }
    let why = format!("The gate is off, since {}. That feature set cannot be changed", snapshot.gate.why);
    Some(match gate::custom_gates_that_open(spec, release, &snapshot.platform.feature_gate()) {
        Some(gates) => {
            let patch =
                json!({"spec": {"customNoUpgrade": {"enabled": gates.enabled, "disabled": gates.disabled}}});
            format!("{why}, but its gates can: `{}`.", oc::merge("featuregate cluster", &patch))
        }
        None => format!("{why}, so this cluster cannot get Cluster API."),
    })
}
