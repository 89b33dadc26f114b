//! Bare metal, which needs nothing but the endpoint.

use std::time::Duration;

use serde_json::{Value, json};

use super::machines::{Defaulting, Rules, provider_kind};
use super::{
    Compare, Diagnostics, Inputs, Needs, Platform, Render,
    comparison::{Dependency, at},
};
use crate::{
    api::{
        metal3::{METAL3_CLUSTER, Spec, Version},
        release::Release,
        to_json,
    },
    report::problem::Problem,
};

pub static PLATFORM: Platform = Platform {
    machines: &MACHINES,
    first_release: Release::new(4, 19),
    // It brings the CRD of the BareMetalHost.
    capability: "baremetal",
    webhook_defaults: || json!({"noCloudProvider": true}),
    compare: Compare::Fields(DEPENDENCIES),
    ..Platform::external(
        "BareMetal",
        "capm3-controller-manager",
        &METAL3_CLUSTER,
        Needs::NOTHING,
        Render::Pure(spec),
    )
};

static MACHINES: Rules = Rules {
    spec_kind: "BareMetalMachineProviderSpec",
    kinds: Some([
        provider_kind("Metal3Machine", "metal3machines"),
        provider_kind("Metal3MachineTemplate", "metal3machinetemplates"),
    ]),
    running: &["provisioned"],
    // A host is cleaned, inspected and written to, with a slow boot for each.
    patience: Duration::from_hours(2),
    defaults: Defaulting::None,
    maps: &["hostSelector.matchLabels"],
    unordered: &["hostSelector.matchExpressions", "hostSelector.matchExpressions.values"],
    ..Rules::USUAL
};

const DEPENDENCIES: &[Dependency] = &[Dependency {
    path: "cloudProviderEnabled",
    used_for: "the providerID of each Node, which no cloud provider sets on bare metal",
    // `noCloudProvider` is its older opposite. With neither, the provider's webhook enables it.
    is_right: |specs, path| {
        let flag = |path| at(specs.existing, path).and_then(Value::as_bool);
        matches!((flag(path), flag("noCloudProvider")), (Some(false), None | Some(true)) | (None, Some(true)))
    },
}];

fn spec(inputs: &Inputs, version: &str, diagnostics: &mut Diagnostics) -> Result<Value, Problem> {
    let (Version::V1Beta1 | Version::V1Beta2) = version.parse()?;
    Ok(to_json(Spec { control_plane_endpoint: inputs.endpoint(diagnostics)?, cloud_provider_enabled: false }))
}
