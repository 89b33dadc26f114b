//! The controllers that would create the wrong InfraCluster again, and those that would restart them.

use futures_util::future::try_join_all;
use k8s_openapi::api::apps::v1::Deployment;
use serde_json::{Value, json};

use crate::{
    api::{NAMESPACE, Object, Unused, config::CLUSTER_VERSION, core::DEPLOYMENT},
    commands::oc,
    k8s::{Error, Query, Reader},
    platform::Platform,
};

const OPERATOR_NAMESPACE: &str = "openshift-cluster-api-operator";
/// Of all releases, each before those that it installs.
const OF_OPENSHIFT: [Creator; 4] = [
    Creator { namespace: OPERATOR_NAMESPACE, name: "capi-operator", is_in_the_payload: true },
    Creator { namespace: OPERATOR_NAMESPACE, name: "capi-installer", is_in_the_payload: false },
    Creator { namespace: NAMESPACE, name: "capi-controllers", is_in_the_payload: true },
    Creator { namespace: NAMESPACE, name: "cluster-capi-operator", is_in_the_payload: true },
];

/// A Deployment.
#[derive(Clone, Copy)]
pub struct Creator {
    pub namespace: &'static str,
    pub name: &'static str,
    /// The cluster-version-operator then scales it up again, unless it is overridden.
    is_in_the_payload: bool,
}

pub struct Creators {
    /// Those that exist, with their replicas, in the order in which to stop them.
    found: Vec<(Creator, i32)>,
    /// ClusterVersion's.
    overrides: Option<Vec<Value>>,
}

pub async fn find(reader: Reader<'_>, platform: &Platform) -> Result<Creators, Error> {
    let other =
        platform.other_creator.map(|name| Creator { namespace: NAMESPACE, name, is_in_the_payload: false });
    let with_replicas = async |creator: Creator| {
        let found: Option<Deployment> =
            reader.get(&Query::named(DEPLOYMENT, creator.name).within(creator.namespace)).await?;
        Ok(found.and_then(|found| Some((creator, found.spec?.replicas?))))
    };
    let found = try_join_all(OF_OPENSHIFT.into_iter().chain(other).map(with_replicas)).await?;
    let version: Option<Object<Value, Unused>> =
        reader.get(&Query::named(CLUSTER_VERSION, "version")).await?;
    Ok(Creators {
        found: found.into_iter().flatten().collect(),
        overrides: version.and_then(|version| version.spec.get("overrides")?.as_array().cloned()),
    })
}

impl Creator {
    pub fn scale(self, replicas: i32) -> String {
        format!("oc scale -n {} deployment {} --replicas={replicas}", self.namespace, self.name)
    }

    fn is_named_by(self, entry: &Value) -> bool {
        entry.get("name").is_some_and(|name| name == self.name)
            && entry.get("unmanaged") == Some(&Value::Bool(true))
    }
}

impl Creators {
    pub fn running(&self) -> impl DoubleEndedIterator<Item = (Creator, i32)> {
        self.found.iter().copied().filter(|&(_, replicas)| replicas > 0)
    }

    /// The commands that add the overrides that are missing, and that take them away again.
    pub fn overriding(&self) -> Option<(String, String)> {
        let mut all = self.overrides.clone().unwrap_or_default();
        let before = all.len();
        for (creator, _) in self.running().filter(|(creator, _)| creator.is_in_the_payload) {
            if !all.iter().any(|entry| creator.is_named_by(entry)) {
                let Creator { namespace, name, .. } = creator;
                all.push(json!({"group": "apps", "kind": "Deployment", "namespace": namespace, "name": name, "unmanaged": true}));
            }
        }
        (all.len() > before).then(|| (set_overrides(Some(&all)), set_overrides(self.overrides.as_deref())))
    }

    /// With spaces between them. `None` if the steps leave the overrides alone.
    pub fn override_names(&self) -> Option<String> {
        let names: Vec<_> =
            self.overrides.iter().flatten().filter_map(|entry| entry.get("name")?.as_str()).collect();
        self.overriding().map(|_| names.join(" "))
    }

    pub fn leftovers(&self) -> Vec<String> {
        let stopped = self.found.iter().filter(|&&(_, replicas)| replicas == 0).map(|(creator, _)| {
            format!(
                "{} is scaled to 0. If an earlier repair left it so, run `{}`.",
                creator.name,
                creator.scale(1)
            )
        });
        let mut leftovers: Vec<_> = stopped.collect();
        let is_ours = |entry: &Value| OF_OPENSHIFT.iter().any(|creator| creator.is_named_by(entry));
        let (ours, others): (Vec<_>, Vec<_>) = self.overrides.iter().flatten().cloned().partition(is_ours);
        if !ours.is_empty() {
            leftovers.push(format!(
                "ClusterVersion has an override for an operator of Cluster API. If an earlier repair left it, run `{}`.",
                set_overrides(Some(&others[..]).filter(|others| !others.is_empty()))
            ));
        }
        leftovers
    }
}

fn set_overrides(list: Option<&[Value]>) -> String {
    oc::merge("clusterversion version", &json!({"spec": {"overrides": list}}))
}
