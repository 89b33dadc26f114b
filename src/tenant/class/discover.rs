//! A class's defaults from the OpenShift cluster at hand. Its credentials are never among them.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{
    api::machine::{self, Machine},
    cluster::snapshot::Snapshot,
    k8s::{Kube, Query, Reader},
    report::{diagnostics::Diagnostics, error::Error},
    tenant::{designs::Discoverable, parts::Setting},
};

/// Looks for what `given` does not set already.
pub async fn defaults(
    wanted: &Discoverable,
    kube: &Kube,
    given: &[Setting],
    diagnostics: &mut Diagnostics,
) -> Result<Vec<Setting>, Error> {
    let snapshot = Snapshot::take(Reader::Live(kube))
        .await
        .map_err(|error| Error::new(format!("Cannot discover: {error}")))?;
    if snapshot.platform.name != wanted.platform.name {
        return Err(Error::new(format!("Cannot discover: this cluster runs on {}.", snapshot.platform.name)));
    }
    let is_open = |variable: &str| given.iter().all(|setting| setting.path != variable);
    let mut found = Vec::new();
    if is_open(wanted.network_variable) {
        found.push((wanted.network_variable, external_network(wanted, &snapshot).await?));
    }
    // A flavor may have no disk of its own, so the two go together.
    if is_open(wanted.flavor_variable) {
        let (flavor, disk, source) = commonest_machine(wanted, kube).await?.unwrap_or_default();
        found.push((
            wanted.flavor_variable,
            Some((flavor, source.clone())).filter(|(flavor, _)| !flavor.is_empty()),
        ));
        if let Some(disk) = disk.filter(|_| is_open(wanted.disk_variable)) {
            found.push((wanted.disk_variable, Some((disk.to_string(), source))));
        }
    }
    let settings = found.into_iter().filter_map(|(variable, found)| {
        let Some((text, source)) = found else {
            diagnostics.warn(format!("This cluster tells nothing about {variable}."));
            return None;
        };
        diagnostics.evidence(format!("{variable} {text}: {source}"));
        Some(Setting { path: variable.into(), text })
    });
    Ok(settings.collect())
}

/// From the InfraCluster if it exists, and else from the cloud. With its source.
async fn external_network(
    wanted: &Discoverable,
    snapshot: &Snapshot,
) -> Result<Option<(String, String)>, Error> {
    let id = |spec: &Value| (wanted.network_in)(spec).map(String::from);
    if let Some(id) = id(snapshot.pair.existing_spec()) {
        return Ok(Some((id, snapshot.pair.infra_cluster.query.to_string())));
    }
    let desired = snapshot.desired(&mut Diagnostics::default()).await.map_err(|problem| {
        Error::new(format!("Cannot discover: {problem} Or add --set {}=ID.", wanted.network_variable))
    })?;
    Ok(desired
        .infra_cluster
        .get("spec")
        .and_then(id)
        .map(|id| (id, "the gateway of this cluster's router".into())))
}

/// The flavor and root volume that most workers have, or with no workers the control plane.
async fn commonest_machine(
    wanted: &Discoverable,
    kube: &Kube,
) -> Result<Option<(String, Option<u64>, String)>, Error> {
    for (role, selector) in [("worker", machine::WORKERS), ("control-plane", machine::CONTROL_PLANE)] {
        let listed =
            kube.list(&Query::labelled(machine::MACHINE, selector).within(machine::NAMESPACE)).await?;
        let mut counts = BTreeMap::<_, usize>::new();
        for machine in listed.iter().filter_map(|raw| raw.parse::<Machine>().ok()) {
            let size = (wanted.size_in)(&machine.spec.provider_spec.value);
            if let Some(size) = size.filter(|_| machine.metadata.deletion_timestamp.is_none()) {
                *counts.entry(size).or_default() += 1;
            }
        }
        if let Some(((flavor, disk), count)) = counts.into_iter().max_by_key(|&(_, count)| count) {
            return Ok(Some((flavor, disk, format!("{count} of {} {role} Machines", listed.len()))));
        }
    }
    Ok(None)
}
