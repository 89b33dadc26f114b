//! GCP. In a shared VPC, the network belongs to another project than the machines.

use serde_json::{Value, json};

use super::machines::{Fallback, Rules, provider_kind};
use super::{
    Compare, Diagnostics, Inputs, Needs, Platform, ProviderSpec, Render,
    comparison::{Dependency, at, text_at},
};
use crate::{
    api::{
        gcp::{GCP_CLUSTER, Network, Spec, Version},
        to_json,
    },
    report::problem::{Problem, Reason},
};

pub static PLATFORM: Platform = Platform {
    machines: &MACHINES,
    compare: Compare::Fields(DEPENDENCIES),
    ..Platform::external(
        "GCP",
        "capg-controller-manager",
        &GCP_CLUSTER,
        Needs::PROVIDER_SPEC,
        Render::FromProviderSpec(spec),
    )
};

static MACHINES: Rules = Rules {
    spec_kind: "GCPMachineProviderSpec",
    kinds: Some([
        provider_kind("GCPMachine", "gcpmachines"),
        provider_kind("GCPMachineTemplate", "gcpmachinetemplates"),
    ]),
    running: &["RUNNING"],
    size: &[("machineType", ""), ("instanceType", "")],
    zone: &["zone"],
    // For an image that cannot boot by UEFI.
    fallback: Some(Fallback {
        path: "shieldedInstanceConfig",
        value: || {
            json!({
                "secureBoot": "Disabled",
                "virtualizedTrustedPlatformModule": "Disabled",
                "integrityMonitoring": "Disabled",
            })
        },
    }),
    boot_image: &["disks.image"],
    is_stock_image: |disk| {
        at(disk, "boot").is_some_and(|boot| *boot == true)
            && text_at(disk, "image")
                .is_some_and(|image| image.starts_with("projects/rhcos-cloud/global/images"))
    },
    maps: &["labels", "disks.labels"],
    unordered: &["tags", "gcpMetadata", "targetPools", "serviceAccounts.scopes", "resourceManagerTags"],
    ..Rules::USUAL
};

const DEPENDENCIES: &[Dependency] = &[
    Dependency::exact("project", "the project of each worker"),
    Dependency::exact("region", "the subnet of each worker"),
    Dependency {
        path: "network.name",
        used_for: "the network of each worker",
        is_right: |specs, path| {
            text_at(specs.existing, path).or(Some("default")) == text_at(specs.desired, path)
        },
    },
    Dependency {
        path: "network.hostProject",
        used_for: "the project in which it looks for that network",
        is_right: |specs, path| {
            let project = text_at(specs.desired, "project");
            text_at(specs.existing, path).or(project) == text_at(specs.desired, path).or(project)
        },
    },
];

fn spec(
    inputs: &Inputs,
    machine: &ProviderSpec,
    version: &str,
    diagnostics: &mut Diagnostics,
) -> Result<Value, Problem> {
    let Version::V1Beta1 = version.parse()?;
    let status = inputs.infrastructure.platform_status.gcp.clone().unwrap_or_default();
    let project = machine.status_or(&status.project_id, "projectID", diagnostics)?;
    let name = machine.take("networkInterfaces.0.network", diagnostics)?;
    let host_project = machine.optional("networkInterfaces.0.projectID")?.filter(|host| *host != project);
    if let Some(host) = host_project {
        if inputs.schema_lacks(|spec| &spec.network.properties.host_project) {
            return Err(Reason::UnsupportedByRelease.because(format!(
                "The network {name} is shared from the project {host}, and this release's GCPCluster cannot say so. \
                 A shared VPC needs OpenShift 4.17."
            )));
        }
        diagnostics
            .evidence(format!("host project {host}: the first network interface of {}", machine.source));
    }
    Ok(to_json(Spec {
        control_plane_endpoint: inputs.endpoint(diagnostics)?,
        region: machine.status_or(&status.region, "region", diagnostics)?,
        network: Network { name, host_project: host_project.map(Into::into) },
        project,
    }))
}
