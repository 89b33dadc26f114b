//! IBM Power Virtual Server.

use std::time::Duration;

use serde_json::Value;

use super::machines::{Rules, provider_kind};
use super::{
    Compare, Diagnostics, Inputs, Needs, Platform, ProviderSpec, Render,
    comparison::{Dependency, at, text_at},
};
use crate::{
    api::{
        powervs::{EarlyV1Beta2, POWERVS_CLUSTER, Resource, ResourceSource, V1Beta2, V1Beta3, Version},
        to_json,
    },
    report::problem::{Problem, Reason},
};

pub static PLATFORM: Platform = Platform {
    machines: &MACHINES,
    compare: Compare::Fields(DEPENDENCIES),
    ..Platform::external(
        "PowerVS",
        "capi-ibmcloud-controller-manager",
        &POWERVS_CLUSTER,
        Needs::PROVIDER_SPEC,
        Render::FromProviderSpec(spec),
    )
};

static MACHINES: Rules = Rules {
    spec_kind: "PowerVSMachineProviderConfig",
    kinds: Some([
        provider_kind("IBMPowerVSMachine", "ibmpowervsmachines"),
        provider_kind("IBMPowerVSMachineTemplate", "ibmpowervsmachinetemplates"),
    ]),
    running: &["ACTIVE"],
    dead: &["ERROR"],
    patience: Duration::from_hours(1),
    size: &[("processors", " processors"), ("memoryGiB", " GiB")],
    unordered: &["loadBalancers"],
    respelled: &["processors"],
    ..Rules::USUAL
};

/// A worker takes its network from its own spec or the status, and never from this one.
const DEPENDENCIES: &[Dependency] = &[
    workspace("serviceInstanceID"),
    workspace("serviceInstance"),
    workspace("workspace"),
    Dependency {
        path: "zone",
        used_for: "the search for the workspace",
        // Without one, it searches every zone.
        is_right: |specs, path| {
            at(specs.existing, path)
                .zip(at(specs.desired, path))
                .is_none_or(|(existing, desired)| existing == desired)
        },
    },
];

/// Only the field in which this version has the workspace counts. No cloud tells us the id of a name.
const fn workspace(path: &'static str) -> Dependency {
    Dependency {
        path,
        used_for: "the workspace of each worker",
        is_right: |specs, path| {
            let first = |spec, paths: &[&str]| paths.iter().find_map(|path| text_at(spec, path));
            let id =
                |spec| first(spec, &["serviceInstanceID", "serviceInstance.id", "workspace.reference.id"]);
            let name = |spec| first(spec, &["serviceInstance.name", "workspace.reference.name"]);
            let (existing, desired) = (specs.existing, specs.desired);
            match (id(existing).zip(id(desired)), name(existing).zip(name(desired))) {
                _ if at(desired, path).is_none() => true,
                (Some((existing, desired)), _) | (None, Some((existing, desired))) => existing == desired,
                (None, None) => {
                    id(existing).or(name(existing)).is_some() || at(existing, path) == at(desired, path)
                }
            }
        },
    }
}

fn spec(
    inputs: &Inputs,
    machine: &ProviderSpec,
    version: &str,
    diagnostics: &mut Diagnostics,
) -> Result<Value, Problem> {
    let zone = inputs.infrastructure.platform_status.powervs.clone().unwrap_or_default().zone;
    if zone.is_empty() {
        return Err(Reason::InfrastructureInvalid
            .because("Infrastructure cluster has no status.platformStatus.powervs.zone. Correct it."));
    }
    diagnostics.evidence(format!("zone {zone}: Infrastructure's platformStatus"));
    let control_plane_endpoint = inputs.endpoint(diagnostics)?;
    Ok(match version.parse()? {
        Version::V1Beta2 if inputs.schema_lacks(|spec| &spec.service_instance) => to_json(EarlyV1Beta2 {
            control_plane_endpoint,
            service_instance_id: resource(machine, "serviceInstance", diagnostics)?.id.ok_or_else(|| {
                Reason::UnsupportedByRelease.because(format!(
                    "The serviceInstance of {} is no ID, and this release's IBMPowerVSCluster takes only that. Name \
                     the workspace by its ID there.",
                    machine.source
                ))
            })?,
            network: resource(machine, "network", diagnostics)?,
        }),
        Version::V1Beta2 => to_json(V1Beta2 {
            control_plane_endpoint,
            service_instance_id: "",
            service_instance: resource(machine, "serviceInstance", diagnostics)?,
            network: resource(machine, "network", diagnostics)?,
            zone,
        }),
        Version::V1Beta3 => to_json(V1Beta3 {
            control_plane_endpoint,
            // The other topology describes a VPC and load balancers that the provider owns.
            topology: "VirtualIP",
            workspace: reference(machine, "serviceInstance", diagnostics)?,
            network: reference(machine, "network", diagnostics)?,
            zone,
        }),
    })
}

fn reference(
    machine: &ProviderSpec,
    field: &str,
    diagnostics: &mut Diagnostics,
) -> Result<ResourceSource, Problem> {
    let reference = resource(machine, field, diagnostics)?;
    if reference.regex.is_some() {
        let fault = "is a RegEx, and IBMPowerVSCluster v1beta3 takes only an ID or a Name";
        return Err(machine.invalid(field, fault));
    }
    Ok(ResourceSource { r#type: "Reference", reference })
}

fn resource(machine: &ProviderSpec, field: &str, diagnostics: &mut Diagnostics) -> Result<Resource, Problem> {
    let path = format!("{field}.type");
    let mut value = |key: &str| machine.take(&format!("{field}.{key}"), diagnostics).map(Some);
    let none = Resource { id: None, name: None, regex: None };
    match machine.required(&path)? {
        "ID" => Ok(Resource { id: value("id")?, ..none }),
        "Name" => Ok(Resource { name: value("name")?, ..none }),
        "RegEx" => Ok(Resource { regex: value("regex")?, ..none }),
        other => Err(machine.invalid(&path, &format!("is {other:?}, not ID, Name or RegEx"))),
    }
}
