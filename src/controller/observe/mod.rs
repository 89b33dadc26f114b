//! Everything that is read from the cluster, as plain data.

mod inputs;

use futures_util::future::join4;
use serde_json::Value;
use tokio::join;

use super::Settings;
use crate::{
    api::{
        self, Kind, Object, Versioned,
        cluster::CLUSTER,
        config::{self, ClusterOperator, ClusterVersion, FeatureGate, Infrastructure},
        core::{self, Crd, Schema, StatusFields},
    },
    k8s::{Error, Query, Reader},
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

/// What the cluster serves of a kind whose version is chosen at run time.
#[derive(Clone, Debug, PartialEq, Hash)]
pub enum Served {
    /// The CRD is missing, not established, or being deleted.
    No,
    Writable,
    /// Only at versions that we do not know: we can see an object, but not create one.
    Unknown(Vec<String>),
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
        let version = self.crd.spec.versions.iter().find(|version| version.name == self.query.kind.version);
        version.map(|version| version.schema.root.properties.status.clone()).unwrap_or_default()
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
        let crd: Option<Crd> = crds.get(&crd_query(&versioned.kind)).await?;
        let (kind, served) = choose_version(versioned, crd.as_ref());
        let query = Query::named(kind, name).within(api::NAMESPACE);
        let object = if served == Served::No { None } else { objects.get(&query).await? };
        Ok::<_, Error>(Target { query, served, crd: crd.unwrap_or_default(), object })
    };
    let (infra_cluster, cluster) = join!(target(platform.infra_cluster), target(&CLUSTER));
    Ok(Pair { infra_cluster: infra_cluster?, cluster: cluster? })
}

pub fn crd_query(kind: &Kind) -> Query {
    Query::named(core::CRD, &kind.crd_name())
}

/// The storage version if we know it, since any other needs a conversion webhook to be up.
pub fn choose_version(versioned: &Versioned, crd: Option<&Crd>) -> (Kind, Served) {
    let usable = crd.filter(|crd| {
        let mut conditions = crd.status.conditions.iter().flatten();
        crd.metadata.deletion_timestamp.is_none()
            && conditions.any(|c| c.r#type == "Established" && c.status == "True")
    });
    let served: Vec<_> =
        usable.iter().flat_map(|crd| &crd.spec.versions).filter(|version| version.served).collect();
    let rank = |name: &str| versioned.versions.iter().position(|known| *known == name);
    match served
        .iter()
        .max_by_key(|version| (rank(&version.name).is_some(), version.storage, rank(&version.name)))
    {
        None => (versioned.kind.clone(), Served::No),
        Some(best) if rank(&best.name).is_some() => (versioned.kind.at(&best.name), Served::Writable),
        Some(best) => {
            (versioned.kind.at(&best.name), Served::Unknown(served.iter().map(|v| v.name.clone()).collect()))
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::openstack::OPENSTACK_CLUSTER;

    #[test]
    fn the_storage_version_wins_then_the_newest_that_we_know() {
        // "*" marks the storage version and "-" one that is not served.
        for (versions, chosen, served) in [
            ("v1alpha6 v1alpha7*", "v1alpha7", Served::Writable),
            ("v1beta1* v1beta2", "v1beta1", Served::Writable),
            ("v1beta2 v1beta1 v1*", "v1beta2", Served::Writable),
            ("v1beta1 v1beta2*-", "v1beta1", Served::Writable),
            ("v1beta2- v1* v2", "v1", Served::Unknown(vec!["v1".into(), "v2".into()])),
            ("v1beta2*-", "v1beta1", Served::No),
        ] {
            let version = |v: &str| json!({"name": v.trim_end_matches(['*', '-']), "storage": v.contains('*'), "served": !v.contains('-')});
            let crd = serde_json::from_value(json!({
                "spec": {"versions": versions.split(' ').map(version).collect::<Vec<_>>()},
                "status": {"conditions": [{"type": "Established", "status": "True"}]},
            }));
            let expected = (OPENSTACK_CLUSTER.kind.at(chosen), served);
            assert_eq!(choose_version(&OPENSTACK_CLUSTER, Some(&crd.unwrap())), expected, "{versions}");
        }
    }
}
