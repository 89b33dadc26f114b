//! Reading a list of conditions, whichever kind has it.

use k8s_openapi::api::{apps::v1::DeploymentCondition, core::v1::PodCondition};
use serde_json::Value;

use super::{config, workers};

/// What the conditions of all kinds have. A missing field is empty.
pub trait AnyCondition {
    fn kind(&self) -> &str;
    fn status(&self) -> &str;

    fn is_true(&self) -> bool {
        self.status() == "True"
    }

    fn is_false(&self) -> bool {
        self.status() == "False"
    }
}

/// The first of that type.
pub fn find<'a, C: AnyCondition>(all: impl IntoIterator<Item = &'a C>, kind: &str) -> Option<&'a C> {
    all.into_iter().find(|condition| condition.kind() == kind)
}

/// The first of that type and status.
pub fn with_status<'a, C: AnyCondition>(
    all: impl IntoIterator<Item = &'a C>,
    kind: &str,
    status: &str,
) -> Option<&'a C> {
    all.into_iter().find(|condition| condition.kind() == kind && condition.status() == status)
}

/// Those of an untyped status, at a path such as `v1beta2/conditions`.
pub fn at<'a>(status: &'a Value, path: &str) -> &'a [Value] {
    status.pointer(&format!("/{path}")).and_then(Value::as_array).map_or(&[], Vec::as_slice)
}

macro_rules! typed {
    ($($condition:ty => $kind:ident),+) => {$(
        impl AnyCondition for $condition {
            fn kind(&self) -> &str {
                &self.$kind
            }

            fn status(&self) -> &str {
                &self.status
            }
        }
    )+};
}

typed!(config::Condition => r#type, workers::Condition => r#type, DeploymentCondition => type_, PodCondition => type_);

impl AnyCondition for Value {
    fn kind(&self) -> &str {
        self.get("type").and_then(Value::as_str).unwrap_or_default()
    }

    fn status(&self) -> &str {
        self.get("status").and_then(Value::as_str).unwrap_or_default()
    }
}
