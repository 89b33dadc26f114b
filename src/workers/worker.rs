//! A Machine with its Node and its server.

use std::collections::HashMap;

use jiff::Timestamp;

use super::{
    api::Api,
    cause::Names,
    machine::{Deletion, Machine, NodeHealth},
    node::{Node, server_id},
    server::{Complaints, Server},
};
use crate::{
    k8s::Reader,
    platform::{Inputs, Platform},
    report::diagnostics::Diagnostics,
};

/// Like faults have one cause, so a few tell enough.
const CLOUD_FAULTS_ASKED: usize = 10;

#[derive(Clone)]
pub struct Worker {
    pub machine: Machine,
    pub node: NodeView,
    /// Empty unless the servers were read.
    pub server: Server,
}

#[derive(Clone)]
#[expect(clippy::large_enum_variant, reason = "nearly every worker has a Node")]
pub enum NodeView {
    /// So the Machine's word must do.
    Unread,
    Absent,
    /// The one that the Machine names, or else that of its server or its name.
    Found(Node),
}

/// Why its API does not know a worker's Node.
#[derive(Clone, Copy)]
pub enum Match {
    Pending,
    NoProviderId,
    OtherProviderId,
}

impl Worker {
    pub fn new(mut machine: Machine) -> Self {
        let server = machine.server.take().map(|server| *server).unwrap_or_default();
        Self { machine, node: NodeView::Unread, server }
    }

    /// Whether an Event could say what holds it up.
    pub fn may_have_complaints(&self) -> bool {
        self.machine.provider_id.is_empty()
            || (self.machine.api == Api::Machine && self.machine.deleted.is_some())
    }

    pub fn note(&mut self, complaints: &Complaints) {
        let machine = &mut self.machine;
        let name = if machine.api == Api::Machine { &machine.name } else { &machine.infra_name };
        self.server.warning = complaints.of_servers.get(name).cloned();
        // An Event outlives the drain, and the condition does not.
        if let Some(words) = complaints.of_drains.get(name).filter(|_| machine.deletion.is_some()) {
            machine.deletion = Some(Deletion::Step(words.clone()));
        }
    }

    pub fn found_node(&self) -> Option<&Node> {
        match &self.node {
            NodeView::Found(node) => Some(node),
            NodeView::Absent | NodeView::Unread => None,
        }
    }

    pub fn names(&self) -> Names {
        let (machine, node) = (&self.machine, self.found_node());
        Names {
            api: machine.api,
            machine: machine.name.clone(),
            server: self.server.id.clone().unwrap_or_default(),
            provider_id: machine.provider_id.clone(),
            node: machine.node.clone().or(node.map(|node| node.name.clone())).unwrap_or_default(),
            node_provider_id: node.map(|node| node.provider_id.clone()).unwrap_or_default(),
        }
    }

    /// Its Node is Ready, and its API knows that Node.
    pub fn is_ready(&self) -> bool {
        let machine = &self.machine;
        let is_node_ready = match &self.node {
            NodeView::Unread => machine.node_health == NodeHealth::Healthy,
            NodeView::Absent => false,
            NodeView::Found(node) => node.is_ready(),
        };
        is_node_ready && machine.node.is_some() && machine.deleted.is_none() && machine.failure.is_none()
    }

    /// A Node of its server that its API does not know, and so would not drain.
    pub fn unknown_node(&self, now: Timestamp) -> Option<(&Node, Match)> {
        let node = self.found_node().filter(|_| self.machine.node.is_none())?;
        // The Machine API also matches by address.
        let matching = if self.machine.api == Api::Machine && node.is_new(now) {
            Match::Pending
        } else if node.provider_id.is_empty() {
            if node.is_uninitialized && node.is_new(now) { Match::Pending } else { Match::NoProviderId }
        } else if node.provider_id == self.machine.provider_id || self.machine.provider_id.is_empty() {
            Match::Pending
        } else {
            Match::OtherProviderId
        };
        Some((node, matching))
    }
}

/// Returns the Nodes that belong to none of them.
pub fn attach_nodes(workers: &mut [Worker], listed: Vec<Node>, reader: Reader<'_>) -> Vec<Node> {
    let by_server: HashMap<_, _> =
        listed.iter().map(|node| (server_id(&node.provider_id).to_owned(), node.name.clone())).collect();
    let mut nodes: HashMap<_, _> = listed.into_iter().map(|node| (node.name.clone(), node)).collect();
    for Worker { machine, node, .. } in workers {
        let of_its_server =
            by_server.get(server_id(&machine.provider_id)).filter(|_| !machine.provider_id.is_empty());
        let mut own_names = [&machine.name, &machine.infra_name].into_iter().chain(&machine.host_names);
        // An address can pass to another server, so a name counts only for a Node that tells of none.
        let of_its_name = own_names.find(|name| {
            nodes.get(*name).is_some_and(|node| node.provider_id.is_empty() || node.name == machine.name)
        });
        *node =
            match machine.node.as_ref().or(of_its_server).or(of_its_name).and_then(|name| nodes.remove(name))
            {
                Some(found) => NodeView::Found(found),
                // A dump may hold only some of the Nodes.
                None if matches!(reader, Reader::Dump(_)) => NodeView::Unread,
                None => NodeView::Absent,
            };
    }
    nodes.into_values().collect()
}

/// Asks the cloud only if a server is dead. The answer only adds detail, so a failure is not told.
pub async fn add_cloud_faults(workers: &mut [Worker], platform: &Platform, inputs: &Inputs) {
    let servers = workers.iter_mut().map(|worker| &mut worker.server);
    let dead: Vec<_> = servers
        .filter(|server| server.is_dead(platform.machines) && server.id.is_some())
        .take(CLOUD_FAULTS_ASKED)
        .collect();
    let Some(support) = platform.workers.filter(|_| !dead.is_empty()) else { return };
    let ids: Vec<_> = dead.iter().filter_map(|server| server.id.clone()).collect();
    let faults = (support.server_faults)(inputs, &ids, &mut Diagnostics::default()).await;
    for (server, fault) in dead.into_iter().zip(faults.unwrap_or_default()) {
        server.cloud_fault = fault;
    }
}
