//! A Cluster of any class. A new one and a changed one take the same path: a [`ClusterRequest`] is laid over a
//! starting point, and the result is reviewed.

mod class;
pub mod cloud;
mod faults;
pub mod find_class;
pub mod fixed;
mod go_template;
pub mod machines;
mod needs;
mod network;
mod overrides;
mod patches;
mod pools;
mod propose;
mod review;
mod update;

use std::net::{IpAddr, Ipv4Addr};

use json_patch::merge;
use serde_json::{Map, Value, json};

use super::preflight::Finding;
use crate::{
    api::cluster::{CLUSTER, Version},
    object::rendered::Rendered,
    report::{diagnostics::Diagnostics, error::Error},
    tenant::{
        api::cluster::{Cluster, Part, Topology, Variable},
        designs::metal3::{self, BIND_PORT},
        names::Labels,
        parts::{Installed, Setting, health::HealthCheck, kamaji::DNS_SERVICE_IPS, values::Values},
    },
};
pub use class::{Author, Class, Listed};
pub use network::Network;
pub use overrides::{ForPool, Overrides};
use pools::Origin;
pub use pools::{Pool, Workers};
use review::{KUBEADM_PORT, review};

/// What Kamaji's provider assumes before v0.14, whatever the service range.
const OLD_DNS_DEFAULT: IpAddr = IpAddr::V4(Ipv4Addr::new(10, 96, 0, 10));
const CONTROL_PLANE_REPLICAS: u64 = 3;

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
    pub cluster: Cluster,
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
        let mut cluster = Cluster::default();
        cluster.metadata.name = name.into();
        let mut cluster_network = network.spec();
        if class.has_control_plane_replicas() {
            cluster.spec.topology.control_plane =
                Some(Part { replicas: Some(CONTROL_PLANE_REPLICAS), ..Part::default() });
        }
        let (implied, companions) = self.implied(name, network, class, installed)?;
        let mut values = class.variables.apply(implied, &self.settings, diagnostics)?;
        if class.is_our_metal3() {
            let port = class.variables.with_defaults(&values).pointer("/controlPlaneEndpoint/port").cloned();
            if class.has_kamaji() {
                // Kamaji takes its port from here, and compares it with the InfraCluster's.
                cluster_network.api_server_port = port.as_ref().and_then(Value::as_u64);
            } else if let Some(port) =
                port.filter(|port| *port != KUBEADM_PORT && self.leaves_open(class, BIND_PORT))
            {
                values.insert(BIND_PORT.into(), port);
            }
        }
        cluster.spec.cluster_network = Some(cluster_network);
        complete_the_image(class, &mut values);
        cluster.spec.topology.variables = as_list(values, &[]);
        self.lay_over(&mut cluster, class, Origin::New, installed)?;
        self.overrides.apply(&mut cluster, class, diagnostics)?;
        let review = review(class, &cluster, installed);
        Error::unless_none(review.faults.iter().map(ToString::to_string))?;
        Ok(ProposedCluster { cluster, companions, findings: review.findings, values: review.values })
    }

    /// Everything but the variables.
    fn lay_over(
        &self,
        cluster: &mut Cluster,
        class: &Class,
        origin: Origin,
        installed: &Installed,
    ) -> Result<(), Error> {
        let version = installed.kind(&CLUSTER.kind).version.parse()?;
        let topology = &mut cluster.spec.topology;
        set_class(topology, class, version);
        if self.version.is_some() {
            topology.version.clone_from(&self.version);
        }
        if let Some(replicas) = self.control_plane_replicas {
            topology.control_plane.get_or_insert_default().replicas = Some(replicas.into());
        }

        // A new pool must not bring health checks into a cluster that has them off.
        let pools = &topology.workers.machine_deployments;
        let keeps_checks_off =
            !pools.is_empty() && pools.iter().all(|pool| HealthCheck::is_off(version, pool));
        self.workers.apply(&mut topology.workers, class, origin)?;
        if let Some(is_on) = self.health_checks.or(keeps_checks_off.then_some(false)) {
            for pool in &mut topology.workers.machine_deployments {
                HealthCheck::switch(version, pool, is_on);
            }
        }
        if let (Some(control_plane), Some(is_on)) = (&mut topology.control_plane, self.health_checks)
            && class.has_control_plane_machines()
        {
            HealthCheck::switch(version, control_plane, is_on);
        }

        if !self.labels.is_empty() || !self.removed_labels.is_empty() {
            let labels = cluster.metadata.labels.get_or_insert_default();
            labels.retain(|key, _| !self.removed_labels.contains(key));
            labels.extend(self.labels.clone());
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
        let content = json!({"spec": self.cluster.spec});
        let cluster = Rendered { labels, ..Rendered::new(installed.kind(&CLUSTER.kind), name, content) };
        self.companions.into_iter().chain([cluster]).collect()
    }
}

fn set_class(topology: &mut Topology, class: &Class, version: Version) {
    match version {
        Version::V1Beta1 => {
            topology.class = Some(class.name.clone());
            topology.class_namespace.clone_from(&class.namespace);
        }
        Version::V1Beta2 => {
            let reference = topology.class_ref.get_or_insert_default();
            reference.name.clone_from(&class.name);
            reference.namespace.clone_from(&class.namespace);
        }
    }
}

pub fn variables_of(cluster: &Cluster) -> Values {
    values_in(&cluster.spec.topology.variables)
}

fn values_in(list: &[Variable]) -> Values {
    list.iter().map(|variable| (variable.name.clone(), variable.value.clone())).collect()
}

/// In the order of the `old` list, and with whatever else its entries hold.
fn as_list(mut values: Values, old: &[Variable]) -> Vec<Variable> {
    let kept =
        old.iter().filter_map(|entry| Some(Variable { value: values.remove(&entry.name)?, ..entry.clone() }));
    let mut list: Vec<_> = kept.collect();
    list.extend(values.into_iter().map(|(name, value)| Variable { name, value, rest: Map::new() }));
    list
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
