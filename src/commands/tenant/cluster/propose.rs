//! A new or a changed Cluster, checked against the management cluster.

use json_patch::merge;
use serde_json::{Value, json};

use super::{Class, ClusterRequest, Network, changes, class_of, find_class::ClassSource, needs};
use crate::{
    api::cluster::CLUSTER,
    commands::{
        Failure,
        tenant::{Management, Proposal, preflight::Finding},
    },
    diagnostics::Diagnostics,
    k8s::{ConnectError, Query, Reader},
};

pub struct Update {
    /// For `oc replace`.
    pub cluster: Value,
    /// A line for each field that differs.
    pub changes: Vec<String>,
    pub findings: Vec<Finding>,
}

impl ClusterRequest {
    pub async fn propose(
        self,
        name: &str,
        network: &Network,
        class: &Class,
        management: &Management,
        diagnostics: &mut Diagnostics,
    ) -> Result<Proposal, Failure> {
        let installed = &management.installed;
        let mut proposed = self.create(name, network, class, installed, diagnostics)?;
        let mut findings = std::mem::take(&mut proposed.findings);
        if let Some((kube, namespace)) = management.place() {
            findings.extend(needs::missing(kube, namespace, &proposed, installed).await);
        }
        let mut proposal = Proposal::checked(
            proposed.into_objects(name, self.labels, installed),
            &class.templates(),
            installed,
        );
        proposal.findings.splice(..0, findings);
        Ok(proposal)
    }

    /// What `source` leaves open is as the Cluster has it.
    pub async fn propose_update(
        self,
        name: &str,
        source: ClassSource<'_>,
        management: &Management,
        diagnostics: &mut Diagnostics,
    ) -> Result<Update, Failure> {
        let (kube, namespace) = management.place().ok_or(ConnectError::NoCluster)?;
        let installed = &management.installed;
        let query = Query::named(installed.kind(&CLUSTER.kind), name).within(namespace);
        let existing: Value = Reader::Live(kube).get(&query).await?.ok_or_else(|| {
            format!("{query} does not exist. Check --namespace, or leave --update out to make it.")
        })?;
        let (its_class, its_namespace) =
            class_of(&existing).ok_or_else(|| format!("{query} is not made from a class. Use `oc edit`."))?;
        let source = ClassSource {
            name: if source.name.is_empty() { &its_class } else { source.name },
            namespace: source.namespace.or(its_namespace),
            ..source
        };
        let class = source.find(management, diagnostics).await?;
        let proposed = self.update(&existing, &class, installed, diagnostics)?;
        let missing = needs::missing(kube, namespace, &proposed, installed).await;
        let changes = changes::describe(&existing, &proposed.cluster, &class);
        let mut cluster = proposed.cluster;
        merge(&mut cluster, &json!({"apiVersion": query.kind.api_version(), "kind": query.kind.name}));
        Ok(Update { cluster, changes, findings: proposed.findings.into_iter().chain(missing).collect() })
    }
}
