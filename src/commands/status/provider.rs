//! The checklist's line on whether OpenShift brings Cluster API and a provider to this cluster.
//!
//! TechPreview cannot be turned off again, so the trial must know this first.

use serde_json::json;

use super::{Check, CheckContext, CheckName, Level};
use crate::{
    api::{
        config::{CLUSTER_VERSION, ClusterVersion, FeatureGateSpec},
        release::Release,
    },
    cluster::gate::{self, GateState},
    commands::oc,
    k8s::Query,
    text::message,
};

const NAME: CheckName = CheckName::Provider;
/// From OpenShift 4.23 and 5.0. The first needs the second.
const CAPABILITIES: [&str; 2] = ["ClusterAPI", "CompatibilityRequirements"];
const FIRST_WITH_CAPABILITIES: Release = Release::new(4, 23);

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
    let obstacles = [
        too_early(context, release),
        missing_capabilities(&version, context),
        feature_set(context, release),
        no_approver(context, release),
    ];
    let failed: Vec<_> = obstacles.into_iter().flatten().map(|why| Level::Fail.of(NAME, why)).collect();
    if !failed.is_empty() {
        return failed;
    }
    let brought =
        format!("OpenShift {release} has Cluster API and a provider for {}", snapshot.platform.name);
    vec![match later_step(&version, release) {
        Some(step) => Level::Warn.of(NAME, format!("{brought}. {step}")),
        None => Level::Ok.of(NAME, brought),
    }]
}

/// Nothing is known of what a newer release's TechPreview brings, so its trial has no verdict.
pub fn untested_release(context: &CheckContext<'_>) -> Option<Check> {
    let release = Release::of(context.snapshot.release_version.as_deref()?)
        .filter(|release| release.is_newer_than_known())?;
    let text = format!(
        "OpenShift {release} is untested: this program knows the releases up to {}. Use a newer {}.",
        Release::NEWEST_KNOWN,
        crate::NAME
    );
    Some(Check { could_not_look: context.is_trial, ..Level::Warn.of(CheckName::Release, text) })
}

/// A provider's CRD that someone else has installed does not make TechPreview bring the provider.
fn too_early(context: &CheckContext<'_>, release: Release) -> Option<String> {
    let (platform, first) = (context.snapshot.platform.name, context.snapshot.platform.first_release);
    (release < first).then(|| {
        format!("TechPreview brings no provider for {platform} to OpenShift {release}. The first release with one is {first}.")
    })
}

fn no_approver(context: &CheckContext<'_>, release: Release) -> Option<String> {
    let spec = &context.snapshot.feature_gate()?.spec;
    (context.is_trial && is_final(spec) && !gate::has_an_approver(spec, release)).then(|| {
        format!(
            "In the feature set {}, OpenShift approves no certificate of a Cluster API worker, so none would join.",
            spec.feature_set
        )
    })
}

fn is_final(spec: &FeatureGateSpec) -> bool {
    !matches!(spec.feature_set.as_str(), "" | "Default")
}

/// ClusterVersion neither knows nor accepts these capabilities until the gate is on, and only one baseline has them.
fn later_step(version: &ClusterVersion, release: Release) -> Option<String> {
    let spec = &version.spec.capabilities;
    let baseline = spec.baseline_capability_set.as_str();
    if release < FIRST_WITH_CAPABILITIES || matches!(baseline, "" | "vCurrent") {
        return None;
    }
    let is_on = |name| {
        has(&version.status.capabilities.enabled_capabilities, name)
            || has(&spec.additional_enabled_capabilities, name)
    };
    (!CAPABILITIES.into_iter().all(is_on)).then(|| {
        format!(
            "The baselineCapabilitySet {baseline} leaves it out, so TechPreview alone will not bring it. Once \
             TechPreview is on, run `{}`. A capability cannot be disabled again.",
            enabling(version, &CAPABILITIES)
        )
    })
}

fn has(list: &[String], name: &str) -> bool {
    list.iter().any(|each| each == name)
}

/// The command that adds these to the capabilities that are asked for.
fn enabling(version: &ClusterVersion, capabilities: &[&str]) -> String {
    let asked_for = &version.spec.capabilities.additional_enabled_capabilities;
    let to_add = capabilities.iter().copied().filter(|name| !has(asked_for, name));
    let all: Vec<_> = asked_for.iter().map(String::as_str).chain(to_add).collect();
    oc::merge(
        "clusterversion version",
        &json!({"spec": {"capabilities": {"additionalEnabledCapabilities": all}}}),
    )
}

/// A capability that the release does not know holds nothing back.
fn missing_capabilities(version: &ClusterVersion, context: &CheckContext<'_>) -> Option<String> {
    let state = &version.status.capabilities;
    let needed = CAPABILITIES.into_iter().chain([context.snapshot.platform.capability]);
    let missing: Vec<_> = needed
        .filter(|name| has(&state.known_capabilities, name) && !has(&state.enabled_capabilities, name))
        .collect();
    if missing.is_empty() {
        return None;
    }
    Some(format!(
        "Cluster API needs capabilities that are not enabled: {}. A capability cannot be disabled again. To enable \
         them, run `{}`.",
        message::list(&missing),
        enabling(version, &missing)
    ))
}

/// Any feature set but the default is final.
fn feature_set(context: &CheckContext<'_>, release: Release) -> Option<String> {
    let snapshot = context.snapshot;
    let spec = &snapshot.feature_gate()?.spec;
    if snapshot.gate.state != GateState::Off || !is_final(spec) {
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
