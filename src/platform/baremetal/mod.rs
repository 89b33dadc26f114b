//! Bare metal, which needs nothing but the endpoint.

pub mod class;

use serde_json::{Value, json};

use super::{Diagnostics, Inputs, Needs, Platform, Render};
use crate::{
    api::{
        metal3::{METAL3_CLUSTER, Spec, Version},
        to_json,
    },
    problem::Problem,
    release::Release,
};

pub static PLATFORM: Platform = Platform {
    first_release: Release::new(4, 19),
    webhook_defaults: || json!({"noCloudProvider": true}),
    ..Platform::external("BareMetal", &METAL3_CLUSTER, Needs::NOTHING, Render::Pure(spec))
};

fn spec(inputs: &Inputs, version: &str, diagnostics: &mut Diagnostics) -> Result<Value, Problem> {
    let (Version::V1Beta1 | Version::V1Beta2) = version.parse()?;
    Ok(to_json(Spec { control_plane_endpoint: inputs.endpoint(diagnostics)?, cloud_provider_enabled: false }))
}
