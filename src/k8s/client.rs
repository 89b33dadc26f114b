//! The calls that we make to the API server.

use std::fmt::Debug;

use futures_util::StreamExt;
use k8s_openapi::ClusterResourceScope;
use kube::{
    Api, Client, Resource,
    api::{
        DeleteParams, ListMeta, ListParams, Patch, PatchParams, PostParams, Preconditions, WatchEvent,
        WatchParams,
    },
};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};
use tokio::time::sleep;
use tower::ServiceExt;

use super::{
    Caller, Cause, DEADLINE, Error, Fence, Query, Raw, Verb, crd,
    layers::{Request, Transport},
};
use crate::{
    NAME,
    api::{Kind, crd::Crd},
};

/// So many Nodes, which are the largest objects that we list, stay well within the limit on a reply.
const PAGE_SIZE: u32 = 250;
/// Only something that never stops sending pages gets this far.
const PAGE_LIMIT: usize = 1000;

pub(super) struct List<T = Raw> {
    pub resource_version: String,
    pub items: Vec<T>,
}

#[derive(Deserialize)]
struct Page<T> {
    metadata: ListMeta,
    /// Go writes an empty list as null.
    #[serde(deserialize_with = "Option::deserialize", bound = "T: Deserialize<'de>")]
    items: Option<Vec<T>>,
}

#[derive(Clone)]
pub struct Kube {
    client: Client,
    transport: Transport,
    fence: Fence,
    caller: Caller,
    is_dry_run: bool,
}

impl Kube {
    pub(super) fn new(transport: Transport, namespace: &str, caller: Caller) -> Self {
        let fence = Fence::open();
        Self { client: client(&transport, &fence, namespace), transport, fence, caller, is_dry_run: false }
    }

    /// A handle whose writes fail while `fence` is closed.
    pub fn behind(&self, fence: Fence) -> Self {
        Self { client: client(&self.transport, &fence, self.default_namespace()), fence, ..self.clone() }
    }

    /// A handle whose writes pass validation and every webhook, and store nothing.
    pub fn dry_run(&self) -> Self {
        Self { is_dry_run: true, ..self.clone() }
    }

    pub fn is_dry_run(&self) -> bool {
        self.is_dry_run
    }

    pub fn fence(&self) -> &Fence {
        &self.fence
    }

    /// The kubeconfig context's, or the pod's own.
    pub fn default_namespace(&self) -> &str {
        self.client.default_namespace()
    }

    pub async fn list(&self, query: &Query) -> Result<Vec<Raw>, Error> {
        self.list_as(query).await
    }

    /// A kind whose CRD is not installed has no objects. A 404 alone does not show that, since an API server that
    /// is starting answers so too.
    pub(super) async fn list_as<T: DeserializeOwned>(&self, query: &Query) -> Result<Vec<T>, Error> {
        match self.list_versioned(query).await {
            Err(error) if error.cause == Cause::NotServed => {
                let crd_query = crd::query(&query.kind);
                let found: List<Crd> = self.list_versioned(&crd_query).await?;
                if found.items.iter().any(|found| crd::serves(found, &query.kind.version)) {
                    return Err(error);
                }
                Ok(Vec::new())
            }
            listed => Ok(listed?.items),
        }
    }

    /// The states that these objects have had since that version, as far as the API server remembers and tells them.
    pub async fn history<T: DeserializeOwned>(&self, query: &Query, since: &str) -> Vec<T> {
        let params =
            WatchParams { field_selector: query.fields(), timeout: Some(2), ..WatchParams::default() };
        let Ok(events) = self.api(query).watch(&params, since).await else { return Vec::new() };
        let states = events.take_until(sleep(DEADLINE)).filter_map(async |event| match event {
            Ok(WatchEvent::Modified(object) | WatchEvent::Deleted(object)) => object.parse().ok(),
            _ => None,
        });
        states.collect().await
    }

    pub async fn create(&self, query: &Query, object: &Value) -> Result<Raw, Error> {
        let created = self.api(query).create(&self.post_params(), &Raw::from(object)).await;
        created.map_err(|error| self.failed(Verb::Create, query, error))
    }

    /// `None` if it exists already: losing a creation race is success.
    pub async fn create_if_absent(&self, query: &Query, object: &Value) -> Result<Option<Raw>, Error> {
        match self.create(query, object).await {
            Err(error) if error.already_exists() => Ok(None),
            created => created.map(Some),
        }
    }

    /// Sends a TokenReview or the like, which comes back with its status and is not stored.
    pub async fn review<K>(&self, review: &K) -> Result<K, Error>
    where
        K: k8s_openapi::Resource<Scope = ClusterResourceScope> + Resource<DynamicType = ()>,
        K: Clone + Debug + Serialize + DeserializeOwned,
    {
        let reviewed = Api::all(self.client.clone()).create(&self.post_params(), review).await;
        reviewed.map_err(|error| self.failed(Verb::Create, &Query::all(Kind::of::<K>()), error))
    }

    /// `object` carries the resourceVersion that it was read at.
    pub async fn replace(&self, query: &Query, object: &Value) -> Result<Raw, Error> {
        let replaced =
            self.api(query).replace(query.object_name(), &self.post_params(), &Raw::from(object)).await;
        replaced.map_err(|error| self.failed(Verb::Update, query, error))
    }

    /// Merges `patch` in, unless the object has changed since `resource_version`. A patch with a
    /// status goes to that subresource. It fails if the stored object does not show the patch.
    pub async fn patch(&self, query: &Query, resource_version: &str, patch: &Value) -> Result<(), Error> {
        let (api, name, verb) = (self.api(query), query.object_name(), Verb::of_patch(patch));
        let params = PatchParams {
            dry_run: self.is_dry_run,
            field_manager: Some(NAME.into()),
            ..PatchParams::default()
        };
        let mut body = patch.clone();
        json_patch::merge(&mut body, &json!({"metadata": {"resourceVersion": resource_version}}));
        let stored = match verb {
            Verb::UpdateStatus => api.patch_status(name, &params, &Patch::Merge(body)).await,
            _ => api.patch(name, &params, &Patch::Merge(body)).await,
        };
        let stored = stored.map_err(|error| self.failed(verb, query, error))?;
        let is_kept = stored.parse().is_ok_and(|stored| includes(&stored, patch));
        if is_kept { Ok(()) } else { Err(Error::new(verb, query, Cause::NotKept)) }
    }

    /// Server-side, taking over the fields that others have written.
    pub async fn apply(&self, query: &Query, object: &Value) -> Result<Raw, Error> {
        let params = PatchParams { dry_run: self.is_dry_run, ..PatchParams::apply(NAME).force() };
        let applied = self.api(query).patch(query.object_name(), &params, &Patch::Apply(object)).await;
        applied.map_err(|error| self.failed(Verb::Update, query, error))
    }

    /// Deletes only the object with that uid, and never a namesake that has taken its place. One that is
    /// gone already counts as deleted.
    pub async fn delete(&self, query: &Query, uid: &str) -> Result<(), Error> {
        self.delete_if(query, Preconditions { uid: Some(uid.into()), resource_version: None }).await
    }

    /// For a deletion that was decided on what the object said. If that has changed, it fails with a conflict.
    pub async fn delete_version(&self, query: &Query, resource_version: &str) -> Result<(), Error> {
        self.delete_if(query, Preconditions { uid: None, resource_version: Some(resource_version.into()) })
            .await
    }

    async fn delete_if(&self, query: &Query, preconditions: Preconditions) -> Result<(), Error> {
        let params = DeleteParams {
            dry_run: self.is_dry_run,
            ..DeleteParams::background().preconditions(preconditions)
        };
        match self.api(query).delete(query.object_name(), &params).await.map_err(Cause::from) {
            Ok(_) | Err(Cause::Status { code: 404, resource: Some(_), .. }) => Ok(()),
            Err(cause) => Err(Error::new(Verb::Delete, query, cause).of(self.caller)),
        }
    }

    /// Every page, or an error.
    pub(super) async fn list_versioned<T: DeserializeOwned>(&self, query: &Query) -> Result<List<T>, Error> {
        let mut params = ListParams {
            field_selector: query.fields(),
            label_selector: query.labels.clone(),
            limit: query.name.is_none().then_some(PAGE_SIZE),
            ..ListParams::default()
        };
        let mut items = Vec::new();
        for _ in 0..PAGE_LIMIT {
            let page = self.page(query, &params).await.map_err(|error| match error.into() {
                Cause::Status { code: 404, .. } if query.kind.is_custom() && items.is_empty() => {
                    Error::reading(query, Cause::NotServed)
                }
                cause => Error::reading(query, cause).of(self.caller),
            })?;
            items.extend(page.items.into_iter().flatten());
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(List {
                    resource_version: page.metadata.resource_version.unwrap_or_default(),
                    items,
                });
            }
        }
        Err(Error::reading(query, Cause::Transport(format!("the list has more than {PAGE_LIMIT} pages"))))
    }

    async fn page<T: DeserializeOwned>(&self, query: &Query, params: &ListParams) -> kube::Result<Page<T>> {
        let request = kube::core::Request::new(self.api(query).resource_url()).list(params);
        self.client.request(request.map_err(kube::Error::BuildRequest)?).await
    }

    pub(super) fn api(&self, query: &Query) -> Api<Raw> {
        let (client, resource) = (self.client.clone(), query.kind.api_resource());
        match &query.namespace {
            Some(namespace) => Api::namespaced_with(client, namespace, &resource),
            None => Api::all_with(client, &resource),
        }
    }

    pub(super) fn client(&self) -> Client {
        self.client.clone()
    }

    fn post_params(&self) -> PostParams {
        PostParams { dry_run: self.is_dry_run, field_manager: Some(NAME.into()) }
    }

    fn failed(&self, verb: Verb, query: &Query, error: kube::Error) -> Error {
        Error::new(verb, query, error.into()).of(self.caller)
    }
}

fn client(transport: &Transport, fence: &Fence, namespace: &str) -> Client {
    let fence = fence.clone();
    let fenced = transport.clone().map_request(move |mut request: Request| {
        request.extensions_mut().insert(fence.clone());
        request
    });
    Client::new(fenced, namespace)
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        api::core::CONFIG_MAP,
        k8s::{Overrides, Reader, connect},
    };

    /// The end-to-end tests run it, with a kubeconfig whose namespace has no ConfigMap.
    #[tokio::test]
    #[ignore = "needs an API server"]
    async fn a_real_server_is_paged_patched_and_deleted_from() {
        let overrides = Overrides {
            kubeconfig: Some(std::env::var("LAB_KUBECONFIG").unwrap().into()),
            ..Overrides::default()
        };
        let kube = connect(overrides, Caller::Person, None).await.unwrap().kube;
        let all = Query::all(CONFIG_MAP).within(kube.default_namespace());
        for n in 0..=PAGE_SIZE {
            kube.create(&all, &json!({"metadata": {"name": format!("n{n}"), "labels": {"old": "1"}}}))
                .await
                .unwrap();
        }
        assert_eq!(kube.list(&all).await.unwrap().len(), PAGE_SIZE as usize + 1);

        let one = Query { name: Some("n0".into()), ..all };
        let metadata = async || {
            Reader::Live(&kube).get::<Value>(&one).await.unwrap().map(|found| found["metadata"].clone())
        };
        let before = metadata().await.unwrap();
        let (uid, version) = (before["uid"].as_str().unwrap(), before["resourceVersion"].as_str().unwrap());
        let relabel = json!({"metadata": {"labels": {"old": null, "new": "1"}}});
        let deposed = kube.behind(Fence::closed());
        assert_eq!(deposed.patch(&one, version, &relabel).await.unwrap_err().cause, Cause::NotLeader);
        assert_eq!(deposed.delete(&one, uid).await.unwrap_err().cause, Cause::NotLeader);
        kube.patch(&one, version, &relabel).await.unwrap();
        assert!(kube.patch(&one, version, &relabel).await.unwrap_err().is_conflict());
        assert!(kube.delete(&one, "a namesake's").await.unwrap_err().is_conflict());
        assert!(kube.delete_version(&one, version).await.unwrap_err().is_conflict());
        assert_eq!(metadata().await.unwrap()["labels"], json!({"new": "1"}));
        for _ in 0..2 {
            kube.delete(&one, uid).await.unwrap();
            assert_eq!(metadata().await, None);
        }
    }
}
