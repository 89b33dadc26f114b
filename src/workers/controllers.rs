//! The Deployments of Cluster API and of the platform's provider.

use std::fmt;

use crate::{
    api::{
        self, Unused,
        core::DEPLOYMENT,
        workers::{Listed, Status},
    },
    k8s::{Error, Query, Reader},
    platform::Platform,
};

pub const CLUSTER_API: &str = "capi-controller-manager";

/// It approves the certificates of Cluster API's kubelets, and not every feature set has it.
pub const APPROVER: &str = "machine-approver-capi";

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Controller {
    pub deployment: &'static str,
    /// `None` if there is no such Deployment.
    ready_pods: Option<usize>,
}

pub fn queries(platform: &Platform) -> [Query; 2] {
    [CLUSTER_API, platform.provider].map(query)
}

fn namespace_of(deployment: &str) -> &'static str {
    if deployment == APPROVER { "openshift-cluster-machine-approver" } else { api::NAMESPACE }
}

pub fn query(deployment: &str) -> Query {
    Query::named(DEPLOYMENT, deployment).within(namespace_of(deployment))
}

pub async fn read(reader: Reader<'_>, platform: &Platform) -> Result<[Controller; 2], Error> {
    let (cluster_api, provider) =
        tokio::join!(read_one(reader, CLUSTER_API), read_one(reader, platform.provider));
    Ok([cluster_api?, provider?])
}

pub async fn read_one(reader: Reader<'_>, deployment: &'static str) -> Result<Controller, Error> {
    let found: Option<Listed<Unused, Status>> = reader.get(&query(deployment)).await?;
    Ok(Controller { deployment, ready_pods: found.map(|found| found.status.ready_replicas.unwrap_or(0)) })
}

pub fn log_command(deployment: &str) -> String {
    format!("oc -n {} logs deployment/{deployment}", namespace_of(deployment))
}

impl Controller {
    pub fn is_up(&self) -> bool {
        self.ready_pods.is_some_and(|pods| pods > 0)
    }
}

/// With what to do, if it is down.
impl fmt::Display for Controller {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, query) = (self.deployment, query(self.deployment));
        match self.ready_pods {
            None if name == APPROVER => write!(
                f,
                "{query} does not exist, so no new worker's certificate is approved. OpenShift runs it only in the feature \
                 sets TechPreviewNoUpgrade and CustomNoUpgrade."
            ),
            None => write!(
                f,
                "{query} does not exist. cluster-capi-operator installs it, so read `oc describe clusteroperator cluster-api`."
            ),
            Some(0) => write!(
                f,
                "{query} has no pod that is ready. Read `oc -n {} describe deployment {name}` and `{}`.",
                namespace_of(name),
                log_command(name)
            ),
            Some(_) => write!(f, "{query} is ready."),
        }
    }
}
