//! The checklist's line on who holds the Lease.
//!
//! Unlike the election, this trusts timestamps: one look has nothing else to go by.

use std::ops::RangeInclusive;

use jiff::{SignedDuration, Timestamp};

use super::{Check, CheckContext, CheckName, Level};
use crate::{
    NAME,
    api::{self, Metadata, core::LEASE, lease::Lease},
    k8s::{self, Query, Raw, Reader},
    text::message,
};

pub async fn check(context: &CheckContext<'_>) -> Check {
    let own = Query::named(LEASE, NAME).within(api::NAMESPACE);
    match (leases(context.reader, &own).await, &context.period) {
        (Ok(leases), _) if leases.is_empty() && context.is_trial => {
            Level::Skipped.of(CheckName::Leader, "no manager has run yet")
        }
        (Ok(leases), _) if leases.is_empty() && context.reader.lacks(&own) => {
            Check::not_gathered(CheckName::Leader, &own)
        }
        (Ok(leases), Some(period)) => judge(&leases, period),
        (Ok(_), None) => {
            Check::not_checked(CheckName::Leader, "the dump has no timestamp file to judge the Lease by")
        }
        (Err(error), _) => Level::Fail.problem(CheckName::Leader, &error.into()).unseen(),
    }
}

/// The deployment's own. Only where that does not exist can one under the Go original's name be ours.
async fn leases(reader: Reader<'_>, own: &Query) -> Result<Vec<Lease>, k8s::Error> {
    if let Some(lease) = reader.get(own).await? {
        return Ok(vec![lease]);
    }
    let all = match reader.list(&Query::all(LEASE).within(api::NAMESPACE)).await {
        // The manager's own account may read no other.
        Err(error) if error.code() == Some(403) => Vec::new(),
        listed => listed?,
    };
    all.iter().filter(|raw| raw.name().starts_with("infracluster")).map(parse).collect()
}

fn parse(raw: &Raw) -> Result<Lease, k8s::Error> {
    let query = Query::named(LEASE, raw.name()).within(api::NAMESPACE);
    raw.parse().map_err(|cause| k8s::Error::reading(&query, cause))
}

/// The Leases were read at some time in `period`.
fn judge(leases: &[Lease], period: &RangeInclusive<Timestamp>) -> Check {
    if leases.is_empty() {
        return Level::Warn.of(CheckName::Leader, "no Lease: no manager has run with an election");
    }
    let mut held = Vec::new();
    let mut doubtful = Vec::new();
    for lease in leases {
        let name = lease.metadata.name();
        match tenure(lease, period) {
            Tenure::Vacant => {}
            Tenure::Held { holder } => held.push(format!("{holder} holds {name}")),
            Tenure::Doubtful { holder, renewed } => {
                doubtful.push(format!("{holder} claims to have renewed {name} at {renewed}"));
            }
        }
    }
    if !held.is_empty() {
        Level::Ok.of(CheckName::Leader, message::list(held))
    } else if !doubtful.is_empty() {
        let claims = message::list(doubtful);
        Level::Warn.of(CheckName::Leader, format!("{claims}. Check the clocks and the manager's pods."))
    } else {
        let names = message::list(leases.iter().map(|lease| lease.metadata.name()));
        Level::Fail.of(CheckName::Leader, format!("nobody holds {names}. Check the manager's pods."))
    }
}

enum Tenure<'a> {
    Vacant,
    Held {
        holder: &'a str,
    },
    /// The time is unreadable or lies ahead, so it does not show that the holder lives.
    Doubtful {
        holder: &'a str,
        renewed: &'a str,
    },
}

fn tenure<'a>(lease: &'a Lease, period: &RangeInclusive<Timestamp>) -> Tenure<'a> {
    let spec = &lease.spec;
    let holder = spec.holder_identity.as_deref().unwrap_or_default();
    if holder.is_empty() {
        return Tenure::Vacant;
    }
    let Some(renewed) = &spec.renew_time else { return Tenure::Vacant };
    let duration = SignedDuration::from_secs(spec.lease_duration_seconds.unwrap_or(0).into());
    let age = |time: Timestamp| time.max(*period.start()).min(*period.end()).duration_since(time);
    match renewed.parse().map(age) {
        Ok(age) if age > duration => Tenure::Vacant,
        Ok(age) if age >= -duration => Tenure::Held { holder },
        _ => Tenure::Doubtful { holder, renewed },
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_renewal_near_the_present_shows_a_leader() {
        let now = "2030-01-01T12:00:00Z".parse().unwrap();
        for (holder, renewed, level) in [
            ("a", "2030-01-01T11:59:00.000000Z", Level::Ok),
            ("a", "2030-01-01T12:00:30.000000Z", Level::Ok),
            ("a", "2030-01-01T11:58:59.000000Z", Level::Fail),
            ("", "2030-01-01T12:00:00.000000Z", Level::Fail),
            ("a", "2031-01-01T12:00:00.000000Z", Level::Warn),
            ("a", "9999-12-31T23:59:59.999999Z", Level::Warn),
        ] {
            let spec = json!({"holderIdentity": holder, "renewTime": renewed, "leaseDurationSeconds": 60});
            let lease = serde_json::from_value(json!({"spec": spec})).unwrap();
            let check = judge(&[lease], &(now..=now));
            assert_eq!(check.level, level, "{renewed}");
            assert!(!check.message.contains("no Lease"));
        }
    }
}
