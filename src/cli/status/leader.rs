//! The checklist's line on who holds the Lease.

use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::coordination::v1::Lease;

use super::checks::{Check, Level};
use crate::{
    NAME,
    api::{self, core::LEASE},
    k8s::{self, Kube, Query},
    text,
};

pub async fn check(kube: &Kube) -> Check {
    judge(leases(kube).await, Timestamp::now())
}

/// The deployment's own. Only where that does not exist can one under the Go original's name be ours.
async fn leases(kube: &Kube) -> Result<Vec<Lease>, k8s::Error> {
    let all = kube.list(&Query::all(LEASE).within(api::NAMESPACE)).await?;
    let known = all.iter().filter(|raw| raw.identity.name.starts_with("infracluster"));
    let (own, others): (Vec<Lease>, _) = known
        .filter_map(|raw| raw.parse().ok())
        .partition(|lease: &Lease| lease.metadata.name.as_deref() == Some(NAME));
    Ok(if own.is_empty() { others } else { own })
}

/// Unlike the election, this trusts timestamps: one look has nothing else to go by.
fn judge(leases: Result<Vec<Lease>, k8s::Error>, now: Timestamp) -> Check {
    let leases = match leases {
        Ok(leases) if leases.is_empty() => {
            return Level::Warn.of("leader", "no Lease: no manager has run with an election");
        }
        Ok(leases) => leases,
        Err(error) => return Level::Fail.problem("leader", &error.into()),
    };
    let holder = |lease: &Lease| {
        let spec = lease.spec.as_ref()?;
        let duration = SignedDuration::from_secs(spec.lease_duration_seconds?.into());
        let is_fresh = now.duration_since(spec.renew_time.as_ref()?.0) <= duration;
        let holder = spec.holder_identity.as_ref().filter(|holder| is_fresh && !holder.is_empty())?;
        Some(format!("{holder} holds {}", lease.metadata.name.as_ref()?))
    };
    let held: Vec<_> = leases.iter().filter_map(holder).collect();
    if held.is_empty() {
        let names = text::list(leases.iter().filter_map(|lease| lease.metadata.name.as_ref()));
        return Level::Fail.of("leader", format!("nobody holds {names}. Check the manager's pods."));
    }
    Level::Ok.of("leader", text::list(held))
}
