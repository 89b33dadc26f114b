//! Everything that is read from the cluster, as plain data.

mod inputs;

use futures_util::future::join4;
use serde_json::Value;
use tokio::join;

use super::Settings;
use crate::{
    api::{
        self, Object, Versioned,
        cluster::CLUSTER,
        config::{self, ClusterOperator, ClusterVersion, FeatureGate, Infrastructure},
        core::{Crd, Schema, StatusFields},
    },
    k8s::{
        Error, Query, Reader,
        crd::{self, Served},
    },
    platform::Platform,
};
pub use inputs::inputs;

// Reads are joined, never try-joined: one that was cancelled would not count as wanted.

pub fn infrastructure_query() -> Query {
    Query::named(config::INFRASTRUCTURE, "cluster")
}

pub fn operator_query() -> Query {
    Query::named(config::CLUSTER_OPERATOR, "cluster-api")
}

#[derive(Clone, Debug, Default)]
pub struct Snapshot {
    pub infrastructure: Option<Infrastructure>,
    pub operator: Option<ClusterOperator>,
    pub feature_gate: Option<FeatureGate>,
    pub release_version: Option<String>,
}

pub async fn snapshot(reader: Reader<'_>, settings: &Settings) -> Result<Snapshot, Error> {
    let release_version = async {
        if settings.release_version.is_some() {
            return Ok(settings.release_version.clone());
        }
        let found: Option<ClusterVersion> =
            reader.get(&Query::named(config::CLUSTER_VERSION, "version")).await?;
        let status = found.unwrap_or_default().status;
        let releases = std::iter::once(status.desired).chain(status.history);
        Ok(releases.map(|release| release.version).find(|version| !version.is_empty()))
    };
    let (infrastructure, operator, feature_gate, release_version) = join4(
        reader.get(&infrastructure_query()),
        reader.get(&operator_query()),
        reader.get(&Query::named(config::FEATURE_GATE, "cluster")),
        release_version,
    )
    .await;
    Ok(Snapshot {
        infrastructure: infrastructure?,
        operator: operator?,
        feature_gate: feature_gate?,
        release_version: release_version?,
    })
}

#[derive(Clone, Debug)]
pub struct Target {
    /// At the chosen version, or the assumed one if none is served.
    pub query: Query,
    pub served: Served,
    /// Empty if there is none.
    pub crd: Crd,
    pub object: Option<Object<Value, Value>>,
}

#[derive(Clone, Debug)]
pub struct Pair {
    pub infra_cluster: Target,
    pub cluster: Target,
}

impl Target {
    pub fn is_terminating(&self) -> bool {
        self.object.as_ref().is_some_and(|object| object.metadata.deletion_timestamp.is_some())
    }

    pub fn is_live(&self) -> bool {
        self.object.is_some() && !self.is_terminating()
    }

    pub fn status_schema(&self) -> Schema<StatusFields> {
        let schema = crd::schema(&self.crd, &self.query.kind.version);
        schema.map(|root| root.properties.status.clone()).unwrap_or_default()
    }
}

impl Pair {
    pub fn both(&self) -> [&Target; 2] {
        [&self.infra_cluster, &self.cluster]
    }

    /// The existing InfraCluster's spec, or null.
    pub fn standing_spec(&self) -> &Value {
        self.infra_cluster.object.as_ref().map_or(&Value::Null, |object| &object.spec)
    }
}

/// CRDs are large and change rarely, so they may come from another reader than the objects.
pub async fn pair(
    crds: Reader<'_>,
    objects: Reader<'_>,
    platform: &Platform,
    name: &str,
) -> Result<Pair, Error> {
    let target = async |versioned: &Versioned| {
        let crd: Option<Crd> = crds.get(&crd::query(&versioned.kind)).await?;
        let (kind, served) = crd::choose_version(versioned, crd.as_ref());
        let query = Query::named(kind, name).within(api::NAMESPACE);
        let object = if served == Served::No { None } else { objects.get(&query).await? };
        Ok::<_, Error>(Target { query, served, crd: crd.unwrap_or_default(), object })
    };
    let (infra_cluster, cluster) = join!(target(platform.infra_cluster), target(&CLUSTER));
    Ok(Pair { infra_cluster: infra_cluster?, cluster: cluster? })
}
