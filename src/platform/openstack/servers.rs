//! The control plane's Nova servers, from providerIDs.

use std::fmt;

use crate::{
    platform::{Host, Inputs, Notes},
    problem::{Problem, Reason},
};

#[derive(Clone, Debug, PartialEq)]
pub struct Server {
    /// "Machine master-0", for people.
    pub source: String,
    /// Always a UUID: to Neutron, an empty `device_id` matches every unattached port.
    pub id: String,
    pub region: String,
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (server {})", self.source, self.id)
    }
}

/// The Machines' servers and then the Nodes', leaving out a source that has none.
pub fn find(inputs: &Inputs, notes: &mut Notes) -> Result<Vec<Vec<Server>>, Problem> {
    let mut of = |kind: &str, hosts: &[Host]| -> Vec<Server> {
        let server = |host: &Host| {
            let source = format!("{kind} {}", host.name);
            let Some((region, id)) = parse(&host.provider_id) else {
                notes.evidence(format!(
                    "skipped {source}: its providerID {:?} names no server",
                    host.provider_id
                ));
                return None;
            };
            Some(Server { source, id, region: region.into() })
        };
        hosts.iter().filter_map(server).collect()
    };
    let mut sources = vec![of("Machine", &inputs.machines), of("Node", &inputs.nodes)];
    sources.retain(|servers| !servers.is_empty());
    if sources.is_empty() {
        return Err(Reason::NoControlPlaneServers.because(
            "No control-plane Machine or Node has a providerID of the form openstack:///<server id>. Check the \
             Machine API and the cloud controller manager.",
        ));
    }
    Ok(sources)
}

pub fn check_region(servers: &[Server], region: &str, notes: &mut Notes) {
    for server in servers.iter().filter(|server| !server.region.is_empty() && server.region != region) {
        notes.warn(format!(
            "{} is in region {:?}, but clouds.yaml leads to region {region:?}.",
            server.source, server.region
        ));
    }
}

/// `openstack:///<id>` or `openstack://<region>/<id>`.
fn parse(provider_id: &str) -> Option<(&str, String)> {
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
