//! Every worker of the Cluster, with its Node and its server, as a command sees them.

use std::collections::{HashMap, HashSet};

use super::{
    drain::{Drain, PLACEHOLDER},
    machine::{Machine, NodeHealth},
    node::{Node, Readiness, server_id},
    server::{self, Server},
    set::Set,
};
use crate::{
    api::{
        self, Versioned,
        cluster::{MACHINE, MACHINE_SET},
        core::NODE,
    },
    cluster::targets::Target,
    diagnostics::Diagnostics,
    k8s::{Error, Query, Reader, crd},
    platform::{Inputs, Platform},
};
use serde::de::DeserializeOwned;

/// Like faults have one cause, so a few tell enough.
const CLOUD_FAULTS_ASKED: usize = 10;

pub struct Survey {
    /// Without OpenShift's mirrors, as are the workers.
    pub sets: Vec<Set>,
    pub mirrors: Vec<String>,
    pub workers: Vec<Worker>,
    pub drain: Drain,
    pub placeholder: Option<Machine>,
    /// Those that name a set, and have no Machine.
    pub stray_nodes: Vec<Node>,
}

pub struct Worker {
    pub machine: Machine,
    pub node: NodeView,
    /// Empty unless the servers were read.
    pub server: Server,
}

pub enum NodeView {
    /// So the Machine's word must do.
    Unread,
    Absent,
    /// By its name, or else by its server.
    Found(Node),
}

/// At the version that the cluster stores.
pub async fn list<T: DeserializeOwned>(reader: Reader<'_>, versioned: &Versioned) -> Result<Vec<T>, Error> {
    let (kind, ..) = crd::locate(reader, versioned).await?;
    reader.list_as(&Query::all(kind).within(api::NAMESPACE)).await
}

impl Survey {
    /// Without the Nodes and the servers.
    pub async fn of_the_machines(reader: Reader<'_>, cluster: &Target) -> Result<Self, Error> {
        let name = cluster.query.object_name();
        let mut sets: Vec<Set> = list(reader, &MACHINE_SET).await?;
        let mut machines: Vec<Machine> = list(reader, &MACHINE).await?;
        let mirrors = sets.iter().filter(|set| set.is_a_mirror()).map(|set| set.name.clone()).collect();
        sets.retain(|set| set.has_workers_of(name));
        machines.retain(|machine| machine.cluster == name);
        let drain = Drain::among(&machines);
        let placeholder = machines.iter().find(|machine| machine.name == PLACEHOLDER).cloned();

        let names: HashSet<_> = sets.iter().map(|set| &set.name).collect();
        let is_in_a_set = |machine: &Machine| machine.set.as_ref().is_some_and(|set| names.contains(set));
        machines.retain(|machine| is_in_a_set(machine) || !(machine.is_paused || machine.is_control_plane));
        let worker = |machine| Worker { machine, node: NodeView::Unread, server: Server::default() };
        let workers = machines.into_iter().map(worker).collect();
        Ok(Self { sets, mirrors, workers, drain, placeholder, stray_nodes: Vec::new() })
    }

    pub async fn add_nodes(&mut self, reader: Reader<'_>) -> Result<(), Error> {
        let listed: Vec<Node> = reader.list_as(&Query::all(NODE)).await?;
        let by_server: HashMap<_, _> =
            listed.iter().map(|node| (server_id(&node.provider_id).to_owned(), node.name.clone())).collect();
        let mut nodes: HashMap<_, _> = listed.into_iter().map(|node| (node.name.clone(), node)).collect();
        for Worker { machine, node, .. } in &mut self.workers {
            let of_its_server =
                by_server.get(server_id(&machine.provider_id)).filter(|_| !machine.provider_id.is_empty());
            *node = match machine.node.as_ref().or(of_its_server).and_then(|name| nodes.remove(name)) {
                Some(found) => NodeView::Found(found),
                // A dump may hold only some of the Nodes.
                None if matches!(reader, Reader::Dump(_)) => NodeView::Unread,
                None => NodeView::Absent,
            };
        }
        self.stray_nodes = nodes.into_values().filter(|node| node.set.is_some()).collect();
        Ok(())
    }

    pub async fn add_servers(&mut self, reader: Reader<'_>, platform: &Platform) -> Result<(), Error> {
        let Some(support) = platform.workers else { return Ok(()) };
        let mut servers = server::all(reader, support).await?;
        let is_any_unborn = self.workers.iter().any(|worker| worker.machine.provider_id.is_empty());
        let mut warnings =
            if is_any_unborn { server::warnings(reader, support).await } else { HashMap::new() };
        for Worker { machine, server, .. } in &mut self.workers {
            *server = servers.remove(&machine.infra_name).unwrap_or_default();
            server.warning = warnings.remove(&machine.infra_name);
        }
        Ok(())
    }

    /// Asks the cloud only if a server is dead. The answer only adds detail, so a failure is not told.
    pub async fn add_cloud_faults(&mut self, platform: &Platform, inputs: &Inputs) {
        let dead = self.workers.iter_mut().map(|worker| &mut worker.server);
        let dead: Vec<_> = dead
            .filter(|server| server.dead_state().is_some() && server.id.is_some())
            .take(CLOUD_FAULTS_ASKED)
            .collect();
        let Some(support) = platform.workers.filter(|_| !dead.is_empty()) else { return };
        let ids: Vec<_> = dead.iter().filter_map(|server| server.id.clone()).collect();
        let faults = (support.server_faults)(inputs, &ids, &mut Diagnostics::default()).await;
        for (server, fault) in dead.into_iter().zip(faults.unwrap_or_default()) {
            server.cloud_fault = fault;
        }
    }

    pub fn has_workers(&self) -> bool {
        !self.sets.is_empty() || !self.workers.is_empty()
    }

    pub fn set(&self, name: &str) -> Option<&Set> {
        self.sets.iter().find(|set| set.name == name)
    }

    pub fn members<'a>(&'a self, set: &'a str) -> impl Iterator<Item = &'a Worker> {
        self.workers.iter().filter(move |worker| worker.machine.set.as_deref() == Some(set))
    }
}

impl Worker {
    /// Its Node is Ready, and Cluster API knows that Node.
    pub fn is_ready(&self) -> bool {
        let machine = &self.machine;
        let is_node_ready = match &self.node {
            NodeView::Unread => machine.node_health == NodeHealth::Healthy,
            NodeView::Absent => false,
            NodeView::Found(node) => matches!(node.readiness, Readiness::Ready { .. }),
        };
        is_node_ready && machine.node.is_some() && machine.deleted.is_none() && machine.failure.is_none()
    }

    /// A Node of its server that Cluster API does not know, and so would not drain.
    pub fn unknown_node(&self) -> Option<&Node> {
        match &self.node {
            NodeView::Found(node) if self.machine.node.is_none() => Some(node),
            NodeView::Found(_) | NodeView::Absent | NodeView::Unread => None,
        }
    }
}
