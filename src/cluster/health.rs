//! Whether the objects that exist are ready and right. None of this holds a step up.

use std::net::IpAddr;

use serde::Deserialize;
use serde_json::Value;

use super::{
    status_patches::{CLUSTER_READY, INFRA_CLUSTER_READY},
    world::{Pair, Target},
};
use crate::{
    api::{Endpoint, Metadata, cluster::EXTERNALLY_MANAGED, config::InfrastructureStatus},
    message, net,
    platform::{self, Danger, Platform, REPAIR_ADVICE},
    problem::{Problem, Reason},
};

const API_PORT: u16 = 6443;

/// What a condition says.
#[derive(Clone, Debug, PartialEq)]
pub enum ConditionState {
    True,
    /// Never empty.
    False(Vec<Problem>),
    Unknown(Problem),
}

/// Whether the provider and Cluster API have made both objects ready.
pub fn ready(platform: &Platform, pair: &Pair) -> ConditionState {
    let problem =
        infra_cluster_problem(platform, &pair.infra_cluster).or_else(|| cluster_problem(&pair.cluster));
    problem.map_or(ConditionState::True, |problem| ConditionState::False(vec![problem]))
}

pub fn infra_cluster_problem(platform: &Platform, target: &Target) -> Option<Problem> {
    let query = &target.query;
    let Some(object) = target.object.as_ref().filter(|_| target.is_live()) else {
        return Some(missing(target));
    };
    let log = format!("Read `oc -n openshift-cluster-api logs deployment/{}`.", platform.ready_by);
    let is_ready = has_any(&object.status, &INFRA_CLUSTER_READY);
    // A provider never takes `ready` back, so a later failure shows only in these.
    let failure = object.status.get("failureMessage").and_then(Value::as_str);
    let failure = failure.or_else(|| false_condition(&object.status, |kind| kind == "Ready" || !is_ready));
    match failure {
        Some(failure) => Some(Reason::ProviderFailed.because(format!(
            "The provider reports on {query}: {}. {log}",
            message::line(failure.trim_end_matches('.'), 600)
        ))),
        None if is_ready => None,
        None => Some(Reason::WaitingForProvider.because(format!("{query} exists but is not ready. {log}"))),
    }
}

/// Its phase and failureMessage are no guide: one passing error leaves them Failed for good.
pub fn cluster_problem(target: &Target) -> Option<Problem> {
    let Some(object) = target.object.as_ref().filter(|_| target.is_live()) else {
        return Some(missing(target));
    };
    if has_any(&object.status, &CLUSTER_READY) {
        return None;
    }
    let why = false_condition(&object.status, |kind| kind == "InfrastructureReady");
    Some(Reason::WaitingForProvider.because(format!(
        "{} exists but is not ready{}. Read `oc -n openshift-cluster-api logs deployment/capi-controller-manager`.",
        target.query,
        why.map(|why| format!(": {}", message::line(why.trim_end_matches('.'), 600))).unwrap_or_default()
    )))
}

/// `evident` needs no cloud to see, and `checked` is what the cloud said.
pub fn verified(mut evident: Vec<Problem>, checked: Result<Vec<Problem>, Problem>) -> ConditionState {
    match checked {
        Ok(found) => evident.extend(found),
        // The provider has the same credentials and CA, so it is locked out too.
        Err(problem)
            if problem.reason.is_about_credentials() || problem.reason == Reason::CertificateUntrusted =>
        {
            evident.push(problem);
        }
        Err(problem) if evident.is_empty() => return ConditionState::Unknown(problem),
        Err(_) => {}
    }
    if evident.is_empty() { ConditionState::True } else { ConditionState::False(evident) }
}

/// What is wrong with the objects on the face of it.
pub fn evident_problems(
    platform: &Platform,
    infrastructure: &InfrastructureStatus,
    pair: &Pair,
) -> Vec<Problem> {
    let endpoints =
        pair.both().into_iter().filter_map(|target| wrong_endpoint(platform, target, infrastructure));
    endpoints.chain(owning_dangers(platform, &pair.infra_cluster)).collect()
}

pub fn owning_dangers(platform: &Platform, infra_cluster: &Target) -> Vec<Problem> {
    let problem = |danger| match danger {
        Danger::Owning(text) => {
            Some(Reason::DangerousSpec.because(format!("In {}, {text}.", infra_cluster.query)))
        }
        Danger::Fragile(_) => None,
    };
    dangers(platform, infra_cluster).into_iter().filter_map(problem).collect()
}

pub fn dangers(platform: &Platform, infra_cluster: &Target) -> Vec<Danger> {
    let Some(object) = &infra_cluster.object else { return Vec::new() };
    let mut dangers = (platform.dangers)(&object.spec);
    let is_annotated = object.metadata.annotation(EXTERNALLY_MANAGED).is_some();
    if platform.externally_managed && !is_annotated {
        dangers.push(Danger::Owning(format!(
            "the annotation {EXTERNALLY_MANAGED} is missing, so its provider manages the cloud's resources"
        )));
    } else if is_annotated && !platform.externally_managed {
        dangers.push(Danger::Fragile(format!(
            "it has the annotation {EXTERNALLY_MANAGED}, so its provider never fills in its status"
        )));
    }
    dangers
}

/// Any address of this cluster's API is right: other creators write a name where we write the VIP.
pub fn is_our_api(platform: &Platform, endpoint: &Endpoint, infrastructure: &InfrastructureStatus) -> bool {
    let same_host = |host: &str| match (host.parse::<IpAddr>(), endpoint.host.parse::<IpAddr>()) {
        (Ok(address), Ok(theirs)) => address == theirs,
        _ => host.eq_ignore_ascii_case(&endpoint.host),
    };
    api_endpoints(platform, infrastructure)
        .iter()
        .any(|known| known.port == endpoint.port && same_host(&known.host))
}

fn api_endpoints(platform: &Platform, infrastructure: &InfrastructureStatus) -> Vec<Endpoint> {
    let vips = (platform.api_vips)(&infrastructure.platform_status).into_iter();
    let vips =
        vips.filter(|vip| !vip.is_empty()).map(|vip| Endpoint { host: vip.trim().into(), port: API_PORT });
    let public = net::parse_url(&infrastructure.api_server_url);
    let public = public.map(|uri| Endpoint { host: net::host(&uri).into(), port: net::port(&uri) });
    let mut all: Vec<_> =
        vips.chain(platform::internal_endpoint(infrastructure).ok()).chain(public).collect();
    all.dedup();
    all
}

pub fn wrong_endpoint(
    platform: &Platform,
    target: &Target,
    infrastructure: &InfrastructureStatus,
) -> Option<Problem> {
    let endpoint = Endpoint::deserialize(target.object.as_ref()?.spec.get("controlPlaneEndpoint")?).ok()?;
    let known = api_endpoints(platform, infrastructure);
    if endpoint.host.is_empty() || known.is_empty() || is_our_api(platform, &endpoint, infrastructure) {
        return None;
    }
    let show = |endpoint: &Endpoint| format!("{} port {}", endpoint.host, endpoint.port);
    Some(Reason::WrongEndpoint.because(format!(
        "{} has the endpoint {}, and this cluster's API is at {}. {REPAIR_ADVICE}",
        target.query,
        show(&endpoint),
        known.iter().map(show).collect::<Vec<_>>().join(" or ")
    )))
}

pub fn missing(target: &Target) -> Problem {
    let state = if target.is_terminating() { "is being deleted" } else { "does not exist" };
    Reason::ObjectMissing.because(format!("{} {state}.", target.query))
}

fn has_any(status: &Value, fields: &[&str]) -> bool {
    fields.iter().any(|field| status.pointer(field) == Some(&Value::Bool(true)))
}

/// The message of the first such condition that is False.
fn false_condition(status: &Value, is_wanted: impl Fn(&str) -> bool) -> Option<&str> {
    status.get("conditions")?.as_array()?.iter().find_map(|condition| {
        let text = |key| condition.get(key).and_then(Value::as_str).filter(|text| !text.is_empty());
        let is_fault =
            text("status")? == "False" && text("severity") != Some("Info") && is_wanted(text("type")?);
        // "Not paused" and "not deleting" are False too.
        text("message").filter(|_| is_fault && !matches!(text("type"), Some("Paused" | "Deleting")))
    })
}
