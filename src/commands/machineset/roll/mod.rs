//! `machineset --roll`: the set grows by new workers, and shrinks by outdated ones once the new are Ready.
//!
//! Cluster API makes and drains them. There is no MachineDeployment, which OpenShift 5.0 forbids.

mod next;
mod patch;

use std::collections::HashSet;

use jiff::Timestamp;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Copier, Desired, Follower, follow::View, safety};
use crate::{
    NAME,
    api::{
        self,
        cluster::{DELETE_FIRST, MACHINE, MACHINE_SET},
    },
    cluster::workers::{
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

/// "3/4" while a set of three has grown to four. It is written with the replicas, in one patch.
const SURGE: &str = "infracluster.openshift.io/surge";
const TRIES: usize = 10;

pub fn is_under_way(set: &Set) -> bool {
    set.annotations.contains_key(SURGE)
}

pub fn is_outdated(worker: &Worker, template: &str) -> bool {
    worker.server.template.as_deref() != Some(template)
}

/// Whoever has scaled the set since our last step has given it a new size.
fn wanted(set: &Set) -> usize {
    let recorded = set.annotations.get(SURGE).and_then(|surge| surge.split_once('/'));
    let recorded = recorded.filter(|(_, grown)| grown.parse() == Ok(set.replicas));
    recorded.and_then(|(wanted, _)| wanted.parse().ok()).unwrap_or(set.replicas).min(set.replicas)
}

struct Roll<'a> {
    copier: &'a Copier<'a>,
    set: &'a str,
    template: &'a str,
    max_surge: usize,
    /// Up to date, and replaced all the same.
    unwanted: HashSet<String>,
}

impl Copier<'_> {
    pub async fn roll(&self, desired: Desired, max_surge: u16, mut follower: Follower) -> Result<(), Error> {
        let [template, set] = &desired.objects;
        let view = follower.look(self, &set.name).await?;
        safety::check_the_nodes(&set.name, &view)?;
        // What failed in an earlier run gets another try, and what someone has marked to go does go.
        let is_unwanted = |(worker, state): &(&Worker, State)| {
            (*state <= State::Stuck && !has_a_node(worker))
                || worker.machine.mark.as_ref().is_some_and(|mark| mark != NAME)
        };
        let unwanted =
            with_states(&view, &set.name).filter(is_unwanted).map(|(worker, _)| worker.machine.name.clone());
        let roll = Roll {
            copier: self,
            set: &set.name,
            template: &template.name,
            max_surge: max_surge.into(),
            unwanted: unwanted.collect(),
        };
        roll.set_in(&view)?;

        let created = |query: &Query, outcome| follower.say(&format!("{query} {outcome}"));
        create(self.kube, api::NAMESPACE, std::slice::from_ref(template), |_, _| None, created).await?;
        self.update(set, &follower).await?;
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

    async fn update(&self, desired: &Rendered, follower: &Follower) -> Result<(), Error> {
        let query = Query::of(desired, api::NAMESPACE);
        for _ in 0..TRIES {
            let stored: Value = self.reader().get(&query).await?.unwrap_or_default();
            let set = Set::deserialize(&stored).map_err(|_| Error::new(format!("{query} is gone.")))?;
            let change = patch::between(desired, &stored, &set);
            if change.patch.is_empty()
                || self.patch(&MACHINE_SET, &set.name, &set.resource_version, &change.patch.into()).await?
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
        loop {
            let view = follower.look(self.copier, self.set).await?;
            let set = self.set_in(&view)?;
            if set.template != self.template {
                return Err(Error::new(format!(
                    "Someone else has given MachineSet {} another template.",
                    self.set
                )));
            }
            let sizes = Sizes { wanted: wanted(set), replicas: set.replicas, max_surge: self.max_surge };
            match next(sizes, &self.members(&view)) {
                Step::Wait => {}
                Step::Mark(chosen) => self.mark(&view, &chosen).await?,
                Step::Scale(replicas) => {
                    if self.copier.would_drain(self.set, &view, follower).await? {
                        self.scale(set, sizes.wanted, replicas, follower).await?;
                    }
                }
                Step::Stop => return self.stop(view).await,
                Step::Done if is_under_way(set) => {
                    self.scale(set, sizes.wanted, sizes.wanted, follower).await?;
                }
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
                    .is_ok_and(|ready: std::time::Duration| ready >= min_ready)
            }
            _ => true,
        };
        let mut workers: Vec<_> = with_states(view, self.set).collect();
        workers.sort_by_key(|(worker, _)| worker.machine.created);
        let member = |(worker, state): (&Worker, State)| Member {
            name: worker.machine.name.clone(),
            state: if has_settled(worker) { state } else { state.min(State::UnderWay) },
            is_outdated: is_outdated(worker, self.template) || self.unwanted.contains(&worker.machine.name),
            has_a_node: has_a_node(worker),
            is_leaving: worker.machine.deleted.is_some(),
            is_marked: worker.machine.mark.is_some(),
        };
        workers.into_iter().map(member).collect()
    }

    async fn mark(&self, view: &View, chosen: &[String]) -> Result<(), Error> {
        for Worker { machine, .. } in view.survey.members(self.set) {
            let mark = chosen.contains(&machine.name).then_some(NAME);
            if mark.is_some() != machine.mark.is_some() {
                let patch = json!({"metadata": {"annotations": {DELETE_FIRST: mark}}});
                self.copier.patch(&MACHINE, &machine.name, &machine.resource_version, &patch).await?;
            }
        }
        Ok(())
    }

    async fn scale(
        &self,
        set: &Set,
        wanted: usize,
        replicas: usize,
        follower: &Follower,
    ) -> Result<(), Error> {
        let surge = (replicas > wanted).then(|| format!("{wanted}/{replicas}"));
        let patch = json!({"metadata": {"annotations": {SURGE: surge}}, "spec": {"replicas": replicas}});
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
             command again. It replaces a worker that never joined.",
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
