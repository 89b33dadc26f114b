//! Judges an OpenStackCluster by what CAPO would make of it: with the credentials that it names, and
//! with its filters resolved.

use std::collections::{BTreeMap, BTreeSet};

use ipnet::IpNet;
use serde::Deserialize;
use serde_json::Value;

use super::{
    CREDENTIALS, Connection, ask, cloud_name,
    discover::Layout,
    hints::{Family, Hints},
    neutron, servers,
    service::{self, Service},
    within_deadline,
};
use crate::{
    api::openstack::Version,
    diagnostics::Diagnostics,
    message,
    platform::{Findings, Identity, Inputs, REPAIR_ADVICE},
    problem::{Problem, Reason},
};

/// The credentials that a spec names.
pub struct IdentityRef {
    /// `None` for an OpenStackClusterIdentity.
    pub secret: Option<String>,
    pub cloud_name: Option<String>,
    pub region: Option<String>,
}

impl IdentityRef {
    /// `None` if they are the cluster's usual ones.
    pub fn of(spec: &Value, inputs: &Inputs) -> Option<Self> {
        let text =
            |pointer| spec.pointer(pointer)?.as_str().filter(|text| !text.is_empty()).map(String::from);
        let is_secret = text("/identityRef/type").is_none_or(|kind| kind == "Secret");
        let named = Self {
            secret: text("/identityRef/name").or_else(|| Some(CREDENTIALS.name.into())).filter(|_| is_secret),
            cloud_name: text("/identityRef/cloudName").or_else(|| text("/cloudName")),
            region: text("/identityRef/region"),
        };
        let status = inputs.infrastructure.platform_status.openstack.as_ref();
        let usual_cloud = cloud_name(status.map_or("", |status| &status.cloud_name));
        let is_usual = named.secret.as_deref() == Some(CREDENTIALS.name)
            && named.cloud_name.as_ref().is_none_or(|name| name == usual_cloud)
            && named.region.is_none();
        (!is_usual).then_some(named)
    }

    /// The manager may read only the usual Secret.
    fn in_the_usual_secret(self, inputs: &Inputs) -> Result<Identity, Problem> {
        if self.secret.as_deref() != Some(CREDENTIALS.name) {
            let named =
                self.secret.map_or("an OpenStackClusterIdentity".into(), |name| format!("the Secret {name}"));
            return Err(Reason::IdentityUnreadable.because(format!(
                "The OpenStackCluster uses {named}, which the manager may not read. `infracluster-controller status` \
                 checks a Secret with your rights, and takes other credentials with --clouds-yaml."
            )));
        }
        let data = inputs.secrets.get(&CREDENTIALS).cloned();
        Ok(Identity {
            origin: CREDENTIALS.to_string(),
            is_file: false,
            data,
            cloud_name: self.cloud_name,
            region: self.region,
        })
    }
}

/// A network, subnet or router.
#[derive(Clone, Default, Deserialize)]
#[serde(default)]
struct Resource {
    id: String,
    name: String,
    cidr: Option<IpNet>,
}

impl std::fmt::Display for Resource {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self.label() {
            Some(label) => write!(f, "{} ({label})", self.id),
            None => f.write_str(&self.id),
        }
    }
}

impl Resource {
    fn label(&self) -> Option<String> {
        let name = (!self.name.is_empty()).then(|| format!("{:?}", self.name));
        let parts: Vec<_> = name.into_iter().chain(self.cidr.map(|cidr| cidr.to_string())).collect();
        (!parts.is_empty()).then(|| parts.join(", "))
    }
}

pub(super) async fn verify(
    inputs: &Inputs,
    spec: &Value,
    version: &str,
    diagnostics: &mut Diagnostics,
) -> Result<Findings, Problem> {
    let mut inputs = inputs.clone();
    if inputs.identity.is_none()
        && let Some(named) = IdentityRef::of(spec, &inputs)
    {
        inputs.identity = Some(named.in_the_usual_secret(&inputs)?);
    }
    let hints = Hints::new(&inputs, diagnostics)?;
    let connection = Connection::new(&inputs, diagnostics)?;
    let servers = servers::find(&inputs, diagnostics)?;
    within_deadline(async {
        let (mut layout, neutron) = ask(&connection, &servers, &hints, diagnostics).await?;
        if version.parse() == Ok(Version::V1Alpha7) {
            layout.subnets.truncate(1);
        }
        Verifier { neutron: &neutron, names: BTreeMap::new() }.compare(spec, &layout).await
    })
    .await
}

struct Verifier<'a> {
    neutron: &'a Service<'a>,
    names: BTreeMap<String, String>,
}

impl Verifier<'_> {
    async fn compare(mut self, spec: &Value, layout: &Layout) -> Result<Findings, Problem> {
        let network = spec.get("network").filter(|network| !query(network).is_empty());
        let listed = spec.get("subnets").and_then(Value::as_array).into_iter().flatten();
        let subnets: Vec<_> =
            listed.chain(spec.get("subnet")).filter(|subnet| !query(subnet).is_empty()).collect();
        // The usual case needs no further call.
        let is_id = |reference: &Value, id: &str| reference.get("id").is_some_and(|named| named == id);
        let has_every_subnet = subnets.len() == layout.subnets.len()
            && layout.subnets.iter().all(|id| subnets.iter().any(|subnet| is_id(subnet, id)));
        let mut problem = None;
        if !network.is_some_and(|network| is_id(network, &layout.network))
            && (network.is_some() || subnets.is_empty())
        {
            problem = self.network(network, layout).await?;
        }
        if problem.is_none() && !has_every_subnet {
            problem = self.subnets(&subnets, network.is_some(), layout).await?;
        }
        if problem.is_none() {
            problem = self.route(spec, layout).await?;
        }
        if problem.is_some() {
            self.name_the_rest(spec, &subnets, layout).await;
        }
        Ok(Findings { problems: problem.into_iter().collect(), names: self.names })
    }

    async fn network(&mut self, named: Option<&Value>, layout: &Layout) -> Result<Option<Problem>, Problem> {
        let used = match named {
            Some(named) => self.list("networks", query(named)).await?,
            None => Vec::new(),
        };
        let fault = match (used.as_slice(), named) {
            ([only], _) if only.id == layout.network => return Ok(None),
            ([only], _) => format!("uses the network {only}"),
            (_, None) => "names no network".into(),
            ([], Some(named)) => format!("names the network {named}, which matches none"),
            (_, Some(named)) => format!("names the network {named}, which matches {}", message::list(&used)),
        };
        let right = self.by_ids("networks", [&layout.network]).await?;
        Ok(Some(Reason::WrongNetwork.because(format!(
            "The OpenStackCluster {fault}, and the control plane is on {}. {REPAIR_ADVICE}",
            message::list(right)
        ))))
    }

    /// CAPO fails on every reconcile while it cannot find one of these.
    async fn route(&mut self, spec: &Value, layout: &Layout) -> Result<Option<Problem>, Problem> {
        let (router, external_network) = (&layout.route.router, &layout.route.external_network);
        for (field, kind, found) in
            [("router", "routers", router), ("externalNetwork", "networks", external_network)]
        {
            let Some(reference) = spec.get(field).filter(|reference| !query(reference).is_empty()) else {
                continue;
            };
            let is_ours = found.is_some() && reference.get("id").and_then(Value::as_str) == found.as_deref();
            if !is_ours && self.list(kind, query(reference)).await?.is_empty() {
                return Ok(Some(Reason::SpecDiffers.because(format!(
                    "The OpenStackCluster has {reference} in spec.{field}, which matches nothing that its credentials \
                     can read. {REPAIR_ADVICE}"
                ))));
            }
        }
        Ok(None)
    }

    /// CAPO wants one match for each reference, and one subnet of a family. With no subnet named, it takes
    /// all of the network's. With no network named, the first subnet decides that.
    async fn subnets(
        &mut self,
        named: &[&Value],
        has_network: bool,
        layout: &Layout,
    ) -> Result<Option<Problem>, Problem> {
        let on_the_network = || vec![("network_id".to_owned(), layout.network.clone())];
        let mut used = Vec::new();
        let mut unmatched = Vec::new();
        for (index, &subnet) in named.iter().enumerate() {
            let scope = if has_network || index > 0 { on_the_network() } else { Vec::new() };
            let found = self.list("subnets", [query(subnet), scope].concat()).await?;
            unmatched.extend(found.is_empty().then_some(subnet));
            used.extend(found);
        }
        if named.is_empty() {
            used = self.list("subnets", on_the_network()).await?;
        }
        let families: BTreeSet<_> =
            used.iter().filter_map(|subnet| subnet.cidr).map(|cidr| Family::of(cidr.addr())).collect();
        let is_ambiguous = families.len() < used.len() || (!named.is_empty() && used.len() > named.len());
        let has_the_right_ones = layout.subnets.iter().all(|id| used.iter().any(|subnet| subnet.id == *id));
        let fault = if !unmatched.is_empty() {
            format!("names the subnet {}, which matches none on its network", message::list(unmatched))
        } else if is_ambiguous {
            format!("leaves CAPO to choose among the subnets {}, which it refuses", message::list(&used))
        } else if !has_the_right_ones {
            format!("uses the subnet {}", message::list(&used))
        } else {
            return Ok(None);
        };
        let right = self.by_ids("subnets", &layout.subnets).await?;
        Ok(Some(Reason::WrongSubnet.because(format!(
            "The OpenStackCluster {fault}, and the control plane is on {}. {REPAIR_ADVICE}",
            message::list(right)
        ))))
    }

    /// Looks up what a wrong network brings with it, for `status` to show. A failure costs only the names.
    async fn name_the_rest(&mut self, spec: &Value, subnets: &[&Value], layout: &Layout) {
        let id = |reference: &Value| Some(reference.get("id")?.as_str()?.to_owned());
        let route = &layout.route;
        let subnets: Vec<_> = subnets.iter().copied().filter_map(id).chain(layout.subnets.clone()).collect();
        let routers: Vec<_> =
            spec.get("router").and_then(id).into_iter().chain(route.router.clone()).collect();
        let external: Vec<_> = spec
            .get("externalNetwork")
            .and_then(id)
            .into_iter()
            .chain(route.external_network.clone())
            .collect();
        for (kind, ids) in [("subnets", subnets), ("routers", routers), ("networks", external)] {
            let _ = self.by_ids(kind, &ids).await;
        }
    }

    async fn by_ids<'i>(
        &mut self,
        kind: &str,
        ids: impl IntoIterator<Item = &'i String>,
    ) -> Result<Vec<Resource>, Problem> {
        let query: Vec<_> = ids.into_iter().map(|id| ("id".to_owned(), id.clone())).collect();
        if query.is_empty() { Ok(Vec::new()) } else { self.list(kind, query).await }
    }

    async fn list(&mut self, kind: &str, mut query: Vec<(String, String)>) -> Result<Vec<Resource>, Problem> {
        query.extend(["id", "name", "cidr"].map(|field| ("fields".into(), field.into())));
        let query = form_urlencoded::Serializer::new(String::new()).extend_pairs(query).finish();
        let mut found: Vec<Resource> = service::list(self.neutron, kind, &[format!("{kind}?{query}")])
            .await
            .map_err(neutron::problem)?;
        found.sort_by(|a, b| a.id.cmp(&b.id));
        self.names.extend(found.iter().filter_map(|resource| Some((resource.id.clone(), resource.label()?))));
        Ok(found)
    }
}

/// Neutron's query for a reference by id or by filter. In v1alpha7 the reference is the filter.
fn query(reference: &Value) -> Vec<(String, String)> {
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
