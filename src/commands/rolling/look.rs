//! One look at the set that is being rolled. It reads nothing of any other set.

use std::collections::HashMap;

use futures_util::{StreamExt, TryStreamExt, stream};
use kube::core::Selector;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{
    api::{
        self, Kind, Unused, cluster,
        config::CLUSTER_VERSION,
        core::NODE,
        machine,
        machine_config::{POOL, Pool},
        workers::{Listed, Status},
    },
    k8s::{
        Error, Kube, Query, Reader,
        crd::{self, Served},
    },
    object::rendered,
    workers::{
        api::Api,
        baseline::{self, DryRun, Surroundings},
        machine::{Machine, RELEASED_FROM},
        node::Node,
        outdated::Comparison,
        server::{self, Server},
        set::Set,
        worker::{self, Worker},
    },
};

const READS_AT_ONCE: usize = 8;

/// A Node's whole metadata and spec, as a patch must know them.
pub type StoredNode = Listed<Value, Unused>;

pub struct Look {
    pub set: Set,
    /// The oldest first.
    pub workers: Vec<Worker>,
    /// In the order of the workers.
    pub comparisons: Vec<Comparison>,
    pub nodes: HashMap<String, StoredNode>,
    pub pools: Vec<Pool>,
    pub is_upgrading: bool,
}

/// The set and its template as they are about to be written.
pub struct Pending {
    pub set: Set,
    pub template: Value,
}

pub struct Lookout<'a> {
    kube: &'a Kube,
    pub set: Query,
    machines: Query,
    /// Cluster API's.
    server_kinds: Vec<Kind>,
    template_kind: Option<Kind>,
    pub surroundings: Surroundings,
    dry_run: DryRun,
    /// Those of Ready workers, by the Machine's uid. What a roll needs of them no longer changes.
    servers: HashMap<String, Server>,
}

impl<'a> Lookout<'a> {
    pub async fn new(kube: &'a Kube, api: Api, name: &str) -> Result<Self, Error> {
        let reader = Reader::Live(kube);
        let surroundings = Surroundings::on(baseline::read_the_platform(reader).await?);
        let (mut set, mut machine) = (machine::MACHINE_SET, machine::MACHINE);
        let (mut server_kinds, mut template_kind) = (Vec::new(), None);
        if api == Api::Cluster {
            set = crd::locate(reader, &cluster::MACHINE_SET).await?.0;
            machine = cluster::MACHINE.kind.at(&set.version);
            for versioned in surroundings.platform.map(server::kinds).unwrap_or_default() {
                let (kind, served, _) = crd::locate(reader, versioned).await?;
                server_kinds.extend((served != Served::No).then_some(kind));
            }
            if let Some([_, versioned]) = &surroundings.rules().kinds {
                template_kind = Some(crd::locate(reader, versioned).await?.0);
            }
        }
        Ok(Self {
            kube,
            set: Query::named(set, name).within(api.namespace()),
            machines: Query::all(machine).within(api.namespace()),
            server_kinds,
            template_kind,
            surroundings,
            dry_run: DryRun::default(),
            servers: HashMap::new(),
        })
    }

    pub fn machine(&self, name: &str) -> Query {
        Query { name: Some(name.into()), ..self.machines.clone() }
    }

    /// Those that the set counts, and those that a roll has released.
    pub fn machines_of(&self, set: &Set) -> [Query; 2] {
        let selector = Selector::try_from(set.selector.clone()).map(|selector| selector.to_string());
        [selector.unwrap_or_default(), format!("{RELEASED_FROM}={}", set.uid)]
            .map(|labels| Query { labels: Some(labels), ..self.machines.clone() })
    }

    /// `None` if the set is gone.
    pub async fn look(&mut self, pending: Option<&Pending>) -> Result<Option<Look>, Error> {
        let reader = Reader::Live(self.kube);
        let Some(stored) = reader.get::<Set>(&self.set).await? else { return Ok(None) };
        let set = pending.map_or(stored, |pending| pending.set.clone());
        let mut workers = self.workers_of(&set).await?;

        let names = workers.iter().map(|worker| worker.machine.node.as_ref().unwrap_or(&worker.machine.name));
        let found: Vec<Value> = each(reader, names.map(|name| Query::named(NODE, name))).await?;
        let nodes = found.iter().filter_map(|node| StoredNode::deserialize(node).ok());
        let nodes = nodes.map(|node| (node.metadata.name.clone(), node)).collect();
        worker::attach_nodes(
            &mut workers,
            found.iter().filter_map(|node| Node::deserialize(node).ok()).collect(),
            reader,
        );
        for worker in &mut workers {
            self.add_the_server(worker).await?;
        }
        self.read_the_templates(&set, &workers, pending).await?;
        self.surroundings.read_boot_image_managers(reader).await?;
        let comparisons =
            self.surroundings.compare(reader, &set, &Vec::from_iter(&workers), &mut self.dry_run).await;

        let version: Option<Listed<Unused, Status>> =
            reader.get(&Query::named(CLUSTER_VERSION, "version")).await?;
        let is_upgrading =
            version.is_some_and(|version| version.status.condition("Progressing", "True").is_some());
        let pools = reader.list_as(&Query::all(POOL)).await?;
        Ok(Some(Look { set, workers, comparisons, nodes, pools, is_upgrading }))
    }

    /// Changes with anything that would give the next worker another server.
    pub fn template_hash(&self, set: &Set) -> String {
        let spec = self.surroundings.spec_of(set);
        rendered::hash(&json!([spec, set.template, set.placement.encoded(), set.shape.taints]))
    }

    async fn workers_of(&self, set: &Set) -> Result<Vec<Worker>, Error> {
        let mut machines: Vec<Machine> = Vec::new();
        for query in self.machines_of(set) {
            machines.extend(Reader::Live(self.kube).list_as(&query).await?);
        }
        machines.retain(|machine| machine.set.as_ref() == Some(&set.name));
        machines.sort_by(|a, b| (a.created, &a.name).cmp(&(b.created, &b.name)));
        machines.dedup_by(|a, b| a.name == b.name);
        Ok(machines.into_iter().map(Worker::new).collect())
    }

    async fn add_the_server(&mut self, worker: &mut Worker) -> Result<(), Error> {
        let (reader, machine) = (Reader::Live(self.kube), &worker.machine);
        if let Some(known) = self.servers.get(&machine.uid).filter(|_| worker.is_ready()) {
            worker.server = known.clone();
            return Ok(());
        }
        for kind in &self.server_kinds {
            let query = Query::named(kind.clone(), &machine.infra_name).within(api::NAMESPACE);
            if let Some(found) = reader.get(&query).await? {
                worker.server.fill_from(found);
            }
        }
        if machine.api == Api::Cluster && worker.is_ready() {
            self.servers.insert(machine.uid.clone(), worker.server.clone());
        }
        if worker.may_have_complaints() {
            let about = if machine.api == Api::Machine { &machine.name } else { &machine.infra_name };
            let complaints = server::complaints(reader, machine.api, Some(about)).await;
            worker.note(&complaints);
        }
        Ok(())
    }

    async fn read_the_templates(
        &mut self,
        set: &Set,
        workers: &[Worker],
        pending: Option<&Pending>,
    ) -> Result<(), Error> {
        let Some(kind) = &self.template_kind else { return Ok(()) };
        let mut names: Vec<_> = workers.iter().filter_map(|worker| worker.server.template.as_ref()).collect();
        names.push(&set.template);
        names.sort();
        names.dedup();
        let queries = names.into_iter().map(|name| Query::named(kind.clone(), name).within(api::NAMESPACE));
        let stored = each(Reader::Live(self.kube), queries).await?;
        let to_come = pending.and_then(|pending| Listed::deserialize(&pending.template).ok());
        self.surroundings.templates.clear();
        to_come.into_iter().chain(stored).for_each(|template| self.surroundings.add_template(template));
        Ok(())
    }
}

/// Those that exist.
async fn each<T: DeserializeOwned>(
    reader: Reader<'_>,
    queries: impl Iterator<Item = Query>,
) -> Result<Vec<T>, Error> {
    let reads = stream::iter(queries).map(async |query| reader.get::<T>(&query).await);
    let found: Vec<_> = reads.buffered(READS_AT_ONCE).try_collect().await?;
    Ok(found.into_iter().flatten().collect())
}

impl Look {
    pub fn worker(&self, name: &str) -> Option<&Worker> {
        self.workers.iter().find(|worker| worker.machine.name == name)
    }

    pub fn node_of(&self, worker: &Worker) -> Option<&StoredNode> {
        self.nodes.get(&worker.found_node()?.name)
    }
}
