//! The Cluster API Machines of a Cluster. Their provider keeps the InfraCluster while any exists.

use serde_json::Value;

use crate::{
    api::{self, Metadata, Object, cluster::MACHINE},
    cluster::world::Target,
    k8s::{
        Error, Query, Reader,
        crd::{self, Served},
    },
};

/// Their names.
pub async fn machines(reader: Reader<'_>, cluster: &Target) -> Result<Vec<String>, Error> {
    let (kind, served, _) = crd::locate(reader, &MACHINE).await?;
    if served == Served::No {
        return Ok(Vec::new());
    }
    let query = Query::all(kind).within(api::NAMESPACE);
    let mut members = Vec::new();
    for raw in reader.list(&query).await? {
        let Object::<Value, Value> { metadata, spec, .. } =
            raw.parse().map_err(|cause| Error::reading(&query, cause))?;
        if spec.get("clusterName").and_then(Value::as_str) == cluster.query.name.as_deref() {
            members.push(metadata.name().into());
        }
    }
    Ok(members)
}
