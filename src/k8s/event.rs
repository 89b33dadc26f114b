//! Kubernetes Events. They are a courtesy: one that cannot be written is logged and dropped.

use serde_json::json;
use tokio::task::JoinSet;
use tracing::warn;

use super::{Kube, Query};
use crate::{NAME, api, text};

pub struct Event {
    pub about: Query,
    /// Without it, `oc describe` does not list the Event.
    pub uid: Option<String>,
    pub warning: bool,
    pub reason: String,
    pub message: String,
}

impl Event {
    pub async fn emit(self, kube: &Kube) {
        let Query { kind, namespace, name, .. } = &self.about;
        let now = format!("{:.0}", jiff::Timestamp::now());
        let event = json!({
            "metadata": {"generateName": format!("{}.", name.as_deref().unwrap_or(NAME)).replace('.', "-")},
            "involvedObject": {
                "apiVersion": kind.api_version(), "kind": kind.name,
                "namespace": namespace, "name": name, "uid": self.uid,
            },
            "type": if self.warning { "Warning" } else { "Normal" },
            "reason": self.reason,
            "message": text::line(&self.message, 1000),
            "source": {"component": NAME},
            "firstTimestamp": now,
            "lastTimestamp": now,
            "count": 1,
        });
        let events = Query::all(api::core::EVENT).within(namespace.as_deref().unwrap_or("default"));
        if let Err(error) = kube.create(&events, &event).await {
            warn!("{error}");
        }
    }
}

/// Emits Events in the background, so that none delays a write. Dropping it drops those under way.
pub struct Recorder {
    kube: Kube,
    tasks: JoinSet<()>,
}

impl Recorder {
    pub fn new(kube: Kube) -> Self {
        Self { kube, tasks: JoinSet::new() }
    }

    pub fn record(&mut self, event: Event) {
        while self.tasks.try_join_next().is_some() {}
        let kube = self.kube.clone();
        self.tasks.spawn(async move { event.emit(&kube).await });
    }
}
