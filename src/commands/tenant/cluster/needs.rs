//! The objects that a Cluster of our classes names, and that nobody makes for it.

use serde_json::Value;

use super::ProposedCluster;
use crate::{
    api::{
        core::SECRET,
        providers::{DATA_STORE, METAL3_DATA_TEMPLATE},
    },
    class::{Installed, kamaji},
    commands::tenant::preflight::{Finding, Severity},
    k8s::{self, Kube, Query, Reader},
    message,
    platform::classes::{self, metal3::DATA_TEMPLATES},
};

pub async fn missing(
    kube: &Kube,
    namespace: &str,
    proposed: &ProposedCluster,
    installed: &Installed,
) -> Vec<Finding> {
    let value = |name| proposed.values.get(name).and_then(Value::as_str);
    let mut faults = Vec::new();
    if let Some(name) = value(kamaji::DATA_STORE) {
        faults.push(data_store(kube, name).await);
    }
    if let Some(name) = classes::secret_name(&proposed.values) {
        let query = Query::named(SECRET, name).within(namespace);
        let secret = Reader::Live(kube).secret(&query).await;
        faults.push(secret.map(|secret| classes::secret_fault(&proposed.values, &query, secret.as_ref())));
    }
    for (variable, name) in
        DATA_TEMPLATES.iter().filter_map(|(variable, _)| Some((variable, value(variable)?)))
    {
        if proposed.companions.iter().all(|companion| companion.name != name) {
            let query = Query::named(installed.kind(&METAL3_DATA_TEMPLATE), name).within(namespace);
            let absence = format!("{query} does not exist. Create it, or leave {variable} unset.");
            faults.push(kube.list(&query).await.map(|found| found.is_empty().then_some(absence)));
        }
    }
    let finding = |fault: Result<Option<String>, k8s::Error>| match fault {
        Ok(fault) => fault.map(|fault| Severity::Missing.of(fault)),
        // A tenant may well lack the right to look.
        Err(error) => Some(Severity::Warning.of(format!("{error} So it was not checked."))),
    };
    faults.into_iter().filter_map(finding).collect()
}

async fn data_store(kube: &Kube, name: &str) -> Result<Option<String>, k8s::Error> {
    let stores = kube.list(&Query::all(DATA_STORE)).await?;
    let names: Vec<_> = stores.iter().map(k8s::Raw::name).collect();
    Ok((!names.contains(&name))
        .then(|| format!("Kamaji has no DataStore {name}. It has {}.", message::list(&names))))
}
