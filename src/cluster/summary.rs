//! What the manager knows of the workers. It reads the sets and not their Machines, so its memory stays flat.

use jiff::Timestamp;

use crate::workers::{
    controllers::{self, Controller},
    drain::{self, Facts, Obstacle},
    machine::Machine,
    needs::Needs,
    placeholder::{self, PLACEHOLDER, Standing},
    rights::Rights,
    set::Set,
    worker::Worker,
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
pub struct Summary {
    /// Without OpenShift's mirrors.
    pub sets: Vec<Set>,
    /// Or a set that can get some.
    pub has_workers: bool,
    pub has_only_empty_sets: bool,
    of_no_set: Vec<Machine>,
    pub standing: Standing,
    pub placeholder: Option<Machine>,
    pub controllers: [Controller; 2],
}

/// Cluster API stores all its kinds at one version, so the Machine's large CRD need not be held.
pub fn machine_kind(cluster: &Target) -> Kind {
    MACHINE.kind.at(&cluster.query.kind.version)
}

impl Summary {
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
        sets.retain(|set| set.cluster == name && !set.may_be_a_mirror());
        machines.retain(|machine| machine.cluster == name);
        let (standing, placeholder) = (Standing::among(&machines), placeholder::find(&machines).cloned());
        machines.retain(|machine| machine.is_a_lone_worker() && machine.name != PLACEHOLDER);
        let has_lone_workers = !machines.is_empty();
        Ok(Self {
            has_workers: !sets.is_empty() || has_lone_workers,
            has_only_empty_sets: !has_lone_workers
                && sets.iter().all(|set| set.replicas + set.ready_replicas == 0),
            of_no_set: machines,
            standing,
            placeholder,
            sets,
            controllers: controllers?,
        })
    }

    /// As far as the sets show them.
    pub fn drain_obstacles(&self, rights: &Rights, now: Timestamp) -> Vec<Obstacle> {
        let needs = Needs::of_the_controllers(self.controllers.clone());
        let facts = Facts { placeholder: self.standing, rights, needs: &needs, skip_rules: &[], now };
        let workers: Vec<_> = self.of_no_set.iter().cloned().map(Worker::new).collect();
        drain::obstacles(&facts, &Vec::from_iter(&self.sets), &Vec::from_iter(&workers))
    }
}
