//! Workers on OpenStack, in a network of their own, under a hosted control plane.

use serde_json::json;

use crate::{
    api::providers::{OPENSTACK_CLUSTER_TEMPLATE, OPENSTACK_MACHINE_TEMPLATE, openstack::Version},
    class::{
        Blueprint, Installed,
        blueprint::{PATCHED, Role, Source, Template},
        health::HealthCheck,
        kamaji,
        kubeadm::Node,
        schema::{address, formatted, integer, list, string},
    },
    error::Error,
};

pub const SECRET_NAME: &str = "secret_name";
pub const CLOUD_NAME: &str = "cloud_name";
pub const NODE_CIDR: &str = "node_cidr";
pub const EXTERNAL_ID: &str = "external_id";
pub const WORKER_FLAVOR: &str = "worker_flavor";
pub const WORKER_ROOT_DISK: &str = "worker_root_disk";
const SECURITY_GROUPS: &str = "openstack_security_groups";

const NODE: Node = Node {
    name: "{{ local_hostname }}",
    kubelet_flags: &[("cloud-provider", "external"), ("provider-id", "openstack:///{{ instance_id }}")],
};

pub fn with_kamaji(installed: &Installed) -> Result<Blueprint, Error> {
    let mut class = Blueprint::default();
    let control_plane = kamaji::control_plane(&mut class, installed, true)?;
    class.add(Role::ControlPlane, control_plane);
    declare(&mut class);
    class.health_check = Some(HealthCheck::VIRTUAL);
    class.add(Role::Infrastructure, cluster(installed)?);
    class.add(Role::WorkerBootstrap, NODE.worker(installed)?);
    class.add(Role::WorkerMachine, machine(installed)?);
    Ok(class)
}

fn declare(class: &mut Blueprint) {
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
            "dns_nameservers",
            list(address()).about("The IP addresses of the nodes' name servers. The cloud's if unset."),
        ),
        (WORKER_FLAVOR, string().about("The name of the workers' flavor.").or("SCS-2V-4-20")),
        (
            "worker_image",
            string().about(
                "The name of the workers' image. If unset, ubuntu-capi-image- and the Kubernetes version.",
            ),
        ),
        (
            WORKER_ROOT_DISK,
            integer(0, None).about("Boots from a volume of this many GiB. 0 or unset: the flavor's disk."),
        ),
        ("worker_server_group_id", formatted("uuid").about("The id of the workers' server group.")),
        ("ssh_key", string().about("The name of a Nova key pair.")),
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
        .if_set("managedSubnets/0/dnsNameservers", "dns_nameservers")
        .if_set("externalNetwork/id", EXTERNAL_ID)
        .patch(
            Some(SECURITY_GROUPS),
            "managedSecurityGroups/allowAllInClusterTraffic",
            Source::Fixed(json!(false)),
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
    let image = Source::Prefixed("ubuntu-capi-image-", "builtin.machineDeployment.version");
    Ok(Template::new(kind, json!({"flavor": flavor, "image": by_name}))
        .always(path, WORKER_FLAVOR)
        .patch(None, "image/filter/name", image)
        .if_set("image/filter/name", "worker_image")
        .if_set("rootVolume/sizeGiB", WORKER_ROOT_DISK)
        .if_set("serverGroup/id", "worker_server_group_id")
        .if_set("sshKeyName", "ssh_key")
        .patch(Some(SECURITY_GROUPS), "securityGroups", Source::NameFilters(SECURITY_GROUPS)))
}
