//! Objects that ask for workers and will get none, which no count of workers would show.

use std::fmt;

use jiff::{SignedDuration, Timestamp};

use super::{
    controllers::{CLUSTER_API, log_command},
    inventory::{self, Inventory},
    set::Set,
};
use crate::{
    api::{
        NAMESPACE, Unused,
        cluster::{CLUSTER, MACHINE_DEPLOYMENT},
        workers::{self, Listed, instant},
    },
    k8s::{Error, Reader},
    text::shell,
};

/// Cluster API makes a MachineDeployment's set at once.
const PATIENCE: SignedDuration = SignedDuration::from_mins(1);

pub enum Stranded {
    UnknownCluster { kind: &'static str, name: String, cluster: String },
    DeploymentWithoutSet { name: String, template: String, is_new: bool },
}

pub async fn find(
    reader: Reader<'_>,
    inventory: &Inventory,
    cluster: &str,
    now: Timestamp,
) -> Result<Vec<Stranded>, Error> {
    // A MachineDeployment has a set's shape.
    let deployments: Vec<workers::MachineSet> = inventory::list(reader, &MACHINE_DEPLOYMENT).await?;
    let mut foreign = inventory.of_other_clusters.clone();
    let mut found = Vec::new();
    for Listed { metadata, spec, .. } in deployments {
        let machine = spec.template.spec;
        let owns = |set: &Set| set.deployment.as_ref() == Some(&metadata.name);
        if machine.cluster_name != cluster {
            foreign.push((MACHINE_DEPLOYMENT.kind.name, metadata.name, machine.cluster_name));
        } else if metadata.deletion_timestamp.is_none() && !inventory.sets.iter().any(owns) {
            let created = instant(metadata.creation_timestamp.as_ref());
            found.push(Stranded::DeploymentWithoutSet {
                name: metadata.name,
                template: machine.infrastructure_ref.name,
                is_new: created.is_some_and(|created| now.duration_since(created) < PATIENCE),
            });
        }
    }
    if !foreign.is_empty() {
        let clusters: Vec<Listed<Unused, Unused>> = inventory::list(reader, &CLUSTER).await?;
        foreign.retain(|(.., cluster)| clusters.iter().all(|known| known.metadata.name != *cluster));
    }
    found.extend(foreign.into_iter().map(|(kind, name, cluster)| Stranded::UnknownCluster {
        kind,
        name,
        cluster,
    }));
    Ok(found)
}

impl fmt::Display for Stranded {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::UnknownCluster { kind, name, cluster } => write!(
                f,
                "{kind} {name} has the clusterName {cluster:?}, and there is no such Cluster, so it gets no server. That \
                 field cannot be changed, so create it anew with a name from `oc -n {NAMESPACE} get clusters.cluster.x-k8s.io`."
            ),
            Self::DeploymentWithoutSet { name, template, .. } => write!(
                f,
                "MachineDeployment {name} has made no MachineSet. Check that its template {template} exists, and read \
                 `{} | grep {}`.",
                log_command(CLUSTER_API),
                shell::quote(name)
            ),
        }
    }
}
