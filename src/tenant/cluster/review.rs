//! What the providers would refuse or get wrong only later, when nobody is watching.

use std::net::IpAddr;

use ipnet::IpNet;
use serde_json::{Value, json};

use super::{
    Class, Network,
    class::Author,
    faults::{DnsCause, Fault, Scope},
    machines::Group,
    variables_of,
};
use crate::tenant::{
    api::{cluster::Cluster, providers::METAL3_MACHINE_TEMPLATE},
    designs::{
        NODE_CIDR,
        metal3::{self, BIND_PORT, USUAL_FORMAT},
    },
    names,
    parts::{Installed, kamaji::DNS_SERVICE_IPS},
    preflight::{Finding, Severity},
};

/// Kamaji's provider reads the port as a signed 16-bit number.
const KAMAJI_PORT_LIMIT: u64 = 32767;
pub const KUBEADM_PORT: u64 = 6443;

pub struct Review {
    pub faults: Vec<Fault>,
    pub findings: Vec<Finding>,
    /// With the class's defaults. Null unless the class is ours.
    pub values: Value,
}

pub fn review(class: &Class, cluster: &Cluster, installed: &Installed) -> Review {
    let values =
        if class.is_ours() { class.variables.with_defaults(&variables_of(cluster)) } else { Value::Null };
    let mut review = Review { faults: Vec::new(), findings: Vec::new(), values };
    let network = Network::of(cluster);
    review.ranges(&network);
    if !class.has_control_plane_replicas() && cluster.spec.topology.control_plane_replicas().is_some() {
        review.findings.push(
            Severity::Warning.of(
                "A cloud manages this control plane, and its provider may refuse --control-plane-replicas.",
            ),
        );
    }
    if class.has_kamaji() {
        review.kamaji(class, cluster, &network);
    }
    if class.is_our_metal3() {
        let shared = review.values.get("image").cloned().unwrap_or_default();
        review.image(&shared, &Scope::Cluster, class, installed);
        for group in Group::all(class, cluster) {
            if let Some(own) = group.values.get("image").filter(|own| **own != shared) {
                review.image(own, &Scope::Group(group.name.clone()), class, installed);
            }
        }
    }
    if class.is_our_metal3() && class.has_kubeadm() {
        review.kubeadm(class, cluster);
    }
    review
}

impl Review {
    fn text(&self, pointer: &str) -> Option<&str> {
        self.values.pointer(pointer)?.as_str()
    }

    fn ranges(&mut self, network: &Network) {
        let nodes = self.values.get(NODE_CIDR).and_then(|range| range.as_str()?.parse().ok());
        let endpoint = self.text("/controlPlaneEndpoint/host").and_then(|host| host.parse::<IpAddr>().ok());
        let others = [(NODE_CIDR, nodes), ("controlPlaneEndpoint.host", endpoint.map(IpNet::from))];
        let others: Vec<_> = others.into_iter().filter_map(|(name, range)| Some((name, range?))).collect();
        self.faults.extend(network.faults(&others));

        let right = network.dns_addresses();
        let given = self.values.get(DNS_SERVICE_IPS).and_then(Value::as_array).into_iter().flatten();
        for (n, value) in given.enumerate().filter(|_| !right.is_empty()) {
            let address = value.as_str().and_then(|address| address.parse::<IpAddr>().ok());
            let cause = match address {
                _ if address.is_some() && address.as_ref() == right.get(n) => continue,
                Some(address) if network.services.iter().any(|range| range.contains(&address)) => {
                    DnsCause::NotTheTenth
                }
                _ => DnsCause::Outside,
            };
            self.faults.push(Fault::DnsAddress {
                given: value.clone(),
                cause,
                services: network.services.clone(),
                right: right.clone(),
            });
        }
    }

    fn kamaji(&mut self, class: &Class, cluster: &Cluster, network: &Network) {
        let name = &cluster.metadata.name;
        if names::namespace(name).is_err() || !name.starts_with(char::is_alphabetic) {
            self.faults.push(Fault::NoServiceName);
        }
        if network.services.len() > 1 {
            self.findings.push(Severity::BadPairing.of(
                "Kamaji's provider, through v0.20, passes only the first pod range and the first service range on, so \
                 the cluster would not be dual-stack. Give one of each.",
            ));
        }
        let port = cluster.spec.cluster_network.as_ref().and_then(|network| network.api_server_port);
        if port > Some(KAMAJI_PORT_LIMIT) {
            self.findings.push(Severity::BadPairing.of(format!(
                "Kamaji's provider, through v0.20, cannot read a port above {KAMAJI_PORT_LIMIT}. Choose a lower one."
            )));
        }
        if class.is_our_metal3() && class.author == Author::UsEarlier {
            self.findings.push(Severity::Warning.of(format!(
                "The class {} is from before 0.2.0, and asks no load balancer for controlPlaneEndpoint.host. From Kamaji \
                 edge-25.3.2 the API then gets another address. Bring the class up to date with `class --update`.",
                class.name
            )));
        }
    }

    fn image(&mut self, image: &Value, scope: &Scope, class: &Class, installed: &Installed) {
        let text = |field: &str| image.get(field).and_then(Value::as_str);
        let Some(url) = text("url") else { return };
        let (format, checksum, checksum_type) = (text("format"), text("checksum"), text("checksumType"));
        let (opening, flag) = (scope.opening(), scope.flag());
        if format == Some("live-iso") {
            self.findings.push(Severity::BadPairing.of(format!(
                "{opening}A live-iso gets no config drive, so its host never learns how to join the cluster. Use a disk image."
            )));
        } else if !url.starts_with("oci://") {
            if checksum.is_none() {
                self.faults.push(Fault::NoChecksum(scope.clone()));
            }
        } else if checksum.is_some() || checksum_type.is_some() {
            self.faults.push(Fault::ChecksumOfAnOciImage(scope.clone()));
        } else if let Some(severity) = lacks_oci(installed) {
            self.findings.push(severity.of(format!(
                "{opening}An oci:// image needs the Metal3 provider v1.14 or later, with its CRDs."
            )));
        }
        if let Some((stated, evident)) = checksum_type.zip(checksum.and_then(metal3::checksum_type))
            && stated != evident
        {
            self.faults.push(Fault::ChecksumType { scope: scope.clone(), stated: stated.into(), evident });
        }
        let warning = match (format, metal3::format_by_url(url)) {
            (None, _) if class.author == Author::UsEarlier => format!(
                "The class leaves the image's format empty, which fails from the Metal3 provider v1.13. Add \
                 {flag}image.format=FORMAT."
            ),
            (None, None) => format!(
                "The URL does not tell the image's format, so {USUAL_FORMAT} is assumed. Add {flag}image.format=FORMAT."
            ),
            (Some(format), Some(ending)) if format != ending => {
                format!("image.format is {format}, but the URL ends in .{ending}.")
            }
            _ => return,
        };
        self.findings.push(Severity::Warning.of(format!("{opening}{warning}")));
    }

    fn kubeadm(&mut self, class: &Class, cluster: &Cluster) {
        let topology = &cluster.spec.topology;
        if topology.control_plane_replicas().is_some_and(|replicas| replicas.is_multiple_of(2)) {
            self.faults.push(Fault::EvenControlPlane);
        }
        let port = self.values.pointer("/controlPlaneEndpoint/port").and_then(Value::as_u64);
        if port.is_some_and(|port| port != KUBEADM_PORT) && class.variables.get(BIND_PORT).is_none() {
            self.findings.push(Severity::Warning.of(format!(
                "Under this class the API servers listen on {KUBEADM_PORT}, so a load balancer must lead the endpoint's port there."
            )));
        }
        let setup =
            json!([self.values.get("controlPlaneFiles"), self.values.get("preKubeadmCommands")]).to_string();
        let version = topology.version.as_deref().unwrap_or_default();
        if setup.contains("kube-vip")
            && !setup.contains("super-admin.conf")
            && names::minor_version(version) >= Some(29)
        {
            self.findings.push(Severity::Warning.of(
                "From Kubernetes 1.29, kube-vip on the first host needs /etc/kubernetes/super-admin.conf, or kubeadm \
                 never finishes. Switch its manifest to that file in preKubeadmCommands.",
            ));
        }
    }
}

/// Before v1.14, the CRD requires a checksum. `None` if it is known not to.
fn lacks_oci(installed: &Installed) -> Option<Severity> {
    let required = installed
        .template_spec(&METAL3_MACHINE_TEMPLATE)
        .and_then(|spec| spec.pointer("/properties/image/required"));
    match required.and_then(Value::as_array) {
        Some(required) => required.contains(&"checksum".into()).then_some(Severity::BadPairing),
        None => Some(Severity::Warning),
    }
}
