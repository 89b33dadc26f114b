//! The writes of a roll. Each is made against the version that was read, so one that comes too late does nothing.

use serde_json::{Value, json};

use super::{
    guards,
    judge::REPLACE,
    look::{Look, Lookout},
    patches::{self, NodeMarks, Removals},
};
use crate::{
    NAME,
    api::core::NODE,
    k8s::{Error, Kube, Query},
    workers::{
        api::Api,
        machine::{Machine, RELEASED_FROM},
        outdated::Freshness,
        roll::{Record, Situation, Step, choice},
        set::SURGE,
    },
};

pub struct Writer<'a> {
    pub kube: &'a Kube,
    pub lookout: &'a Lookout<'a>,
    pub look: &'a Look,
}

impl Writer<'_> {
    /// Returns the sentence that tells of it, if it is worth one.
    pub async fn take(&self, step: &Step) -> Result<Option<String>, Error> {
        let set = &self.look.set;
        let (mark, label) = (set.api.delete_mark(), guards::releasing_label(set).ok());
        if let Step::EndTheSurge(size) = step {
            let patch = json!({"metadata": {"annotations": {SURGE: null}}, "spec": {"replicas": size}});
            self.kube.patch(&self.lookout.set, &set.resource_version, &patch).await?;
            return Ok(Some(format!("MachineSet {} is back at its size of {size}", set.name)));
        }
        let Some(machine) =
            step.machine().and_then(|name| self.look.worker(name)).map(|worker| &worker.machine)
        else {
            return Ok(None);
        };
        let name = &machine.name;
        let (metadata, told) = match (step, label) {
            (Step::Delete(_), _) => {
                self.kube.delete_version(&self.lookout.machine(name), &machine.resource_version).await?;
                return Ok(Some(format!("Machine {name} deleted, so {} drains it", set.api)));
            }
            (Step::Release(_), Some((key, _))) => (
                json!({"labels": {key: null, RELEASED_FROM: set.uid}}),
                Some(format!("Machine {name} runs on while the set makes its successor")),
            ),
            (Step::Restore(_), Some((key, value))) => (
                json!({"labels": {key: value, RELEASED_FROM: null}}),
                Some(format!("Machine {name} is back in its set")),
            ),
            (Step::Mark(_), _) => (
                json!({"annotations": {mark: NAME}}),
                Some(format!("Machine {name} marked, for the set to delete")),
            ),
            (Step::Unmark(_), _) => {
                let replace =
                    machine.annotation(REPLACE).or(machine.annotation(mark).filter(|by| *by != NAME));
                (json!({"annotations": {mark: null, REPLACE: replace}}), None)
            }
            _ => return Ok(None),
        };
        self.patch(machine, &json!({"metadata": metadata})).await?;
        Ok(told)
    }

    /// `next` is the step that is about to be taken. With no `record`, every mark comes off.
    pub async fn mark_the_nodes(
        &self,
        situation: &Situation,
        record: Option<&Record>,
        next: &Step,
    ) -> Result<(), Error> {
        for (member, worker) in situation.members.iter().zip(&self.look.workers) {
            let marks = record.map(|record| NodeMarks {
                is_outdated: member.is_target,
                is_pinned: choice::is_pinned(member, situation, record, next),
            });
            let Some(node) = self.look.node_of(worker).filter(|_| member.is_staying()) else { continue };
            if let Some(patch) = patches::mark(node, marks.unwrap_or_default()) {
                self.kube
                    .patch(&Query::named(NODE, &node.metadata.name), &node.metadata.resource_version, &patch)
                    .await?;
            }
        }
        Ok(())
    }

    /// Brings each worker that needs no new server one write nearer to its template. Returns what it has to tell,
    /// or `None` if all are there.
    pub async fn update_in_place(
        &self,
        situation: &Situation,
        only: Option<&str>,
    ) -> Result<Option<Vec<String>>, Error> {
        let mut told = None::<Vec<String>>;
        let workers = self.look.workers.iter().zip(&self.look.comparisons).zip(&situation.members);
        for ((worker, comparison), member) in workers.filter(|_| self.look.set.api == Api::Machine) {
            let machine = &worker.machine;
            if !member.is_staying() || member.is_target || only.is_some_and(|name| name != member.name) {
                continue;
            }
            if let Some(removals) = Removals::of(machine) {
                if let Some(node) = self.look.node_of(worker)
                    && let Some(patch) = removals.for_the_node(machine, node)
                {
                    let query = Query::named(NODE, &node.metadata.name);
                    self.kube.patch(&query, &node.metadata.resource_version, &patch).await?;
                }
                self.patch(machine, &Removals::done()).await?;
                told.get_or_insert_default();
            } else if comparison.freshness() != Freshness::Outdated && !comparison.differences.is_empty() {
                self.patch(machine, &patches::to_the_template(&self.look.set, machine)).await?;
                told.get_or_insert_default().push(format!("Machine {} updated in place", machine.name));
            }
        }
        Ok(told)
    }

    async fn patch(&self, machine: &Machine, patch: &Value) -> Result<(), Error> {
        self.kube.patch(&self.lookout.machine(&machine.name), &machine.resource_version, patch).await
    }
}
