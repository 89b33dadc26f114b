//! What `tenant/` may ask of a cloud: the same look-ups, with a tenant's own credentials.

use super::{CINDER, Checker, list, zones};
pub use crate::platform::openstack::{PLATFORM, clouds::names_in as clouds_in};
use crate::{
    platform::{
        Identity, Inputs,
        openstack::{
            Connection, NEUTRON,
            workers::{Port, Reference, Server, Volume, Worker, distinct},
        },
    },
    report::{diagnostics::Diagnostics, problem::Problem},
};

pub struct Request {
    pub identity: Identity,
    pub servers: Vec<ServerNeeds>,
    pub lists_external_networks: bool,
    pub lists_volume_zones: bool,
}

/// What must exist for a server to boot, but for its network.
pub struct ServerNeeds {
    pub flavor: String,
    pub image: String,
    pub key_name: Option<String>,
    pub server_group_id: Option<String>,
    pub security_groups: Vec<String>,
    pub zone: Option<String>,
    /// The GiB of a root volume that goes into the server's zone.
    pub disk_in_zone: Option<u32>,
}

/// A list that was not asked for is empty.
#[derive(Default)]
pub struct Inventory {
    /// Everything that the servers name and that is missing or ambiguous, a sentence each.
    pub faults: Vec<String>,
    pub external_networks: Vec<Network>,
    pub volume_zones: Vec<String>,
}

pub struct Network {
    pub id: String,
    pub name: String,
}

pub async fn look_up(request: Request, diagnostics: &mut Diagnostics) -> Result<Inventory, Problem> {
    let inputs = Inputs { identity: Some(request.identity), ..Inputs::default() };
    let connection = Connection::new(&inputs, diagnostics)?;
    let session = connection.log_in().await?;
    let mut checker = Checker { connection: &connection, session: &session, diagnostics, faults: Vec::new() };
    for needs in request.servers {
        checker.worker(&mut needs.into_worker()).await?;
    }
    let mut inventory = Inventory::default();
    if request.lists_external_networks {
        let neutron = checker.service(&NEUTRON)?;
        for item in list(&neutron, "networks", "networks", &[("router:external", "true")]).await? {
            inventory.external_networks.push(Network { id: item.id, name: item.name.unwrap_or_default() });
        }
    }
    if request.lists_volume_zones {
        let cinder = checker.service(&CINDER)?;
        inventory.volume_zones.extend(zones(&cinder).await?.into_iter().filter_map(|zone| zone.name));
    }
    Ok(Inventory { faults: distinct(checker.faults), ..inventory })
}

impl ServerNeeds {
    fn into_worker(self) -> Worker {
        let security_groups = self.security_groups.into_iter().map(Reference::by_name).collect();
        let server = Server {
            flavor: self.flavor,
            image: self.image,
            key_name: self.key_name,
            group: self.server_group_id.map(Reference::Id),
            root_volume: self.disk_in_zone.map(|size| (size, Volume { r#type: None, zone: None })),
            ports: vec![Port { security_groups, ..Port::default() }],
            ..Server::default()
        };
        Worker { server, zone: self.zone }
    }
}
