//! Reads both APIs' workers. What may not be read is noted, and hides nothing else.

use std::collections::HashMap;

use serde::de::DeserializeOwned;

use crate::{
    api::{
        self, Versioned, cluster,
        config::{CLUSTER_VERSION, ClusterVersion},
        core::NODE,
        lease::Lease,
        machine,
        release::Release,
        workers::HealthCheck,
    },
    commands::drain,
    k8s::{Error, Query, Reader, crd},
    workers::{
        api::Api,
        baseline::{self, Surroundings},
        coverage,
        fleet::{self, Driven},
        machine::Machine,
        needs::Needs,
        roll::lease,
        server,
        set::Set,
        worker::{self, Worker},
    },
};

pub struct Facts {
    pub sets: Vec<Driven>,
    pub workers: Vec<Worker>,
    pub surroundings: Surroundings,
    /// Of Cluster API's workers.
    pub needs: Needs,
    pub release: Option<Release>,
    /// Each has an entry only for an API of which it was read.
    pub health_checks: HashMap<Api, Vec<HealthCheck>>,
    pub leases: HashMap<Api, Vec<Lease>>,
    pub with_machines: Vec<Api>,
    pub has_nodes: bool,
    pub unread: Vec<Unread>,
}

#[derive(Debug, thiserror::Error)]
pub enum Unread {
    #[error(transparent)]
    Refused(Error),
    #[error("The dump does not hold {0}.")]
    NotGathered(Query),
}

struct Tolerant<'a> {
    reader: Reader<'a>,
    unread: Vec<Unread>,
}

/// Fails only if the sets of neither API could be read.
pub async fn facts(reader: Reader<'_>, only: Option<&str>) -> Result<Facts, Vec<Unread>> {
    let mut tolerant = Tolerant { reader, unread: Vec::new() };
    let of_the_machine_api =
        tolerant.list::<Set>(Query::all(machine::MACHINE_SET).within(machine::NAMESPACE)).await;
    // An outage would only make each further read wait for its deadline.
    if matches!(tolerant.unread.first(), Some(Unread::Refused(error)) if error.code().is_none_or(|code| code == 401))
    {
        return Err(tolerant.unread);
    }
    let of_cluster_api = tolerant.list_of_cluster_api::<Set>(&cluster::MACHINE_SET).await;
    if of_the_machine_api.is_none() && of_cluster_api.as_ref().is_none_or(Vec::is_empty) {
        return Err(tolerant.unread);
    }
    let mut sets = fleet::sets(of_the_machine_api.unwrap_or_default(), of_cluster_api.unwrap_or_default());
    let platform = tolerant.note(baseline::read_the_platform(reader).await).flatten();
    let platform = platform.or_else(|| sets.iter().find_map(|driven| baseline::platform_of(&driven.set)));
    sets.retain(|driven| only.is_none_or(|name| driven.set.name == name));

    let of_the_machine_api =
        tolerant.list::<Machine>(Query::all(machine::MACHINE).within(machine::NAMESPACE)).await;
    let of_cluster_api = tolerant.list_of_cluster_api::<Machine>(&cluster::MACHINE).await;
    let read = [(Api::Machine, of_the_machine_api.is_some()), (Api::Cluster, of_cluster_api.is_some())];
    let mut machines =
        fleet::machines(of_the_machine_api.unwrap_or_default(), of_cluster_api.unwrap_or_default());
    machines.retain(|machine| only.is_none() || machine.set.as_deref() == only);
    let mut workers: Vec<_> = machines.into_iter().map(Worker::new).collect();
    let nodes = tolerant.list(Query::all(NODE)).await;
    let has_nodes = nodes.is_some();
    if let Some(nodes) = nodes {
        worker::attach_nodes(&mut workers, nodes, reader);
    }

    let mut facts = Facts {
        sets,
        workers,
        surroundings: Surroundings::on(platform),
        needs: Needs::default(),
        release: None,
        health_checks: HashMap::new(),
        leases: HashMap::new(),
        with_machines: read.into_iter().filter_map(|(api, is_read)| is_read.then_some(api)).collect(),
        has_nodes,
        unread: Vec::new(),
    };
    tolerant.note(facts.surroundings.read_boot_image_managers(reader).await);
    if facts.workers.iter().any(|worker| worker.machine.api == Api::Cluster)
        || facts.has_a_set_of(Api::Cluster)
    {
        tolerant.add_cluster_api(&mut facts).await;
    }
    for api in [Api::Machine, Api::Cluster] {
        tolerant.add_what_is_beside_the_sets(&mut facts, api).await;
    }
    Ok(Facts { unread: tolerant.unread, ..facts })
}

impl Facts {
    fn has_a_set_of(&self, api: Api) -> bool {
        self.sets
            .iter()
            .any(|driven| driven.set.api == api || driven.twin.as_ref().is_some_and(|twin| twin.api == api))
    }
}

impl Tolerant<'_> {
    fn note<T>(&mut self, result: Result<T, Error>) -> Option<T> {
        result.map_err(|error| self.unread.push(Unread::Refused(error))).ok()
    }

    async fn list<T: DeserializeOwned>(&mut self, query: Query) -> Option<Vec<T>> {
        if self.reader.lacks(&query) {
            self.unread.push(Unread::NotGathered(query));
            return None;
        }
        let listed = self.reader.list_as(&query).await;
        self.note(listed)
    }

    /// Most clusters have no Cluster API, so a dump without it lacks nothing.
    async fn list_of_cluster_api<T: DeserializeOwned>(&mut self, kind: &Versioned) -> Option<Vec<T>> {
        let listed = crd::list_in(self.reader, kind, api::NAMESPACE).await;
        self.note(listed)
    }

    async fn add_cluster_api(&mut self, facts: &mut Facts) {
        let reader = self.reader;
        let Some(platform) = facts.surroundings.platform else { return };
        self.note(facts.surroundings.read_templates(reader).await);
        let mut servers = self.note(server::all(reader, platform).await).unwrap_or_default();
        for Worker { machine, server, .. } in
            facts.workers.iter_mut().filter(|worker| worker.machine.api == Api::Cluster)
        {
            *server = servers.remove(&machine.infra_name).unwrap_or_default();
        }
        let unwell =
            facts.workers.iter().find(|worker| worker.machine.api == Api::Cluster && !worker.is_ready());
        if let Some(worker) = unwell
            .filter(|_| !reader.lacks(&Query::all(cluster::CLUSTER.kind.clone()).within(api::NAMESPACE)))
            && let Some(cluster) = self.note(drain::read_the_cluster(reader, &worker.machine.cluster).await)
        {
            facts.needs =
                self.note(Needs::without_the_secrets(reader, platform, &cluster).await).unwrap_or_default();
        }
        if facts.sets.iter().any(|driven| driven.twin.is_some()) {
            let version =
                self.note(reader.get::<ClusterVersion>(&Query::named(CLUSTER_VERSION, "version")).await);
            facts.release =
                version.flatten().and_then(|version| Release::of(&version.status.desired.version));
        }
    }

    async fn add_what_is_beside_the_sets(&mut self, facts: &mut Facts, api: Api) {
        let reader = self.reader;
        let of_this_api = |worker: &Worker| worker.machine.api == api;
        if facts.workers.iter().any(|worker| of_this_api(worker) && worker.may_have_complaints()) {
            let complaints = server::complaints(reader, api, None).await;
            facts
                .workers
                .iter_mut()
                .filter(|worker| of_this_api(worker))
                .for_each(|worker| worker.note(&complaints));
        }
        if !facts.has_a_set_of(api) {
            return;
        }
        let checks = coverage::query(api);
        let found = if reader.lacks(&checks) {
            self.list(checks).await
        } else {
            self.note(coverage::health_checks(reader, api).await)
        };
        facts.health_checks.extend(found.map(|found| (api, found)));
        facts.leases.extend(self.list(lease::all(api)).await.map(|found| (api, found)));
    }
}
