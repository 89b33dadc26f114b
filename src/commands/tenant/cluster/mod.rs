//! A Cluster of any class. A new one and a changed one take the same path: a [`ClusterRequest`] is laid over a
//! starting point, and the result is reviewed.

mod class;
pub mod cloud;
pub mod find_class;
pub mod fixed;
pub mod machines;
mod needs;
mod network;
mod overrides;
mod pools;
mod propose;
mod review;
mod update;

use std::net::{IpAddr, Ipv4Addr};

use json_patch::merge;
use serde_json::{Value, json};

use super::preflight::Finding;
use crate::{
    api::{
        cluster::{CLUSTER, Version},
        to_json,
    },
    class::{Installed, Setting, health::HealthCheck, kamaji::DNS_SERVICE_IPS, values::Values},
    diagnostics::Diagnostics,
    error::Error,
    names::Labels,
    platform::classes::metal3::{self, BIND_PORT},
    rendered::Rendered,
};
pub use class::{Author, Class, Listed};
pub use network::Network;
pub use overrides::{ForPool, Overrides};
pub use pools::{Pool, Workers};
use review::{KUBEADM_PORT, review};

/// What Kamaji's provider assumes before v0.14, whatever the service range.
const OLD_DNS_DEFAULT: IpAddr = IpAddr::V4(Ipv4Addr::new(10, 96, 0, 10));
const CONTROL_PLANE_REPLICAS: u16 = 3;
const VARIABLES: &str = "/spec/topology/variables";
const OVERRIDES: &str = "/variables/overrides";

/// What the flags say. Whatever they leave out stays as it is.
pub struct ClusterRequest {
    pub version: Option<String>,
    pub settings: Vec<Setting>,
    pub unset: Vec<String>,
    pub control_plane_replicas: Option<u16>,
    pub workers: Workers,
    pub overrides: Overrides,
    pub health_checks: Option<bool>,
    pub labels: Labels,
    pub removed_labels: Vec<String>,
    /// The user says that an image which does not change suits the new version.
    pub image_fits: bool,
    pub skips_cloud: bool,
}

pub struct ProposedCluster {
    pub cluster: Value,
    /// What must exist once for a new Cluster.
    pub companions: Vec<Rendered>,
    pub findings: Vec<Finding>,
    /// With the class's defaults. Null unless the class is ours.
    values: Value,
}

impl ClusterRequest {
    pub fn create(
        &self,
        name: &str,
        network: &Network,
        class: &Class,
        installed: &Installed,
        diagnostics: &mut Diagnostics,
    ) -> Result<ProposedCluster, Error> {
        let replicas =
            class.has_control_plane_replicas().then(|| json!({"replicas": CONTROL_PLANE_REPLICAS}));
        let spec = json!({"clusterNetwork": network.json(), "topology": {"controlPlane": replicas}});
        let mut cluster = to_json(json!({"metadata": {"name": name}, "spec": spec}));
        let (implied, companions) = self.implied(name, network, class, installed)?;
        let mut values = class.variables.apply(implied, &self.settings, diagnostics)?;
        if class.is_our_metal3() {
            let port = class.variables.with_defaults(&values).pointer("/controlPlaneEndpoint/port").cloned();
            if class.has_kamaji() {
                // Kamaji takes its port from here, and compares it with the InfraCluster's.
                merge(&mut cluster, &json!({"spec": {"clusterNetwork": {"apiServerPort": port}}}));
            } else if let Some(port) =
                port.filter(|port| *port != KUBEADM_PORT && self.leaves_open(class, BIND_PORT))
            {
                values.insert(BIND_PORT.into(), port);
            }
        }
        complete_the_image(class, &mut values);
        self.lay_over(&mut cluster, class, values, None, installed)?;
        self.overrides.apply(&mut cluster, class, diagnostics)?;
        let review = review(class, &cluster, installed);
        Error::unless_none(review.faults)?;
        Ok(ProposedCluster { cluster, companions, findings: review.findings, values: review.values })
    }

    /// `workers` are those of the existing Cluster.
    fn lay_over(
        &self,
        cluster: &mut Value,
        class: &Class,
        values: Values,
        workers: Option<&Value>,
        installed: &Installed,
    ) -> Result<(), Error> {
        let version = installed.kind(&CLUSTER.kind).version.parse()?;
        let reference = match version {
            Version::V1Beta1 => json!({"class": class.name, "classNamespace": class.namespace}),
            Version::V1Beta2 => json!({"classRef": {"name": class.name, "namespace": class.namespace}}),
        };
        let control_plane = self.control_plane_replicas.map(|replicas| json!({"replicas": replicas}));
        let is_new = workers.is_none();
        // A new pool must not bring health checks into a cluster that has them off.
        let keeps_checks_off = deployments(cluster)
            .is_some_and(|pools| pools.iter().all(|pool| HealthCheck::is_off(version, pool)));
        let workers = self.workers.patch(class, workers)?;
        let variables = if is_new || self.changes_variables() {
            as_list(values, cluster.pointer(VARIABLES))
        } else {
            listed_variables(cluster).map(|(_, entry)| entry.clone()).collect()
        };
        for patch in [
            reference,
            to_json(json!({"version": self.version, "controlPlane": control_plane})),
            json!({"workers": workers, "variables": Some(variables).filter(|listed| !listed.is_empty())}),
        ] {
            merge(cluster, &json!({"spec": {"topology": patch}}));
        }
        let removed = self.removed_labels.iter().map(|key| (key, None));
        for (key, value) in removed.chain(self.labels.iter().map(|(key, value)| (key, Some(value)))) {
            merge(cluster, &json!({"metadata": {"labels": {key: value}}}));
        }
        if let Some(is_on) = self.health_checks.or(keeps_checks_off.then_some(false)) {
            deployments(cluster)
                .into_iter()
                .flatten()
                .for_each(|pool| HealthCheck::switch(version, pool, is_on));
        }
        let control_plane =
            cluster.pointer_mut("/spec/topology/controlPlane").filter(|_| class.has_control_plane_machines());
        if let Some((control_plane, is_on)) = control_plane.zip(self.health_checks) {
            HealthCheck::switch(version, control_plane, is_on);
        }
        Ok(())
    }

    fn changes_variables(&self) -> bool {
        !self.settings.is_empty() || !self.unset.is_empty()
    }

    fn names(&self, path: &str) -> bool {
        self.settings.iter().any(|setting| setting.path == path)
    }

    /// Whether the class has this variable, and neither it nor a flag gives it a value.
    fn leaves_open(&self, class: &Class, name: &str) -> bool {
        class.is_ours()
            && class.variables.get(name).is_some_and(|schema| schema.default.is_none())
            && !self.names(name)
    }

    /// The values that need no flag, and the objects that they name.
    fn implied(
        &self,
        cluster: &str,
        network: &Network,
        class: &Class,
        installed: &Installed,
    ) -> Result<(Values, Vec<Rendered>), Error> {
        let mut values = Values::new();
        let mut objects = Vec::new();
        for (variable, suffix) in metal3::DATA_TEMPLATES {
            if self.leaves_open(class, variable) {
                let name = format!("{cluster}-{suffix}");
                objects.push(metal3::data_template(installed, cluster, &name)?);
                values.insert(variable.into(), name.into());
            }
        }
        if class.is_our_metal3() {
            metal3::begin_a_new_image(&mut values, &self.settings)?;
        }
        // Only the first range reaches Kamaji, and in IPv6 Kamaji would derive the sixteenth address.
        let is_misjudged = |address: &IpAddr| {
            address.is_ipv6() || (class.has_kamaji_v1alpha1() && *address != OLD_DNS_DEFAULT)
        };
        let address = network.dns_addresses().first().copied().filter(is_misjudged);
        if let Some(address) = address.filter(|_| self.leaves_open(class, DNS_SERVICE_IPS)) {
            values.insert(DNS_SERVICE_IPS.into(), json!([address]));
        }
        Ok((values, objects))
    }
}

impl ProposedCluster {
    /// The Cluster comes last, so that nothing it needs is missing.
    pub fn into_objects(self, name: &str, labels: Labels, installed: &Installed) -> Vec<Rendered> {
        let content = json!({"spec": self.cluster.get("spec")});
        let cluster = Rendered { labels, ..Rendered::new(installed.kind(&CLUSTER.kind), name, content) };
        self.companions.into_iter().chain([cluster]).collect()
    }
}

/// The name of an existing Cluster's class, and its namespace if the Cluster names one.
pub fn class_of(cluster: &Value) -> Option<(String, Option<String>)> {
    let text = |pointers: [&str; 2]| {
        let topology = cluster.pointer("/spec/topology")?;
        pointers.iter().find_map(|pointer| Some(topology.pointer(pointer)?.as_str()?.to_owned()))
    };
    Some((text(["/classRef/name", "/class"])?, text(["/classRef/namespace", "/classNamespace"])))
}

fn listed_variables(cluster: &Value) -> impl Iterator<Item = (&str, &Value)> {
    entries(cluster.pointer(VARIABLES))
}

/// Those of a list of variables, with their names.
fn entries(list: Option<&Value>) -> impl Iterator<Item = (&str, &Value)> {
    let listed = list.and_then(Value::as_array).into_iter().flatten();
    listed.filter_map(|entry| Some((entry.get("name")?.as_str()?, entry)))
}

pub fn variables_of(cluster: &Value) -> Values {
    values_in(cluster.pointer(VARIABLES))
}

/// `part` is a pool or the control plane, in a Cluster's topology.
fn overrides_of(part: &Value) -> Values {
    values_in(part.pointer(OVERRIDES))
}

fn values_in(list: Option<&Value>) -> Values {
    entries(list).map(|(name, entry)| (name.into(), entry.get("value").cloned().into())).collect()
}

/// In the order of the `old` list, and with whatever else its entries hold.
fn as_list(mut values: Values, old: Option<&Value>) -> Vec<Value> {
    let kept = entries(old).filter_map(|(name, entry)| {
        let mut entry = entry.as_object()?.clone();
        entry.insert("value".into(), values.remove(name)?);
        Some(entry.into())
    });
    let kept: Vec<Value> = kept.collect();
    kept.into_iter()
        .chain(values.into_iter().map(|(name, value)| json!({"name": name, "value": value})))
        .collect()
}

/// Our first classes leave the format empty, which the BareMetalHost refuses.
fn complete_the_image(class: &Class, values: &mut Values) {
    if !class.is_our_metal3() || class.author != Author::UsEarlier {
        return;
    }
    let Some(mut image) = class.variables.with_defaults(values).get("image").cloned() else { return };
    if let (Some(url), None) = (image.get("url").and_then(Value::as_str), image.get("format")) {
        let format = json!({"format": metal3::format_by_url(url).unwrap_or(metal3::USUAL_FORMAT)});
        merge(&mut image, &format);
        values.insert("image".into(), image);
    }
}

fn deployments(cluster: &mut Value) -> Option<&mut Vec<Value>> {
    cluster.pointer_mut(&format!("/spec/topology/workers/{}", pools::DEPLOYMENTS))?.as_array_mut()
}
