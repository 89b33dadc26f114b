//! What each reference in an OpenStackCluster matches, asked for as CAPO does.

use std::collections::BTreeMap;

use ipnet::IpNet;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::{
    api::{openstack::Version, release::Release},
    platform::{
        comparison::at,
        openstack::{
            discover::Layout,
            looks::Basis,
            neutron,
            service::{self, Get},
        },
    },
    report::problem::Problem,
};

/// Before, CAPO looks at the router only of a network that it makes itself.
const FIRST_TO_READ_THE_ROUTER: Release = Release::new(4, 19);

type Query = Vec<(String, String)>;

/// A network, subnet or router.
#[derive(Clone, Default, PartialEq, Deserialize)]
pub struct Resource {
    pub id: String,
    name: Option<String>,
    /// Of a subnet.
    pub cidr: Option<IpNet>,
    pub network_id: Option<String>,
    /// Of a network.
    subnets: Option<Vec<String>>,
}

#[derive(PartialEq)]
pub struct Matches {
    /// `None` where the spec has none, and CAPO takes whatever there is.
    pub reference: Option<Value>,
    /// By id.
    pub found: Vec<Resource>,
}

#[derive(PartialEq)]
pub struct Resolved {
    /// `None` if the first subnet is to decide it.
    pub network: Option<Matches>,
    pub subnets: Vec<Matches>,
    pub router: Option<Matches>,
    /// `None` if it is disabled.
    pub external_network: Option<Matches>,
    pub basis: Basis,
}

pub struct Resolver<'a, S> {
    pub neutron: &'a S,
    /// What discovery has just seen needs no further call.
    pub layout: Option<&'a Layout>,
}

impl Resolved {
    /// The one that CAPO would use.
    pub fn network_id(&self) -> Option<&str> {
        match &self.network {
            Some(network) => Some(&network.only()?.id),
            None => self.subnets.first()?.only()?.network_id.as_deref(),
        }
    }

    fn all(&self) -> impl Iterator<Item = &Matches> {
        self.network.iter().chain(&self.subnets).chain(&self.router).chain(&self.external_network)
    }
}

impl Matches {
    pub fn only(&self) -> Option<&Resource> {
        if let [only] = self.found.as_slice() { Some(only) } else { None }
    }

    /// A longer reply could not have changed it.
    fn is_found_by_id(&self) -> bool {
        self.reference.as_ref().and_then(id_of).is_some() && self.only().is_some()
    }
}

impl<S: Get> Resolver<'_, S> {
    pub async fn resolve(
        &self,
        spec: &Value,
        version: Version,
        release: Option<Release>,
    ) -> Result<Resolved, Problem> {
        let is_reference = |value: &&Value| !query(value).is_empty();
        let listed = spec.get("subnets").and_then(Value::as_array).into_iter().flatten();
        let subnets: Vec<_> = listed.chain(spec.get("subnet")).filter(is_reference).collect();
        let mut resolved = Resolved {
            network: None,
            subnets: Vec::new(),
            router: None,
            external_network: None,
            basis: Basis::Absence,
        };

        if let Some(network) = spec.get("network").filter(is_reference) {
            // Where no subnet is named, the network's own list of them shows whether a reply is whole.
            let seen = self.layout.map(|layout| &layout.network).filter(|_| !subnets.is_empty());
            resolved.network = Some(self.find("networks", network, Query::new(), seen).await?);
        }
        for subnet in &subnets {
            let matches = self.subnet(subnet, resolved.network_id()).await?;
            resolved.subnets.push(matches);
        }
        if let Some(network) = resolved.network_id().filter(|_| subnets.is_empty()) {
            let found = self.list("subnets", pairs("network_id", [network])).await?;
            resolved.subnets.push(Matches { reference: None, found });
        }
        let reads_the_router =
            version != Version::V1Alpha7 && release.is_none_or(|release| release >= FIRST_TO_READ_THE_ROUTER);
        if let Some(router) = spec.get("router").filter(is_reference).filter(|_| reads_the_router) {
            let seen = self.layout.and_then(|layout| layout.route.router.as_ref());
            resolved.router = Some(self.find("routers", router, Query::new(), seen).await?);
        }
        resolved.external_network = self.external_network(spec, version).await?;

        let of_the_network = resolved.network.as_ref().and_then(|network| network.only()?.subnets.clone());
        let is_every_subnet = |matches: &Matches| {
            let has =
                |id: &String| matches.found.iter().any(|subnet| subnet.id == *id && subnet.cidr.is_some());
            of_the_network.as_ref().is_some_and(|ids| !ids.is_empty() && ids.iter().all(has))
        };
        if resolved.all().all(|matches| matches.is_found_by_id() || is_every_subnet(matches)) {
            resolved.basis = Basis::Presence;
        }
        Ok(resolved)
    }

    async fn subnet(&self, reference: &Value, network: Option<&str>) -> Result<Matches, Problem> {
        let layout = self.layout.filter(|layout| network.is_none_or(|id| id == layout.network));
        let seen = layout.and_then(|layout| layout.subnets.iter().find(|id| id_of(reference) == Some(id)));
        let mut matches = self.find("subnets", reference, pairs("network_id", network), seen).await?;
        if let (Some(layout), Some(_)) = (layout, seen) {
            for subnet in &mut matches.found {
                subnet.network_id = Some(layout.network.clone());
                subnet.cidr = layout.ranges.get(&subnet.id).copied();
            }
        }
        Ok(matches)
    }

    async fn external_network(&self, spec: &Value, version: Version) -> Result<Option<Matches>, Problem> {
        let flag = |field| at(spec, field).and_then(Value::as_bool);
        if flag("disableExternalNetwork") == Some(true) || flag("enableExternalNetwork") == Some(false) {
            return Ok(None);
        }
        let only_external = || pairs("router:external", ["true"]);
        let named = at(spec, "externalNetwork")
            .cloned()
            .or_else(|| Some(json!({"id": at(spec, "externalNetworkId")?})));
        if let Some(reference) = named {
            let scope = if id_of(&reference).is_some() { Query::new() } else { only_external() };
            let seen = self.layout.and_then(|layout| layout.route.external_network.as_ref());
            let matches = self.find("networks", &reference, scope, seen).await?;
            // The oldest CAPO passes over an id that it cannot find.
            if version != Version::V1Alpha7 || !matches.found.is_empty() {
                return Ok(Some(matches));
            }
        }
        Ok(Some(Matches { reference: None, found: self.list("networks", only_external()).await? }))
    }

    async fn find(
        &self,
        kind: &str,
        reference: &Value,
        scope: Query,
        seen: Option<&String>,
    ) -> Result<Matches, Problem> {
        let found = match seen.filter(|id| id_of(reference) == Some(id)) {
            Some(id) => vec![Resource { id: id.clone(), ..Resource::default() }],
            None => self.list(kind, [query(reference), scope].concat()).await?,
        };
        Ok(Matches { reference: Some(reference.clone()), found })
    }

    /// What a person knows each id by, on both sides. A failure costs only the labels.
    pub async fn labels(&self, resolved: &Resolved) -> BTreeMap<String, String> {
        let mut all: Vec<_> = resolved.all().flat_map(|matches| matches.found.clone()).collect();
        if let Some(Layout { network, subnets, route, .. }) = self.layout {
            let networks = [network].into_iter().chain(&route.external_network);
            let wanted = [
                ("networks", pairs("id", networks)),
                ("subnets", pairs("id", subnets)),
                ("routers", pairs("id", &route.router)),
            ];
            for (kind, query) in wanted.into_iter().filter(|(_, query)| !query.is_empty()) {
                all.extend(self.list(kind, query).await.unwrap_or_default());
            }
        }
        all.iter().filter_map(|resource| Some((resource.id.clone(), resource.label()?))).collect()
    }

    async fn list(&self, kind: &str, mut query: Query) -> Result<Vec<Resource>, Problem> {
        query.extend(pairs("fields", ["id", "name", "cidr", "network_id", "subnets"]));
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish();
        let mut found: Vec<Resource> = service::list(self.neutron, kind, &[format!("{kind}?{query}")])
            .await
            .map_err(neutron::problem)?;
        found.sort_by(|a, b| a.id.cmp(&b.id));
        // Two looks must compare equal, and Neutron keeps no order.
        found.iter_mut().filter_map(|network| network.subnets.as_mut()).for_each(|ids| ids.sort());
        Ok(found)
    }
}

impl Resource {
    fn label(&self) -> Option<String> {
        let name = self.name.as_ref().filter(|name| !name.is_empty()).map(|name| format!("{name:?}"));
        let parts: Vec<_> = name.into_iter().chain(self.cidr.map(|cidr| cidr.to_string())).collect();
        (!parts.is_empty()).then(|| parts.join(", "))
    }
}

fn id_of(reference: &Value) -> Option<&str> {
    reference.get("id")?.as_str()
}

fn pairs(key: &str, values: impl IntoIterator<Item = impl AsRef<str>>) -> Query {
    values.into_iter().map(|value| (key.into(), value.as_ref().into())).collect()
}

/// Neutron's query for a reference by id or by filter. In v1alpha7 the reference is the filter.
fn query(reference: &Value) -> Query {
    let filter = reference.get("filter").unwrap_or(reference).as_object().into_iter().flatten();
    let pair = |(key, value): (&String, &Value)| {
        let key = match key.as_str() {
            "projectID" | "projectId" => "project_id",
            "ipVersion" => "ip_version",
            "gatewayIP" => "gateway_ip",
            "ipv6AddressMode" => "ipv6_address_mode",
            "ipv6RAMode" | "ipv6RaMode" => "ipv6_ra_mode",
            "tagsAny" => "tags-any",
            "notTags" => "not-tags",
            "notTagsAny" => "not-tags-any",
            same => same,
        };
        let value = match value {
            Value::Array(tags) => tags.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(","),
            Value::String(text) => text.clone(),
            other => other.to_string(),
        };
        (!value.is_empty()).then(|| (key.to_owned(), value))
    };
    filter.filter_map(pair).collect()
}
