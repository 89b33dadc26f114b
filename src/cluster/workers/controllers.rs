//! The Deployments of Cluster API and of the platform's provider.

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

#[derive(Clone)]
pub struct Controller {
    pub deployment: &'static str,
    /// `None` if there is no such Deployment.
    ready_pods: Option<usize>,
}

pub fn queries(platform: &Platform) -> [Query; 2] {
    [CLUSTER_API, platform.provider].map(query)
}

fn query(deployment: &str) -> Query {
    Query::named(DEPLOYMENT, deployment).within(api::NAMESPACE)
}

pub async fn read(reader: Reader<'_>, platform: &Platform) -> Result<[Controller; 2], Error> {
    let read = async |deployment| {
        let found: Option<Listed<Unused, Status>> = reader.get(&query(deployment)).await?;
        Ok::<_, Error>(Controller {
            deployment,
            ready_pods: found.map(|found| found.status.ready_replicas.unwrap_or(0)),
        })
    };
    let (cluster_api, provider) = tokio::join!(read(CLUSTER_API), read(platform.provider));
    Ok([cluster_api?, provider?])
}

pub fn log_command(deployment: &str) -> String {
    format!("oc -n {} logs deployment/{deployment}", api::NAMESPACE)
}

impl Controller {
    pub fn is_up(&self) -> bool {
        self.ready_pods.is_some_and(|pods| pods > 0)
    }

    /// With what to do.
    pub fn why_down(&self) -> Option<String> {
        let (name, query) = (self.deployment, query(self.deployment));
        match self.ready_pods {
            None => Some(format!(
                "{query} does not exist. cluster-capi-operator installs it, so read `oc describe clusteroperator cluster-api`."
            )),
            Some(0) => Some(format!(
                "{query} has no pod that is ready. Read `oc -n {} describe deployment {name}` and `{}`.",
                api::NAMESPACE,
                log_command(name)
            )),
            Some(_) => None,
        }
    }
}
