//! Workers on OpenStack, in a network of their own, under a hosted control plane.

use serde_json::{Value, json};

use crate::platform::tenant_cloud;
use crate::{
    api::Kind,
    k8s::Query,
    platform::SecretData,
    report::error::Error,
    tenant::{
        api::providers::{
            KAMAJI_TEMPLATE, OPENSTACK_CLUSTER_TEMPLATE, OPENSTACK_MACHINE_TEMPLATE, openstack::Version,
        },
        designs::Discoverable,
        parts::{
            ClassBuilder, Installed,
            builder::{PATCHED, PatchValue, Role, Template},
            health::HealthCheck,
            kamaji,
            kubeadm::Node,
            schema::{address, boolean, formatted, integer, list, string},
            values::Fixed,
        },
    },
    text::message,
};

const SECRET_NAME: &str = "secret_name";
pub(super) const CLOUD_NAME: &str = "cloud_name";
pub const NODE_CIDR: &str = "node_cidr";
const DNS_NAMESERVERS: &str = "dns_nameservers";
pub(super) const EXTERNAL_ID: &str = "external_id";
pub(super) const WORKER_FLAVOR: &str = "worker_flavor";
pub const WORKER_IMAGE: &str = "worker_image";
pub const WORKER_ROOT_DISK: &str = "worker_root_disk";
pub const DISK_IN_ZONE: &str = "worker_root_disk_in_zone";
pub(super) const SERVER_GROUP: &str = "worker_server_group_id";
pub(super) const SSH_KEY: &str = "ssh_key";
pub(super) const SECURITY_GROUPS: &str = "openstack_security_groups";
/// The Kubernetes version follows.
pub(super) const IMAGE_PREFIX: &str = "ubuntu-capi-image-";

const NODE: Node = Node {
    name: "{{ local_hostname }}",
    kubelet_flags: &[("cloud-provider", "external"), ("provider-id", "openstack:///{{ instance_id }}")],
};

pub fn with_kamaji(installed: &Installed) -> Result<ClassBuilder, Error> {
    let mut class = ClassBuilder::default();
    let control_plane = kamaji::control_plane(&mut class, installed, true)?;
    class.add(Role::ControlPlane, control_plane);
    declare(&mut class);
    class.health_check = Some(HealthCheck::VIRTUAL);
    class.add(Role::Infrastructure, cluster(installed)?);
    class.add(Role::WorkerBootstrap, NODE.worker(installed)?);
    class.add(Role::WorkerMachine, machine(installed)?);
    Ok(class)
}

fn declare(class: &mut ClassBuilder) {
    for (name, schema) in [
        (
            SECRET_NAME,
            string().about("The Secret with clouds.yaml, in the Cluster's namespace.").or("openstack"),
        ),
        (CLOUD_NAME, string().about("The entry of clouds.yaml to use.").or("openstack")),
        (EXTERNAL_ID, formatted("uuid").about("The external network's id. Needed if the cloud has several.")),
        (
            NODE_CIDR,
            formatted("cidr").about("The range of the subnet that is made for the nodes.").or("10.8.0.0/20"),
        ),
        (
            DNS_NAMESERVERS,
            list(address()).about("The IP addresses of the nodes' name servers. The cloud's if unset."),
        ),
        (WORKER_FLAVOR, string().about("The name of the workers' flavor.").or("SCS-2V-4-20")),
        (
            WORKER_IMAGE,
            string().about(
                "The name of the workers' image. If unset, ubuntu-capi-image- and the Kubernetes version.",
            ),
        ),
        (
            WORKER_ROOT_DISK,
            integer(0, None).about("Boots from a volume of this many GiB. 0 or unset: the flavor's disk."),
        ),
        (
            DISK_IN_ZONE,
            boolean().about("Makes that volume in its machine's zone. Else Cinder chooses the zone."),
        ),
        (SERVER_GROUP, formatted("uuid").about("The id of the workers' server group.")),
        (SSH_KEY, string().about("The name of a Nova key pair.")),
        (
            SECURITY_GROUPS,
            list(string())
                .about("Names of security groups for the workers. They must then allow the CNI's traffic."),
        ),
    ] {
        class.optional(name, schema);
    }
}

/// Has no load balancer, floating IP or endpoint: CAPO then lets Kamaji set the address, once.
fn cluster(installed: &Installed) -> Result<Template, Error> {
    let kind = installed.kind(&OPENSTACK_CLUSTER_TEMPLATE);
    let (switch, off) = match kind.version.parse()? {
        Version::V1Beta1 => ("disableAPIServerFloatingIP", json!(true)),
        Version::V1Beta2 => ("apiServer", json!({"enableFloatingIP": false})),
    };
    let spec = json!({
        switch: off,
        "identityRef": {"name": PATCHED, "cloudName": PATCHED},
        "managedSubnets": [{"cidr": "192.0.2.0/24"}],
        "managedSecurityGroups": {"allowAllInClusterTraffic": true},
    });
    Ok(Template::new(kind, spec)
        .always("identityRef/name", SECRET_NAME)
        .always("identityRef/cloudName", CLOUD_NAME)
        .always("managedSubnets/0/cidr", NODE_CIDR)
        .if_set("managedSubnets/0/dnsNameservers", DNS_NAMESERVERS)
        .if_set("externalNetwork/id", EXTERNAL_ID)
        .patch(
            Some(SECURITY_GROUPS),
            "managedSecurityGroups/allowAllInClusterTraffic",
            PatchValue::Fixed(json!(false)),
        ))
}

/// Has no identityRef, so it uses the cluster's and a change of credentials replaces no machine.
fn machine(installed: &Installed) -> Result<Template, Error> {
    let kind = installed.kind(&OPENSTACK_MACHINE_TEMPLATE);
    let by_name = json!({"filter": {"name": PATCHED}});
    let (flavor, path) = match kind.version.parse()? {
        Version::V1Beta1 => (json!(PATCHED), "flavor"),
        Version::V1Beta2 => (by_name.clone(), "flavor/filter/name"),
    };
    // The Cluster's own version changes first in an upgrade, and would give old workers the new image.
    let image = PatchValue::Prefixed(IMAGE_PREFIX, "builtin.machineDeployment.version");
    Ok(Template::new(kind, json!({"flavor": flavor, "image": by_name}))
        .always(path, WORKER_FLAVOR)
        .patch(None, "image/filter/name", image)
        .if_set("image/filter/name", WORKER_IMAGE)
        .if_set("rootVolume/sizeGiB", WORKER_ROOT_DISK)
        .if_both(
            [WORKER_ROOT_DISK, DISK_IN_ZONE],
            "rootVolume/availabilityZone",
            PatchValue::Fixed(json!({"from": "Machine"})),
        )
        .if_set("serverGroup/id", SERVER_GROUP)
        .if_set("sshKeyName", SSH_KEY)
        .patch(Some(SECURITY_GROUPS), "securityGroups", PatchValue::NameFilters(SECURITY_GROUPS)))
}

/// What CAPO's webhook lets nobody change in an OpenStackCluster.
pub fn fixed_variables(installed: &Installed) -> Vec<Fixed> {
    let reason = "the OpenStack provider has built the cluster's network from it";
    let mut fixed = vec![
        Fixed { variable: NODE_CIDR, field: "/managedSubnets/0/cidr", reason },
        Fixed { variable: EXTERNAL_ID, field: "/externalNetwork/id", reason },
    ];
    // v0.13 lets the name servers change, and added the identity's type.
    let identity = installed
        .template_spec(&OPENSTACK_CLUSTER_TEMPLATE)
        .and_then(|spec| spec.pointer("/properties/identityRef/properties"));
    if identity.is_some_and(|fields| fields.get("type").is_none()) {
        let reason = "the OpenStack provider allows that only from v0.13";
        fixed.push(Fixed { variable: DNS_NAMESERVERS, field: "/managedSubnets/0/dnsNameservers", reason });
    }
    fixed
}

/// `has` says whether a class has a template of that kind.
pub fn bad_pairings(has: &dyn Fn(&Kind) -> bool, installed: &Installed) -> Vec<String> {
    let mut faults = Vec::new();
    if has(&KAMAJI_TEMPLATE) && has(&OPENSTACK_CLUSTER_TEMPLATE) && !kamaji_can_set_the_endpoint(installed) {
        faults.push(
            "Kamaji's provider, through v0.20, writes the API's address into fields that OpenStackCluster v1beta2 \
             lacks, so the cluster would get no endpoint. Install the OpenStack provider v0.14, which has v1beta1."
                .into(),
        );
    }
    if has(&KAMAJI_TEMPLATE) && has(&OPENSTACK_MACHINE_TEMPLATE) && has_openstack_v0_10(installed) {
        faults.push(
            "The OpenStack provider v0.10 marks the Cluster as failed while it waits for Kamaji's address. Install \
             v0.11 or later, with its CRDs."
                .into(),
        );
    }
    faults
}

/// v0.11 added `flavorID`.
fn has_openstack_v0_10(installed: &Installed) -> bool {
    let machine = installed.template_spec(&OPENSTACK_MACHINE_TEMPLATE);
    machine.is_some_and(|spec| {
        spec.pointer("/properties/flavor/type").is_some_and(|found| found == "string")
            && spec.pointer("/properties/flavorID").is_none()
    })
}

fn kamaji_can_set_the_endpoint(installed: &Installed) -> bool {
    installed.versions(&OPENSTACK_CLUSTER_TEMPLATE).iter().all(|version| match version.parse() {
        Ok(Version::V1Beta1) | Err(_) => true,
        Ok(Version::V1Beta2) => false,
    })
}

/// The name of the Secret that a Cluster with these values logs in with.
pub fn secret_name(values: &Value) -> Option<&str> {
    values.get(CLOUD_NAME).and(values.get(SECRET_NAME))?.as_str()
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum SecretFault {
    #[error("{0} does not exist. Create it with the key clouds.yaml, or set {SECRET_NAME}.")]
    Absent(Query),
    #[error("{0} has no key clouds.yaml. Add it.")]
    NoFile(Query),
    #[error("The clouds.yaml in {secret} has no cloud {cloud}. It has {}: set {CLOUD_NAME}.", message::list(.clouds))]
    NoCloud { secret: Query, cloud: String, clouds: Vec<String> },
}

/// Why that Secret would not do. `query` names it.
pub fn secret_fault(values: &Value, query: &Query, secret: Option<&SecretData>) -> Option<SecretFault> {
    let cloud = values.get(CLOUD_NAME)?.as_str()?.to_owned();
    let Some(secret) = secret else { return Some(SecretFault::Absent(query.clone())) };
    let Some(file) = secret.get("clouds.yaml") else { return Some(SecretFault::NoFile(query.clone())) };
    let clouds = tenant_cloud::clouds_in(file);
    (!clouds.contains(&cloud)).then(|| SecretFault::NoCloud { secret: query.clone(), cloud, clouds })
}

pub static DISCOVERABLE: Discoverable = Discoverable {
    platform: &tenant_cloud::PLATFORM,
    network_variable: EXTERNAL_ID,
    network_in: |spec| spec.pointer("/externalNetwork/id").or(spec.get("externalNetworkId"))?.as_str(),
    flavor_variable: WORKER_FLAVOR,
    disk_variable: WORKER_ROOT_DISK,
    size_in: |spec| {
        let flavor = spec.get("flavor")?.as_str().filter(|flavor| !flavor.is_empty())?;
        Some((flavor.into(), spec.pointer("/rootVolume/diskSize").and_then(Value::as_u64)))
    },
};
