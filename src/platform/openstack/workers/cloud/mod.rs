//! Looks for what a [`Worker`] names, with GETs. CAPO would leave the Machine Pending for each of these,
//! and tell only its log.
//!
//! Networks, subnets and the server group become ids on the way.

#[cfg(feature = "tenant")]
pub mod tenant;

use serde::Deserialize;

use super::{Criterion, Port, Reference, Switch, Worker, distinct};
use crate::{
    platform::{
        Inputs,
        openstack::{
            Connection, NEUTRON, Session,
            service::{self, ListError, NOVA, Service, ServiceType},
        },
    },
    report::{
        diagnostics::Diagnostics,
        problem::{Problem, Reason},
    },
    text::{message, shell},
};

const GLANCE: ServiceType = ServiceType { name: "Glance", in_catalog: &["image"], version: "/v2" };
const CINDER: ServiceType =
    ServiceType { name: "Cinder", in_catalog: &["block-storage", "volumev3"], version: "/v3" };
const NAMES_SHOWN: usize = 12;

/// Whatever is listed. Each list fills the fields that it has.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Item {
    id: String,
    #[serde(alias = "zoneName")]
    name: Option<String>,
    /// Of an extension.
    alias: String,
    /// Of a subnet.
    network_id: String,
    /// Of a network.
    project_id: String,
    port_security_enabled: Option<bool>,
    /// Of an image.
    status: String,
    #[serde(rename = "zoneState")]
    zone_state: Option<ZoneState>,
    /// Nova wraps each key pair once more.
    keypair: Option<Box<Item>>,
}

#[derive(Clone, Deserialize)]
struct ZoneState {
    available: bool,
}

/// Returns everything that is missing or ambiguous, a sentence each. A call that fails is an error.
pub async fn check(
    inputs: &Inputs,
    worker: &mut Worker,
    diagnostics: &mut Diagnostics,
) -> Result<Vec<String>, Problem> {
    let connection = Connection::new(inputs, diagnostics)?;
    let session = connection.log_in().await?;
    let mut checker = Checker { connection: &connection, session: &session, diagnostics, faults: Vec::new() };
    checker.worker(worker).await?;
    Ok(distinct(checker.faults))
}

/// What [`check`] would have looked for.
pub fn unchecked(worker: &Worker) -> Vec<&'static str> {
    let server = &worker.server;
    let any_port = |has: fn(&Port) -> bool| server.ports.iter().any(has);
    let all = [
        (true, "the flavor"),
        (true, "the image"),
        (worker.zone.is_some(), "the zone"),
        (server.group.is_some(), "the server group"),
        (server.key_name.is_some(), "the key pair"),
        (worker.volumes().next().is_some(), "the volumes' types and zones"),
        (true, "the networks and subnets"),
        (any_port(|port| !port.security_groups.is_empty()), "the security groups"),
        (uses_trunks(worker), "trunk support"),
    ];
    all.into_iter().filter_map(|(applies, what)| applies.then_some(what)).collect()
}

struct Checker<'a> {
    connection: &'a Connection,
    session: &'a Session<'a>,
    diagnostics: &'a mut Diagnostics,
    faults: Vec<String>,
}

impl<'a> Checker<'a> {
    fn service(&mut self, kind: &ServiceType) -> Result<Service<'a>, Problem> {
        self.connection.service(kind, self.session, self.diagnostics)
    }

    async fn worker(&mut self, worker: &mut Worker) -> Result<(), Problem> {
        self.compute(worker).await?;
        self.image(&worker.server.image).await?;
        self.volumes(worker).await?;
        self.networking(worker).await
    }

    async fn compute(&mut self, worker: &mut Worker) -> Result<(), Problem> {
        let nova = self.service(&NOVA)?;
        let server = &mut worker.server;
        let flavors = list(&nova, "flavors", "flavors", &[]).await?;
        self.one_named("flavor", &server.flavor, &flavors);
        if let Some(zone) = &worker.zone {
            // An administrator may name a host after the zone.
            let name = zone.split(':').next().unwrap_or(zone);
            self.one_named("availability zone", name, &zones(&nova).await?);
        }
        if let Some(name) = &server.key_name {
            let pairs = list(&nova, "os-keypairs", "keypairs", &[]).await?;
            let pairs: Vec<_> = pairs.into_iter().filter_map(|pair| Some(*pair.keypair?)).collect();
            self.one_named("key pair", name, &pairs);
        }
        if let Some(group) = &mut server.group {
            let mut found = list(&nova, "os-server-groups", "server_groups", &[]).await?;
            found.retain(|item| fits(item, group));
            if let (Reference::Filter(filter), []) = (&*group, found.as_slice()) {
                self.faults.push(format!(
                    "There is no server group {group}. The Machine API would create it, and CAPO does not. Run \
                     `openstack --os-compute-api-version 2.15 server group create --policy soft-anti-affinity -- {}`.",
                    shell::quote(&message::list(filter.values()))
                ));
            } else {
                self.resolve("server group", group, &found);
            }
        }
        Ok(())
    }

    async fn image(&mut self, name: &str) -> Result<(), Problem> {
        let glance = self.service(&GLANCE)?;
        let images = list(&glance, "images", "images", &[("name", name)]).await?;
        if let Some(image) = self.one_named("image", name, &images).filter(|image| image.status != "active") {
            self.faults
                .push(format!("The image {name} is {}, and no server can boot from it.", image.status));
        }
        Ok(())
    }

    async fn volumes(&mut self, worker: &Worker) -> Result<(), Problem> {
        if worker.volumes().next().is_none() {
            return Ok(());
        }
        let cinder = self.service(&CINDER)?;
        let types = list(&cinder, "types", "volume_types", &[]).await?;
        let zones = zones(&cinder).await?;
        for volume in worker.volumes() {
            if let Some(name) =
                volume.r#type.as_ref().filter(|&name| types.iter().all(|known| known.id != *name))
            {
                self.one_named("volume type", name, &types);
            }
            if let Some(zone) = &volume.zone {
                self.one_named("volume zone", zone, &zones);
            } else if let Some(zone) = worker
                .zone
                .as_ref()
                .filter(|&zone| zones.iter().all(|known| known.name.as_ref() != Some(zone)))
            {
                self.diagnostics.warn(format!(
                    "A volume goes into the server's zone {zone}, which Cinder lacks. That works only where Cinder \
                     falls back to its default zone."
                ));
            }
        }
        Ok(())
    }

    async fn networking(&mut self, worker: &mut Worker) -> Result<(), Problem> {
        let neutron = self.service(&NEUTRON)?;
        if uses_trunks(worker) {
            let extensions = list(&neutron, "extensions", "extensions", &[]).await?;
            if extensions.iter().any(|extension| extension.alias == "trunk") {
                self.diagnostics.evidence("trunks: Neutron has the extension");
            } else {
                self.faults
                    .push("The source asks for trunks, and Neutron does not have that extension.".into());
            }
        }
        let mut checked = Vec::new();
        for port in &mut worker.server.ports {
            self.port(&neutron, port).await?;
            self.port_security(&neutron, port).await?;
            for group in &port.security_groups {
                if !checked.contains(group) {
                    checked.push(group.clone());
                    self.security_group(&neutron, group).await?;
                }
            }
        }
        Ok(())
    }

    /// A port that names only a subnet would get the cluster's network from CAPO, so it gets the subnet's here.
    async fn port(&mut self, neutron: &Service<'_>, port: &mut Port) -> Result<(), Problem> {
        let mut network_id = None;
        if let Some(network) = &mut port.network {
            let found = find(neutron, "networks", "networks", network, None).await?;
            let Some(found) = self.resolve("network", network, &found) else { return Ok(()) };
            network_id = Some(found.id.clone());
        }
        for fixed in &mut port.fixed_ips {
            let within = network_id.as_deref().map(|id| ("network_id", id));
            let mut found = find(neutron, "subnets", "subnets", &fixed.subnet, within).await?;
            found.retain(|subnet| network_id.as_ref().is_none_or(|id| subnet.network_id == *id));
            let is_missing_there = network_id.as_ref().filter(|_| found.is_empty());
            let noun = is_missing_there.map_or("subnet".into(), |id| format!("subnet of network {id}"));
            if let Some(subnet) = self.resolve(&noun, &mut fixed.subnet, &found)
                && network_id.is_none()
            {
                self.diagnostics
                    .evidence(format!("network {}: that of subnet {}", subnet.network_id, subnet.id));
                network_id = Some(subnet.network_id.clone());
            }
        }
        port.network = network_id.map(Reference::Id);
        Ok(())
    }

    /// What a network lets a port have.
    async fn port_security(&mut self, neutron: &Service<'_>, port: &Port) -> Result<(), Problem> {
        let has_pairs = !port.address_pairs.is_empty();
        let Some(reference @ Reference::Id(id)) = &port.network else { return Ok(()) };
        if !has_pairs && port.security_groups.is_empty() {
            return Ok(());
        }
        let Some(network) = find(neutron, "networks", "networks", reference, None).await?.pop() else {
            return Ok(());
        };
        let origin = &port.origin;
        if network.port_security_enabled == Some(false) && port.security.is_none() {
            self.faults.push(format!(
                "Network {id} has port security off, so Neutron would refuse the security groups or address \
                 pairs of {origin}. Set portSecurity for that network or port."
            ));
        }
        // Not a fault, since the cloud's policy cannot be read.
        if has_pairs && network.project_id != self.session.project_id {
            self.diagnostics.warn(format!(
                "Network {id} is another project's, and Neutron's default policy lets only its owner set the \
                 allowed address pairs of {origin}."
            ));
        }
        Ok(())
    }

    /// Both providers look in the credentials' project, and take every group that a filter matches.
    async fn security_group(&mut self, neutron: &Service<'_>, group: &Reference) -> Result<(), Problem> {
        let (is_by_name, project) = match group {
            Reference::Id(_) => (false, None),
            Reference::Filter(filter) => {
                let own = ("project_id", self.session.project_id.as_str());
                (
                    filter.contains_key(&Criterion::Name),
                    (!filter.contains_key(&Criterion::Project)).then_some(own),
                )
            }
        };
        let found = find(neutron, "security-groups", "security_groups", group, project).await?;
        if found.len() > 1 && !is_by_name {
            self.diagnostics.evidence(format!("security groups {}: those {group}", ids(&found)));
        } else {
            self.only("security group", group, &found, &[]);
        }
        Ok(())
    }

    fn one_named<'i>(&mut self, noun: &str, name: &str, all: &'i [Item]) -> Option<&'i Item> {
        let wanted = Reference::by_name(name.into());
        let found: Vec<_> = all.iter().filter(|item| fits(item, &wanted)).cloned().collect();
        self.only(noun, &wanted, &found, all)?;
        all.iter().find(|item| fits(item, &wanted))
    }

    /// Makes `reference` the id of the only one found.
    fn resolve<'i>(&mut self, noun: &str, reference: &mut Reference, found: &'i [Item]) -> Option<&'i Item> {
        let item = self.only(noun, reference, found, &[])?;
        *reference = Reference::Id(item.id.clone());
        Some(item)
    }

    fn only<'i>(
        &mut self,
        noun: &str,
        wanted: &Reference,
        found: &'i [Item],
        offered: &[Item],
    ) -> Option<&'i Item> {
        match found {
            [item] => {
                let identity =
                    if item.id.is_empty() { item.name.as_deref().unwrap_or_default() } else { &item.id };
                self.diagnostics.evidence(format!("{noun} {identity}: the only one {wanted}"));
                return Some(item);
            }
            [] if offered.is_empty() => self.faults.push(format!("There is no {noun} {wanted}.")),
            [] => {
                let names =
                    message::list(offered.iter().take(NAMES_SHOWN).filter_map(|item| item.name.as_ref()));
                let among = if offered.len() > NAMES_SHOWN { ", among others" } else { "" };
                self.faults.push(format!("There is no {noun} {wanted}. The cloud has {names}{among}."));
            }
            _ => self
                .faults
                .push(format!("There is more than one {noun} {wanted}: {}. Name just one.", ids(found))),
        }
        None
    }
}

fn uses_trunks(worker: &Worker) -> bool {
    let mut ports = worker.server.ports.iter();
    ports.any(|port| port.trunk.map_or(worker.server.trunk, |own| own == Switch::On))
}

fn ids(items: &[Item]) -> String {
    message::list(items.iter().take(NAMES_SHOWN).map(|item| &item.id))
}

/// As far as the item's id and name can tell. The rest of a filter is the server's to apply.
fn fits(item: &Item, reference: &Reference) -> bool {
    match reference {
        Reference::Id(id) => item.id == *id,
        Reference::Filter(filter) => {
            filter.get(&Criterion::Name).is_none_or(|name| item.name.as_ref() == Some(name))
        }
    }
}

async fn zones(service: &Service<'_>) -> Result<Vec<Item>, Problem> {
    let mut zones = list(service, "os-availability-zone", "availabilityZoneInfo", &[]).await?;
    zones.retain(|zone| zone.zone_state.as_ref().is_none_or(|state| state.available));
    Ok(zones)
}

async fn find(
    neutron: &Service<'_>,
    path: &str,
    key: &str,
    reference: &Reference,
    within: Option<(&str, &str)>,
) -> Result<Vec<Item>, Problem> {
    let mut query: Vec<_> = match reference {
        Reference::Id(id) => vec![("id", id.as_str())],
        Reference::Filter(filter) => {
            filter.iter().map(|(key, value)| (key.spelling().neutron, value.as_str())).collect()
        }
    };
    query.extend(within);
    let mut found = list(neutron, path, key, &query).await?;
    found.retain(|item| fits(item, reference));
    Ok(found)
}

async fn list(
    service: &Service<'_>,
    path: &str,
    key: &str,
    query: &[(&str, &str)],
) -> Result<Vec<Item>, Problem> {
    let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish();
    service::list(service, key, &[format!("{path}?{query}")]).await.map_err(|error| match error {
        ListError::Refused(reply) if matches!(reply.status.as_u16(), 401 | 403) => Reason::CloudAccessDenied
            .because(format!("{} answered {}. The credentials may not list that.", reply.from, reply.status)),
        ListError::Refused(reply) => reply.unexpected(),
        ListError::Failed(problem) => problem,
    })
}
