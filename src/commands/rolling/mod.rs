//! The one engine behind `roll` and `machineset --roll`. `workers::roll` decides, and this reads and writes.

mod claim;
mod guards;
mod judge;
mod look;
mod patches;
mod run;
mod steps;
mod telling;

use std::time::Duration;

use jiff::Timestamp;
use tokio::time::Instant;

use crate::{
    NAME,
    k8s::{Kube, Reader},
    platform::Inputs,
    report::error::Error,
    workers::{
        api::Api,
        outdated::Comparison,
        roll::{
            Health, Member, Record,
            lease::{self, Request, Selection, State},
        },
    },
};
use judge::Times;
pub use look::Pending;
use look::{Look, Lookout};
use run::Run;

pub struct Roll<'a> {
    pub kube: &'a Kube,
    pub request: &'a Request,
    /// Only take the step in progress back.
    pub aborts: bool,
    pub deadline: Option<Instant>,
    /// With these, the cloud is asked why a server has failed.
    pub cloud: Option<&'a Inputs>,
    pub audience: &'a dyn Audience,
}

pub trait Audience {
    /// Of something that has happened.
    fn say(&self, line: &str);
    /// Is called every second while the roll waits.
    fn show(&self, status: &Status);
}

pub struct Status {
    pub set: String,
    pub replaced: usize,
    pub total: usize,
    pub elapsed: Duration,
    pub awaited: String,
    /// It waits for something else than a second ago.
    pub is_new: bool,
}

/// What a roll of one set would do.
pub struct Preview {
    pub set: String,
    pub machines: Vec<PlannedMachine>,
    /// Why it would not begin.
    pub refusal: Option<Error>,
}

pub struct PlannedMachine {
    pub name: String,
    pub node: Option<String>,
    pub is_replaced: bool,
    pub comparison: Comparison,
}

impl Roll<'_> {
    /// One set after another. It stops at the first that fails.
    pub async fn run(&self, sets: &[(Api, String)]) -> Result<(), Error> {
        let mut finished = Vec::new();
        let mut doubts = Vec::new();
        for (api, name) in sets {
            let mut run = Run::begin(self, *api, name).await?;
            Box::pin(run.until_it_ends()).await?;
            doubts.append(&mut run.doubts);
            finished.push(run.claim);
        }
        // Only now, so that a command which is run again does not restart a finished set once more.
        for claim in finished {
            claim.remove(self.kube).await?;
        }
        for (api, _) in sets.iter().filter(|_| self.aborts) {
            claim::forget_the_finished(self.kube, *api).await?;
        }
        Error::unless_none(doubts)
    }

    /// Writes nothing.
    pub async fn preview(&self, api: Api, name: &str, pending: Option<&Pending>) -> Result<Preview, Error> {
        let mut lookout = Lookout::new(self.kube, api, name).await?;
        let look = lookout.look(pending).await?.ok_or_else(|| gone(name))?;
        let lease = Reader::Live(self.kube).get(&lease::query(&look.set)).await?;
        let earlier = lease.and_then(|lease| lease::state(&lease, &look.set));
        let record = self.record(&lookout, &look, earlier)?;
        let times = Times::new(Timestamp::now());
        let judged =
            judge::judge(&look, &record, &self.request.selection, lookout.surroundings.rules(), times);
        let members = &judged.situation.members;
        // A successor that has failed, or is from an earlier template, is replaced too.
        let is_replaced = |member: &Member| {
            member.is_target
                || (member.health == Health::Dead && record.successor(&member.name).is_some())
                || (member.looks_outdated && !matches!(self.request.selection, Selection::Machine(_)))
        };
        let targets: Vec<_> = members
            .iter()
            .filter(|it| it.is_staying() && is_replaced(it))
            .map(|it| it.name.as_str())
            .collect();
        let refusal = self.check(&lookout, &look, &targets).await.err();
        let all =
            look.workers.iter().zip(&look.comparisons).zip(members).filter(|(_, member)| member.is_staying());
        let machines = all.map(|((worker, comparison), member)| PlannedMachine {
            name: member.name.clone(),
            node: worker.machine.node.clone(),
            is_replaced: is_replaced(member),
            comparison: comparison.clone(),
        });
        Ok(Preview { set: name.into(), machines: machines.collect(), refusal })
    }

    /// That of the roll which this one continues, or else a new one.
    fn record(&self, lookout: &Lookout<'_>, look: &Look, earlier: Option<State>) -> Result<Record, Error> {
        let (set, selection) = (&look.set.name, &self.request.selection);
        let is_mid_step = look
            .workers
            .iter()
            .any(|worker| worker.machine.is_released() && worker.machine.deleted.is_none());
        match earlier.filter(|state| state.is_continued_by(self.request)) {
            Some(state) if self.aborts || state.request.selection.is_like(selection) => {
                return Ok(state.record);
            }
            Some(state) if is_mid_step => {
                return Err(Error::new(format!(
                    "Another roll of MachineSet {set} is in the middle of a step. Go on with `{}`, or first take that \
                     step back with `{NAME} roll {set} --abort`.",
                    state.request.command()
                )));
            }
            _ => {}
        }
        if let Selection::Machine(machine) = selection
            && look.worker(machine).is_none()
        {
            return Err(Error::new(format!(
                "MachineSet {set} has no Machine {machine}. See `{NAME} workers {set}`."
            )));
        }
        Ok(Record::new(
            lookout.template_hash(&look.set),
            look.workers.iter().map(|worker| worker.machine.name.clone()),
        ))
    }

    /// Before the first write, for every worker that is to go.
    async fn check(&self, lookout: &Lookout<'_>, look: &Look, targets: &[&str]) -> Result<(), Error> {
        guards::check_the_set(look)?;
        if targets.is_empty() {
            return Ok(());
        }
        if self.request.limits.max_surge > 0 {
            guards::releasing_label(&look.set)?;
        }
        let platform = lookout.surroundings.platform;
        guards::objections(self.kube, platform, look, targets, &self.request.accepted_losses)
            .await?
            .those_that_may_pass()?;
        Ok(())
    }
}

fn gone(set: &str) -> Error {
    Error::new(format!("MachineSet {set} is gone."))
}
