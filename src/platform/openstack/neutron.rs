//! The five lists that we read from Neutron.
//!
//! Everything is a filtered list, never a GET by id, so "not there" is always a successful reply
//! that lacks the item. Filters are checked again by the caller, since Neutron ignores some.

use std::{collections::BTreeSet, net::IpAddr};

use http::StatusCode;
use ipnet::IpNet;
use serde::{Deserialize, de::DeserializeOwned};

use super::{
    servers::Server,
    service::{self, Get, ListError, ServiceType},
    transport::Reply,
};
use crate::problem::{Problem, Reason};

pub const NEUTRON: ServiceType = ServiceType { name: "Neutron", in_catalog: "network", version: "/v2.0" };
/// Legacy, HA and DVR. Other ports can hold the gateway's address without being a router.
pub const ROUTER_INTERFACES: [&str; 3] = [
    "network:router_interface",
    "network:ha_router_replicated_interface",
    "network:router_interface_distributed",
];
const PORT_FIELDS: &[&str] =
    &["id", "network_id", "device_id", "device_owner", "fixed_ips", "allowed_address_pairs"];

#[derive(Clone, Debug, Deserialize)]
pub struct Port {
    pub id: String,
    pub network_id: String,
    pub device_id: String,
    pub device_owner: String,
    pub fixed_ips: Vec<FixedIp>,
    pub allowed_address_pairs: Option<Vec<AddressPair>>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct FixedIp {
    pub subnet_id: String,
    pub ip_address: IpAddr,
}

#[derive(Clone, Debug, Deserialize)]
pub struct AddressPair {
    /// An address or a range.
    pub ip_address: String,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Subnet {
    pub id: String,
    pub cidr: IpNet,
    pub gateway_ip: Option<IpAddr>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Router {
    pub id: String,
    pub external_gateway_info: Option<Gateway>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Gateway {
    pub network_id: Option<String>,
}

#[derive(Deserialize)]
struct Network {
    id: String,
    #[serde(rename = "router:external", default)]
    external: bool,
}

/// Whether a cloud's policy may hide a whole list from us.
#[derive(Clone, Copy, PartialEq)]
enum Access {
    Required,
    Optional,
}

pub struct Neutron<'a, S> {
    pub service: &'a S,
    pub project_id: &'a str,
    pub region: &'a str,
}

impl<S: Get> Neutron<'_, S> {
    pub async fn server_ports(&self, servers: &[Server]) -> Result<Vec<Port>, Problem> {
        let filter = any_of("device_id", servers.iter().map(|server| server.id.as_str()));
        let mut ports: Vec<Port> = self.list("ports", PORT_FIELDS, &[filter], Access::Required).await?;
        ports.retain(|port| servers.iter().any(|server| server.id == port.device_id));
        Ok(ports)
    }

    pub async fn subnets(&self, ports: &[Port]) -> Result<Vec<Subnet>, Problem> {
        let filter =
            any_of("id", ports.iter().flat_map(|port| &port.fixed_ips).map(|ip| ip.subnet_id.as_str()));
        self.list("subnets", &["id", "cidr", "gateway_ip"], &[filter], Access::Required).await
    }

    pub async fn router_interfaces(&self, ports: &[Port]) -> Result<Vec<Port>, Problem> {
        let networks = any_of("network_id", ports.iter().map(|port| port.network_id.as_str()));
        let filters = [networks, any_of("device_owner", ROUTER_INTERFACES)];
        self.list("ports", PORT_FIELDS, &filters, Access::Optional).await
    }

    pub async fn own_routers(&self) -> Result<Vec<Router>, Problem> {
        self.routers(any_of("project_id", [self.project_id])).await
    }

    /// Those that the `interfaces` belong to, and that are not `known`.
    pub async fn other_routers(&self, interfaces: &[Port], known: &[Router]) -> Result<Vec<Router>, Problem> {
        let ids = interfaces.iter().map(|port| port.device_id.as_str());
        self.routers(any_of("id", ids.filter(|id| known.iter().all(|router| router.id != *id)))).await
    }

    async fn routers(&self, filter: Filter<'_>) -> Result<Vec<Router>, Problem> {
        self.list("routers", &["id", "external_gateway_info"], &[filter], Access::Optional).await
    }

    pub async fn external_networks(&self) -> Result<BTreeSet<String>, Problem> {
        let filter = any_of("router:external", ["true"]);
        let networks: Vec<Network> =
            self.list("networks", &["id", "router:external"], &[filter], Access::Optional).await?;
        Ok(networks.into_iter().filter(|network| network.external).map(|network| network.id).collect())
    }

    async fn list<T: DeserializeOwned>(
        &self,
        kind: &str,
        fields: &[&str],
        filters: &[Filter<'_>],
        access: Access,
    ) -> Result<Vec<T>, Problem> {
        // Left out, a filter would match everything.
        if filters.iter().any(|(_, values)| values.is_empty()) {
            return Ok(Vec::new());
        }
        let paths = [format!("{kind}?{}", query(fields, filters))];
        match service::list(self.service, kind, &paths).await {
            Ok(items) => Ok(items),
            Err(ListError::Refused(reply)) if access == Access::Optional && is_hidden(&reply) => {
                Ok(Vec::new())
            }
            Err(ListError::Refused(reply)) => Err(refusal(&reply)),
            Err(ListError::Failed(problem)) => Err(problem),
        }
    }
}

fn refusal(reply: &Reply) -> Problem {
    match reply.status {
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Reason::CloudAccessDenied.because(format!(
            "{} answered {} to a fresh token. The credentials need the reader role, and any access rules must \
             allow listing ports, subnets, routers and networks.",
            reply.from, reply.status
        )),
        _ => reply.unexpected(),
    }
}

/// A key and the values that it may have.
type Filter<'a> = (&'static str, BTreeSet<&'a str>);

fn any_of<'a>(key: &'static str, values: impl IntoIterator<Item = &'a str>) -> Filter<'a> {
    (key, values.into_iter().filter(|value| !value.is_empty()).collect())
}

/// Neutron takes alternatives only as a repeated key. Joined by commas they match nothing.
fn query(fields: &[&str], filters: &[Filter<'_>]) -> String {
    let filters = filters.iter().flat_map(|(key, values)| values.iter().map(move |value| (*key, *value)));
    let fields = fields.iter().map(|field| ("fields", *field));
    form_urlencoded::Serializer::new(String::new()).extend_pairs(filters.chain(fields)).finish()
}

/// Neutron itself says that policy forbids the list, or that it has no such extension. The same
/// status from a proxy says nothing about what exists.
fn is_hidden(reply: &Reply) -> bool {
    #[derive(Deserialize)]
    struct Body {
        #[serde(rename = "NeutronError")]
        error: NeutronError,
    }
    #[derive(Deserialize)]
    struct NeutronError {
        r#type: String,
    }
    let Ok(Body { error }) = reply.json() else { return false };
    match reply.status {
        StatusCode::FORBIDDEN => true,
        StatusCode::NOT_FOUND => error.r#type == "HTTPNotFound",
        _ => false,
    }
}
