//! A Cluster of any class, and whatever must exist once for it.

use std::net::{IpAddr, Ipv4Addr};

use ipnet::IpNet;
use serde_json::{Value, json};

use super::{
    Error, Installed, Labels, Rendered, Setting,
    blueprint::WORKER_CLASS,
    kamaji::DNS_SERVICE_IPS,
    metal3, names,
    openstack::NODE_CIDR,
    schema::as_address,
    values::{self, Values},
};
use crate::{
    api::{
        class::{ClassSpec, ClusterClass, Variable},
        cluster::{CLUSTER, Version},
        providers::{KAMAJI_TEMPLATE, KUBEADM_CONTROL_PLANE_TEMPLATE, METAL3_CLUSTER_TEMPLATE, kamaji},
        to_json,
    },
    text,
};

/// What Kamaji's provider assumes before v0.14, whatever the service range.
const OLD_DNS_DEFAULT: IpAddr = IpAddr::V4(Ipv4Addr::new(10, 96, 0, 10));

const WORKER_REPLICAS: u16 = 3;

pub struct Request {
    pub name: String,
    pub version: String,
    pub settings: Vec<Setting>,
    pub control_plane_replicas: u16,
    pub worker_replicas: Option<u16>,
    pub worker_class: Option<String>,
    pub failure_domain: Option<String>,
    pub pods: Vec<IpNet>,
    pub services: Vec<IpNet>,
    pub service_domain: String,
    pub labels: Labels,
}

impl Request {
    /// The Cluster comes last, so that nothing it needs is missing.
    pub fn render(&self, class: &ClusterClass, installed: &Installed) -> Result<Vec<Rendered>, Error> {
        let mut variables = variables(class);
        if has_metal3(class) && self.settings.iter().any(|setting| setting.path == "image.url") {
            // The default's checksum and format are another image's.
            variables
                .iter_mut()
                .filter(|variable| variable.name == "image")
                .for_each(|image| image.schema.root.default = None);
        }
        let (implied, mut objects) = self.implied(class, &variables, installed)?;
        let values = values::complete(&variables, &self.settings, implied)?;
        let effective = values::with_defaults(&variables, &values);
        Error::unless_none(
            self.network_faults(&effective).into_iter().chain(self.provider_faults(class, &effective)),
        )?;

        let kind = installed.kind(&CLUSTER.kind);
        let name = &class.metadata.name;
        let (key, reference) = match kind.version.parse()? {
            Version::V1Beta1 => ("class", json!(name)),
            Version::V1Beta2 => ("classRef", json!({"name": name})),
        };
        let values: Vec<_> =
            values.into_iter().map(|(name, value)| json!({"name": name, "value": value})).collect();
        // Kamaji takes its port from here, and compares it with the InfraCluster's.
        let port = effective.pointer("/controlPlaneEndpoint/port").filter(|_| has_kamaji(class));
        let content = to_json(json!({"spec": {
            "clusterNetwork": {
                "apiServerPort": port,
                "pods": {"cidrBlocks": self.pods},
                "services": {"cidrBlocks": self.services},
                "serviceDomain": self.service_domain,
            },
            "topology": {
                key: reference,
                "version": self.version,
                "controlPlane": {"replicas": self.control_plane_replicas},
                "workers": self.workers(class)?,
                "variables": Some(values).filter(|values| !values.is_empty()),
            },
        }}));
        objects.push(Rendered { labels: self.labels.clone(), ..Rendered::new(kind, &self.name, content) });
        Ok(objects)
    }

    /// The values that need no flag, and the objects that they name.
    fn implied(
        &self,
        class: &ClusterClass,
        variables: &[Variable],
        installed: &Installed,
    ) -> Result<(Values, Vec<Rendered>), Error> {
        let is_open = |name: &str| {
            variables.iter().any(|variable| variable.name == name && variable.schema.root.default.is_none())
                && self.settings.iter().all(|setting| setting.path != name)
        };
        let mut values = Values::new();
        let mut objects = Vec::new();
        for (variable, suffix) in metal3::DATA_TEMPLATES {
            if has_metal3(class) && is_open(variable) {
                let name = format!("{}-{suffix}", self.name);
                objects.push(metal3::data_template(installed, &self.name, &name)?);
                values.insert(variable.into(), name.into());
            }
        }
        let derived: Vec<_> = self.services.iter().filter_map(tenth_address).collect();
        if may_assume_old_dns(class) && is_open(DNS_SERVICE_IPS) && derived != [OLD_DNS_DEFAULT] {
            values.insert(DNS_SERVICE_IPS.into(), json!(derived));
        }
        Ok((values, objects))
    }

    fn workers(&self, class: &ClusterClass) -> Result<Option<Value>, Error> {
        let offered: Vec<_> =
            class.spec.workers.machine_deployments.iter().map(|w| w.class.as_str()).collect();
        let wanted = match (&self.worker_class, offered.as_slice()) {
            (None, []) if self.worker_replicas.unwrap_or(0) == 0 && self.failure_domain.is_none() => {
                return Ok(None);
            }
            (_, []) => {
                return Err(Error::new("The class has no worker class. Leave the workers' flags out."));
            }
            (Some(named), _) => named.as_str(),
            (None, [only]) => only,
            (None, _) => WORKER_CLASS,
        };
        if !offered.contains(&wanted) {
            return Err(Error::new(format!(
                "The class has no worker class {wanted:?}. It has {}: name one with --worker-class.",
                text::list(offered)
            )));
        }
        let replicas = self.worker_replicas.unwrap_or(WORKER_REPLICAS);
        Ok(Some(json!({"machineDeployments": [
            {"class": wanted, "name": "workers", "replicas": replicas, "failureDomain": self.failure_domain},
        ]})))
    }

    fn network_faults(&self, values: &Value) -> Vec<String> {
        let mut faults = Vec::new();
        let pod_families = Families::of(&self.pods);
        if pod_families.is_none() || pod_families != Families::of(&self.services) {
            faults.push(
                "--pod-cidr and --service-cidr need one range for each IP family, in the same order.".into(),
            );
        }
        let nodes = values.get(NODE_CIDR).and_then(Value::as_str).and_then(|range| range.parse().ok());
        let endpoint = values.pointer("/controlPlaneEndpoint/host").and_then(as_address).map(IpNet::from);
        let mut ranges: Vec<_> = self.pods.iter().map(|&range| ("--pod-cidr", range)).collect();
        ranges.extend(self.services.iter().map(|&range| ("--service-cidr", range)));
        ranges.extend(nodes.map(|range| (NODE_CIDR, range)));
        ranges.extend(endpoint.map(|range| ("controlPlaneEndpoint.host", range)));
        for (n, (name, range)) in ranges.iter().enumerate().take(self.pods.len() + self.services.len()) {
            for (other_name, other) in ranges.iter().skip(n + 1) {
                if range.contains(other) || other.contains(range) {
                    faults.push(format!("{name} {range} overlaps {other_name} {other}. Change one of them."));
                }
            }
        }
        for value in values.get(DNS_SERVICE_IPS).and_then(Value::as_array).into_iter().flatten() {
            if !as_address(value)
                .is_some_and(|address| self.services.iter().any(|range| range.contains(&address)))
            {
                faults.push(format!(
                    "{DNS_SERVICE_IPS} has {value}, which is outside the service range {}. Use {}, or leave it unset.",
                    text::list(&self.services),
                    text::list(self.services.iter().filter_map(tenth_address)),
                ));
            }
        }
        faults
    }

    /// What the providers refuse only later, when nobody is watching.
    fn provider_faults(&self, class: &ClusterClass, values: &Value) -> Vec<String> {
        let image = |field: &str| values.get("image")?.get(field)?.as_str();
        let is_oci = image("url").is_some_and(|url| url.starts_with("oci://"));
        let has_image = has_metal3(class) && image("url").is_some();
        let has_kubeadm = class.spec.control_plane.template_ref.kind == KUBEADM_CONTROL_PLANE_TEMPLATE.name;
        let can_name_a_service =
            names::namespace(&self.name).is_ok() && self.name.starts_with(char::is_alphabetic);
        let mut faults = Vec::new();
        if has_kamaji(class) && !can_name_a_service {
            faults.push("Kamaji names a Service after the cluster, so the name must begin with a letter and have no dot.");
        }
        if has_kubeadm && self.control_plane_replicas.is_multiple_of(2) {
            faults.push("--control-plane-replicas must be odd, because each host runs a member of etcd.");
        }
        if has_image && !is_oci && image("format") != Some("live-iso") && image("checksum").is_none() {
            faults.push("image.checksum is required: add --set image.checksum=VALUE.");
        }
        if has_image && is_oci && image("checksum").or(image("checksumType")).is_some() {
            faults.push("An oci:// image takes no image.checksum or image.checksumType.");
        }
        faults.into_iter().map(Into::into).collect()
    }
}

#[derive(PartialEq)]
enum Families {
    V4,
    V6,
    V4ThenV6,
    V6ThenV4,
}

impl Families {
    /// `None` unless there is one range, or one of each family.
    fn of(ranges: &[IpNet]) -> Option<Self> {
        match ranges {
            [IpNet::V4(_)] => Some(Self::V4),
            [IpNet::V6(_)] => Some(Self::V6),
            [IpNet::V4(_), IpNet::V6(_)] => Some(Self::V4ThenV6),
            [IpNet::V6(_), IpNet::V4(_)] => Some(Self::V6ThenV4),
            _ => None,
        }
    }
}

/// The kinds of the class's templates.
pub fn templates(class: &ClusterClass) -> Vec<&str> {
    let ClassSpec { infrastructure, control_plane, workers, .. } = &class.spec;
    let workers = workers.machine_deployments.iter().flat_map(|worker| {
        [
            &worker.bootstrap,
            &worker.infrastructure,
            &worker.template.bootstrap,
            &worker.template.infrastructure,
        ]
    });
    let parts = workers.chain([infrastructure, &control_plane.machine_infrastructure]);
    parts
        .map(|part| &part.template_ref)
        .chain([&control_plane.template_ref])
        .map(|to| to.kind.as_str())
        .collect()
}

/// The spec's own, and those that the status has from extensions.
fn variables(class: &ClusterClass) -> Vec<Variable> {
    let own = &class.spec.variables;
    let known = class.status.variables.iter().filter(|known| own.iter().all(|v| v.name != known.name));
    let known = known.filter_map(|known| {
        Some(Variable { name: known.name.clone(), ..known.definitions.first()?.clone() })
    });
    own.iter().cloned().chain(known).collect()
}

fn has_kamaji(class: &ClusterClass) -> bool {
    class.spec.control_plane.template_ref.kind == KAMAJI_TEMPLATE.name
}

fn may_assume_old_dns(class: &ClusterClass) -> bool {
    let api_version = &class.spec.control_plane.template_ref.api_version;
    match api_version.rsplit('/').next().unwrap_or_default().parse() {
        Ok(kamaji::Version::V1Alpha1) => has_kamaji(class),
        Ok(kamaji::Version::V1Alpha2) | Err(_) => false,
    }
}

fn has_metal3(class: &ClusterClass) -> bool {
    class.spec.infrastructure.template_ref.kind == METAL3_CLUSTER_TEMPLATE.name
}

/// Where kubeadm puts the DNS Service.
fn tenth_address(range: &IpNet) -> Option<IpAddr> {
    range.hosts().filter(|&address| address != range.network()).nth(9)
}
