//! `machineset --delete`. The set goes after its workers and templates, so a second run still finds what is left.

use serde_json::json;

use super::{Copier, Follower, follow::View, record, safety, source};
use crate::{
    api::{
        cluster::{MACHINE, MACHINE_SET},
        core::NODE,
    },
    cluster::workers::{node::Readiness, set::Set, survey::Survey},
    error::Error,
    k8s::Query,
    message,
};

impl Copier<'_> {
    /// The source need not exist any more.
    pub async fn delete(&self, mut follower: Follower) -> Result<(), Error> {
        let source = match (&self.options.source, &self.options.file) {
            (Some(name), None) => name.clone(),
            (name, file) => source::choose(name.as_deref(), file.as_deref(), Vec::new())?.name,
        };
        let survey = Survey::of_the_machines(self.reader(), &self.snapshot.pair.cluster).await?;
        let name =
            self.options.name.clone().map_or_else(|| record::name_of_the_copy(&source, &survey.sets), Ok)?;
        safety::check_is_no_mirror(&name, &survey)?;
        let existed = survey.set(&name).is_some();
        match survey.set(&name) {
            Some(set) => {
                record::check_is_a_copy(set, &source).and_then(|()| safety::check_is_not_paused(set))?;
            }
            None => self.check_is_no_typo(&source, &name, &survey).await?,
        }

        let view = self.remove_the_workers(&name, &mut follower).await?;
        for node in view.survey.stray_nodes.iter().filter(|node| node.set.as_ref() == Some(&name)) {
            if matches!(node.readiness, Readiness::Ready { .. }) {
                follower.say(&format!("Node {} has no Machine and is still Ready, so it stays", node.name));
            } else {
                self.delete_found(&Query::named(NODE, &node.name), &node.uid, &follower).await?;
            }
        }
        self.delete_templates(&name, None, &follower).await?;
        let mut survey = view.survey;
        if let Some(set) = survey.set(&name) {
            self.delete_one(&MACHINE_SET, &name, &set.uid, &follower).await?;
        }
        while !self.kube.is_dry_run() && survey.set(&name).is_some() {
            survey = follower.look(self, &name).await?.survey;
        }
        survey.sets.retain(|set| set.name != name);
        survey.workers.retain(|worker| worker.machine.set.as_ref() != Some(&name));
        if let Some(placeholder) = survey.placeholder.as_ref().filter(|_| !survey.has_workers()) {
            self.delete_one(&MACHINE, &placeholder.name, &placeholder.uid, &follower).await?;
        }
        follower.say(&if existed {
            format!("MachineSet {name} is gone, with its workers")
        } else {
            format!("There is no MachineSet {name}")
        });
        Ok(())
    }

    /// A set that is gone may be one whose deletion was interrupted.
    async fn check_is_no_typo(&self, source: &str, name: &str, survey: &Survey) -> Result<(), Error> {
        let is_a_source =
            source::in_the_cluster(self.reader()).await?.iter().any(|known| known.name == source);
        let may_be_meant = |set| record::is_a_copy(set, source) || record::has_no_source(set);
        if survey.sets.is_empty() || (is_a_source && !survey.sets.iter().any(may_be_meant)) {
            return Ok(());
        }
        let names = message::list(survey.sets.iter().map(|set| &set.name));
        Err(Error::new(format!(
            "There is no MachineSet {name}. Cluster API has: {names}. Name the source, and the set with --name."
        )))
    }

    /// Returns a view in which the set has none.
    async fn remove_the_workers(&self, name: &str, follower: &mut Follower) -> Result<View, Error> {
        loop {
            let view = follower.look(self, name).await?;
            let workers: Vec<_> = view.survey.members(name).collect();
            let set = view.survey.set(name);
            if self.kube.is_dry_run() {
                safety::check_the_nodes(&workers)?;
                for worker in workers {
                    follower.say(&format!("Machine {} drained and deleted", worker.machine.name));
                }
                return Ok(view);
            }
            if workers.is_empty() && set.is_none_or(|set| set.replicas == 0) {
                return Ok(view);
            }
            let is_safe = workers.is_empty() || self.would_drain(&workers, &view, follower).await?;
            if let Some(set) = set.filter(|set| is_safe && set.replicas > 0) {
                self.scale_to_zero(set, follower).await?;
            }
        }
    }

    async fn scale_to_zero(&self, set: &Set, follower: &Follower) -> Result<(), Error> {
        if self
            .patch(&MACHINE_SET, &set.name, &set.resource_version, &json!({"spec": {"replicas": 0}}))
            .await?
        {
            follower.say(&format!("MachineSet {} scaled to 0, so Cluster API drains its workers", set.name));
        }
        Ok(())
    }
}
