//! What the provider says of a worker's server, in its objects and its Events.

use std::collections::HashMap;

use jiff::Timestamp;
use serde::Deserialize;

use super::{api::Api, conditions::sentence, node::server_id, shape::Compact};
use crate::{
    api::{
        self, Versioned,
        cluster::CLONED_FROM,
        core::EVENT,
        workers::{Condition, Event, Head, InfraMachine, Status, instant},
    },
    k8s::{Error, Query, Reader, crd},
    object::json::items_at,
    platform::{
        Platform,
        machines::{Rules, ServerState},
    },
};

#[derive(Clone, Default, Deserialize)]
#[serde(from = "InfraMachine")]
pub struct Server {
    name: String,
    /// The one that it was made from.
    pub template: Option<String>,
    pub spec: Compact,
    pub created: Option<Timestamp>,
    pub id: Option<String>,
    /// The provider's word for it.
    state: Option<String>,
    /// What will not recover.
    pub failure: Option<String>,
    pub fault: Option<String>,
    /// The provider's last warning.
    pub warning: Option<String>,
    /// The cloud's own words, if it was asked.
    pub cloud_fault: Option<String>,
}

impl From<InfraMachine> for Server {
    fn from(InfraMachine { mut metadata, spec, status }: InfraMachine) -> Self {
        Self {
            template: metadata.annotations.remove(CLONED_FROM),
            spec: Compact::of(&spec),
            created: instant(metadata.creation_timestamp.as_ref()),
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
    pub fn in_a_machine(metadata: &Head, provider_id: &str, status: &Status) -> Self {
        let conditions = items_at(&status.provider_status, "conditions").iter();
        let mut conditions = conditions.filter_map(|condition| Condition::deserialize(condition).ok());
        let refused =
            conditions.find(|condition| condition.status == "False" && !condition.message.is_empty());
        let has_no_node = status.node_ref.is_none();
        Self {
            id: Some(server_id(provider_id)).filter(|id| !id.is_empty()).map(Into::into),
            state: metadata.annotations.get("machine.openshift.io/instance-state").cloned(),
            fault: status
                .error_message
                .as_deref()
                .map(sentence)
                .or(refused.map(|it| it.text()))
                .filter(|_| has_no_node),
            ..Self::default()
        }
    }

    pub fn state(&self, rules: &Rules) -> Option<ServerState> {
        self.state.as_deref().map(|word| rules.state(word))
    }

    pub fn is_dead(&self, rules: &Rules) -> bool {
        matches!(self.state(rules), Some(ServerState::Dead(_)))
    }

    /// The spec is that of the last kind, which is the one that a template makes.
    pub fn fill_from(&mut self, other: Self) {
        (self.spec, self.created) = (other.spec, other.created);
        let Self { template, id, state, failure, fault, .. } = self;
        let others = [other.template, other.id, other.state, other.failure, other.fault];
        for (own, other) in [template, id, state, failure, fault].into_iter().zip(others) {
            *own = own.take().or(other);
        }
    }
}

/// The provider's objects that are named like a Machine's infrastructureRef. The first knows the most.
pub fn kinds(platform: &'static Platform) -> Vec<&'static Versioned> {
    match (platform.workers, &platform.machines.kinds) {
        (Some(support), _) => support.machine_kinds.to_vec(),
        (None, Some([machine, _])) => vec![machine],
        (None, None) => Vec::new(),
    }
}

/// By the name that a Machine refers to.
pub async fn all(reader: Reader<'_>, platform: &'static Platform) -> Result<HashMap<String, Server>, Error> {
    let mut servers: HashMap<String, Server> = HashMap::new();
    for versioned in kinds(platform) {
        for server in crd::list_in::<Server>(reader, versioned, api::NAMESPACE).await? {
            servers.entry(server.name.clone()).or_default().fill_from(server);
        }
    }
    Ok(servers)
}

/// The last Event that tells of a fault, by the name of the Machine or of its provider's objects.
#[derive(Default)]
pub struct Complaints {
    pub of_servers: HashMap<String, String>,
    /// The Machine API names the Pod that blocks a drain nowhere else.
    pub of_drains: HashMap<String, String>,
}

/// They only add detail, so a failure to read them is not told.
pub async fn complaints(reader: Reader<'_>, api: Api, about: Option<&str>) -> Complaints {
    let query = Query { about: about.map(Into::into), ..Query::all(EVENT).within(api.namespace()) };
    let mut events: Vec<Event> = reader.list_as(&query).await.unwrap_or_default();
    events.sort_by_key(|event| {
        instant(event.last_timestamp.as_ref()).or(event.event_time.as_ref().map(|time| time.0))
    });
    let mut complaints = Complaints::default();
    for Event { involved_object, r#type, reason, message, .. } in events {
        let kind = involved_object.kind.as_str();
        let is_the_providers = match api {
            Api::Machine => kind == "Machine",
            Api::Cluster => kind != "Machine" && (kind.ends_with("Machine") || kind.ends_with("Server")),
        };
        if reason == "DrainRequeued" {
            complaints.of_drains.insert(involved_object.name, sentence(&message));
        } else if r#type == "Warning" && is_the_providers {
            complaints.of_servers.insert(involved_object.name, sentence(&message));
        }
    }
    complaints
}
