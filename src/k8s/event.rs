//! Kubernetes Events. They are a courtesy: one that cannot be written is logged and dropped.

use k8s_openapi::api::core::v1::ObjectReference;
use kube::runtime::events::{self, EventType, Recorder};
use tokio::task::JoinSet;
use tracing::warn;

use super::{Cause, Kube, Query};
use crate::{NAME, text::message};

/// The API server refuses a longer one.
const NOTE_BYTES: usize = 1024;

pub struct Event {
    pub about: Query,
    /// Without it, `oc describe` does not list the Event.
    pub uid: Option<String>,
    pub r#type: EventType,
    pub reason: String,
    pub message: String,
}

impl Event {
    pub async fn publish(self, kube: &Kube) {
        let Query { kind, namespace, name, .. } = self.about.clone();
        let regarding = ObjectReference {
            api_version: Some(kind.api_version()),
            kind: Some(kind.name.into()),
            namespace,
            name,
            uid: self.uid,
            ..ObjectReference::default()
        };
        let mut note = message::line(&self.message, 1000);
        note.truncate(note.floor_char_boundary(NOTE_BYTES));
        let event = events::Event {
            type_: self.r#type,
            action: self.reason.clone(),
            reason: self.reason,
            note: Some(note),
            secondary: None,
        };
        // A Recorder that had seen this reason would count the Event as a repeat, and drop its message.
        if let Err(error) = Recorder::new(kube.client(), NAME.into()).publish(&event, &regarding).await {
            warn!("Could not create an Event about {}: {}.", self.about, Cause::from(error));
        }
    }
}

/// Publishes Events in the background, so that none delays a write. Dropping it drops those under way.
pub struct Publisher {
    kube: Kube,
    tasks: JoinSet<()>,
}

impl Publisher {
    pub fn new(kube: Kube) -> Self {
        Self { kube, tasks: JoinSet::new() }
    }

    pub fn publish(&mut self, event: Event) {
        while self.tasks.try_join_next().is_some() {}
        let kube = self.kube.clone();
        self.tasks.spawn(async move { event.publish(&kube).await });
    }
}
