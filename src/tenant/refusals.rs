//! What to do when a management cluster refuses a class, a Cluster or an add-on.

use crate::{api, k8s::Cause};

/// These webhooks refuse with a sentence and no reason or cause, so a word of it is all that tells
/// them apart. Only the advice depends on it.
const WEBHOOK_REFUSALS: [(&str, &str); 2] = [
    (
        "ClusterTopology",
        "Start Cluster API's managers with --feature-gates=ClusterTopology=true; for clusterctl, set \
         CLUSTER_TOPOLOGY=true. Stock OpenShift has that gate off.",
    ),
    (
        "infrastructureRef",
        "OpenShift's own webhook refuses a Cluster that has a class: everywhere through 4.21, and from 4.22 in \
         openshift-cluster-api.",
    ),
];

pub fn advice(cause: &Cause, namespace: &str) -> Option<&'static str> {
    let Cause::Status { code, resource, message, .. } = cause else { return None };
    if *code == 404 && resource.as_deref() == Some("namespaces") {
        return Some("Create the namespace, or name another with --namespace.");
    }
    if let Some((_, advice)) = WEBHOOK_REFUSALS.iter().find(|(word, _)| message.contains(word)) {
        return Some(advice);
    }
    (namespace == api::NAMESPACE)
        .then_some("OpenShift keeps this namespace for itself: name another with --namespace.")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_missing_namespace_is_known_by_the_details_and_not_by_the_wording() {
        for (kind, message, is_advised) in
            [("namespaces", "gone", true), ("clusters", "no namespaces", false)]
        {
            let status = json!({"code": 404, "message": message, "details": {"kind": kind}});
            let cause = kube::Error::Api(serde_json::from_value(status).unwrap()).into();
            assert_eq!(advice(&cause, "tenants").is_some(), is_advised, "{message}");
        }
    }
}
