//! The checklist's lines on drift.

use serde_json::Value;

use super::{Check, CheckContext, Level};
use crate::{
    api::{Metadata, cluster::CLUSTER, crd::Crd},
    cluster::{
        drift::{Defaults, DriftedField, compare},
        snapshot::{Desired, Snapshot},
        world::Target,
    },
    k8s::{Reader, crd},
    platform::{Findings, REPAIR_ADVICE},
};

const NAME: &str = "drift";

pub struct Drift {
    pub checks: Vec<Check>,
    pub differences: Vec<DriftedField>,
}

impl Drift {
    pub fn not_compared() -> Self {
        Self { checks: vec![Level::Skipped.of(NAME, "nothing to compare")], differences: Vec::new() }
    }

    pub fn new(snapshot: &Snapshot, differences: Vec<DriftedField>, findings: Option<&Findings>) -> Self {
        if differences.is_empty() && snapshot.pair.infra_cluster.object.is_none() {
            return Self::not_compared();
        }
        let mut checks: Vec<_> =
            differences.iter().map(|difference| check(difference, snapshot, findings)).collect();
        if checks.is_empty() {
            checks.push(Level::Ok.of(NAME, "none"));
        }
        Self { checks, differences }
    }
}

pub async fn differences(context: &CheckContext<'_>, desired: &Desired) -> Vec<DriftedField> {
    let webhook = (context.snapshot.platform.webhook_defaults)();
    let mut differences = Vec::new();
    for (target, desired) in
        context.snapshot.pair.both().into_iter().zip([&desired.infra_cluster, &desired.cluster])
    {
        if let Some((existing, desired)) = target.object.as_ref().zip(desired.get("spec")) {
            let schema = spec_schema(context.reader, target).await;
            let defaults = Defaults { schema: schema.as_ref(), webhook: Some(&webhook) };
            differences.extend(compare(target.query.kind.name, &existing.spec, desired, defaults));
        }
    }
    differences
}

async fn spec_schema(reader: Reader<'_>, target: &Target) -> Option<Value> {
    let kind = &target.query.kind;
    let crd: Crd<Value> = reader.get(&crd::query(kind)).await.ok()??;
    crd::schema(&crd, &kind.version)?.pointer("/properties/spec").cloned()
}

fn check(difference: &DriftedField, snapshot: &Snapshot, findings: Option<&Findings>) -> Check {
    let message = difference.describe(findings);
    if !difference.is_a_conflict(snapshot, findings) {
        return Level::Warn.of(NAME, message);
    }
    let author = difference.object(snapshot).and_then(|object| object.metadata.author());
    let author = author.map(|author| format!(" It was written by {author}.")).unwrap_or_default();
    let advice = if difference.kind == CLUSTER.kind.name && !difference.is_in_the_endpoint() {
        "Edit the Cluster, and never delete it."
    } else {
        REPAIR_ADVICE
    };
    Level::Fail.of(NAME, format!("{message}.{author} {advice}"))
}
