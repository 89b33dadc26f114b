//! The few calls that we make to the API server, each with a deadline and a size limit.
//!
//! Every read is a [`Query`], so the same question can be asked once or watched. Objects stay
//! [`Raw`] text until someone parses the fields they need: one malformed object then spoils no
//! list, and a CRD's schema need not be built in memory.

mod cache;
mod connect;
pub mod crd;
mod dump;
mod error;
mod event;
mod exec;
#[cfg(test)]
pub mod fake;
mod fence;
mod kubeconfig;
mod login;
mod raw;
mod reader;
mod watch;

use std::time::Duration;

use http::{Method, Request, header::CONTENT_TYPE};
use kube::api::ListParams;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{NAME, api::Kind, text};
pub use cache::Cache;
pub use connect::{ConnectError, Options, connect};
pub use dump::Dump;
pub use error::{Caller, Cause, Error, Verb};
pub use event::{Event, Recorder};
pub use fence::Fence;
pub use raw::Raw;
pub use reader::Reader;
pub use watch::Watch;

const DEADLINE: Duration = Duration::from_secs(10);

/// A set of objects. A name is sent as a field selector, so RBAC can still grant it by name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Query {
    pub kind: Kind,
    pub namespace: Option<String>,
    pub name: Option<String>,
    pub labels: Option<&'static str>,
}

impl Query {
    pub fn all(kind: Kind) -> Self {
        Self { kind, namespace: None, name: None, labels: None }
    }

    pub fn named(kind: Kind, name: &str) -> Self {
        Self { name: Some(name.into()), ..Self::all(kind) }
    }

    pub fn labelled(kind: Kind, selector: &'static str) -> Self {
        Self { labels: Some(selector), ..Self::all(kind) }
    }

    pub fn within(self, namespace: &str) -> Self {
        Self { namespace: Some(namespace.into()), ..self }
    }

    fn path(&self) -> String {
        let root = if self.kind.group.is_empty() { "api" } else { "apis" };
        let scope = self.namespace.as_ref().map(|name| format!("/namespaces/{name}")).unwrap_or_default();
        format!("/{root}/{}{scope}/{}", self.kind.api_version(), self.kind.plural)
    }

    fn object_path(&self) -> String {
        format!("{}/{}", self.path(), self.name.as_deref().unwrap_or_default())
    }

    fn fields(&self) -> Option<String> {
        self.name.as_ref().map(|name| format!("metadata.name={name}"))
    }
}

impl std::fmt::Display for Query {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match (&self.namespace, &self.name) {
            (Some(namespace), Some(name)) => write!(f, "{} {namespace}/{name}", self.kind.name),
            (None, Some(name)) => write!(f, "{} {name}", self.kind.name),
            (Some(namespace), None) => write!(f, "{} in {namespace}", self.kind.plural),
            (None, None) => f.write_str(self.kind.plural),
        }
    }
}

#[derive(Deserialize)]
struct List {
    metadata: raw::Identity,
    items: Vec<Raw>,
}

#[derive(Clone)]
pub struct Kube {
    client: kube::Client,
    fence: Fence,
    caller: Caller,
    deadline: Duration,
}

impl Kube {
    /// A handle whose writes fail while `fence` is closed.
    pub fn behind(&self, fence: Fence) -> Self {
        Self { fence, ..self.clone() }
    }

    pub fn fence(&self) -> &Fence {
        &self.fence
    }

    /// The kubeconfig context's, or the pod's own.
    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    /// A kind whose CRD is not installed has no objects.
    pub async fn list(&self, query: &Query) -> Result<Vec<Raw>, Error> {
        none_if_not_served(self.list_versioned(query).await.map(|list| list.items))
    }

    /// Fails on a field that the server would drop, since a dropped switch changes the meaning.
    pub async fn create(&self, query: &Query, object: &impl Serialize) -> Result<Raw, Error> {
        self.write(Verb::Create, query, Method::POST, query.path(), encode(object)).await
    }

    /// A create that passes validation and every webhook, and stores nothing.
    pub async fn dry_run_create(&self, query: &Query, object: &impl Serialize) -> Result<Raw, Error> {
        self.write(Verb::Create, query, Method::POST, query.path() + "?dryRun=All", encode(object)).await
    }

    /// `None` if it exists already: losing a creation race is success.
    pub async fn create_if_absent(
        &self,
        query: &Query,
        object: &impl Serialize,
    ) -> Result<Option<Raw>, Error> {
        match self.create(query, object).await {
            Err(error) if error.already_exists() => Ok(None),
            created => created.map(Some),
        }
    }

    /// `object` carries the resourceVersion that it was read at.
    pub async fn replace(&self, query: &Query, object: &impl Serialize) -> Result<Raw, Error> {
        self.write(Verb::Update, query, Method::PUT, query.object_path(), encode(object)).await
    }

    /// Merges `patch` in, unless the object has changed since `resource_version`. A patch with a
    /// status goes to that subresource. It fails if the stored object does not show the patch.
    pub async fn patch(&self, query: &Query, resource_version: &str, patch: &Value) -> Result<(), Error> {
        let verb = Verb::of_patch(patch);
        let subresource = if verb == Verb::UpdateStatus { "/status" } else { "" };
        let mut body = patch.as_object().cloned().unwrap_or_default();
        body.insert("metadata".into(), json!({"resourceVersion": resource_version}));
        let stored =
            self.write(verb, query, Method::PATCH, query.object_path() + subresource, encode(&body)).await?;
        let is_kept = stored.parse().is_ok_and(|stored| includes(&stored, patch));
        if is_kept { Ok(()) } else { Err(Error::new(verb, query, Cause::NotKept)) }
    }

    async fn list_versioned(&self, query: &Query) -> Result<List, Error> {
        let params = ListParams {
            field_selector: query.fields(),
            label_selector: query.labels.map(Into::into),
            ..ListParams::default()
        };
        let request = kube::core::Request::new(query.path()).list(&params).map_err(Cause::unsent);
        self.send(request).await.map_err(|cause| match cause {
            Cause::Status { code: 404, .. } if query.kind.is_custom() => {
                Error::reading(query, Cause::NotServed)
            }
            cause => Error::reading(query, cause).of(self.caller),
        })
    }

    async fn write(
        &self,
        verb: Verb,
        query: &Query,
        method: Method,
        path: String,
        body: Result<Vec<u8>, Cause>,
    ) -> Result<Raw, Error> {
        let format =
            if method == Method::PATCH { "application/merge-patch+json" } else { "application/json" };
        let request = body.and_then(|body| {
            if !self.fence.is_open() {
                return Err(Cause::NotLeader);
            }
            let separator = if path.contains('?') { '&' } else { '?' };
            let uri = format!("{path}{separator}fieldManager={NAME}&fieldValidation=Strict");
            Request::builder()
                .method(method)
                .uri(uri)
                .header(CONTENT_TYPE, format)
                .body(body)
                .map_err(Cause::unsent)
        });
        self.send(request).await.map_err(|cause| Error::new(verb, query, cause).of(self.caller))
    }

    async fn send<T: DeserializeOwned>(&self, request: Result<Request<Vec<u8>>, Cause>) -> Result<T, Cause> {
        let exchange = async {
            let (head, body) = self.client.send(request?.map(Into::into)).await?.into_parts();
            let body = body.collect_bytes().await?;
            if head.status.is_success() { Ok(body) } else { Err(Cause::refusal(&head, &body)) }
        };
        let body = tokio::time::timeout(self.deadline, exchange).await;
        let body = body.unwrap_or(Err(Cause::Timeout(self.deadline)))?;
        text::json(&body).ok_or_else(|| Cause::Transport("the reply is not a Kubernetes object".into()))
    }
}

/// Whether `whole` has every value of `part`. The server may have added defaults.
fn includes(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (_, Value::Object(fields)) => {
            fields.iter().all(|(key, field)| includes(whole.get(key).unwrap_or(&Value::Null), field))
        }
        (Value::Array(all), Value::Array(items)) => {
            items.iter().all(|item| all.iter().any(|stored| includes(stored, item)))
        }
        // A webhook written in Go drops empty text.
        _ => whole == part || (whole.is_null() && part == ""),
    }
}

fn first<T: DeserializeOwned>(query: &Query, objects: &[Raw]) -> Result<Option<T>, Error> {
    objects.first().map(Raw::parse).transpose().map_err(|cause| Error::reading(query, cause))
}

fn none_if_not_served(listed: Result<Vec<Raw>, Error>) -> Result<Vec<Raw>, Error> {
    match listed {
        Err(error) if error.cause == Cause::NotServed => Ok(Vec::new()),
        listed => listed,
    }
}

fn encode(object: &impl Serialize) -> Result<Vec<u8>, Cause> {
    serde_json::to_vec(object).map_err(Cause::unsent)
}
