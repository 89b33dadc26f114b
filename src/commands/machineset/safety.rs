//! What must hold before a command lets Cluster API delete a worker.

use super::{Copier, Follower, follow::View};
use crate::{
    api::{self, cluster::PAUSED},
    cluster::workers::{drain::Drain, needs::Stage, set::Set},
    error::Error,
    k8s::Query,
    shell,
};

impl Copier<'_> {
    /// Returns whether a worker of the set that is deleted now is drained. A missing placeholder is created, for
    /// the next look to find.
    pub(super) async fn would_drain(
        &self,
        set: &str,
        view: &View,
        follower: &mut Follower,
    ) -> Result<bool, Error> {
        check_the_nodes(set, view)?;
        if let Some(need) = view.needs.holding_up(Stage::Drain, None) {
            follower.held_up_by(need);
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
pub fn check_the_nodes(set: &str, view: &View) -> Result<(), Error> {
    let mismatched = view.survey.members(set).filter_map(|worker| {
            let (machine, node) = (&worker.machine, worker.unknown_node()?);
            (node.provider_id != machine.provider_id && machine.deleted.is_none()).then(|| {
                format!(
                    "Cluster API cannot match Machine {} with its Node, and would not drain that. Do it yourself: \
                     `oc adm drain {1} --ignore-daemonsets --delete-emptydir-data && oc delete node {1}`.",
                    machine.name,
                    shell::quote(&node.name)
                )
            })
        });
    Error::unless_none(mismatched)
}

pub fn check_is_not_paused(set: &Set) -> Result<(), Error> {
    let resume =
        format!("oc -n {} annotate machinesets.cluster.x-k8s.io {} {PAUSED}-", api::NAMESPACE, set.name);
    Error::unless_none(
        set.is_paused().then(|| format!("MachineSet {} is paused. To resume it, run `{resume}`.", set.name)),
    )
}
