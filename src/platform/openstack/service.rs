//! One service of the catalog, and its paged lists. Nothing here is particular to Neutron.

use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicBool, Ordering},
};

use http::{HeaderValue, StatusCode};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::value::RawValue;

use super::{
    NEUTRON,
    keystone::Session,
    transport::{self, Call, Reply, Transport},
};
use crate::{
    net,
    report::{
        diagnostics::Diagnostics,
        problem::{Problem, Reason},
    },
};

pub const NOVA: ServiceType = ServiceType { name: "Nova", in_catalog: &["compute"], version: "/v2.1" };
const PAGE_LIMIT: usize = 200;

pub struct ServiceType {
    /// "Neutron", for messages and metrics.
    pub name: &'static str,
    /// Its types, such as "network", the usual one first.
    pub in_catalog: &'static [&'static str],
    /// "/v2.0", which some catalogs include and others do not.
    pub version: &'static str,
}

/// Where replies come from: a [`Service`], or a test's cloud.
pub trait Get: Sync {
    /// `path` follows the service's version, and may have a query.
    fn get(&self, path: &str) -> impl Future<Output = Result<Reply, Problem>> + Send;
}

pub struct Service<'a> {
    transport: &'a Transport,
    name: &'static str,
    url: String,
    token: HeaderValue,
    refused_the_token: AtomicBool,
    pub region: String,
}

impl<'a> Service<'a> {
    pub fn new(
        kind: &ServiceType,
        transport: &'a Transport,
        session: &Session<'_>,
        diagnostics: &mut Diagnostics,
    ) -> Result<Self, Problem> {
        let ServiceType { name, in_catalog, version } = *kind;
        let endpoint = session.endpoint(in_catalog, diagnostics)?;
        let in_catalog = in_catalog.join(" or ");
        let uri = net::parse_url(&endpoint.url).ok_or_else(|| {
            Reason::EndpointNotFound.because(format!(
                "The catalog's {in_catalog} endpoint is not an http(s) URL. Correct the catalog."
            ))
        })?;
        let url = format!("{}{}", net::origin(&uri), versioned(uri.path(), version));
        if name == NEUTRON.name && uri.path().trim_end_matches('/').ends_with(version) {
            diagnostics.warn_of_the_provider(format!(
                "The catalog's network endpoint ends in {version}, and CAPO adds that again, so its calls fail. \
                 Have the cloud's administrator remove it from the catalog."
            ));
        }
        transport.note_the_way_to(&url, diagnostics);
        let region = endpoint.region().to_owned();
        diagnostics
            .evidence(format!("{name} {url}: the {} endpoint in region {region:?}", endpoint.interface));
        let token = session.token.clone();
        Ok(Self { transport, name, url, token, refused_the_token: AtomicBool::new(false), region })
    }

    pub fn refused_the_token(&self) -> bool {
        self.refused_the_token.load(Ordering::Relaxed)
    }
}

impl Get for Service<'_> {
    async fn get(&self, path: &str) -> Result<Reply, Problem> {
        let url = format!("{}/{path}", self.url);
        let call = Call { service: self.name, url: &url, token: Some(&self.token), body: None };
        let reply = self.transport.send(call).await?;
        if reply.status == StatusCode::UNAUTHORIZED {
            self.refused_the_token.store(true, Ordering::Relaxed);
        }
        Ok(reply)
    }
}

/// Adds the version unless the path has it, last or before a project, as Nova's and Cinder's often do.
fn versioned(path: &str, version: &str) -> String {
    let path = path.trim_end_matches('/');
    let without_project = path.rsplit_once('/').map_or(path, |(before, _)| before);
    if path.ends_with(version) || without_project.ends_with(version) {
        path.into()
    } else {
        format!("{path}{version}")
    }
}

pub enum ListError {
    /// The list itself was not answered with 200. What that means depends on the service.
    Refused(Box<Reply>),
    Failed(Problem),
}

impl From<Problem> for ListError {
    fn from(problem: Problem) -> Self {
        Self::Failed(problem)
    }
}

/// The items under `key` on every page of each of `paths`, which have a query and share the limits.
pub async fn list<T: DeserializeOwned>(
    service: &impl Get,
    key: &str,
    paths: &[String],
) -> Result<Vec<T>, ListError> {
    let mut items = Vec::new();
    let mut budget = Budget::default();
    for first_page in paths {
        let mut path = first_page.clone();
        loop {
            let reply = service.get(&path).await?;
            if reply.status != StatusCode::OK {
                let is_refusal = path == *first_page;
                return Err(if is_refusal {
                    ListError::Refused(reply.into())
                } else {
                    reply.unexpected().into()
                });
            }
            budget.spend(&reply, key)?;
            let page = Page::parse(&reply, key)?;
            items.extend(page.items);
            let Some(position) = page.next else { break };
            let next = format!("{first_page}&{position}");
            if next == path {
                return Err(reply.invalid("a next link to the same page").into());
            }
            path = next;
        }
    }
    Ok(items)
}

#[derive(Default)]
struct Budget {
    pages: usize,
    bytes: usize,
}

impl Budget {
    fn spend(&mut self, reply: &Reply, key: &str) -> Result<(), Problem> {
        self.pages += 1;
        self.bytes += reply.body.len();
        if self.bytes > transport::REPLY_LIMIT {
            return Err(transport::too_large(&reply.from));
        }
        if self.pages > PAGE_LIMIT {
            return Err(Reason::CloudReplyTooLarge.because(format!(
                "{} lists {key} on more than {PAGE_LIMIT} pages. Check that it applies filters.",
                reply.from
            )));
        }
        Ok(())
    }
}

struct Page<T> {
    items: Vec<T>,
    /// The part of the query that selects the next page.
    next: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Link {
    rel: String,
    href: String,
}

impl<T: DeserializeOwned> Page<T> {
    /// Straight into `T`: a tree of JSON values takes ten times the reply's size, which the
    /// allocator then keeps.
    fn parse(reply: &Reply, key: &str) -> Result<Self, Problem> {
        let fields: BTreeMap<String, &RawValue> = reply.json()?;
        let items = fields.get(key).and_then(|items| serde_json::from_str(items.get()).ok());
        let items = items.ok_or_else(|| reply.invalid(&format!("no valid list of {key}")))?;

        let Some(link) = next_link(reply, &fields, key)? else { return Ok(Self { items, next: None }) };
        let next = position(&link).ok_or_else(|| reply.invalid("a next link without a marker"))?;
        Ok(Self { items, next: Some(next) })
    }
}

/// Glance has a field `next`, and Cinder names its list of links in the singular.
fn next_link(
    reply: &Reply,
    fields: &BTreeMap<String, &RawValue>,
    key: &str,
) -> Result<Option<String>, Problem> {
    let invalid = |_| reply.invalid("links that are not valid");
    if let Some(next) = fields.get("next") {
        return serde_json::from_str(next.get()).map_err(invalid);
    }
    let links = [key, key.trim_end_matches('s')].iter().find_map(|name| fields.get(&format!("{name}_links")));
    let links: Option<Vec<Link>> =
        serde_json::from_str(links.map_or("null", |links| links.get())).map_err(invalid)?;
    Ok(links.into_iter().flatten().find(|link| link.rel == "next").map(|link| link.href))
}

/// Only the position is taken from a link. Behind a load balancer its host is often wrong, and the
/// token must not follow it.
fn position(link: &str) -> Option<String> {
    let (_, query) = link.split_once('?')?;
    let mut pairs = form_urlencoded::parse(query.as_bytes());
    let kept = pairs.filter(|(key, _)| key == "marker" || key == "limit");
    let position = form_urlencoded::Serializer::new(String::new()).extend_pairs(kept).finish();
    pairs.any(|(key, _)| key == "marker").then_some(position)
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_endpoint_gets_its_version_once() {
        for (path, expected) in [
            ("/", "/v3"),
            ("/volume/", "/volume/v3"),
            ("/volume/v3/", "/volume/v3"),
            ("/v3/0123abcd", "/v3/0123abcd"),
            ("/dev3", "/dev3/v3"),
        ] {
            assert_eq!(super::versioned(path, "/v3"), expected);
        }
    }
}
