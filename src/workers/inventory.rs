//! Every worker of the Cluster, with its Node and its server, as a command sees them.

use std::collections::HashSet;

use serde::de::DeserializeOwned;

use super::{
    api::Api,
    machine::Machine,
    needs::Cluster,
    node::Node,
    opt_out::SkipRule,
    placeholder::{self, PLACEHOLDER, Standing},
    server,
    set::Set,
    worker::{self, Worker},
};
use crate::{
    api::{
        self, Unused, Versioned,
        cluster::{DRAIN_RULE, MACHINE, MACHINE_SET},
        core::NODE,
        machine,
        workers::{DrainRule, Listed},
    },
    k8s::{Error, Query, Reader, crd},
    platform::Platform,
};

pub struct Inventory {
    /// Without OpenShift's mirrors, as are the workers.
    pub sets: Vec<Set>,
    pub mirrors: Vec<String>,
    pub workers: Vec<Worker>,
    pub standing: Standing,
    pub placeholder: Option<Machine>,
    /// The kind, the name and the Cluster of each set, and of each Machine of no set, that is not this Cluster's.
    pub of_other_clusters: Vec<(&'static str, String, String)>,
    /// The Machines that are no workers here, and their Nodes.
    other_names: HashSet<String>,
    /// Those that belong to none of the workers. Empty unless the Nodes were read.
    pub other_nodes: Vec<Node>,
}

/// At the version that the cluster stores.
pub async fn list<T: DeserializeOwned>(reader: Reader<'_>, versioned: &Versioned) -> Result<Vec<T>, Error> {
    crd::list_in(reader, versioned, api::NAMESPACE).await
}

impl Inventory {
    /// Without the Nodes and the servers.
    pub async fn read(reader: Reader<'_>, cluster: &Cluster) -> Result<Self, Error> {
        let name = cluster.name();
        let mut sets: Vec<Set> = list(reader, &MACHINE_SET).await?;
        let mut machines: Vec<Machine> = list(reader, &MACHINE).await?;
        let mirrors = mirrors(reader, &sets).await?;
        let foreign_sets = sets.iter().map(|set| (MACHINE_SET.kind.name, &set.name, &set.cluster));
        let of_no_set = machines.iter().filter(|machine| machine.set.is_none());
        let of_other_clusters = foreign_sets
            .chain(of_no_set.map(|machine| (MACHINE.kind.name, &machine.name, &machine.cluster)))
            .filter(|(.., cluster)| *cluster != name)
            .map(|(kind, name, cluster)| (kind, name.clone(), cluster.clone()))
            .collect();
        sets.retain(|set| set.cluster == name && !mirrors.contains(&set.name));
        let mut others: Vec<_> = machines.extract_if(.., |machine| machine.cluster != name).collect();
        let (standing, placeholder) = (Standing::among(&machines), placeholder::find(&machines).cloned());

        let names: HashSet<_> = sets.iter().map(|set| &set.name).collect();
        let is_a_worker = |machine: &Machine| {
            machine.set.as_ref().is_some_and(|set| names.contains(set))
                || !(machine.is_paused || machine.is_control_plane || machine.name == PLACEHOLDER)
        };
        others.extend(machines.extract_if(.., |machine| !is_a_worker(machine)));
        let other_names =
            others.into_iter().flat_map(|machine| machine.node.into_iter().chain([machine.name]));
        Ok(Self {
            workers: machines.into_iter().map(Worker::new).collect(),
            other_names: other_names.collect(),
            other_nodes: Vec::new(),
            sets,
            mirrors,
            standing,
            placeholder,
            of_other_clusters,
        })
    }

    pub async fn add_nodes(&mut self, reader: Reader<'_>) -> Result<(), Error> {
        let nodes = reader.list_as(&Query::all(NODE)).await?;
        self.other_nodes = worker::attach_nodes(&mut self.workers, nodes, reader);
        Ok(())
    }

    /// The Nodes that Cluster API has marked as that set's, and that no Machine has any more.
    pub fn nodes_left_by<'a>(&'a self, set: &'a str) -> impl Iterator<Item = &'a Node> {
        let has_a_machine = |node: &Node| {
            let is_a_worker = |name: &String| self.workers.iter().any(|worker| worker.machine.name == *name);
            self.other_names.contains(&node.name)
                || node
                    .machine
                    .as_ref()
                    .is_some_and(|name| self.other_names.contains(name) || is_a_worker(name))
        };
        self.other_nodes.iter().filter(move |node| node.set.as_deref() == Some(set) && !has_a_machine(node))
    }

    pub async fn add_servers(
        &mut self,
        reader: Reader<'_>,
        platform: &'static Platform,
    ) -> Result<(), Error> {
        let mut servers = server::all(reader, platform).await?;
        for Worker { machine, server, .. } in &mut self.workers {
            *server = servers.remove(&machine.infra_name).unwrap_or_default();
        }
        if self.workers.iter().any(Worker::may_have_complaints) {
            let complaints = server::complaints(reader, Api::Cluster, None).await;
            self.workers.iter_mut().for_each(|worker| worker.note(&complaints));
        }
        Ok(())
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

/// Each has a namesake in the Machine API, which a dump may not show.
async fn mirrors(reader: Reader<'_>, sets: &[Set]) -> Result<Vec<String>, Error> {
    let (synchronized, mut unsure): (Vec<_>, Vec<_>) =
        sets.iter().filter(|set| set.may_be_a_mirror()).partition(|set| set.is_synchronized);
    if !unsure.is_empty() {
        let query = Query::all(machine::MACHINE_SET).within(machine::NAMESPACE);
        let namesakes: Vec<Listed<Unused, Unused>> = reader.list_as(&query).await?;
        unsure.retain(|set| namesakes.iter().any(|namesake| namesake.metadata.name == set.name));
    }
    Ok(synchronized.into_iter().chain(unsure).map(|set| set.name.clone()).collect())
}

pub async fn skip_rules(reader: Reader<'_>, cluster: &Cluster) -> Result<Vec<SkipRule>, Error> {
    let rules: Vec<DrainRule> = list(reader, &DRAIN_RULE).await?;
    Ok(rules.into_iter().filter_map(|rule| SkipRule::new(rule, &cluster.labels)).collect())
}
