//! What the providers would refuse or get wrong only later, when nobody is watching.

use std::net::IpAddr;

use ipnet::IpNet;
use serde_json::{Value, json};

use super::{Class, Network, class::Author, machines::Group, variables_of};
use crate::{
    api::providers::METAL3_MACHINE_TEMPLATE,
    class::{Installed, kamaji::DNS_SERVICE_IPS},
    commands::tenant::preflight::{Finding, Severity},
    json::text_at,
    message, names,
    platform::classes::{
        NODE_CIDR,
        metal3::{self, BIND_PORT, USUAL_FORMAT},
    },
};

/// Kamaji's provider reads the port as a signed 16-bit number.
const KAMAJI_PORT_LIMIT: u64 = 32767;
pub const KUBEADM_PORT: u64 = 6443;

pub struct Review {
    /// No release of the providers makes a working cluster of it.
    pub faults: Vec<String>,
    pub findings: Vec<Finding>,
    /// With the class's defaults. Null unless the class is ours.
    pub values: Value,
}

pub fn review(class: &Class, cluster: &Value, installed: &Installed) -> Review {
    let values =
        if class.is_ours() { class.variables.with_defaults(&variables_of(cluster)) } else { Value::Null };
    let mut review = Review { faults: Vec::new(), findings: Vec::new(), values };
    let network = Network::of(cluster);
    review.ranges(&network);
    if !class.has_control_plane_replicas()
        && cluster.pointer("/spec/topology/controlPlane/replicas").is_some()
    {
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
        review.image(class, installed);
        for group in Group::all(class, cluster) {
            review.image_of_a_group(&group, class, installed);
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
                    "the kubelets would ask there, and CoreDNS is always at the tenth address of the service range"
                }
                _ => "it is outside the service range",
            };
            self.faults.push(format!(
                "{DNS_SERVICE_IPS} has {value}, but {cause} {}. Use {}, or leave it unset.",
                message::list(&network.services),
                message::list(&right),
            ));
        }
    }

    fn kamaji(&mut self, class: &Class, cluster: &Value, network: &Network) {
        let name = text_at(cluster, "metadata.name");
        if names::namespace(name).is_err() || !name.starts_with(char::is_alphabetic) {
            self.faults.push(
                "Kamaji names a Service after the cluster, so the name must begin with a letter and have no dot.".into(),
            );
        }
        if network.services.len() > 1 {
            self.findings.push(Severity::BadPairing.of(
                "Kamaji's provider, through v0.20, passes only the first pod range and the first service range on, so \
                 the cluster would not be dual-stack. Give one of each.",
            ));
        }
        if cluster.pointer("/spec/clusterNetwork/apiServerPort").and_then(Value::as_u64)
            > Some(KAMAJI_PORT_LIMIT)
        {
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

    fn image(&mut self, class: &Class, installed: &Installed) {
        let Some(url) = self.text("/image/url").map(str::to_owned) else { return };
        let format = self.text("/image/format").map(str::to_owned);
        let has_checksum = self.text("/image/checksum").is_some();
        if format.as_deref() == Some("live-iso") {
            self.findings.push(Severity::BadPairing.of(
                "A live-iso gets no config drive, so its host never learns how to join the cluster. Use a disk image.",
            ));
        } else if !url.starts_with("oci://") {
            if !has_checksum {
                self.faults.push("image.checksum is required: add --set image.checksum=VALUE.".into());
            }
        } else if has_checksum || self.text("/image/checksumType").is_some() {
            self.faults.push("An oci:// image takes no image.checksum or image.checksumType.".into());
        } else if let Some(severity) = lacks_oci(installed) {
            self.findings.push(
                severity.of("An oci:// image needs the Metal3 provider v1.14 or later, with its CRDs."),
            );
        }
        let evident = self.text("/image/checksum").and_then(metal3::checksum_type);
        if let Some((stated, evident)) = self.text("/image/checksumType").zip(evident)
            && stated != evident
        {
            let fault = format!(
                "image.checksumType is {stated}, but the checksum is {evident}. Add --set image.checksumType={evident}."
            );
            self.faults.push(fault);
        }
        let warning = match (format.as_deref(), metal3::format_by_url(&url)) {
            (None, _) if class.author == Author::UsEarlier => String::from(
                "The class leaves the image's format empty, which fails from the Metal3 provider v1.13. Add --set \
                 image.format=FORMAT.",
            ),
            (None, None) => format!(
                "The URL does not tell the image's format, so {USUAL_FORMAT} is assumed. Add --set image.format=FORMAT."
            ),
            (Some(format), Some(ending)) if format != ending => {
                format!("image.format is {format}, but the URL ends in .{ending}.")
            }
            _ => return,
        };
        self.findings.push(Severity::Warning.of(warning));
    }

    fn image_of_a_group(&mut self, group: &Group, class: &Class, installed: &Installed) {
        if group.values.get("image") == self.values.get("image") {
            return;
        }
        let mut own = Self { faults: Vec::new(), findings: Vec::new(), values: group.values.clone() };
        own.image(class, installed);
        let placed = |text: &str| format!("In {group}: {}", text.replace("--set ", "--pool-set POOL:"));
        self.faults.extend(own.faults.iter().map(|fault| placed(fault)));
        self.findings
            .extend(own.findings.iter().map(|finding| finding.severity.of(placed(&finding.message))));
    }

    fn kubeadm(&mut self, class: &Class, cluster: &Value) {
        let replicas = cluster.pointer("/spec/topology/controlPlane/replicas").and_then(Value::as_u64);
        if replicas.is_some_and(|replicas| replicas.is_multiple_of(2)) {
            self.faults.push(
                "--control-plane-replicas must be odd, because each host runs a member of etcd.".into(),
            );
        }
        let port = self.values.pointer("/controlPlaneEndpoint/port").and_then(Value::as_u64);
        if port.is_some_and(|port| port != KUBEADM_PORT) && class.variables.get(BIND_PORT).is_none() {
            self.findings.push(Severity::Warning.of(format!(
                "Under this class the API servers listen on {KUBEADM_PORT}, so a load balancer must lead the endpoint's port there."
            )));
        }
        let setup =
            json!([self.values.get("controlPlaneFiles"), self.values.get("preKubeadmCommands")]).to_string();
        let version = text_at(cluster, "spec.topology.version");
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
