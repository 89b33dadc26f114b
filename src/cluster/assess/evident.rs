//! What is wrong or risky on the face of the objects, with no cloud to ask.

use std::net::IpAddr;

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Facts, Fault, Remedy};
use crate::{
    NAME,
    api::{
        Endpoint, Metadata, NAMESPACE,
        cluster::EXTERNALLY_MANAGED,
        config::{API_PORT, InfrastructureStatus},
    },
    cluster::{
        desired,
        targets::{Pair, Target},
    },
    net,
    platform::{self, Danger, DangerKind, Platform},
    report::problem::{Problem, Reason},
};

pub const ENDPOINT: &str = "controlPlaneEndpoint";
const REFERENCE: &str = "infrastructureRef";

/// `desired` is the InfraCluster's spec as it would be created now.
pub fn faults(facts: &Facts<'_>, desired: Option<&Value>) -> Vec<Fault> {
    let Pair { infra_cluster, cluster } = facts.pair;
    let mut faults = Vec::new();
    if let Some(problem) = wrong_endpoint(infra_cluster, facts.infrastructure) {
        faults.push(Fault::seen(problem, Remedy::Replace { path: ENDPOINT }));
    }
    if let Some(problem) = wrong_endpoint(cluster, facts.infrastructure) {
        let right = desired.and_then(|spec| spec.get(ENDPOINT).cloned());
        let value = right.unwrap_or_else(|| json!(api_endpoints(facts.infrastructure).first()));
        faults.push(Fault::seen(problem, Remedy::EditTheCluster { path: ENDPOINT, value }));
    }
    if let Some(problem) = wrong_reference(facts.pair) {
        let right = desired::cluster(facts.pair)
            .ok()
            .and_then(|cluster| cluster.get("spec")?.get(REFERENCE).cloned());
        let remedy =
            right.map_or(Remedy::InTheMessage, |value| Remedy::EditTheCluster { path: REFERENCE, value });
        faults.push(Fault::seen(problem, remedy));
    }
    for danger in dangers(facts.platform, infra_cluster)
        .iter()
        .filter(|danger| danger.kind == DangerKind::OwningTheNetwork)
    {
        let problem = Reason::DangerousSpec.because(format!("In {}, {}.", infra_cluster.query, danger.text));
        faults.push(Fault::seen(problem, Remedy::InTheMessage));
    }
    faults
}

/// The version does not count, since Cluster API changes it by itself.
pub fn wrong_reference(Pair { infra_cluster, cluster }: &Pair) -> Option<Problem> {
    let reference = cluster.object.as_ref()?.spec.get(REFERENCE).unwrap_or(&Value::Null);
    let text = |key| reference.get(key).and_then(Value::as_str).filter(|text| !text.is_empty());
    let group = text("apiGroup").or_else(|| text("apiVersion")?.split('/').next());
    let ours = &infra_cluster.query;
    let is_right = text("kind") == Some(ours.kind.name)
        && text("name") == ours.name.as_deref()
        && group.is_none_or(|group| group == ours.kind.group)
        && text("namespace").is_none_or(|namespace| namespace == NAMESPACE);
    (!is_right).then(|| {
        Reason::WrongReference.because(format!(
            "{} has {reference} in spec.{REFERENCE}, so its Machines do not use {ours}.",
            cluster.query
        ))
    })
}

pub fn dangers(platform: &Platform, infra_cluster: &Target) -> Vec<Danger> {
    let Some(object) = &infra_cluster.object else { return Vec::new() };
    let mut dangers = (platform.dangers)(&object.spec);
    let is_annotated = object.metadata.annotation(EXTERNALLY_MANAGED).is_some();
    let it = format!(
        "-n {NAMESPACE} {} {}",
        infra_cluster.query.kind.crd_name(),
        infra_cluster.query.object_name()
    );
    if platform.externally_managed && !is_annotated {
        let text = format!(
            "the annotation {EXTERNALLY_MANAGED} is missing, so its provider manages the cloud's resources. To stop \
             that, run `oc annotate {it} {EXTERNALLY_MANAGED}={NAME}`"
        );
        dangers.push(Danger { kind: DangerKind::OwningTheNetwork, text });
    } else if is_annotated && !platform.externally_managed {
        let text = format!(
            "the annotation {EXTERNALLY_MANAGED} keeps its provider from filling in its status. Check that something \
             else does: `oc get {it} -o yaml`"
        );
        dangers.push(Danger { kind: DangerKind::Fragile, text });
    }
    dangers
}

/// Any address of this cluster's API is right: other creators write a name where we write the VIP.
pub fn has_our_api(target: &Target, infrastructure: &InfrastructureStatus) -> bool {
    let Some(endpoint) = endpoint(target) else { return false };
    let same_host = |host: &str| match (host.parse::<IpAddr>(), endpoint.host.parse::<IpAddr>()) {
        (Ok(address), Ok(theirs)) => address == theirs,
        _ => host.trim_end_matches('.').eq_ignore_ascii_case(endpoint.host.trim_end_matches('.')),
    };
    api_endpoints(infrastructure).iter().any(|known| known.port == endpoint.port && same_host(&known.host))
}

fn endpoint(target: &Target) -> Option<Endpoint> {
    let endpoint = Endpoint::deserialize(target.object.as_ref()?.spec.get(ENDPOINT)?).ok()?;
    Some(endpoint).filter(|endpoint| !endpoint.host.is_empty())
}

fn api_endpoints(infrastructure: &InfrastructureStatus) -> Vec<Endpoint> {
    let addresses = infrastructure
        .platform_status
        .api_addresses()
        .map(|host| Endpoint { host: host.into(), port: API_PORT });
    let public = net::parse_url(&infrastructure.api_server_url);
    let public = public.map(|uri| Endpoint { host: net::host(&uri).into(), port: net::port(&uri) });
    let mut all = Vec::new();
    for endpoint in addresses.chain(platform::internal_endpoint(infrastructure).ok()).chain(public) {
        if !all.contains(&endpoint) {
            all.push(endpoint);
        }
    }
    all
}

fn wrong_endpoint(target: &Target, infrastructure: &InfrastructureStatus) -> Option<Problem> {
    let (endpoint, known) = (endpoint(target)?, api_endpoints(infrastructure));
    if known.is_empty() || has_our_api(target, infrastructure) {
        return None;
    }
    let show = |endpoint: &Endpoint| format!("{} port {}", endpoint.host, endpoint.port);
    Some(Reason::WrongEndpoint.because(format!(
        "{} has the endpoint {}, and this cluster's API is at {}.",
        target.query,
        show(&endpoint),
        known.iter().map(show).collect::<Vec<_>>().join(" or ")
    )))
}
