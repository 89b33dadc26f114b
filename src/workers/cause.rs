//! What holds a worker or a set up, and how that is told.
//!
//! A [`Cause`] holds none of the names of the worker that it is about, so workers with one cause have equal values.

use std::fmt;

use super::{
    api::Api,
    controllers::{CLUSTER_API, log_command},
    needs::Need,
    node::server_id,
};
use crate::{
    api::cluster::PAUSED,
    platform::Platform,
    text::{message, shell},
};

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    Unmet(Need),
    Paused,
    /// With the cloud's own words, if it was asked.
    DeadServer {
        state: String,
        fault: Option<Quote>,
    },
    Provider(Quote),
    /// Cluster API or the provider, where the provider's log would add nothing.
    Said(Quote),
    NoServer,
    Building,
    NoNode,
    NodeUnnoticed,
    NodeWithoutProviderId,
    NodeWithOtherProviderId,
    NodeGone(ServerNote),
    NodeNotReady(Quote, ServerNote),
    NodeUnreported,
    Leaving {
        step: Option<Quote>,
        fault: Option<Quote>,
    },
    Hooks(Vec<String>),
    /// Cluster API has yet to act on a set.
    NotResized,
}

/// What is known of the server of a Node that is not well.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ServerNote {
    Nothing,
    Fault(Quote),
    State(String),
}

/// Another program's words. Two are equal if they differ only in the names of the workers that they are about.
#[derive(Clone, Debug, Eq)]
pub struct Quote {
    text: String,
    without_names: String,
}

/// What tells a worker from others with the same cause.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Names {
    pub api: Api,
    pub machine: String,
    pub server: String,
    pub provider_id: String,
    pub node: String,
    pub node_provider_id: String,
}

impl Names {
    pub fn quote(&self, text: &str) -> Quote {
        let names = [&self.machine, &self.node, &self.server].into_iter().filter(|name| !name.is_empty());
        Quote {
            text: text.into(),
            without_names: names.fold(text.into(), |text, name| text.replace(name, "")),
        }
    }
}

impl Cause {
    /// With where to look.
    pub fn describe(&self, names: &Names, platform: Option<&Platform>) -> String {
        let Names { api, machine, server, provider_id, node, node_provider_id } = names;
        let log = |deployment, container: &str| match api {
            Api::Machine => {
                format!("oc -n {} logs deployment/machine-api-controllers -c {container}", api.namespace())
            }
            Api::Cluster => log_command(deployment),
        };
        let provider = platform.map_or(CLUSTER_API, |platform| platform.provider);
        let providers_log =
            format!("Read `{} | grep {}`", log(provider, "machine-controller"), shell::quote(machine));
        let own_log = |container| format!("Read `{}`", log(CLUSTER_API, container));
        let support = platform.and_then(|platform| platform.workers);
        let show = match support {
            Some(support) => format!(" Read `{}`", (support.show_command)(server)),
            None => format!(" {providers_log}"),
        };
        match self {
            Self::Unmet(need) => need.to_string(),
            Self::Paused => format!("it has the annotation {PAUSED}"),
            Self::DeadServer { state, fault: Some(fault) } => {
                format!("its server {server} is in the state {state}. The cloud says: {fault}")
            }
            Self::DeadServer { state, fault: None } => {
                format!("its server {server} is in the state {state}.{show}")
            }
            Self::Provider(fault) | Self::Leaving { step: None, fault: Some(fault) } => {
                format!("{fault}. {providers_log}")
            }
            Self::Said(words) | Self::Leaving { step: Some(words), fault: None } => words.to_string(),
            Self::NoServer => format!("the provider has made no server yet. {providers_log}"),
            Self::Building => format!("its server {server} is being built.{show}"),
            Self::NoNode => {
                let console = support.map(|support| (support.console_command)(server_id(provider_id)));
                let console = console.map(|command| format!(", and read `{command}`")).unwrap_or_default();
                format!(
                    "its server exists, and no Node has joined for it yet. Look for a pending request in `oc get csr`{console}"
                )
            }
            Self::NodeUnnoticed => {
                format!("{api} has not noticed its Node {node} yet. {}", own_log("nodelink-controller"))
            }
            Self::NodeWithoutProviderId => format!(
                "Node {node} has joined with no providerID, so {api} cannot match it with the Machine. The cloud \
                 controller manager sets that, so read `oc describe clusteroperator cloud-controller-manager`"
            ),
            Self::NodeWithOtherProviderId => format!(
                "Node {node} has joined with the providerID {node_provider_id}, and the Machine has {provider_id}. So \
                 {api} cannot match the two, and would not drain that Node"
            ),
            Self::NodeGone(note) => format!("its Node {node} is gone.{note}"),
            Self::NodeNotReady(why, note) => {
                format!(
                    "its Node {node} is not Ready: {why}.{note} Read `oc describe node {}`",
                    shell::quote(node)
                )
            }
            Self::NodeUnreported => format!("nothing says whether its Node {node} is Ready"),
            Self::Leaving { step: Some(step), fault: Some(fault) } => {
                format!("{step}. The provider says: {fault}. {providers_log}")
            }
            Self::Leaving { step: None, fault: None } => {
                format!("it is being deleted. {}", own_log("machine-controller"))
            }
            Self::Hooks(hooks) => {
                format!("Waiting for the removal of its annotations {}", message::list(hooks))
            }
            Self::NotResized => {
                format!("{api} has not acted on it yet. {}", own_log("machineset-controller"))
            }
        }
    }

    /// Whether only a new server mends it.
    pub fn calls_for_a_new_server(&self) -> bool {
        matches!(self, Self::DeadServer { .. } | Self::NodeGone(_) | Self::NodeNotReady(..))
    }
}

impl fmt::Display for ServerNote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Nothing => Ok(()),
            Self::Fault(fault) => write!(f, " The provider says: {fault}."),
            Self::State(state) => write!(f, " Its server is in the state {state}."),
        }
    }
}

impl fmt::Display for Quote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl PartialEq for Quote {
    fn eq(&self, other: &Self) -> bool {
        self.without_names == other.without_names
    }
}

impl Ord for Quote {
    fn cmp(&self, other: &Self) -> std::cmp::Ordering {
        self.without_names.cmp(&other.without_names)
    }
}

impl PartialOrd for Quote {
    fn partial_cmp(&self, other: &Self) -> Option<std::cmp::Ordering> {
        Some(self.cmp(other))
    }
}
