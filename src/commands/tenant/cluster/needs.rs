//! The objects that a Cluster of our classes names, and that nobody makes for it.

use serde_json::Value;

use super::{Class, variables_of};
use crate::{
    api::{
        core::SECRET,
        providers::{DATA_STORE, METAL3_DATA_TEMPLATE},
    },
    class::{Installed, kamaji},
    commands::tenant::{
        Management,
        preflight::{Finding, Severity},
    },
    error::Error,
    k8s::{self, Kube, Query, Reader},
    message,
    platform::classes::{self, metal3::DATA_TEMPLATES},
    rendered::Rendered,
};

/// `companions` are made together with the Cluster.
pub async fn missing(
    kube: &Kube,
    namespace: &str,
    values: &Value,
    companions: &[Rendered],
    installed: &Installed,
) -> Vec<Finding> {
    let value = |name| values.get(name).and_then(Value::as_str);
    let mut faults = Vec::new();
    if let Some(name) = value(kamaji::DATA_STORE) {
        faults.push(data_store(kube, name).await);
    }
    if let Some(name) = classes::secret_name(values) {
        let query = Query::named(SECRET, name).within(namespace);
        let secret = Reader::Live(kube).secret(&query).await;
        faults.push(secret.map(|secret| classes::secret_fault(values, &query, secret.as_ref())));
    }
    for (variable, name) in
        DATA_TEMPLATES.iter().filter_map(|(variable, _)| Some((variable, value(variable)?)))
    {
        if companions.iter().all(|companion| companion.name != name) {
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

/// Of a Cluster that changes. What it lacked `before` must not stop a repair, and anything else is an error.
pub async fn still_missing(
    management: &Management,
    before: (&Class, &Value),
    values: &Value,
) -> Result<Vec<Finding>, Error> {
    let Some((kube, namespace)) = management.place() else { return Ok(Vec::new()) };
    let found = missing(kube, namespace, values, &[], &management.installed).await;
    if !found.is_empty() {
        let old_values = before.0.variables.with_defaults(&variables_of(before.1));
        let old = missing(kube, namespace, &old_values, &[], &management.installed).await;
        let new =
            found.iter().filter(|finding| finding.severity == Severity::Missing && !old.contains(finding));
        Error::unless_none(new.map(|finding| finding.message.clone()))?;
    }
    Ok(found)
}

async fn data_store(kube: &Kube, name: &str) -> Result<Option<String>, k8s::Error> {
    let stores = kube.list(&Query::all(DATA_STORE)).await?;
    let names: Vec<_> = stores.iter().map(k8s::Raw::name).collect();
    Ok((!names.contains(&name))
        .then(|| format!("Kamaji has no DataStore {name}. It has {}.", message::list(&names))))
}
