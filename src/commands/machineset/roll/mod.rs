//! `machineset --roll`: the set grows by new workers, and shrinks by outdated ones once the new are Ready.
//!
//! Cluster API makes and drains them. There is no MachineDeployment, which OpenShift 5.0 forbids.

mod next;
mod patch;
mod surge;

use std::{collections::HashSet, time::Duration};

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::time::Instant;

use super::{Copier, Desired, Follower, follow::View, safety};
use crate::{
    NAME,
    api::{
        self,
        cluster::{DELETE_FIRST, MACHINE, MACHINE_SET},
    },
    cluster::workers::{
        machine::Machine,
        node::{Node, Readiness},
        progress::State,
        set::Set,
        survey::{NodeView, Worker},
    },
    commands::create::create,
    error::Error,
    k8s::Query,
    message,
    rendered::Rendered,
};
use next::{Member, Sizes, Step, next};

/// On a Machine whose mark we had to take off, because it was not its turn.
const REPLACE: &str = "infracluster.openshift.io/replace";
const TRIES: usize = 10;
/// A fault that may pass stops the roll only once it has lasted.
const GRACE: Duration = Duration::from_mins(5);

/// Also a worker that someone has marked to go.
pub fn is_outdated(worker: &Worker, template: &str) -> bool {
    worker.server.template.as_deref() != Some(template) || is_unwanted(&worker.machine)
}

fn is_unwanted(machine: &Machine) -> bool {
    machine.annotation(REPLACE).is_some() || machine.annotation(DELETE_FIRST).is_some_and(|mark| mark != NAME)
}

struct Roll<'a> {
    copier: &'a Copier<'a>,
    set: &'a str,
    template: &'a str,
    max_surge: usize,
    /// They failed in an earlier run, and get another try.
    failed: HashSet<String>,
}

impl Copier<'_> {
    pub async fn roll(&self, desired: Desired, max_surge: u16, mut follower: Follower) -> Result<(), Error> {
        let [template, set] = &desired.objects;
        let view = follower.look(self, &set.name).await?;
        let has_failed = |(worker, state): &(&Worker, State)| {
            let has_no_server = worker.server.id.is_none() && worker.machine.provider_id.is_empty();
            !has_a_node(worker) && (*state == State::Failed || (*state == State::Stuck && has_no_server))
        };
        let failed =
            with_states(&view, &set.name).filter(has_failed).map(|(worker, _)| worker.machine.name.clone());
        let roll = Roll {
            copier: self,
            set: &set.name,
            template: &template.name,
            max_surge: max_surge.into(),
            failed: failed.collect(),
        };
        roll.set_in(&view)?;

        let created = |query: &Query, outcome| follower.say(&format!("{query} {outcome}"));
        create(self.kube, api::NAMESPACE, std::slice::from_ref(template), |_, _| None, created).await?;
        self.update(set, &desired.copied_keys, &follower).await?;
        if self.kube.is_dry_run() {
            for member in roll.members(&view).iter().filter(|member| member.is_outdated) {
                follower.say(&format!("Machine {} replaced", member.name));
            }
        } else {
            roll.run(&mut follower).await?;
        }
        self.delete_templates(&set.name, Some(&template.name), &follower).await?;
        follower.say(&format!("MachineSet {} is as its source says", set.name));
        Ok(())
    }

    async fn update(
        &self,
        desired: &Rendered,
        copied_keys: &[String],
        follower: &Follower,
    ) -> Result<(), Error> {
        let query = Query::of(desired, api::NAMESPACE);
        for _ in 0..TRIES {
            let stored: Value = self.reader().get(&query).await?.unwrap_or_default();
            let set = Set::deserialize(&stored).map_err(|_| Error::new(format!("{query} is gone.")))?;
            let mut change = patch::between(desired, &stored, copied_keys);
            if !change.lines.is_empty() && set.is_surged() {
                change.annotate(&surge::annotations(&set, set.replicas));
            }
            if change.patch.is_null()
                || self.patch(&MACHINE_SET, &set.name, &set.resource_version, &change.patch).await?
            {
                change.lines.iter().for_each(|line| follower.say(&format!("{query} {line}")));
                return Ok(());
            }
        }
        Err(Error::new(format!("{query} keeps changing. Run the same command again.")))
    }
}

impl Roll<'_> {
    async fn run(&self, follower: &mut Follower) -> Result<(), Error> {
        let mut stuck_since = None;
        loop {
            let view = follower.look(self.copier, self.set).await?;
            let set = self.set_in(&view)?;
            if set.template != self.template {
                return Err(Error::new(format!(
                    "Someone else has given MachineSet {} another template.",
                    self.set
                )));
            }
            let sizes =
                Sizes { wanted: surge::wanted(set), replicas: set.replicas, max_surge: self.max_surge };
            let members = self.members(&view);
            let cannot_resize = view.progress.get(members.len()).is_some_and(|set| set.state == State::Stuck);
            let step = if cannot_resize { Step::Stuck } else { next(sizes, &members) };
            stuck_since = (step == Step::Stuck).then(|| stuck_since.unwrap_or_else(Instant::now));
            match step {
                Step::Stuck
                    if !follower.has_a_limit()
                        && stuck_since.is_some_and(|since| since.elapsed() > GRACE) =>
                {
                    return self.stop(view).await;
                }
                Step::Wait | Step::Stuck => {}
                Step::Mark(chosen) => self.mark(&view, &chosen).await?,
                Step::Scale(replicas) => {
                    let marked = view
                        .survey
                        .members(self.set)
                        .filter(|worker| worker.machine.annotation(DELETE_FIRST).is_some());
                    let leaving: Vec<_> = marked.filter(|_| replicas < set.replicas).collect();
                    if self.copier.would_drain(&leaving, &view, follower).await? {
                        self.scale(set, replicas, follower).await?;
                    }
                }
                Step::Stop => return self.stop(view).await,
                Step::Done if set.is_surged() => self.scale(set, set.replicas, follower).await?,
                Step::Done => return self.mark(&view, &[]).await,
            }
        }
    }

    fn set_in<'v>(&self, view: &'v View) -> Result<&'v Set, Error> {
        let name = self.set;
        match view.survey.set(name).filter(|set| !set.is_terminating) {
            None => Err(Error::new(format!("MachineSet {name} is gone, or is being deleted."))),
            Some(set) => safety::check_is_not_paused(set).map(|()| set),
        }
    }

    fn members(&self, view: &View) -> Vec<Member> {
        let min_ready = view.survey.set(self.set).map(|set| set.min_ready).unwrap_or_default();
        let has_settled = |worker: &Worker| match worker.node {
            NodeView::Found(Node { readiness: Readiness::Ready { since: Some(since) }, .. })
                if !min_ready.is_zero() =>
            {
                Timestamp::now()
                    .duration_since(since)
                    .try_into()
                    .is_ok_and(|ready: Duration| ready >= min_ready)
            }
            _ => true,
        };
        let mut workers: Vec<_> = with_states(view, self.set).collect();
        workers.sort_by_key(|(worker, _)| worker.machine.created);
        let member = |(worker, state): (&Worker, State)| Member {
            name: worker.machine.name.clone(),
            state: if has_settled(worker) { state } else { state.min(State::UnderWay) },
            is_outdated: is_outdated(worker, self.template) || self.failed.contains(&worker.machine.name),
            has_a_node: has_a_node(worker),
            is_leaving: worker.machine.deleted.is_some(),
            is_marked: worker.machine.annotation(DELETE_FIRST).is_some(),
        };
        workers.into_iter().map(member).collect()
    }

    async fn mark(&self, view: &View, chosen: &[String]) -> Result<(), Error> {
        for Worker { machine, .. } in view.survey.members(self.set) {
            let mark = chosen.contains(&machine.name).then_some(NAME);
            if mark.is_some() != machine.annotation(DELETE_FIRST).is_some() {
                let replace = is_unwanted(machine).then_some("true");
                let patch = json!({"metadata": {"annotations": {DELETE_FIRST: mark, REPLACE: replace}}});
                self.copier.patch(&MACHINE, &machine.name, &machine.resource_version, &patch).await?;
            }
        }
        Ok(())
    }

    async fn scale(&self, set: &Set, replicas: usize, follower: &Follower) -> Result<(), Error> {
        let patch = json!({"metadata": {"annotations": surge::annotations(set, replicas)}, "spec": {"replicas": replicas}});
        if self.copier.patch(&MACHINE_SET, self.set, &set.resource_version, &patch).await?
            && replicas != set.replicas
        {
            let purpose =
                if replicas > set.replicas { "for new workers" } else { "so Cluster API drains old workers" };
            follower.say(&format!("MachineSet {} scaled to {replicas}, {purpose}", self.set));
        }
        Ok(())
    }

    async fn stop(&self, view: View) -> Result<(), Error> {
        let members = self.members(&view);
        let kept: Vec<_> =
            members.iter().filter(|member| member.state == State::Ready).map(|member| &member.name).collect();
        let advice = format!(
            "The roll has stopped, and these workers stay Ready: {}. Correct the source or the cause, and run the same \
             command again. It replaces a worker whose server failed or was never made.",
            message::some_of(&kept, 5)
        );
        Error::unless_none(self.copier.explained(self.set, view).await.into_iter().chain([advice]))
    }
}

fn with_states<'v>(view: &'v View, set: &'v str) -> impl Iterator<Item = (&'v Worker, State)> {
    view.survey.members(set).zip(view.progress.iter().map(|progress| progress.state))
}

fn has_a_node(worker: &Worker) -> bool {
    matches!(worker.node, NodeView::Found(_))
}
