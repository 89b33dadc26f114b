//! What a changed class does to the Clusters that are made from it.

use crate::{
    api::cluster::CLUSTER,
    commands::Failure,
    k8s::{ConnectError, Query, Reader},
    report::{diagnostics::Diagnostics, error::Error},
    tenant::{
        Management,
        api::cluster::Cluster,
        cluster::{
            Class,
            cloud::{CloudInventory, Operation},
            fixed,
            machines::Group,
            variables_of,
        },
        parts::Setting,
    },
    text::message,
};

/// A sentence for each Cluster whose machines would be replaced. Fails if the change would jam one, or
/// give it machines that its cloud cannot make.
///
/// Cluster API writes a class's defaults into a new Cluster. So a changed default reaches no Cluster that exists,
/// and a variable's first default reaches every one that does not set it.
pub async fn on_clusters(
    management: &Management,
    before: &Class,
    after: &Class,
    skips_cloud: bool,
    diagnostics: &mut Diagnostics,
) -> Result<Vec<String>, Failure> {
    let (mut effects, mut faults) = (Vec::new(), Vec::new());
    for cluster in clusters_of(management, &before.name, diagnostics).await? {
        let namespace = cluster.metadata.namespace.as_deref().unwrap_or_default();
        let name = format!("Cluster {namespace}/{}", cluster.metadata.name);
        for fault in fixed::faults(management, (before, &cluster), (after, &cluster)).await {
            faults.push(format!(
                "This default would reach {name}, where {fault} Set it on each new Cluster instead."
            ));
        }
        let old = Group::all(before, &cluster);
        let mut replaced = Group::all(after, &cluster);
        replaced.retain(|group| group.is_replaced(&old));
        if replaced.is_empty() {
            continue;
        }
        effects.push(format!(
            "In {name}, Cluster API would replace the machines of {}.",
            message::list(&replaced)
        ));

        let place = management.kube.as_ref().filter(|_| !skips_cloud).map(|kube| (kube, namespace));
        let (values, groups) =
            (after.variables.with_defaults(&variables_of(&cluster)), Vec::from_iter(&replaced));
        let inventory =
            CloudInventory::ask(place, &values, &groups, Operation::NewMachines, diagnostics).await;
        if let Some((Setting { path, text }, _)) = inventory.disk_setting(after, &groups, diagnostics) {
            faults.push(format!("In {name}, the root disks would get no zone. Add --set {path}={text}."));
        }
        faults.extend(inventory.faults.iter().map(|fault| format!("In {name}: {fault}")));
    }
    Error::unless_none(faults)?;
    Ok(effects)
}

/// A Cluster may be in another namespace than its class.
async fn clusters_of(
    management: &Management,
    class: &str,
    diagnostics: &mut Diagnostics,
) -> Result<Vec<Cluster>, Failure> {
    let (kube, namespace) = management.place().ok_or(ConnectError::NoCluster)?;
    let all = Query::all(management.installed.kind(&CLUSTER.kind));
    let mut clusters: Vec<Cluster> = match Reader::Live(kube).list_as(&all).await {
        Err(error) if error.code() == Some(403) => {
            diagnostics.warn(format!(
                "You may not list every Cluster, so only those in {namespace} were looked at."
            ));
            Reader::Live(kube).list_as(&all.within(namespace)).await?
        }
        listed => listed?,
    };
    clusters.retain(|cluster| {
        cluster.spec.topology.class().is_some_and(|(name, place)| {
            name == class && place.as_deref().or(cluster.metadata.namespace.as_deref()) == Some(namespace)
        })
    });
    Ok(clusters)
}
