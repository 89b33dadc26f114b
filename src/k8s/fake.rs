//! An API server in memory, for tests on a paused clock. It has lists, watches, creates and merge
//! patches, and no schema, RBAC or namespaces. The end-to-end tests meet the real one.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard},
    time::Duration,
};

use futures_util::{future, stream};
use http::{Method, Request, Response};
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::Frame;
use json_patch::merge;
use serde_json::{Value, json};
use tokio::{
    sync::Notify,
    time::{Instant, sleep},
};
use tower::BoxError;

use super::{
    Caller, DEADLINE, Kube, Query,
    layers::{self, Reply, Transport},
};
use crate::api::core::NODE;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verb {
    List,
    Watch,
    Create,
    Patch,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub verb: Verb,
    pub plural: String,
    pub body: Value,
    pub at: Instant,
    pub listed: Option<Listed>,
    pub name: Option<String>,
    label: Option<String>,
    since: usize,
}

/// What a list returned.
#[derive(Clone, Debug)]
pub struct Listed {
    pub items: Vec<Value>,
    /// How many calls had arrived by then.
    pub after_calls: usize,
}

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    Status(u16),
    /// A proxy's error page.
    Html(u16),
    Hang,
    /// Before the call is served, or on a watch before each event.
    Lag(Duration),
    /// A write is stored, and its reply lost.
    LoseReply,
    /// A patch is answered with the object as it was.
    Ignore,
    /// A patch is answered as if it had been stored.
    Pretend,
}

type Faults = Box<dyn FnMut(&Call) -> Option<Fault> + Send>;

#[derive(Clone)]
pub struct Server {
    state: Arc<Mutex<State>>,
    /// Not a watch channel, which wakes its receivers in a random order: a seed must fix the run.
    changed: Arc<Notify>,
}

struct State {
    objects: BTreeMap<(String, String), Value>,
    /// Each with its plural. The resourceVersion is the length.
    events: Vec<(String, Value)>,
    calls: Vec<Call>,
    faults: Faults,
    /// How often all watches were ended.
    era: u32,
}

impl Server {
    pub fn new() -> Self {
        let state = State {
            objects: BTreeMap::new(),
            events: Vec::new(),
            calls: Vec::new(),
            faults: Box::new(|_| None),
            era: 0,
        };
        Self { state: Arc::new(Mutex::new(state)), changed: Arc::default() }
    }

    pub fn kube(&self) -> Kube {
        let server = self.clone();
        let service = tower::service_fn(move |request| server.clone().serve(request));
        Kube::new(
            layers::with_rules(DEADLINE, Caller::Manager, Transport::new(service)),
            "default",
            Caller::Manager,
        )
    }

    pub fn inject(&self, faults: impl FnMut(&Call) -> Option<Fault> + Send + 'static) {
        self.state().faults = Box::new(faults);
    }

    pub fn end_watches(&self) {
        self.state().era += 1;
        self.changed.notify_waiters();
    }

    pub fn calls(&self) -> Vec<Call> {
        self.state().calls.clone()
    }

    pub fn count(&self, verb: Verb, plural: &str) -> usize {
        self.state().calls.iter().filter(|call| call.verb == verb && call.plural == plural).count()
    }

    pub fn get(&self, plural: &str, name: &str) -> Option<Value> {
        self.state().objects.get(&(plural.into(), name.into())).cloned()
    }

    /// Creates the object, or merges `patch` into it.
    pub fn put(&self, plural: &str, name: &str, patch: &Value) -> Value {
        let mut state = self.state();
        let version = (state.events.len() + 1).to_string();
        let new = || json!({"metadata": {"name": name, "uid": version}});
        let object = state.objects.entry((plural.into(), name.into())).or_insert_with(new);
        let spec = object["spec"].clone();
        merge(object, patch);
        if object["spec"] != spec {
            object["metadata"]["generation"] =
                (object["metadata"]["generation"].as_u64().unwrap_or(0) + 1).into();
        }
        object["metadata"]["resourceVersion"] = version.into();
        let object = object.clone();
        state.events.push((plural.into(), json!({"type": "MODIFIED", "object": object})));
        self.changed.notify_waiters();
        object
    }

    pub fn delete(&self, plural: &str, name: &str) {
        let mut state = self.state();
        if let Some(object) = state.objects.remove(&(plural.into(), name.into())) {
            state.events.push((plural.into(), json!({"type": "DELETED", "object": object})));
            self.changed.notify_waiters();
        }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    async fn serve(self, request: Request<kube::client::Body>) -> Result<Reply, BoxError> {
        let call = Call::read(request).await;
        let (fault, position) = {
            let mut state = self.state();
            state.calls.push(call.clone());
            ((state.faults)(&call), state.calls.len() - 1)
        };
        match (fault, call.verb) {
            (Some(Fault::Status(code)), _) => return Ok(failure(code, "Injected")),
            (Some(Fault::Html(code)), _) => return Ok(reply(code, &"<html>")),
            (Some(Fault::Hang), _) => future::pending().await,
            (Some(Fault::Lag(lag)), Verb::Watch) => return Ok(self.watch(call, lag)),
            (Some(Fault::Lag(lag)), _) => sleep(lag).await,
            _ => {}
        }
        let name = call.name.as_deref().or(call.body["metadata"]["name"].as_str()).unwrap_or_default();
        let stored = self.get(&call.plural, name);
        let answer = match (call.verb, stored, fault) {
            (Verb::Watch, ..) => self.watch(call, Duration::ZERO),
            (Verb::List, ..) => self.list(&call, position),
            (Verb::Create, ..) if call.plural == "events" => reply(201, &call.body),
            (Verb::Create, Some(_), _) => failure(409, "AlreadyExists"),
            (Verb::Patch, None, _) => failure(404, "NotFound"),
            (Verb::Patch, Some(stored), Some(Fault::Ignore)) => reply(200, &stored),
            (Verb::Patch, Some(_), Some(Fault::Pretend)) => reply(200, &call.body),
            (Verb::Patch, Some(stored), _)
                if stored["metadata"]["resourceVersion"] != call.body["metadata"]["resourceVersion"] =>
            {
                failure(409, "Conflict")
            }
            _ => reply(200, &self.put(&call.plural, name, &call.body)),
        };
        if matches!(fault, Some(Fault::LoseReply)) { Err("connection reset".into()) } else { Ok(answer) }
    }

    fn list(&self, call: &Call, position: usize) -> Reply {
        let mut state = self.state();
        let selected = state.objects.iter().filter(|((plural, _), object)| call.selects(plural, object));
        let items: Vec<_> = selected.map(|(_, object)| object.clone()).collect();
        let list = json!({"metadata": {"resourceVersion": state.events.len().to_string()}, "items": items});
        state.calls[position].listed = Some(Listed { items, after_calls: state.calls.len() });
        reply(200, &list)
    }

    fn watch(&self, call: Call, lag: Duration) -> Reply {
        let began = self.state().era;
        let events = stream::unfold((self.clone(), call), move |(server, mut call)| async move {
            while server.state().era == began {
                let Some((plural, event)) = server.state().events.get(call.since).cloned() else {
                    server.changed.notified().await;
                    continue;
                };
                call.since += 1;
                if call.selects(&plural, &event["object"]) {
                    sleep(lag).await;
                    // As the API server does, it puts the type first.
                    let line = format!("{{\"type\":{},\"object\":{}}}\n", event["type"], event["object"]);
                    return Some((Ok(Frame::data(line.into())), (server, call)));
                }
            }
            None
        });
        Response::new(StreamBody::new(events).boxed_unsync())
    }
}

impl Call {
    async fn read(request: Request<kube::client::Body>) -> Self {
        let (head, body) = request.into_parts();
        let query: BTreeMap<_, _> =
            form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes()).collect();
        let verb = match head.method {
            Method::GET if query.contains_key("watch") => Verb::Watch,
            Method::GET => Verb::List,
            Method::POST => Verb::Create,
            _ => Verb::Patch,
        };
        let mut path = head.uri.path().trim_end_matches("/status").rsplit('/');
        let name = match verb {
            Verb::Patch => path.next(),
            _ => query.get("fieldSelector").and_then(|field| field.strip_prefix("metadata.name=")),
        };
        Self {
            verb,
            plural: path.next().unwrap().into(),
            body: serde_json::from_slice(&body.collect_bytes().await.unwrap()).unwrap_or_default(),
            at: Instant::now(),
            listed: None,
            name: name.map(Into::into),
            label: query.get("labelSelector").map(ToString::to_string),
            since: query.get("resourceVersion").map_or(0, |version| version.parse().unwrap()),
        }
    }

    fn selects(&self, plural: &str, object: &Value) -> bool {
        let query = Query { name: self.name.clone(), labels: self.label.clone(), ..Query::all(NODE) };
        plural == self.plural && query.selects(object)
    }
}

fn reply(code: u16, body: &dyn std::fmt::Display) -> Reply {
    Response::builder()
        .status(code)
        .body(Full::from(body.to_string()).map_err(BoxError::from).boxed_unsync())
        .unwrap()
}

fn failure(code: u16, reason: &str) -> Reply {
    reply(code, &json!({"kind": "Status", "code": code, "reason": reason, "message": reason}))
}
