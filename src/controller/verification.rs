//! Checking an existing InfraCluster against the cloud, as a background check.
//!
//! A result stands until its interval ends, or the inputs or the spec change.

use std::time::Duration;

use serde_json::Value;
use tokio::time::Instant;

use super::{
    background::{BackgroundCheck, Finding, Finished, Keys, Next},
    discovery::DiscoveryRequest,
    key::Key,
};
use crate::{
    net::backoff,
    platform::{Comparison, Inputs, Way},
    report::{
        diagnostics::{Diagnostics, Doubt},
        problem::Reason,
    },
};

pub struct VerificationRequest {
    pub cluster: DiscoveryRequest,
    pub uid: String,
    pub generation: i64,
    pub spec: Value,
    pub interval: Duration,
}

impl VerificationRequest {
    pub fn keys(&self) -> Keys {
        let inputs = self.cluster.keys();
        Keys {
            everything: Key::of((inputs.everything, &self.uid, self.generation)),
            login: Some(Key::of((inputs.login, self.spec.get("identityRef"), self.spec.get("cloudName")))),
        }
    }

    pub async fn run(self: Box<Self>) -> Finding<Comparison> {
        let DiscoveryRequest { platform, version, inputs } = self.cluster;
        let inputs = Inputs { way: Way::OfTheProvider, ..inputs };
        let mut diagnostics = Diagnostics::default();
        let result = platform.compare(&inputs, &self.spec, &version, &mut diagnostics).await;
        let next = match result.as_ref().map_err(|problem| problem.reason) {
            Err(reason) if reason.is_cloud_outage() || reason == Reason::CloudRepliesDisagree => {
                Next::Retry { backoff: backoff::VERIFICATION, at_most: self.interval }
            }
            Err(Reason::LoginRefused) => Next::After(self.interval.max(backoff::REFUSED_LOGIN.after(1))),
            Ok(_) | Err(_) => Next::After(self.interval),
        };
        Finding { result, diagnostics, next }
    }
}

/// What has just been created from the cloud's answer needs no second asking, unless a proxy gave it.
pub fn of_a_new_object(
    discovered: &Finished<Value>,
    uid: &str,
    interval: Duration,
    now: Instant,
) -> BackgroundCheck<Comparison> {
    let mut check = BackgroundCheck::default();
    if let Ok(spec) = &discovered.result
        && !discovered.diagnostics.doubts().contains(&Doubt::AskedThroughAProxy)
    {
        check.start(Keys { everything: Key::of((discovered.keys.everything, uid, 1_i64)), login: None });
        let result = Ok(Comparison::with(Ok(spec.clone())));
        check.finish(
            Finding { result, diagnostics: Diagnostics::default(), next: Next::After(interval) },
            now,
        );
    }
    check
}
