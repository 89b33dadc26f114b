//! Asks Neutron for what [`choose`] needs. The usual layout rests on presence alone, and takes five lists in
//! two rounds.

use std::collections::{BTreeMap, BTreeSet};

use ipnet::IpNet;
use tokio::join;

use super::{
    choose::{
        Chosen, Fetched, Nic, Undecided, choose,
        route::{self, Route, Routing},
    },
    first_nic::FirstNic,
    hints::Hints,
    looks::{Basis, Question},
    neutron::{Labels, Listed, Neutron, Port, Router},
    servers::Server,
    service::Get,
};
use crate::{
    report::{
        diagnostics::Diagnostics,
        problem::{Problem, Reason},
    },
    text::message,
};

#[derive(Clone, Debug, PartialEq)]
pub struct Layout {
    pub network: String,
    /// One for each IP family, the primary first.
    pub subnets: Vec<String>,
    /// Of those subnets, by id.
    pub ranges: BTreeMap<String, IpNet>,
    pub route: Route,
    /// Every external network that the credentials see.
    pub external_networks: BTreeSet<String>,
}

pub struct Discovery<'a, S> {
    pub neutron: Neutron<'a, S>,
    pub servers: &'a [Server],
    pub hints: &'a Hints,
}

/// The servers' side of a look.
struct Attached {
    fetched: Fetched,
    interfaces: Listed<Port>,
}

impl<S: Get> Question for Discovery<'_, S> {
    const ASKS: &'static str = "Neutron";
    type Output = Layout;

    async fn ask(&self, diagnostics: &mut Diagnostics) -> Result<(Layout, Basis), Problem> {
        self.locate(diagnostics).await.map_err(|undecided| undecided.problem)
    }
}

impl<S: Get> Discovery<'_, S> {
    /// One look.
    pub async fn locate(&self, diagnostics: &mut Diagnostics) -> Result<(Layout, Basis), Undecided> {
        let neutron = &self.neutron;
        // The router is nearly always the project's own, so asking for those early saves a round.
        let (attached, routers, external_networks) =
            join!(self.attached(), neutron.own_routers(), neutron.external_networks());
        // Errors count in this order and not as they arrive, so that a steady outage has one message.
        let Attached { mut fetched, interfaces } = attached?;
        let mut routing = Routing { interfaces, routers: routers?, external_networks: external_networks? };

        let chosen = self.network(&mut fetched, diagnostics).await?;
        if fetched.nics.iter().all(|nic| nic.port.network_id != chosen.network) {
            routing.interfaces = neutron.router_interfaces([chosen.network.as_str()].into()).await?;
        }
        self.follow_gateways(&chosen, &mut routing).await?;
        let (route, route_basis) =
            routing.choose(&chosen.subnets, neutron.project_id, &self.hints.choice, diagnostics)?;

        let layout = Layout {
            network: chosen.network,
            ranges: chosen.subnets.iter().map(|subnet| (subnet.id.clone(), subnet.cidr)).collect(),
            subnets: chosen.subnets.into_iter().map(|subnet| subnet.id).collect(),
            route,
            external_networks: routing.external_networks.items.into_iter().collect(),
        };
        Ok((layout, if chosen.basis == Basis::Presence { route_basis } else { Basis::Absence }))
    }

    async fn attached(&self) -> Result<Attached, Problem> {
        let nics = self.nics().await?;
        let addresses = nics.iter().flat_map(|nic| &nic.port.fixed_ips);
        let subnets = addresses.map(|fixed| fixed.subnet_id.as_str()).collect();
        let networks: BTreeSet<_> = nics.iter().map(|nic| nic.port.network_id.as_str()).collect();
        let (subnets, interfaces, network_labels) = join!(
            self.neutron.subnets(subnets),
            self.neutron.router_interfaces(networks.clone()),
            self.labels_for_the_first_nics(networks)
        );
        let (subnets, interfaces) = (subnets?, interfaces?);
        let routed = subnets
            .values()
            .filter(|subnet| interfaces.items.iter().any(|port| route::is_gateway(port, subnet)));
        let fetched = Fetched {
            project_id: self.neutron.project_id.into(),
            routed: routed.map(|subnet| subnet.id.clone()).collect(),
            network_labels: network_labels?,
            nics,
            subnets,
            ..Fetched::default()
        };
        Ok(Attached { fetched, interfaces })
    }

    async fn labels_for_the_first_nics(
        &self,
        networks: BTreeSet<&str>,
    ) -> Result<BTreeMap<String, Labels>, Problem> {
        let are_needed = self.hints.first_nics.iter().any(FirstNic::needs_the_networks_labels);
        if are_needed { self.neutron.network_labels(networks).await } else { Ok(BTreeMap::new()) }
    }

    /// A trunk's subports need not name the server, so they are fetched by id.
    async fn nics(&self) -> Result<Vec<Nic>, Problem> {
        let ids = self.servers.iter().filter_map(|server| server.id.as_deref()).collect();
        let mut ports = self.neutron.server_ports(ids).await?;
        let trunks = ports.values().filter_map(|port| port.trunk_details.as_ref());
        let ids = trunks.flat_map(|trunk| &trunk.sub_ports).map(|subport| subport.port_id.as_str()).collect();
        let mut subports = self.neutron.ports(ids).await?;
        ports.retain(|id, _| !subports.contains_key(id));

        let mut nics = Vec::new();
        for port in ports.into_values() {
            let server_id = port.device_id.clone();
            if let Some(trunk) = &port.trunk_details {
                for port in trunk.sub_ports.iter().filter_map(|subport| subports.remove(&subport.port_id)) {
                    nics.push(Nic {
                        server_id: server_id.clone(),
                        port,
                        trunk_id: Some(trunk.trunk_id.clone()),
                    });
                }
            }
            nics.push(Nic { server_id, port, trunk_id: None });
        }
        nics.retain(|nic| !nic.port.fixed_ips.is_empty());
        Ok(nics)
    }

    /// Looks beyond the servers' ports only if told to, or if the cluster contradicts them all.
    async fn network(
        &self,
        fetched: &mut Fetched,
        diagnostics: &mut Diagnostics,
    ) -> Result<Chosen, Undecided> {
        if self.hints.choice.names_a_network() {
            self.fetch_named(fetched).await?;
        }
        let mut chosen = choose(self.servers, fetched, self.hints, diagnostics);
        if is_contradicted(&chosen) && (self.hints.locates_the_nodes() || !self.hints.first_nics.is_empty()) {
            let (vip_ports, subnets) =
                join!(self.neutron.ports_with(&self.hints.vips), self.neutron.all_subnets());
            fetched.vip_ports = vip_ports?;
            fetched.subnets.extend(subnets?);
            fetched.has_all_subnets = true;
            let networks = fetched.subnets.values().map(|subnet| subnet.network_id.as_str()).collect();
            let labels = self.labels_for_the_first_nics(networks).await?;
            fetched.network_labels.extend(labels);
            chosen = choose(self.servers, fetched, self.hints, diagnostics);
        }
        if is_contradicted(&chosen) && fetched.nics.is_empty() {
            return Err(Reason::ServerPortsNotFound.because(format!(
                "Neutron in region {:?} shows no port with an address for {}. Check that the project and region \
                 are the cluster's in {}.",
                self.neutron.region,
                message::list(self.servers.iter().filter(|server| server.id.is_some())),
                self.hints.credentials.editable(),
            )).into());
        }
        let is_tie =
            chosen.as_ref().is_err_and(|undecided| undecided.problem.reason == Reason::AmbiguousNetwork);
        if is_tie || is_contradicted(&chosen) {
            let on_ports = fetched.nics.iter().map(|nic| nic.port.network_id.as_str());
            let ids = on_ports.chain(fetched.subnets.values().map(|subnet| subnet.network_id.as_str()));
            // These only help a person to choose, so a failure costs nothing else.
            let labels = self.neutron.network_labels(ids.collect()).await.unwrap_or_default();
            fetched.network_names =
                labels.into_iter().filter_map(|(id, labels)| Some((id, labels.name?))).collect();
            return choose(self.servers, fetched, self.hints, diagnostics);
        }
        chosen
    }

    async fn fetch_named(&self, fetched: &mut Fetched) -> Result<(), Problem> {
        let choice = &self.hints.choice;
        let named = self.neutron.subnets(choice.subnets.iter().map(String::as_str).collect()).await?;
        let networks =
            named.values().map(|subnet| subnet.network_id.as_str()).chain(choice.network.as_deref());
        fetched.subnets.extend(self.neutron.subnets_of(networks.collect()).await?);
        fetched.subnets.extend(named);
        Ok(())
    }

    /// Asks by id for each router and network that one reply names and another lacks.
    async fn follow_gateways(&self, chosen: &Chosen, routing: &mut Routing) -> Result<(), Problem> {
        let gateways = routing.gateways(&chosen.subnets);
        let unlisted = gateways.iter().filter(|gateway| gateway.router.is_none());
        let routers = self.neutron.routers(unlisted.map(|gateway| gateway.router_id).collect()).await?;
        routing.routers.extend(routers);

        let gateways = routing.gateways(&chosen.subnets);
        let mut unlisted: BTreeSet<_> =
            gateways.iter().filter_map(|gateway| gateway.router.and_then(Router::external_network)).collect();
        unlisted.retain(|id| !routing.external_networks.items.iter().any(|listed| listed == id));
        let networks = self.neutron.networks(unlisted).await?;
        routing.external_networks.extend(networks);
        Ok(())
    }
}

fn is_contradicted(chosen: &Result<Chosen, Undecided>) -> bool {
    chosen.as_ref().is_err_and(|undecided| undecided.problem.reason == Reason::NetworkContradicted)
}
