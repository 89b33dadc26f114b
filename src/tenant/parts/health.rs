//! MachineHealthChecks: when Cluster API gives up on a machine and replaces it.

use json_patch::merge;
use serde_json::{Value, json};

use crate::{api::cluster::Version, tenant::api::cluster::Part};

/// With more unhealthy machines than this, the cause is common to all, and replacing them would not help.
const MOST_UNHEALTHY: &str = "40%";

#[derive(Clone, Copy)]
pub struct HealthCheck {
    /// For a new machine to become a Node.
    start_minutes: u32,
    /// For a Node to be ready again.
    recovery_minutes: u32,
}

impl HealthCheck {
    pub const VIRTUAL: Self = Self { start_minutes: 20, recovery_minutes: 10 };
    /// A host is cleaned and written before it starts, and each of its boots can take ten minutes.
    pub const PHYSICAL: Self = Self { start_minutes: 90, recovery_minutes: 30 };

    /// In a class and in a Cluster's topology.
    pub fn field(version: Version) -> &'static str {
        match version {
            Version::V1Beta1 => "machineHealthCheck",
            Version::V1Beta2 => "healthCheck",
        }
    }

    /// On means as the class says.
    pub fn switch(version: Version, part: &mut Part, is_on: bool) {
        let field = Self::field(version);
        let mut check = part.rest.remove(field).unwrap_or_default();
        merge(&mut check, &json!({switch_key(version): (!is_on).then_some(false)}));
        // Cluster API refuses an empty one.
        if check != json!({}) {
            part.rest.insert(field.into(), check);
        }
    }

    pub fn is_off(version: Version, part: &Part) -> bool {
        part.rest.get(Self::field(version)).and_then(|check| check.get(switch_key(version)))
            == Some(&Value::Bool(false))
    }

    pub fn render(self, version: Version) -> Value {
        let conditions = |key: &str, timeout: Value| {
            ["Unknown", "False"].map(|status| json!({"type": "Ready", "status": status, key: timeout}))
        };
        match version {
            Version::V1Beta1 => json!({
                "nodeStartupTimeout": go_duration(self.start_minutes),
                "unhealthyConditions": conditions("timeout", go_duration(self.recovery_minutes).into()),
                "maxUnhealthy": MOST_UNHEALTHY,
            }),
            Version::V1Beta2 => json!({
                "checks": {
                    "nodeStartupTimeoutSeconds": 60 * self.start_minutes,
                    "unhealthyNodeConditions": conditions("timeoutSeconds", (60 * self.recovery_minutes).into()),
                },
                "remediation": {"triggerIf": {"unhealthyLessThanOrEqualTo": MOST_UNHEALTHY}},
            }),
        }
    }
}

fn switch_key(version: Version) -> &'static str {
    match version {
        Version::V1Beta1 => "enable",
        Version::V1Beta2 => "enabled",
    }
}

/// As Go prints it, so that what is stored equals what was written.
fn go_duration(minutes: u32) -> String {
    match (minutes / 60, minutes % 60) {
        (0, minutes) => format!("{minutes}m0s"),
        (hours, minutes) => format!("{hours}h{minutes}m0s"),
    }
}
