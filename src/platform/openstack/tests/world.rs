//! A cluster and its cloud in shorthand. Subnet "a/4" is on network "a".
//!
//! Servers 0, 1 and 2 have Machines. Server n is host 10 + n of each subnet that it is on.

use std::{collections::BTreeMap, net::IpAddr, sync::Mutex, time::Duration};

use ipnet::IpNet;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::neutron::{Call, FakeNeutron, Lists, Trouble};
use crate::{
    api::{
        config::{LoadBalancer, OpenStackStatus},
        openstack::Version,
    },
    platform::{
        Comparison, Host, Inputs,
        openstack::{
            compare::Inspection,
            discover::{Discovery, Layout},
            hints::Hints,
            looks,
            neutron::{Neutron, ROUTER_INTERFACES},
            servers,
            spec::Names,
        },
    },
    report::{
        diagnostics::{Diagnostic, Diagnostics},
        problem::Problem,
    },
};

pub const ALL: &[usize] = &[0, 1, 2];

#[derive(Clone)]
pub struct World {
    pub inputs: Inputs,
    pub lists: Lists,
    pub page_size: usize,
    pub slow: Option<&'static str>,
}

pub struct Outcome {
    pub result: Result<Layout, Problem>,
    pub diagnostics: Diagnostics,
    pub calls: Vec<Call>,
    pub took: Duration,
}

fn server_id(n: usize) -> String {
    format!("00000000-0000-4000-8000-{n:012}")
}

fn host(n: usize) -> Host {
    Host { name: format!("m{n}"), provider_id: format!("openstack:///{}", server_id(n)), ..Host::default() }
}

fn network_of(subnet: &str) -> &str {
    subnet.split('/').next().unwrap()
}

fn strings(items: &[&str]) -> Vec<String> {
    items.iter().map(|&item| item.into()).collect()
}

/// With OpenShift's own load balancer, and no Nodes.
pub fn world(vips: &[&str]) -> World {
    let mut inputs = Inputs { machines: ALL.iter().copied().map(host).collect(), ..Inputs::default() };
    inputs.infrastructure.api_server_internal_uri = "https://api-int.invalid:6443".into();
    let networks = vec![json!({"id": "ext", "router:external": true})];
    let lists = [("ports", vec![]), ("subnets", vec![]), ("routers", vec![]), ("networks", networks)].into();
    let mut world = World { inputs, lists, page_size: usize::MAX, slow: None };
    world.status().api_server_internal_ips = strings(vips);
    world
}

impl World {
    fn status(&mut self) -> &mut OpenStackStatus {
        self.inputs.infrastructure.platform_status.openstack.get_or_insert_default()
    }

    fn list(&mut self, kind: &str) -> &mut Vec<Value> {
        self.lists.get_mut(kind).unwrap()
    }

    fn address(&self, subnet: &str, host: usize) -> IpAddr {
        let subnet = self.lists["subnets"].iter().find(|listed| listed["id"] == subnet).unwrap();
        subnet["cidr"].as_str().unwrap().parse::<IpNet>().unwrap().hosts().nth(host).unwrap()
    }

    fn add_port(&mut self, device: &str, owner: &str, subnets: &[&str], host: usize) -> &mut Value {
        let fixed = |id: &&str| json!({"subnet_id": id, "ip_address": self.address(id, host)});
        let port = json!({
            "id": format!("{host}@{}", subnets[0]),
            "network_id": network_of(subnets[0]),
            "project_id": "ours",
            "device_id": device,
            "device_owner": owner,
            "fixed_ips": subnets.iter().map(fixed).collect::<Value>(),
        });
        self.list("ports").push_mut(port)
    }

    pub fn subnet(mut self, id: &str, cidr: &str) -> Self {
        let gateway = cidr.parse::<IpNet>().unwrap().hosts().next();
        let network = network_of(id);
        let subnet = json!({"id": id, "name": format!("name of {id}"), "tags": [format!("tag of {id}")], "network_id": network, "project_id": "ours", "cidr": cidr, "gateway_ip": gateway});
        self.list("subnets").push(subnet);
        self
    }

    fn add_server_port(&mut self, n: usize, subnets: &[&str], host: usize, pairs: &[&str]) {
        let port = self.add_port(&server_id(n), "compute:nova", subnets, host);
        port["allowed_address_pairs"] = pairs.iter().map(|ip| json!({"ip_address": ip})).collect();
    }

    pub fn ports(mut self, servers: &[usize], subnets: &[&str], pairs: &[&str]) -> Self {
        for &n in servers {
            self.add_server_port(n, subnets, 10 + n, pairs);
        }
        self
    }

    /// A port on every server, at other addresses than the usual ones.
    pub fn ports_from(mut self, first_host: usize, subnets: &[&str], pairs: &[&str]) -> Self {
        for &n in ALL {
            self.add_server_port(n, subnets, first_host + n, pairs);
        }
        self
    }

    fn port_of(&mut self, n: usize, network: &str) -> &mut Value {
        let is_it = |port: &&mut Value| port["device_id"] == server_id(n) && port["network_id"] == network;
        self.list("ports").iter_mut().find(is_it).unwrap()
    }

    /// A subnet with a port on every server.
    pub fn nic(self, id: &str, cidr: &str, pairs: &[&str]) -> Self {
        self.subnet(id, cidr).ports(ALL, &[id], pairs)
    }

    /// Makes the servers' ports on `network` subports of those on `parent`.
    pub fn trunk(mut self, parent: &str, network: &str) -> Self {
        for &n in ALL {
            let subport = self.port_of(n, network);
            subport["device_id"] = "".into();
            let trunk = json!({"trunk_id": format!("t{n}"), "sub_ports": [{"port_id": subport["id"]}]});
            self.port_of(n, parent)["trunk_details"] = trunk;
        }
        self
    }

    pub fn vip_port(mut self, subnet: &str) -> Self {
        let host = if self.address(subnet, 0).is_ipv4() { 4 } else { 5 };
        self.add_port("", "", &[subnet], host);
        self
    }

    pub fn router_as(
        mut self,
        owner: &str,
        host: usize,
        id: &str,
        subnet: &str,
        external: Option<&str>,
    ) -> Self {
        self.add_port(id, owner, &[subnet], host);
        let gateway = external.map(|id| json!({"network_id": id}));
        self.list("routers").push(json!({"id": id, "project_id": "ours", "external_gateway_info": gateway}));
        self
    }

    pub fn router(self, id: &str, subnet: &str, external: Option<&str>) -> Self {
        self.router_as(ROUTER_INTERFACES[0], 0, id, subnet, external)
    }

    pub fn network(mut self, id: &str, external: bool) -> Self {
        self.list("networks")
            .push(json!({"id": id, "name": format!("name of {id}"), "router:external": external}));
        self
    }

    /// Gives a subnet, or a router and its ports, to another project, which shares it.
    pub fn foreign(mut self, id: &str) -> Self {
        for item in
            self.lists.values_mut().flatten().filter(|item| item["id"] == id || item["device_id"] == id)
        {
            item["project_id"] = "theirs".into();
        }
        self
    }

    pub fn hide(mut self, id: &str) -> Self {
        self.lists.values_mut().for_each(|list| list.retain(|item| item["id"] != id));
        self
    }

    pub fn hide_ports(mut self, network: &str) -> Self {
        self.list("ports").retain(|port| port["network_id"] != network);
        self
    }

    pub fn own_balancer(mut self) -> Self {
        self.status().load_balancer = Some(LoadBalancer { r#type: "UserManaged".into() });
        self
    }

    pub fn machine_networks(mut self, ranges: &[&str]) -> Self {
        self.status().machine_networks = strings(ranges);
        self
    }

    /// With an InternalIP on each of `subnets`.
    pub fn node(mut self, n: usize, subnets: &[&str]) -> Self {
        let internal_ips = subnets.iter().map(|subnet| self.address(subnet, 10 + n)).collect();
        self.inputs.nodes.push(Host { internal_ips, ..host(n) });
        self
    }

    pub fn nodes(self, subnets: &[&str]) -> Self {
        ALL.iter().fold(self, |world, &n| world.node(n, subnets))
    }

    pub fn nodes_also_list(mut self, network: &str) -> Self {
        for &n in ALL {
            let address = self.port_of(n, network)["fixed_ips"][0]["ip_address"].as_str().unwrap().parse();
            self.inputs.nodes[n].internal_ips.push(address.unwrap());
        }
        self
    }

    pub fn machines(mut self, servers: &[usize]) -> Self {
        self.inputs.machines = servers.iter().copied().map(host).collect();
        self
    }

    /// In every Machine.
    pub fn provider_spec(mut self, spec: &Value) -> Self {
        self.inputs.machines.iter_mut().for_each(|machine| machine.provider_spec = spec.clone());
        self
    }

    pub fn first_nic(self, network: &str) -> Self {
        self.provider_spec(&json!({"networks": [{"uuid": network}, {"uuid": "second"}]}))
    }

    /// Only the first Machine has its providerID yet.
    pub fn installing(mut self) -> Self {
        self.inputs.machines.iter_mut().skip(1).for_each(|machine| machine.provider_id.clear());
        self
    }

    pub fn choose(mut self, network: Option<&str>, subnets: &[&str]) -> Self {
        self.inputs.choice.network = network.map(Into::into);
        self.inputs.choice.subnets = strings(subnets);
        self
    }

    /// Judges an existing spec. Returns the calls too.
    pub async fn compare(
        &self,
        spec: &Value,
        troubles: &[Trouble],
    ) -> (Result<Comparison, Problem>, Vec<Call>) {
        let Self { inputs, lists, page_size, slow } = self;
        let service =
            FakeNeutron { lists, page_size: *page_size, troubles, slow: *slow, calls: Mutex::default() };
        let diagnostics = &mut Diagnostics::default();
        let (hints, servers) =
            (&Hints::new(inputs, diagnostics).unwrap(), &servers::find(inputs, diagnostics));
        let neutron = Neutron { service: &service, project_id: "ours", region: "" };
        let inspection =
            Inspection { neutron, servers, hints, spec, version: Version::V1Beta1, release: inputs.release };
        let compared =
            inspection.compare(Names { infrastructure: "c", cloud: "openstack" }, diagnostics).await;
        (compared, service.calls.into_inner().unwrap())
    }

    /// Lists the network of every subnet, which discovery does not need.
    pub fn with_networks(mut self) -> Self {
        let mut networks = BTreeMap::<String, Vec<Value>>::new();
        for subnet in &self.lists["subnets"] {
            networks
                .entry(subnet["network_id"].as_str().unwrap().into())
                .or_default()
                .push(subnet["id"].clone());
        }
        for (id, subnets) in networks {
            self.list("networks").push(json!({"id": id, "name": format!("name of {id}"), "router:external": false, "subnets": subnets}));
        }
        self
    }

    pub async fn run(&self, troubles: &[Trouble]) -> Outcome {
        let Self { inputs, lists, page_size, slow } = self;
        let service =
            FakeNeutron { lists, page_size: *page_size, troubles, slow: *slow, calls: Mutex::default() };
        let mut diagnostics = Diagnostics::default();
        let began = Instant::now();
        let discovery = async {
            let hints = Hints::new(inputs, &mut diagnostics)?;
            let servers = servers::find(inputs, &mut diagnostics)?;
            let neutron = Neutron { service: &service, project_id: "ours", region: "" };
            looks::confirmed(&Discovery { neutron, servers: &servers, hints: &hints }, &mut diagnostics).await
        };
        let result = discovery.await;
        Outcome { result, diagnostics, calls: service.calls.into_inner().unwrap(), took: began.elapsed() }
    }
}

impl Outcome {
    /// "subnets router external", or the reason.
    pub fn answer(&self) -> String {
        match &self.result {
            Ok(Layout { network, subnets, route, .. }) => {
                assert!(subnets.iter().all(|subnet| network_of(subnet) == network));
                let routing = [&route.router, &route.external_network].map(|id| id.as_deref().unwrap_or("-"));
                format!("{} {}", subnets.join(","), routing.join(" "))
            }
            Err(problem) => problem.reason.to_string(),
        }
    }

    pub fn message(&self) -> &str {
        &self.result.as_ref().unwrap_err().message
    }

    pub fn has_evidence(&self, part: &str) -> bool {
        self.diagnostics
            .0
            .iter()
            .any(|note| matches!(note, Diagnostic::Evidence(text) if text.contains(part)))
    }

    pub fn warnings(&self) -> String {
        self.diagnostics.warnings().collect()
    }
}
