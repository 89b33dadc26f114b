//! The lists that we read from Neutron.
//!
//! Everything is a filtered list, never a GET by id, so "not there" is always a successful reply
//! that lacks the item. Filters are checked again, here or by the caller, since Neutron
//! ignores some.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
};

use http::StatusCode;
use ipnet::IpNet;
use serde::{Deserialize, de::DeserializeOwned};

use super::{
    keystone::Session,
    service::{self, Get, ListError, Service, ServiceType},
    transport::Reply,
};
use crate::report::problem::{Problem, Reason};

pub const NEUTRON: ServiceType = ServiceType { name: "Neutron", in_catalog: &["network"], version: "/v2.0" };
/// Legacy, HA and DVR. Other ports can hold the gateway's address without being a router.
pub const ROUTER_INTERFACES: [&str; 3] = [
    "network:router_interface",
    "network:ha_router_replicated_interface",
    "network:router_interface_distributed",
];
const PORT_FIELDS: &[&str] = &[
    "id",
    "network_id",
    "project_id",
    "device_id",
    "device_owner",
    "fixed_ips",
    "allowed_address_pairs",
    "trunk_details",
];
const SUBNET_FIELDS: &[&str] = &["id", "name", "tags", "network_id", "project_id", "cidr", "gateway_ip"];
const ROUTER_FIELDS: &[&str] = &["id", "external_gateway_info"];
const NETWORK_FIELDS: &[&str] = &["id", "router:external"];
/// Keeps a request line under the 8 KiB that web servers allow.
const VALUES_IN_A_QUERY: usize = 100;

#[derive(Clone, Debug, Deserialize)]
pub struct Port {
    pub id: String,
    pub network_id: String,
    pub project_id: Option<String>,
    pub device_id: String,
    pub device_owner: String,
    pub fixed_ips: Vec<FixedIp>,
    pub allowed_address_pairs: Option<Vec<AddressPair>>,
    /// Only on the parent port of a trunk.
    pub trunk_details: Option<Trunk>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Trunk {
    pub trunk_id: String,
    #[serde(default)]
    pub sub_ports: Vec<Subport>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Subport {
    pub port_id: String,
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
pub struct Labels {
    pub name: Option<String>,
    pub tags: Option<Vec<String>>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Subnet {
    pub id: String,
    #[serde(flatten)]
    pub labels: Labels,
    pub network_id: String,
    pub project_id: Option<String>,
    pub cidr: IpNet,
    pub gateway_ip: Option<IpAddr>,
}

#[derive(Clone, Debug, Deserialize)]
pub struct Router {
    pub id: String,
    external_gateway_info: Option<GatewayInfo>,
}

impl Router {
    pub fn external_network(&self) -> Option<&str> {
        self.external_gateway_info.as_ref()?.network_id.as_deref()
    }
}

#[derive(Clone, Debug, Deserialize)]
struct GatewayInfo {
    network_id: Option<String>,
}

#[derive(Deserialize)]
struct Network {
    id: String,
    #[serde(flatten)]
    labels: Labels,
    #[serde(rename = "router:external", default)]
    external: bool,
}

/// A list that a cloud may keep from us, by policy or by not having the extension.
#[derive(Debug)]
pub struct Listed<T> {
    pub items: Vec<T>,
    pub is_hidden: bool,
}

impl<T> Listed<T> {
    pub fn extend(&mut self, more: Self) {
        self.items.extend(more.items);
        self.is_hidden |= more.is_hidden;
    }
}

type Ids<'a> = BTreeSet<&'a str>;
/// Not generic, or the binary would hold a copy of the whole listing for each caller.
type Filter<'a, T> = &'a (dyn Fn(&T) -> bool + Sync);
type ById<T> = BTreeMap<String, T>;

pub struct Neutron<'a, S> {
    pub service: &'a S,
    pub project_id: &'a str,
    pub region: &'a str,
}

impl<'a> Neutron<'a, Service<'a>> {
    pub fn new(service: &'a Service<'a>, session: &'a Session<'_>) -> Self {
        Self { service, project_id: &session.project_id, region: &service.region }
    }
}

// Derived, these would ask the same of `S`.
impl<S> Copy for Neutron<'_, S> {}
impl<S> Clone for Neutron<'_, S> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S: Get> Neutron<'_, S> {
    pub async fn server_ports(&self, servers: Ids<'_>) -> Result<ById<Port>, Problem> {
        self.ports_where(any_of("device_id", &servers), &|port| servers.contains(port.device_id.as_str()))
            .await
    }

    pub async fn ports(&self, ids: Ids<'_>) -> Result<ById<Port>, Problem> {
        self.ports_where(any_of("id", &ids), &|port| ids.contains(port.id.as_str())).await
    }

    pub async fn ports_with(&self, addresses: &[IpAddr]) -> Result<ById<Port>, Problem> {
        let criteria: Vec<_> = addresses.iter().map(|address| format!("ip_address={address}")).collect();
        let filters = any_of("fixed_ips", &criteria.iter().map(String::as_str).collect());
        self.ports_where(filters, &|port| {
            port.fixed_ips.iter().any(|fixed| addresses.contains(&fixed.ip_address))
        })
        .await
    }

    pub async fn subnets(&self, ids: Ids<'_>) -> Result<ById<Subnet>, Problem> {
        self.subnets_where(any_of("id", &ids), &|subnet| ids.contains(subnet.id.as_str())).await
    }

    pub async fn subnets_of(&self, networks: Ids<'_>) -> Result<ById<Subnet>, Problem> {
        let filters = any_of("network_id", &networks);
        self.subnets_where(filters, &|subnet| networks.contains(subnet.network_id.as_str())).await
    }

    /// Neutron has no filter for the subnets that hold an address.
    pub async fn all_subnets(&self) -> Result<ById<Subnet>, Problem> {
        self.subnets_where(vec![String::new()], &|_| true).await
    }

    pub async fn router_interfaces(&self, networks: Ids<'_>) -> Result<Listed<Port>, Problem> {
        let owners = repeated("device_owner", ROUTER_INTERFACES);
        let filters = any_of("network_id", &networks).into_iter().map(|filter| filter + &owners).collect();
        self.unless_hidden("ports", PORT_FIELDS, filters).await
    }

    pub async fn own_routers(&self) -> Result<Listed<Router>, Problem> {
        self.unless_hidden("routers", ROUTER_FIELDS, any_of("project_id", &[self.project_id].into())).await
    }

    pub async fn routers(&self, ids: Ids<'_>) -> Result<Listed<Router>, Problem> {
        self.unless_hidden("routers", ROUTER_FIELDS, any_of("id", &ids)).await
    }

    pub async fn external_networks(&self) -> Result<Listed<String>, Problem> {
        self.networks_where(any_of("router:external", &["true"].into()), &|network| network.external).await
    }

    /// Those of `ids` that the credentials can read.
    pub async fn networks(&self, ids: Ids<'_>) -> Result<Listed<String>, Problem> {
        self.networks_where(any_of("id", &ids), &|network| ids.contains(network.id.as_str())).await
    }

    pub async fn network_labels(&self, ids: Ids<'_>) -> Result<ById<Labels>, Problem> {
        let listed =
            self.unless_hidden::<Network>("networks", &["id", "name", "tags"], any_of("id", &ids)).await?;
        Ok(listed.items.into_iter().map(|network| (network.id, network.labels)).collect())
    }

    async fn ports_where(&self, filters: Vec<String>, fits: Filter<'_, Port>) -> Result<ById<Port>, Problem> {
        let ports = self.list("ports", PORT_FIELDS, filters).await.map_err(problem)?;
        Ok(ports.into_iter().filter(fits).map(|port| (port.id.clone(), port)).collect())
    }

    async fn subnets_where(
        &self,
        filters: Vec<String>,
        fits: Filter<'_, Subnet>,
    ) -> Result<ById<Subnet>, Problem> {
        let subnets = self.list("subnets", SUBNET_FIELDS, filters).await.map_err(problem)?;
        Ok(subnets.into_iter().filter(fits).map(|subnet| (subnet.id.clone(), subnet)).collect())
    }

    async fn networks_where(
        &self,
        filters: Vec<String>,
        fits: Filter<'_, Network>,
    ) -> Result<Listed<String>, Problem> {
        let Listed { items, is_hidden } = self.unless_hidden("networks", NETWORK_FIELDS, filters).await?;
        Ok(Listed { items: items.into_iter().filter(fits).map(|network| network.id).collect(), is_hidden })
    }

    async fn unless_hidden<T: DeserializeOwned>(
        &self,
        kind: &str,
        fields: &[&str],
        filters: Vec<String>,
    ) -> Result<Listed<T>, Problem> {
        match self.list(kind, fields, filters).await {
            Ok(items) => Ok(Listed { items, is_hidden: false }),
            Err(ListError::Refused(reply)) if is_hidden(&reply) => {
                Ok(Listed { items: Vec::new(), is_hidden: true })
            }
            Err(error) => Err(problem(error)),
        }
    }

    /// One request for each of `filters`, and so none if there are none.
    async fn list<T: DeserializeOwned>(
        &self,
        kind: &str,
        fields: &[&str],
        filters: Vec<String>,
    ) -> Result<Vec<T>, ListError> {
        let fields = repeated("fields", fields.iter().copied());
        let queries = filters.into_iter().map(|filter| filter + &fields);
        let paths: Vec<_> =
            queries.map(|query| format!("{kind}?{}", query.trim_start_matches('&'))).collect();
        service::list(self.service, kind, &paths).await
    }
}

pub fn problem(error: ListError) -> Problem {
    let reply = match error {
        ListError::Refused(reply) => reply,
        ListError::Failed(problem) => return problem,
    };
    match reply.status {
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => Reason::CloudAccessDenied.because(format!(
            "{} answered {} to a fresh token. The credentials need the reader role, and any access rules must \
             allow listing ports, subnets, routers and networks.",
            reply.from, reply.status
        )),
        _ => reply.unexpected(),
    }
}

/// The filters that together match any of `values`. An empty value would match every unset field.
fn any_of(key: &str, values: &Ids<'_>) -> Vec<String> {
    let values: Vec<_> = values.iter().copied().filter(|value| !value.is_empty()).collect();
    values.chunks(VALUES_IN_A_QUERY).map(|chunk| repeated(key, chunk.iter().copied())).collect()
}

/// `&key=a&key=b`. Neutron takes alternatives only so: joined by commas they match nothing.
fn repeated<'a>(key: &str, values: impl IntoIterator<Item = &'a str>) -> String {
    let pairs = values.into_iter().map(|value| (key, value));
    format!("&{}", form_urlencoded::Serializer::new(String::new()).extend_pairs(pairs).finish())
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
