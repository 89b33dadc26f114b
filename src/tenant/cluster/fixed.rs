//! What the providers cannot change. Cluster API accepts such a value, and then fails on every later change.

use serde_json::Value;

use super::{Class, variables_of};
use crate::{
    k8s::{Query, Reader},
    tenant::{
        Management,
        api::cluster::Cluster,
        designs,
        parts::{installed, values::Fixed},
    },
};

/// A sentence for each such variable that differs between a Cluster `before` and `after`, each with its class.
pub async fn faults(
    management: &Management,
    before: (&Class, &Cluster),
    after: (&Class, &Cluster),
) -> Vec<String> {
    if !before.0.is_ours() || !after.0.is_ours() {
        return Vec::new();
    }
    let values = |(class, cluster): (&Class, &Cluster)| class.variables.with_defaults(&variables_of(cluster));
    let (old, new) = (values(before), values(after));
    let mut changed = designs::fixed_variables(&management.installed);
    changed.retain(|fixed| old.get(fixed.variable) != new.get(fixed.variable));
    if !changed.is_empty()
        && let Some(spec) = infra_cluster_spec(management, before).await
    {
        // Going back to what was built is the way out for a cluster that is stuck already.
        changed.retain(|fixed| spec.pointer(fixed.field) != new.get(fixed.variable));
    }
    let fault = |Fixed { variable, reason, .. }| format!("{variable} cannot change, since {reason}.");
    changed.into_iter().map(fault).collect()
}

/// `None` if it cannot be read, which leaves the change refused.
async fn infra_cluster_spec(management: &Management, (class, cluster): (&Class, &Cluster)) -> Option<Value> {
    let (_, kind) =
        installed::find(class.spec.infrastructure.template_ref.kind.trim_end_matches("Template"))?;
    let query =
        Query::named(management.installed.kind(kind), &cluster.spec.infrastructure_ref.as_ref()?.name)
            .within(cluster.metadata.namespace.as_deref()?);
    let object: Value = Reader::Live(management.kube.as_ref()?).get(&query).await.ok()??;
    object.get("spec").cloned()
}
