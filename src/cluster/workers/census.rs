//! What the manager knows of the workers. It reads the sets and not their Machines, so its memory stays flat.

use super::{
    controllers::{self, Controller},
    drain::Drain,
    machine::Machine,
    set::Set,
};
use crate::{
    api::{
        self, Kind,
        cluster::{MACHINE, MACHINE_SET, SET_NAME_LABEL},
        machine,
    },
    cluster::targets::Target,
    k8s::{Error, Query, Reader},
    platform::Platform,
};

#[derive(Clone)]
pub struct Census {
    /// Without OpenShift's mirrors.
    pub sets: Vec<Set>,
    /// Or a set that can get some.
    pub has_workers: bool,
    pub has_only_empty_sets: bool,
    pub drain: Drain,
    pub controllers: [Controller; 2],
}

/// Cluster API stores all its kinds at one version, so the Machine's large CRD need not be held.
pub fn machine_kind(cluster: &Target) -> Kind {
    MACHINE.kind.at(&cluster.query.kind.version)
}

impl Census {
    pub async fn take(reader: Reader<'_>, platform: &Platform, cluster: &Target) -> Result<Self, Error> {
        let sets = Query::all(MACHINE_SET.kind.at(&cluster.query.kind.version)).within(api::NAMESPACE);
        let of_no_set = format!("!{SET_NAME_LABEL},!{}", machine::SET_LABEL);
        let machines = Query::labelled(machine_kind(cluster), &of_no_set).within(api::NAMESPACE);
        let (sets, machines, controllers) = tokio::join!(
            reader.list_as::<Set>(&sets),
            reader.list_as::<Machine>(&machines),
            controllers::read(reader, platform)
        );
        let (mut sets, mut machines, name) = (sets?, machines?, cluster.query.object_name());
        sets.retain(|set| set.has_workers_of(name));
        machines.retain(|machine| machine.cluster == name);
        let has_lone_workers = machines.iter().any(Machine::is_a_lone_worker);
        Ok(Self {
            has_workers: !sets.is_empty() || has_lone_workers,
            has_only_empty_sets: !has_lone_workers
                && sets.iter().all(|set| set.replicas + set.ready_replicas == 0),
            drain: Drain::among(&machines),
            sets,
            controllers: controllers?,
        })
    }
}
