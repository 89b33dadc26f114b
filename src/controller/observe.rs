//! Everything that is read from the cluster, as plain data.

use std::collections::BTreeMap;

use futures_util::future::{join_all, join4};
use serde_json::Value;
use tokio::join;
use tracing::debug;

use super::Settings;
use crate::{
    api::{
        self, Kind, Object, Versioned,
        cluster::CLUSTER,
        config::{self, ClusterOperator, ClusterVersion, FeatureGate, Infrastructure, Proxy},
        core::{self, ConfigMap, Crd, Secret},
        machine::{self, Machine},
    },
    k8s::{Error, Query, Reader},
    platform::{Host, Inputs, Platform},
};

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
}

impl Pair {
    pub fn both(&self) -> [&Target; 2] {
        [&self.infra_cluster, &self.cluster]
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
        Ok::<_, Error>(Target { query, served, object })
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

pub async fn inputs(
    reader: Reader<'_>,
    platform: &Platform,
    infrastructure: &Infrastructure,
) -> Result<Inputs, Error> {
    let needs = &platform.needs;
    let secrets = join_all(needs.secrets.iter().map(async |&name| {
        let secret: Option<Secret> =
            reader.get(&Query::named(core::SECRET, name.name).within(name.namespace)).await?;
        Ok(secret.map(|secret| (name, secret.data.into_iter().map(|(key, value)| (key, value.0)).collect())))
    }));
    let hosts = async { if needs.hosts { control_plane(reader).await } else { Ok(Default::default()) } };
    let access =
        async { if needs.cloud_access { cloud_access(reader).await } else { Ok(Default::default()) } };
    let (secrets, hosts, access) = join!(secrets, hosts, access);
    let secrets = secrets.into_iter().filter_map(Result::transpose).collect::<Result<_, Error>>()?;
    let ((machines, nodes), (cloud_ca, proxy)) = (hosts?, access?);
    let infrastructure = infrastructure.status.clone();
    Ok(Inputs {
        infrastructure,
        secrets,
        machines,
        nodes,
        cloud_ca,
        proxy: proxy.status,
        ..Inputs::default()
    })
}

/// The server selects by label, so the number of workers costs nothing here.
async fn control_plane(reader: Reader<'_>) -> Result<(Vec<Host>, Vec<Host>), Error> {
    let machines = Query::labelled(machine::MACHINE, "machine.openshift.io/cluster-api-machine-role=master");
    let machines = machines.within(machine::NAMESPACE);
    let masters = Query::labelled(core::NODE, "node-role.kubernetes.io/master");
    let renamed = Query::labelled(core::NODE, "node-role.kubernetes.io/control-plane");
    let (machines, masters, renamed) =
        join!(hosts(reader, &machines), hosts(reader, &masters), hosts(reader, &renamed));
    let nodes: BTreeMap<_, _> =
        masters?.into_iter().chain(renamed?).map(|node| (node.name.clone(), node)).collect();
    Ok((machines?, nodes.into_values().collect()))
}

async fn hosts(reader: Reader<'_>, query: &Query) -> Result<Vec<Host>, Error> {
    let listed = reader.list(query).await?;
    let parsed = listed.iter().filter_map(|raw| {
        let skipped = |cause: &_| debug!("Skipping {} {}: {cause}", query.kind.name, raw.identity.name);
        raw.parse::<Machine>().inspect_err(skipped).ok()
    });
    let live = parsed.filter(|host| host.metadata.deletion_timestamp.is_none());
    Ok(live.map(|host| Host { name: host.metadata.name, provider_id: host.spec.provider_id }).collect())
}

async fn cloud_access(reader: Reader<'_>) -> Result<(String, Proxy), Error> {
    let provider_config = Query::named(core::CONFIG_MAP, "cloud-provider-config").within("openshift-config");
    let proxy = Query::named(config::PROXY, "cluster");
    let (provider_config, proxy) = join!(reader.get::<ConfigMap>(&provider_config), reader.get(&proxy));
    let ca = provider_config?.unwrap_or_default().data.remove("ca-bundle.pem");
    Ok((ca.unwrap_or_default(), proxy?.unwrap_or_default()))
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
