//! Working the InfraCluster's spec out, as a background check.

use std::time::Duration;

use serde_json::Value;

use super::{
    background::{Finding, Keys, Next},
    key::Key,
};
use crate::{
    net::backoff,
    platform::{Inputs, Platform},
    report::{diagnostics::Diagnostics, problem::Reason},
};

/// How long a spec may wait for its create to succeed. The cloud can change, and no watch tells of that.
const SPEC_LIFETIME: Duration = Duration::from_mins(5);

pub struct DiscoveryRequest {
    pub platform: &'static Platform,
    /// The InfraCluster's API version.
    pub version: String,
    pub inputs: Inputs,
}

impl DiscoveryRequest {
    pub fn keys(&self) -> Keys {
        Keys {
            everything: Key::of((self.platform.name, &self.version, &self.inputs)),
            login: Some(Key::of(&self.inputs.secrets)),
        }
    }

    pub async fn run(self: Box<Self>) -> Finding<Value> {
        let mut diagnostics = Diagnostics::default();
        let result = self.platform.spec(&self.inputs, &self.version, &mut diagnostics).await;
        let retry = |backoff| Next::Retry { backoff, at_most: Duration::MAX };
        let next = match result.as_ref().map_err(|problem| problem.reason) {
            Ok(_) => Next::After(SPEC_LIFETIME),
            Err(Reason::LoginRefused) => retry(backoff::REFUSED_LOGIN),
            Err(_) => retry(backoff::DISCOVERY),
        };
        Finding { result, diagnostics, next }
    }
}
