//! Bare metal, which needs nothing but the endpoint.

use serde_json::Value;

use super::{Inputs, Needs, Notes, Platform};
use crate::{
    api::{
        metal3::{METAL3_CLUSTER, Spec},
        to_json,
    },
    problem::Problem,
};

pub static PLATFORM: Platform = Platform::external("BareMetal", &METAL3_CLUSTER, Needs::NOTHING, spec);

fn spec(inputs: &Inputs, _version: &str, notes: &mut Notes) -> Result<Value, Problem> {
    Ok(to_json(Spec { control_plane_endpoint: inputs.endpoint(notes)?, cloud_provider_enabled: false }))
}
