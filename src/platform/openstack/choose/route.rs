//! The router that holds a chosen subnet's gateway address, and its external network.
//!
//! Only ids that the credentials can read are returned, because CAPO fetches each on every pass.

use std::collections::BTreeSet;

use super::{Basis, NAME_A_NETWORK, not_offered};
use crate::{
    platform::{
        Choice,
        openstack::neutron::{Listed, Port, ROUTER_INTERFACES, Router, Subnet},
    },
    report::{
        diagnostics::Diagnostics,
        problem::{Problem, Reason},
    },
};

/// What was fetched about routers.
pub struct Routing {
    pub interfaces: Listed<Port>,
    pub routers: Listed<Router>,
    pub external_networks: Listed<String>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Route {
    pub router: Option<String>,
    pub external_network: Option<String>,
}

/// A router's port with a subnet's gateway address.
pub struct Gateway<'a> {
    subnet: &'a Subnet,
    port: &'a Port,
    pub router_id: &'a str,
    pub router: Option<&'a Router>,
}

impl Routing {
    /// In the order of `subnets`.
    pub fn gateways<'a>(&'a self, subnets: &'a [Subnet]) -> Vec<Gateway<'a>> {
        let gateway = |subnet: &'a Subnet| {
            let port = self.interfaces.items.iter().find(|port| is_gateway(port, subnet))?;
            let router = self.routers.items.iter().find(|router| router.id == port.device_id);
            Some(Gateway { subnet, port, router_id: &port.device_id, router })
        };
        subnets.iter().filter_map(gateway).collect()
    }

    pub fn choose(
        &self,
        subnets: &[Subnet],
        project_id: &str,
        choice: &Choice,
        diagnostics: &mut Diagnostics,
    ) -> Result<(Route, Basis), Problem> {
        let gateways = self.gateways(subnets);
        for gateway in gateways.iter().filter(|gateway| gateway.router.is_none()) {
            self.account_for_unlisted(gateway, project_id, choice, diagnostics)?;
        }
        let mut readable = gateways.iter().filter(|gateway| gateway.router.is_some());
        let leading_out = readable.clone().find(|gateway| self.external_network(gateway).is_some());
        let mut route = match leading_out.or_else(|| readable.next()) {
            Some(gateway) => self.through(gateway, diagnostics),
            None => self.without_a_router(diagnostics),
        };
        if let Some(named) = &choice.external_network {
            if !self.external_networks.items.contains(named) {
                let offered: BTreeSet<_> = self.external_networks.items.iter().collect();
                return Err(not_offered("--external-network", named, offered));
            }
            diagnostics.evidence(format!("external network {named}: named by --external-network"));
            route.external_network = Some(named.clone());
        }
        // The second subnet's router counts only because the first has none that leads out.
        let is_primary =
            |gateway: &Gateway<'_>| subnets.first().is_some_and(|first| first.id == gateway.subnet.id);
        Ok((route, if leading_out.is_some_and(is_primary) { Basis::Presence } else { Basis::Absence }))
    }

    fn external_network<'a>(&self, gateway: &Gateway<'a>) -> Option<&'a str> {
        let id = gateway.router?.external_network()?;
        self.external_networks.items.iter().any(|listed| listed == id).then_some(id)
    }

    fn through(&self, gateway: &Gateway<'_>, diagnostics: &mut Diagnostics) -> Route {
        let Gateway { subnet, port, router_id, router } = gateway;
        diagnostics.evidence(format!(
            "router {router_id}: its port {} is the gateway of subnet {}",
            port.id, subnet.id
        ));
        let external_network = self.external_network(gateway);
        match router.and_then(Router::external_network) {
            None => diagnostics.evidence(format!("no external network: router {router_id} has no gateway")),
            Some(id) if external_network.is_some() => {
                diagnostics.evidence(format!("external network {id}: the gateway of router {router_id}"));
            }
            Some(id) => {
                let why = if self.external_networks.is_hidden {
                    "Neutron refuses to list networks"
                } else {
                    "these credentials cannot read it"
                };
                diagnostics
                    .evidence(format!("no external network: router {router_id} leads to {id}, but {why}"));
                diagnostics.warn(format!(
                    "The external network {id} of router {router_id} is left out, because {why}."
                ));
            }
        }
        Route { router: Some((*router_id).into()), external_network: external_network.map(Into::into) }
    }

    fn without_a_router(&self, diagnostics: &mut Diagnostics) -> Route {
        let why = if self.interfaces.is_hidden {
            diagnostics
                .warn("Neutron refuses to list the ports of routers, so a router that exists is left out.");
            "Neutron refuses to list the ports of routers"
        } else if self.routers.is_hidden {
            diagnostics.warn("Neutron refuses to list routers, so a router that exists is left out.");
            "Neutron refuses to list routers"
        } else {
            "no readable router holds a subnet's gateway address"
        };
        diagnostics.evidence(format!("no router and no external network: {why}"));
        Route::default()
    }

    /// Another project's router is never listed. Our own must be, unless the whole list is refused.
    fn account_for_unlisted(
        &self,
        gateway: &Gateway<'_>,
        project_id: &str,
        choice: &Choice,
        diagnostics: &mut Diagnostics,
    ) -> Result<(), Problem> {
        let Gateway { subnet, port, router_id, .. } = gateway;
        if self.routers.is_hidden || port.project_id.as_deref() != Some(project_id) {
            diagnostics.evidence(format!("skipped router {router_id}: these credentials cannot read it"));
            return Ok(());
        }
        let disagreement = format!(
            "Neutron shows this project's router {router_id} as the gateway of subnet {}, but does not list it.",
            subnet.id
        );
        if choice.names_a_network() {
            diagnostics.warn(format!("{disagreement} It is left out."));
            return Ok(());
        }
        Err(Reason::CloudRepliesDisagree.settled_by(
            format!("{disagreement} Check Neutron. If its policy hides routers, go without one:"),
            NAME_A_NETWORK,
        ))
    }
}

pub fn is_gateway(port: &Port, subnet: &Subnet) -> bool {
    let mut on_subnet = port.fixed_ips.iter().filter(|fixed| fixed.subnet_id == subnet.id);
    ROUTER_INTERFACES.contains(&port.device_owner.as_str())
        && on_subnet.any(|fixed| Some(fixed.ip_address) == subnet.gateway_ip)
}
