//! What the provider says of a worker's server, in its objects and its Events.

use std::collections::HashMap;

use serde::Deserialize;

use super::conditions::sentence;
use crate::{
    api::{
        self,
        cluster::CLONED_FROM,
        core::EVENT,
        workers::{Event, InfraMachine, instant},
    },
    k8s::{Error, Query, Reader, crd},
    platform::workers::Support,
};

#[derive(Clone, Default, Deserialize)]
#[serde(from = "InfraMachine")]
pub struct Server {
    name: String,
    /// The one that it was made from.
    pub template: Option<String>,
    pub id: Option<String>,
    pub state: Option<String>,
    /// What will not recover.
    pub failure: Option<String>,
    pub fault: Option<String>,
    /// The provider's last warning.
    pub warning: Option<String>,
    /// The cloud's own words, if it was asked.
    pub cloud_fault: Option<String>,
}

impl From<InfraMachine> for Server {
    fn from(InfraMachine { mut metadata, status, .. }: InfraMachine) -> Self {
        Self {
            template: metadata.annotations.remove(CLONED_FROM),
            name: metadata.name,
            failure: status.failure(),
            fault: status.fault("InstanceReady").or_else(|| status.fault("Ready")),
            id: status.instance_id,
            state: status.instance_state,
            ..Self::default()
        }
    }
}

impl Server {
    /// The provider does nothing more for a server in these states.
    pub fn dead_state(&self) -> Option<&str> {
        self.state.as_deref().filter(|state| matches!(*state, "ERROR" | "DELETED"))
    }

    fn fill_from(&mut self, other: Self) {
        let Self { template, id, state, failure, fault, .. } = self;
        let others = [other.template, other.id, other.state, other.failure, other.fault];
        for (own, other) in [template, id, state, failure, fault].into_iter().zip(others) {
            *own = own.take().or(other);
        }
    }
}

/// By the name that a Machine refers to.
pub async fn all(reader: Reader<'_>, support: &Support) -> Result<HashMap<String, Server>, Error> {
    let mut servers: HashMap<String, Server> = HashMap::new();
    for versioned in support.machine_kinds {
        let (kind, ..) = crd::locate(reader, versioned).await?;
        for server in reader.list_as::<Server>(&Query::all(kind).within(api::NAMESPACE)).await? {
            servers.entry(server.name.clone()).or_default().fill_from(server);
        }
    }
    Ok(servers)
}

/// By the same name. They only add detail, so a failure to read them is not told.
pub async fn warnings(reader: Reader<'_>, support: &Support) -> HashMap<String, String> {
    let mut events: Vec<Event> =
        reader.list_as(&Query::all(EVENT).within(api::NAMESPACE)).await.unwrap_or_default();
    let is_the_providers = |kind: &str| support.machine_kinds.iter().any(|known| known.kind.name == kind);
    events.retain(|event| event.r#type == "Warning" && is_the_providers(&event.involved_object.kind));
    events.sort_by_key(|event| instant(event.last_timestamp.as_ref()));
    events.into_iter().map(|event| (event.involved_object.name, sentence(&event.message))).collect()
}
