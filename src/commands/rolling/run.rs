//! One run of one set's roll: look, decide, take one step or wait.

use std::{collections::HashMap, time::Duration};

use jiff::Timestamp;
use kube::runtime::events::EventType;
use tokio::{
    signal::unix::{Signal, SignalKind, signal},
    time::{Instant, sleep, timeout},
};

use super::{
    Roll, Status,
    claim::{Claim, SaveError},
    gone, guards,
    judge::{self, Awaited, Judged, Times},
    look::{Look, Lookout},
    steps::Writer,
};
use crate::{
    api::core::NODE,
    commands::drain,
    k8s::{self, Cache, Cause, Event, Query, Reader},
    report::{error::Error, last_reported::LastReported},
    workers::{
        api::Api,
        drain::Obstacle,
        machine::Machine,
        outdated::Doubt,
        roll::{
            Health, Step,
            lease::{Phase, Selection, State},
            next,
            usable::GRACE,
        },
    },
};

/// Between looks, where no watch tells of a change.
const RESYNC: Duration = Duration::from_secs(15);
const TICK: Duration = Duration::from_secs(1);
/// A Machine's status changes in bursts.
const SETTLE: Duration = Duration::from_millis(150);
/// Calls that keep failing for so long end a roll.
const OUTAGE_LIMIT: Duration = Duration::from_mins(10);

pub struct Run<'a> {
    pub(super) roll: &'a Roll<'a>,
    pub(super) lookout: Lookout<'a>,
    pub claim: Claim,
    pub(super) state: State,
    /// They only wake the roll. It decides on live reads.
    watches: Cache,
    set_uid: String,
    began: Instant,
    times: Times,
    awaited: LastReported<Awaited>,
    /// What was last known against each worker, for one that is gone by the next look.
    pub(super) last_faults: Vec<(String, Awaited)>,
    /// Each successor as it was first seen, by its name.
    pub(super) first_sights: HashMap<String, Machine>,
    /// Of the workers that were left alone, because nobody can tell whether they are outdated.
    pub doubts: Vec<String>,
}

enum Turn {
    Again,
    Wait(Box<Awaited>, Duration),
    Done,
}

enum Setback {
    Call(k8s::Error),
    Final(Error),
}

impl<'a> Run<'a> {
    pub async fn begin(roll: &'a Roll<'a>, api: Api, name: &str) -> Result<Self, Error> {
        let mut lookout = Lookout::new(roll.kube, api, name).await?;
        let set = Reader::Live(roll.kube).get(&lookout.set).await?.ok_or_else(|| gone(name))?;
        let claim = Claim::new(roll.kube, &set, &lookout.set).await?;
        let look = lookout.look(None).await?.ok_or_else(|| gone(name))?;
        let earlier = claim.state(&look.set);
        if earlier
            .as_ref()
            .is_some_and(|state| state.phase == Phase::Finished && state.request == *roll.request)
        {
            roll.audience.say(&format!("MachineSet {name} was finished by an earlier run of this command"));
        }
        let record = roll.record(&lookout, &look, earlier)?;
        let mut run = Self {
            roll,
            lookout,
            claim,
            state: State {
                request: roll.request.clone(),
                phase: Phase::Rolling,
                replaced: 0,
                total: 0,
                record,
            },
            watches: Cache::new(roll.kube.clone()),
            set_uid: look.set.uid.clone(),
            began: Instant::now(),
            times: Times::new(Timestamp::now()),
            awaited: LastReported::default(),
            last_faults: Vec::new(),
            first_sights: HashMap::new(),
            doubts: Vec::new(),
        };
        let situation = run.judge(&look).situation;
        run.state.record.resume(run.lookout.template_hash(&look.set), &situation);
        let members = run.judge(&look).situation.members;
        let targets = members.iter().filter(|member| member.is_target && member.is_staying() && !roll.aborts);
        roll.check(&run.lookout, &look, &targets.map(|member| member.name.as_str()).collect::<Vec<_>>())
            .await?;
        Ok(run)
    }

    /// Whatever ends it early, the Lease says so, and keeps the state for a later run.
    pub async fn until_it_ends(&mut self) -> Result<(), Error> {
        let listen =
            |kind| signal(kind).map_err(|error| Error::new(format!("Signals cannot be caught: {error}.")));
        let mut signals: [Signal; 2] = [listen(SignalKind::interrupt())?, listen(SignalKind::terminate())?];
        let [interrupt, terminate] = &mut signals;
        let interrupted =
            || Err(Error::new("The roll was interrupted. Run the same command again to go on."));
        let result = tokio::select! {
            result = Box::pin(self.drive()) => result,
            _ = interrupt.recv() => interrupted(),
            _ = terminate.recv() => interrupted(),
        };
        if self.claim.exists() {
            self.state.phase = if result.is_ok() { Phase::Finished } else { Phase::Stopped };
            let saved = self.claim.save(self.roll.kube, &self.state).await;
            match (&result, saved) {
                (_, Err(SaveError::Lost(_))) => {}
                (Err(error), _) => self.publish(EventType::Warning, "RollStopped", error.to_string()).await,
                (Ok(()), _) if self.roll.aborts => {
                    self.publish(EventType::Normal, "RollAborted", self.summary()).await;
                }
                (Ok(()), _) => self.publish(EventType::Normal, "RollFinished", self.summary()).await,
            }
        }
        result.map(|()| self.roll.audience.say(&self.summary()))
    }

    async fn drive(&mut self) -> Result<(), Error> {
        let mut failing_since = None;
        loop {
            let turn = Box::pin(self.turn()).await;
            failing_since = turn.is_err().then(|| failing_since.unwrap_or_else(Instant::now));
            let has_lasted = failing_since.is_some_and(|since| since.elapsed() > OUTAGE_LIMIT);
            match turn {
                Ok(Turn::Done) => return Ok(()),
                Ok(Turn::Again) => {}
                Ok(Turn::Wait(awaited, pause)) => self.wait(&awaited, pause).await?,
                Err(Setback::Call(error)) if error.is_conflict() && !has_lasted => sleep(SETTLE).await,
                Err(Setback::Call(error)) if may_pass(&error) && !has_lasted => {
                    self.wait(&Awaited::ApiServer(error), TICK).await?;
                }
                Err(Setback::Call(error)) => return Err(error.into()),
                Err(Setback::Final(error)) => return Err(error),
            }
        }
    }

    async fn turn(&mut self) -> Result<Turn, Setback> {
        let Roll { kube, request, aborts, .. } = *self.roll;
        let look = self.lookout.look(None).await?.filter(|look| look.set.uid == self.set_uid);
        let mut look = look.ok_or_else(|| gone(self.name()))?;
        guards::check_the_set(&look)?;
        self.check_the_dry_run(&look)?;
        let (pause, judged) = (judge::pause(&look), self.judge(&look));
        let failure = self.state.record.update(&judged.situation).filter(|_| !aborts);
        self.note(&judged, pause.is_some());
        for worker in
            look.workers.iter().filter(|worker| !self.state.record.is_original(&worker.machine.name))
        {
            self.first_sights.entry(worker.machine.name.clone()).or_insert_with(|| worker.machine.clone());
        }
        // Again, since the record now knows which Machines are successors.
        let judged = self.judge(&look);
        let situation = &judged.situation;
        let step = failure.map_or_else(
            || next(situation, &self.state.record, (!aborts).then_some(request.limits)),
            Step::Stop,
        );
        (self.state.replaced, self.state.total) = self.state.record.count(situation);
        if let Step::Stop(failure) = step {
            return Err(self.explain(&failure, &mut look).await.into());
        }

        let writer = Writer { kube, lookout: &self.lookout, look: &look };
        let only = if let Selection::Machine(name) = &request.selection { Some(name.as_str()) } else { None };
        if !aborts && let Some(lines) = writer.update_in_place(situation, only).await? {
            for line in &lines {
                self.roll.audience.say(line);
            }
            return Ok(Turn::Again);
        }
        // A set with nothing to replace is not waited for, whatever its Machines are doing.
        if step == Step::Done
            || (step == Step::Wait && self.state.total == 0 && !self.claim.exists() && !look.set.is_surged())
        {
            writer.mark_the_nodes(situation, None, &step).await?;
            self.conclude(&look, &judged);
            return Ok(Turn::Done);
        }
        let begins_a_replacement = matches!(step, Step::Release(_) | Step::Delete(_));
        let held_up_by = match pause.filter(|_| begins_a_replacement) {
            Some(pause) => Some(pause),
            None => self.obstacle_to(&step.removals(situation), &look).await?.map(Awaited::Drain),
        };
        let step = if held_up_by.is_some() { Step::Wait } else { step };
        let is_out_of_time = self.is_out_of_time();
        if begins_a_replacement && is_out_of_time {
            return Err(self.out_of_time(None).into());
        }

        self.state.record.prepare_for(&step, situation);
        let is_first = !self.claim.exists();
        if step == Step::Wait {
            self.claim.keep(kube, &self.state).await?;
        } else {
            self.claim.save(kube, &self.state).await?;
        }
        if is_first {
            let message =
                format!("`{}` has begun, with {} workers to replace", request.command(), self.state.total);
            self.publish(EventType::Normal, "RollStarted", message).await;
        }
        let writer = Writer { kube, lookout: &self.lookout, look: &look };
        writer.mark_the_nodes(situation, (!aborts).then_some(&self.state.record), &step).await?;
        if step != Step::Wait {
            if let Some(line) = writer.take(&step).await? {
                self.roll.audience.say(&line);
                self.publish(EventType::Normal, "RollStep", line).await;
            }
            return Ok(Turn::Again);
        }
        self.check_that_the_set_acts(&look)?;
        self.watch(&look, &judged).await;
        let is_timed = judged.has_a_timer_running() || self.times.short_since.is_some();
        let pause = if is_timed {
            TICK
        } else if held_up_by.is_some() {
            RESYNC / 3
        } else {
            RESYNC
        };
        Ok(Turn::Wait(held_up_by.unwrap_or_else(|| judged.awaited(&self.state.record)).into(), pause))
    }

    pub(super) fn judge(&mut self, look: &Look) -> Judged {
        self.times.now = Timestamp::now();
        judge::judge(
            look,
            &self.state.record,
            &self.roll.request.selection,
            self.lookout.surroundings.rules(),
            self.times,
        )
    }

    fn note(&mut self, judged: &Judged, is_paused: bool) {
        let situation = &judged.situation;
        self.times.note(situation, &self.state.record, is_paused);
        for (index, member) in situation.members.iter().enumerate().filter(|(_, member)| member.is_staying())
        {
            self.last_faults.retain(|(name, _)| *name != member.name);
            self.last_faults.extend(
                (member.health != Health::Usable).then(|| (member.name.clone(), judged.about(index))),
            );
        }
    }

    /// Without it, a worker that was outdated a moment ago would look otherwise.
    fn check_the_dry_run(&self, look: &Look) -> Result<(), k8s::Error> {
        let is_needed = self.roll.request.selection.is_of_the_outdated();
        let failed = look.comparisons.iter().find_map(|comparison| match &comparison.doubt {
            Some(Doubt::DryRunFailed(error)) if is_needed && !self.roll.aborts => Some(error.clone()),
            _ => None,
        });
        failed.map_or(Ok(()), Err)
    }

    fn check_that_the_set_acts(&self, look: &Look) -> Result<(), Error> {
        if self.times.short_since.is_none_or(|since| self.times.now.duration_since(since) <= GRACE) {
            return Ok(());
        }
        let set = &look.set;
        let cause = set
            .refusal
            .clone()
            .unwrap_or_else(|| format!("Read `{}`", set.api.oc("describe", "machinesets", &set.name)));
        Error::unless_none([
            format!("MachineSet {} has made no successor in five minutes. {cause}.", set.name),
            self.advice(),
        ])
    }

    /// The first that will pass. It fails for any other.
    async fn obstacle_to(&self, removals: &[&str], look: &Look) -> Result<Option<Obstacle>, Setback> {
        if removals.is_empty() {
            return Ok(None);
        }
        let (kube, platform) = (self.roll.kube, self.lookout.surroundings.platform);
        let objections =
            guards::objections(kube, platform, look, removals, &self.roll.request.accepted_losses).await?;
        let mut passing = objections.those_that_may_pass()?;
        if let Some(platform) = platform.filter(|_| passing.contains(&Obstacle::PlaceholderMissing)) {
            let told = drain::create_the_placeholder(kube, platform, &look.set.cluster).await?;
            told.inspect(|line| self.roll.audience.say(line));
            passing.retain(|obstacle| *obstacle != Obstacle::PlaceholderMissing);
        }
        Ok(passing.into_iter().next())
    }

    async fn watch(&self, look: &Look, judged: &Judged) {
        let unusable = judged
            .situation
            .members
            .iter()
            .zip(&look.workers)
            .filter(|(member, _)| member.health != Health::Usable);
        let nodes =
            unusable.filter_map(|(_, worker)| Some(Query::named(NODE, worker.machine.node.as_ref()?)));
        for query in
            self.lookout.machines_of(&look.set).into_iter().chain([self.lookout.set.clone()]).chain(nodes)
        {
            // A watch that fails only makes the roll slower.
            let _ = Reader::Cached(&self.watches).list(&query).await;
        }
        self.watches.sweep();
    }

    /// Until something has changed, or for at most `pause`.
    async fn wait(&mut self, awaited: &Awaited, pause: Duration) -> Result<(), Error> {
        let end = Instant::now() + pause;
        while Instant::now() < end {
            if self.is_out_of_time() {
                return Err(self.out_of_time(Some(awaited)));
            }
            self.roll.audience.show(&Status {
                set: self.name().into(),
                replaced: self.state.replaced,
                total: self.state.total,
                elapsed: self.began.elapsed(),
                awaited: awaited.describe(self.lookout.surroundings.platform),
                is_new: self.awaited.update(awaited),
            });
            if self.claim.exists()
                && let Err(lost @ SaveError::Lost(_)) = self.claim.keep(self.roll.kube, &self.state).await
            {
                return Err(Error::new(lost.to_string()));
            }
            if timeout(TICK, self.watches.changed()).await.is_ok() {
                sleep(SETTLE).await;
                break;
            }
        }
        Ok(())
    }

    fn is_out_of_time(&self) -> bool {
        self.roll.deadline.is_some_and(|deadline| Instant::now() >= deadline)
    }

    pub(super) fn name(&self) -> &str {
        self.lookout.set.object_name()
    }

    async fn publish(&self, r#type: EventType, reason: &str, message: String) {
        let (about, uid) = (self.lookout.set.clone(), Some(self.set_uid.clone()));
        Event { about, uid, r#type, reason: reason.into(), message }.publish(self.roll.kube).await;
    }
}

/// An object that has gone meanwhile is for the next look to find.
fn may_pass(error: &k8s::Error) -> bool {
    match error.cause {
        Cause::Status { code, .. } => matches!(code, 404 | 408 | 409 | 410 | 429 | 500..),
        Cause::Intercepted(_) | Cause::NotServed | Cause::Transport(_) | Cause::Timeout(_) => true,
        Cause::Login(_) | Cause::Malformed(_) | Cause::Unreadable(_) | Cause::NotKept | Cause::NotLeader => {
            false
        }
    }
}

impl From<k8s::Error> for Setback {
    fn from(error: k8s::Error) -> Self {
        Self::Call(error)
    }
}

impl From<Error> for Setback {
    fn from(error: Error) -> Self {
        Self::Final(error)
    }
}

impl From<SaveError> for Setback {
    fn from(error: SaveError) -> Self {
        match error {
            SaveError::Call(error) => Self::Call(error),
            SaveError::Lost(_) => Self::Final(Error::new(error.to_string())),
        }
    }
}
