//! AWS. The installer's load balancers are told from a user's by their names.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use super::machines::{Rules, provider_kind};
use super::{
    Compare, Diagnostics, Inputs, Needs, Platform, ProviderSpec, Render,
    comparison::{Dependency, at},
};
use crate::{
    api::{
        Reference,
        aws::{AWS_CLUSTER, Ipv6, LoadBalancer, Network, Spec, Version, Vpc},
        to_json,
    },
    report::problem::{Problem, Reason},
    text::message,
};

pub static PLATFORM: Platform = Platform {
    machines: &MACHINES,
    webhook_defaults,
    compare: Compare::Fields(DEPENDENCIES),
    ..Platform::external(
        "AWS",
        "capa-controller-manager",
        &AWS_CLUSTER,
        Needs::PROVIDER_SPEC,
        Render::FromProviderSpec(spec),
    )
};

static MACHINES: Rules = Rules {
    spec_kind: "AWSMachineProviderConfig",
    kinds: Some([
        provider_kind("AWSMachine", "awsmachines"),
        provider_kind("AWSMachineTemplate", "awsmachinetemplates"),
    ]),
    running: &["running"],
    dead: &["terminated"],
    size: &[("instanceType", "")],
    zone: &["placement.availabilityZone"],
    boot_image: &["ami"],
    set_by_presence: &["spotMarketOptions", "publicIp", "publicIP"],
    maps: &["additionalTags"],
    unordered: &[
        "tags",
        "securityGroups",
        "securityGroups.filters",
        "securityGroups.filters.values",
        "loadBalancers",
        "subnet.filters",
        "subnet.filters.values",
        "additionalSecurityGroups",
    ],
    respelled: &["spotMarketOptions.maxPrice"],
    ..Rules::USUAL
};

/// Only control-plane Machines are registered with the load balancers.
const DEPENDENCIES: &[Dependency] = &[
    Dependency::exact("region", "the region of each worker"),
    Dependency {
        path: "network.vpc.ipv6",
        used_for: "the primary IPv6 address of each worker",
        is_right: |specs, path| {
            let status = specs.inputs.infrastructure.platform_status.aws.as_ref();
            at(specs.existing, path).is_some() || status.is_none_or(|status| status.ip_family != IPV6_FIRST)
        },
    },
];
const IPV6_FIRST: &str = "DualStackIPv6Primary";

fn webhook_defaults() -> Value {
    json!({
        "bastion": {"enabled": false, "allowedCIDRBlocks": null},
        "controlPlaneLoadBalancer": {"crossZoneLoadBalancing": false},
        "secondaryControlPlaneLoadBalancer": {"crossZoneLoadBalancing": false},
        "network": {"cni": null, "vpc": {}},
    })
}

fn spec(
    inputs: &Inputs,
    machine: &ProviderSpec,
    version: &str,
    diagnostics: &mut Diagnostics,
) -> Result<Value, Problem> {
    let Version::V1Beta2 = version.parse()?;
    let status = inputs.infrastructure.platform_status.aws.clone().unwrap_or_default();
    let cluster = &inputs.infrastructure.infrastructure_name;
    let (internal, mut external) = load_balancers(machine, cluster, diagnostics)?;
    // Only control-plane Machines are registered with it, and those stay with the Machine API.
    if let Some(unused) =
        external.take_if(|_| inputs.schema_lacks(|spec| &spec.secondary_control_plane_load_balancer))
    {
        diagnostics.evidence(format!(
            "{} is left out: this provider knows one load balancer, and workers need none",
            unused.name
        ));
    }
    Ok(to_json(Spec {
        control_plane_endpoint: inputs.endpoint(diagnostics)?,
        region: machine.status_or(&status.region, "placement.region", diagnostics)?,
        // The provider creates this one itself.
        identity_ref: Reference::new("AWSClusterControllerIdentity", "default"),
        control_plane_load_balancer: internal,
        secondary_control_plane_load_balancer: external,
        network: network(inputs, &status.ip_family, diagnostics)?,
    }))
}

fn network(
    inputs: &Inputs,
    ip_family: &str,
    diagnostics: &mut Diagnostics,
) -> Result<Option<Network>, Problem> {
    if !ip_family.starts_with("DualStack") {
        return Ok(None);
    }
    // Every schema has `ipv6`, but the webhook refuses it until the release that added this field.
    if !inputs.schema_lacks(|spec| &spec.control_plane_load_balancer.properties.target_group_ip_type) {
        diagnostics.evidence(format!("IPv6: Infrastructure's ipFamily is {ip_family}"));
        return Ok(Some(Network { vpc: Vpc { ipv6: Ipv6 {} } }));
    }
    if ip_family == IPV6_FIRST {
        return Err(Reason::UnsupportedByRelease.because(
            "The cluster's ipFamily is DualStackIPv6Primary, and this release's AWS provider cannot give a machine \
             a primary IPv6 address. That needs OpenShift 4.23 or 5.0.",
        ));
    }
    diagnostics
        .evidence("IPv6 is left out: this provider refuses it, and only a primary IPv6 address needs it");
    Ok(None)
}

/// The installer's two differ only in their suffix. A private cluster has no external one.
fn load_balancers(
    machine: &ProviderSpec,
    cluster: &str,
    diagnostics: &mut Diagnostics,
) -> Result<(LoadBalancer, Option<LoadBalancer>), Problem> {
    let mut positions = BTreeMap::new();
    for position in 0..machine.count("loadBalancers")? {
        if let Some(name) = machine.optional(&format!("loadBalancers.{position}.name"))? {
            positions.entry(name).or_insert(position);
        }
    }
    let mut internal: Vec<_> = positions.iter().filter(|(name, _)| name.ends_with("-int")).collect();
    if let Some(&usual) = internal.iter().find(|(name, _)| name.strip_suffix("-int") == Some(cluster)) {
        internal = vec![usual];
    }
    let (name, position) = match *internal {
        [] => return Err(machine.invalid("loadBalancers", "has none whose name ends in -int")),
        [only] => only,
        _ => {
            let names = message::list(internal.iter().map(|(name, _)| name));
            return Err(machine.invalid("loadBalancers", &format!("has several that end in -int: {names}")));
        }
    };
    let twin = name.strip_suffix("int").and_then(|stem| positions.get_key_value(&*format!("{stem}ext")));
    let mut describe = |name: &str, position: usize, scheme| {
        let path = format!("loadBalancers.{position}.type");
        let load_balancer_type = match machine.required(&path)? {
            "classic" => "classic",
            "network" => "nlb",
            other => return Err(machine.invalid(&path, &format!("is {other:?}, not classic or network"))),
        };
        diagnostics.evidence(format!("{scheme} load balancer {name}: its suffix, in {}", machine.source));
        Ok(LoadBalancer { name: name.into(), load_balancer_type, scheme })
    };
    Ok((
        describe(name, *position, "internal")?,
        twin.map(|(name, position)| describe(name, *position, "internet-facing")).transpose()?,
    ))
}
