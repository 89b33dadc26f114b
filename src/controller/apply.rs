//! The only writes to the cluster's objects.

use jiff::Timestamp;
use serde_json::json;

use super::{
    decide::conditions,
    decision::{Change, Write},
};
use crate::{
    api::{
        Metadata, Object, Unused,
        config::{ClusterOperator, Condition},
    },
    k8s::{Error, Kube, Query, Reader},
};

/// The object that a write made or changed.
pub struct Written {
    pub uid: String,
}

/// `None` if someone else had done it already.
pub async fn write(
    kube: &Kube,
    Write { query, change, .. }: &Write,
    now: Timestamp,
) -> Result<Option<Written>, Error> {
    match change {
        Change::Create(object) => {
            let Some(created) = kube.create_if_absent(query, object).await? else { return Ok(None) };
            let created: Object<Unused, Unused> = created.parse().unwrap_or_default();
            Ok(Some(Written { uid: created.metadata.uid().into() }))
        }
        Change::Patch { uid, resource_version, patch } => {
            kube.patch(query, resource_version, patch).await?;
            Ok(Some(Written { uid: uid.clone() }))
        }
        Change::Conditions(ours) => write_conditions(kube, query, ours, now).await,
    }
}

/// Reads once more, right before the write: on a busy ClusterOperator an older version would conflict.
async fn write_conditions(
    kube: &Kube,
    query: &Query,
    ours: &[Condition],
    now: Timestamp,
) -> Result<Option<Written>, Error> {
    let Some(operator) = Reader::Live(kube).get::<ClusterOperator>(query).await? else { return Ok(None) };
    let Some(all) = conditions::merge(&operator.status.conditions, ours, now) else {
        return Ok(None);
    };
    kube.patch(
        query,
        operator.metadata.resource_version.as_deref().unwrap_or_default(),
        &json!({"status": {"conditions": all}}),
    )
    .await?;
    Ok(Some(Written { uid: operator.metadata.uid().into() }))
}
