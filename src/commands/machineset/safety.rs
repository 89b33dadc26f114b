//! What must hold before a command lets Cluster API delete a worker.

use super::{Copier, Follower, follow::View, record};
use crate::{
    api::{self, cluster::PAUSED},
    cluster::workers::{
        drain::Drain,
        set::Set,
        survey::{Survey, Worker},
    },
    error::Error,
    k8s::Query,
    shell,
};

impl Copier<'_> {
    /// Returns whether Cluster API would now drain and remove these workers. A missing placeholder is created, for
    /// the next look to find.
    pub(super) async fn would_drain(
        &self,
        leaving: &[&Worker],
        view: &View,
        follower: &mut Follower,
    ) -> Result<bool, Error> {
        check_the_nodes(leaving)?;
        if let Some(need) = view.needs.holding_up_a_removal() {
            follower.held_up_by(need);
            return Ok(false);
        }
        // The worker's own line tells of it.
        if leaving.iter().any(|worker| worker.unknown_node().is_some() && worker.machine.deleted.is_none()) {
            return Ok(false);
        }
        match view.survey.drain {
            Drain::Enabled => return Ok(true),
            Drain::Terminating => follower.held_up_by(
                "The drain's placeholder is being deleted. See `infracluster-controller status`.",
            ),
            Drain::Missing => {
                let machine = self.placeholder().await?;
                let query = Query::of(&machine, api::NAMESPACE);
                self.kube.create_if_absent(&query, &machine.json(Some(api::NAMESPACE))).await?;
                follower.say(&format!("{query} created, so that Cluster API drains"));
            }
        }
        Ok(false)
    }
}

/// Fails for a Node that Cluster API would never drain.
pub fn check_the_nodes(leaving: &[&Worker]) -> Result<(), Error> {
    Error::unless_none(leaving.iter().filter_map(|worker| mismatch(worker)))
}

fn mismatch(worker: &Worker) -> Option<String> {
    let machine = &worker.machine;
    let node = worker
        .unknown_node()
        .filter(|node| node.provider_id != machine.provider_id && machine.deleted.is_none())?;
    Some(format!(
        "Machine {} is to go now, but Cluster API cannot match it with its Node, and would not drain that. Run \
         `oc adm drain {1} --ignore-daemonsets --delete-emptydir-data && oc delete node {1}`, and then the same \
         command again.",
        machine.name,
        shell::quote(&node.name)
    ))
}

pub fn check_is_no_mirror(name: &str, survey: &Survey) -> Result<(), Error> {
    let is_a_mirror = survey.mirrors.iter().any(|mirror| mirror == name);
    Error::unless_none(is_a_mirror.then(|| record::not_ours(name)))
}

pub fn check_is_not_paused(set: &Set) -> Result<(), Error> {
    let resume =
        format!("oc -n {} annotate machinesets.cluster.x-k8s.io {} {PAUSED}-", api::NAMESPACE, set.name);
    Error::unless_none(
        set.is_paused().then(|| format!("MachineSet {} is paused. To resume it, run `{resume}`.", set.name)),
    )
}
