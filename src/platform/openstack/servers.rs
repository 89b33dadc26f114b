//! The control plane's Nova servers: those of its Nodes and of its Machines together.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    net::IpAddr,
};

use crate::{
    platform::{Host, Inputs},
    report::{
        diagnostics::Diagnostics,
        problem::{Problem, Reason},
    },
};

/// With this many Nodes, a control plane is whole.
const USUAL_SIZE: usize = 3;

#[derive(Clone, Debug, PartialEq)]
pub struct Server {
    /// "Machine master-0", for people. No two servers have the same.
    pub source: String,
    /// A UUID, or `None` until there is a providerID.
    pub id: Option<String>,
    pub region: String,
    pub internal_ips: Vec<IpAddr>,
    /// A Machine with no Node, beside a whole control plane. It is stale or new, so nothing waits for it.
    pub is_leftover: bool,
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.id {
            Some(id) => write!(f, "{} (server {id})", self.source),
            None => write!(f, "{} (no providerID)", self.source),
        }
    }
}

impl Server {
    fn new(kind: &str, host: &Host, diagnostics: &mut Diagnostics) -> Self {
        let source = format!("{kind} {}", host.name);
        let mut server = Self {
            source,
            id: None,
            region: String::new(),
            internal_ips: host.internal_ips.clone(),
            is_leftover: false,
        };
        if let Some((region, id)) = parse(&host.provider_id) {
            server.id = Some(id);
            server.region = region.into();
        } else {
            diagnostics.evidence(format!(
                "skipped {}: its providerID {:?} names no server",
                server.source, host.provider_id
            ));
        }
        server
    }
}

/// A Machine and a Node are one server if their ids match or, while one has no id, their names.
pub fn find(inputs: &Inputs, diagnostics: &mut Diagnostics) -> Result<Vec<Server>, Problem> {
    let mut by_name: BTreeMap<_, _> =
        inputs.nodes.iter().map(|node| (&node.name, Server::new("Node", node, diagnostics))).collect();
    let mut known_ids: BTreeSet<_> = by_name.values().filter_map(|node| node.id.clone()).collect();
    let has_all_nodes = by_name.len() >= inputs.machines.len().min(USUAL_SIZE);

    let mut servers = Vec::new();
    for host in &inputs.machines {
        let machine = Server::new("Machine", host, diagnostics);
        if machine.id.clone().is_some_and(|id| !known_ids.insert(id)) {
            continue;
        }
        match by_name.get_mut(&host.name) {
            Some(node) if node.id.is_none() => {
                node.id = machine.id;
                node.region = machine.region;
            }
            Some(_) if machine.id.is_none() => {}
            _ => servers.push(Server { is_leftover: has_all_nodes, ..machine }),
        }
    }
    servers.extend(by_name.into_values());
    if known_ids.is_empty() && !inputs.choice.names_a_network() {
        return Err(Reason::NoControlPlaneServers.because(
            "No control-plane Machine or Node has a providerID of the form openstack:///<server id>. Check the \
             Machine API and the cloud controller manager.",
        ));
    }
    Ok(servers)
}

pub fn check_region(servers: &[Server], region: &str, diagnostics: &mut Diagnostics) {
    for server in servers.iter().filter(|server| !server.region.is_empty() && server.region != region) {
        diagnostics.warn(format!(
            "{} is in region {:?}, but clouds.yaml leads to region {region:?}.",
            server.source, server.region
        ));
    }
}

/// `openstack:///<id>` or `openstack://<region>/<id>`.
pub fn parse(provider_id: &str) -> Option<(&str, String)> {
    let (region, id) = provider_id.trim().strip_prefix("openstack://")?.split_once('/')?;
    let is_uuid = id.split('-').map(str::len).eq([8, 4, 4, 4, 12])
        && id.chars().all(|c| c == '-' || c.is_ascii_hexdigit());
    is_uuid.then(|| (region, id.to_lowercase()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_provider_id_forms_count_and_nothing_else_does() {
        let id = "0a1b2c3d-0000-4000-8000-00000000000f";
        assert_eq!(parse(&format!("openstack:///{id}")), Some(("", id.into())));
        assert_eq!(
            parse(&format!("openstack://RegionOne/{}", id.to_uppercase())),
            Some(("RegionOne", id.into()))
        );
        for bad in [
            "",
            "openstack://",
            "openstack:///",
            "openstack:///master-0",
            "openstack://ID",
            "aws:///ID",
            "openstack:///ID&x=y",
        ] {
            assert_eq!(parse(&bad.replace("ID", id)), None, "{bad}");
        }
    }
}
