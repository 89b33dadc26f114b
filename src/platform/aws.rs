//! AWS. The installer's load balancers are told from a user's by their names.

use serde_json::Value;

use super::{Inputs, Needs, Notes, Platform, ProviderSpec};
use crate::{
    api::{
        Reference,
        aws::{AWS_CLUSTER, Ipv6, LoadBalancer, Network, Spec, Vpc},
        to_json,
    },
    problem::Problem,
    text,
};

pub static PLATFORM: Platform = Platform::external("AWS", &AWS_CLUSTER, Needs::PROVIDER_SPEC, spec);

fn spec(inputs: &Inputs, _version: &str, notes: &mut Notes) -> Result<Value, Problem> {
    let status = inputs.infrastructure.platform_status.aws.clone().unwrap_or_default();
    let (machine, cluster) = (inputs.provider_spec()?, &inputs.infrastructure.infrastructure_name);
    let internal = load_balancer(machine, cluster, "-int", "internal", notes)?;
    let is_dual_stack = status.ip_family.starts_with("DualStack");
    if is_dual_stack {
        notes.evidence(format!("IPv6: Infrastructure's ipFamily is {}", status.ip_family));
    }
    Ok(to_json(Spec {
        control_plane_endpoint: inputs.endpoint(notes)?,
        region: inputs.status_or_machine(&status.region, "placement.region", notes)?,
        // The provider creates this one itself.
        identity_ref: Reference::new("AWSClusterControllerIdentity", "default"),
        control_plane_load_balancer: internal
            .ok_or_else(|| machine.invalid("loadBalancers", "has none whose name ends in -int"))?,
        // A private cluster has none.
        secondary_control_plane_load_balancer: load_balancer(
            machine,
            cluster,
            "-ext",
            "internet-facing",
            notes,
        )?,
        network: is_dual_stack.then_some(Network { vpc: Vpc { ipv6: Ipv6 {} } }),
    }))
}

/// The one that is named after the cluster, else the only one with that suffix.
fn load_balancer(
    machine: &ProviderSpec,
    cluster: &str,
    suffix: &str,
    scheme: &'static str,
    notes: &mut Notes,
) -> Result<Option<LoadBalancer>, Problem> {
    let mut found = Vec::new();
    for position in 0..machine.count("loadBalancers")? {
        let name = machine.optional(&format!("loadBalancers.{position}.name"))?;
        found.extend(name.filter(|name| name.ends_with(suffix)).map(|name| (name, position)));
    }
    let is_installers = |(name, _): &(&str, usize)| name.strip_suffix(suffix) == Some(cluster);
    if found.iter().any(is_installers) {
        found.retain(is_installers);
    }
    found.dedup_by_key(|(name, _)| *name);
    let (name, position) = match found.as_slice() {
        [] => return Ok(None),
        [only] => *only,
        several => {
            let names = text::list(several.iter().map(|(name, _)| name));
            return Err(
                machine.invalid("loadBalancers", &format!("has several that end in {suffix}: {names}"))
            );
        }
    };
    let path = format!("loadBalancers.{position}.type");
    let load_balancer_type = match machine.required(&path)? {
        "classic" => "classic",
        "network" => "nlb",
        other => return Err(machine.invalid(&path, &format!("is {other:?}, not classic or network"))),
    };
    notes.evidence(format!("{scheme} load balancer {name}: it ends in {suffix}, in {}", machine.source));
    Ok(Some(LoadBalancer { name: name.into(), load_balancer_type, scheme }))
}
