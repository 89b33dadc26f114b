//! The objects that a Cluster of our classes names, and that nobody makes for it.

use serde_json::Value;

use super::{Class, variables_of};
use crate::{
    api::core::SECRET,
    k8s::{self, Kube, Query, Reader},
    object::rendered::Rendered,
    report::error::Error,
    tenant::{
        Management,
        api::{
            cluster::Cluster,
            providers::{DATA_STORE, METAL3_DATA_TEMPLATE},
        },
        designs::{self, SecretFault, metal3::DATA_TEMPLATES},
        parts::{Installed, kamaji},
        preflight::{Finding, Severity},
    },
    text::message,
};

#[derive(Debug, PartialEq, thiserror::Error)]
enum Lack {
    #[error("Kamaji has no DataStore {name}. It has {}.", message::list(.others))]
    DataStore { name: String, others: Vec<String> },
    #[error(transparent)]
    Secret(SecretFault),
    #[error("{template} does not exist. Create it, or leave {variable} unset.")]
    DataTemplate { template: Query, variable: &'static str },
}

/// An error is a look-up that failed.
type Checked = Result<Lack, k8s::Error>;

/// `companions` are made together with the Cluster.
pub async fn missing(
    kube: &Kube,
    namespace: &str,
    values: &Value,
    companions: &[Rendered],
    installed: &Installed,
) -> Vec<Finding> {
    lacks(kube, namespace, values, companions, installed).await.iter().map(finding).collect()
}

/// Of a Cluster that changes. What it lacked `before` must not stop a repair, and anything else is an error.
pub async fn still_missing(
    management: &Management,
    before: (&Class, &Cluster),
    values: &Value,
) -> Result<Vec<Finding>, Error> {
    let Some((kube, namespace)) = management.place() else { return Ok(Vec::new()) };
    let found = lacks(kube, namespace, values, &[], &management.installed).await;
    if !found.is_empty() {
        let old_values = before.0.variables.with_defaults(&variables_of(before.1));
        let old = lacks(kube, namespace, &old_values, &[], &management.installed).await;
        let new = found.iter().flatten().filter(|lack| old.iter().flatten().all(|known| known != *lack));
        Error::unless_none(new.map(Lack::to_string))?;
    }
    Ok(found.iter().map(finding).collect())
}

fn finding(checked: &Checked) -> Finding {
    match checked {
        Ok(lack) => Severity::Missing.of(lack.to_string()),
        // A tenant may well lack the right to look.
        Err(error) => Severity::Warning.of(format!("{error} So it was not checked.")),
    }
}

async fn lacks(
    kube: &Kube,
    namespace: &str,
    values: &Value,
    companions: &[Rendered],
    installed: &Installed,
) -> Vec<Checked> {
    let value = |name| values.get(name).and_then(Value::as_str);
    let mut checked = Vec::new();
    if let Some(name) = value(kamaji::DATA_STORE) {
        checked.push(data_store(kube, name).await);
    }
    if let Some(name) = designs::secret_name(values) {
        let query = Query::named(SECRET, name).within(namespace);
        let secret = Reader::Live(kube).secret(&query).await;
        checked.push(
            secret.map(|secret| designs::secret_fault(values, &query, secret.as_ref()).map(Lack::Secret)),
        );
    }
    for (variable, _) in DATA_TEMPLATES {
        if let Some(name) =
            value(variable).filter(|name| companions.iter().all(|companion| companion.name != *name))
        {
            let template = Query::named(installed.kind(&METAL3_DATA_TEMPLATE), name).within(namespace);
            let found = kube.list(&template).await;
            checked.push(
                found.map(|found| found.is_empty().then_some(Lack::DataTemplate { template, variable })),
            );
        }
    }
    checked.into_iter().filter_map(Result::transpose).collect()
}

async fn data_store(kube: &Kube, name: &str) -> Result<Option<Lack>, k8s::Error> {
    let stores = kube.list(&Query::all(DATA_STORE)).await?;
    let others: Vec<_> = stores.iter().map(|store| store.name().to_owned()).collect();
    Ok(others.iter().all(|other| other != name).then(|| Lack::DataStore { name: name.into(), others }))
}
