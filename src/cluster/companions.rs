//! The identities and Secrets that an InfraCluster refers to: created before it, and kept in step
//! with the credentials after.

use k8s_openapi::ByteString;
use serde_json::{Value, json};

use super::{
    desired,
    eligibility::Context,
    steps::{self, Next},
    targets::{CompanionTarget, Pair},
};
use crate::{
    api,
    platform::{Companion, Inputs},
    report::{
        diagnostics::Diagnostics,
        problem::{Problem, Reason},
    },
};

/// How a companion stands against what it should hold.
#[derive(Clone, Copy, PartialEq)]
pub enum Standing {
    Current,
    Missing,
    /// It does not match the credentials.
    Stale,
}

/// Those that we made, and those that we would. Someone else's InfraCluster may refer to anything,
/// so it gets no companion from us.
pub fn in_our_care<'a>(
    context: &Context<'_>,
    pair: &Pair,
    all: &'a [CompanionTarget],
) -> Vec<&'a CompanionTarget> {
    let may_create = match &pair.infra_cluster.object {
        Some(object) => api::is_ours(&object.metadata),
        None => steps::next(context, pair) == Ok(Next::CreateInfraCluster),
    };
    all.iter().filter(|target| is_ours(target) || (may_create && target.object.is_none())).collect()
}

pub fn is_ours(target: &CompanionTarget) -> bool {
    target.object.as_ref().is_some_and(|object| api::is_ours(&object.metadata))
}

/// The object as it would be created now. `None` if these credentials need none.
pub fn desired(
    target: &CompanionTarget,
    pair: &Pair,
    inputs: &Inputs,
    diagnostics: &mut Diagnostics,
) -> Result<Option<Value>, Problem> {
    let object = |field, content| desired::object(pair, &target.query, field, &content);
    Ok(match target.companion {
        Companion::Secret { data, .. } => data(inputs, pair.existing_spec(), diagnostics)?.map(|data| {
            object("data", data.into_iter().map(|(key, value)| (key, json!(ByteString(value)))).collect())
        }),
        Companion::Identity { spec, .. } => Some(object("spec", spec(inputs, diagnostics)?)),
    })
}

pub fn standing(target: &CompanionTarget, desired: &Value) -> Standing {
    let Some(stored) = &target.object else { return Standing::Missing };
    let matches = match target.companion {
        Companion::Secret { .. } => {
            let mut entries = desired.get("data").and_then(Value::as_object).into_iter().flatten();
            entries.all(|(key, value)| stored.data.get(key) == Some(value))
        }
        Companion::Identity { from_credentials, .. } => from_credentials
            .iter()
            .all(|field| stored.spec.get(field) == desired.get("spec").and_then(|spec| spec.get(field))),
    };
    if matches { Standing::Current } else { Standing::Stale }
}

pub fn outdated(target: &CompanionTarget) -> Problem {
    Reason::IdentityOutdated.because(format!(
        "{} is not for the account that the cluster's credentials now name, and is never changed. Delete it, and it \
         is created again.",
        target.query
    ))
}
