//! What to do and what to tell, as one pure function of the world, the memory and the time.

mod companion_writes;
pub(super) mod conditions;
mod draft;

use std::time::Duration;

use serde_json::{Value, json};

use super::{
    decision::{Change, Decision, Now, Outcome, Presence, Sight, Step, Streak, Write},
    discovery::Request,
    memory::Memory,
    verification,
};
use crate::{
    api::{self, Metadata, config::Condition},
    backoff::GRACE,
    cluster::{
        companions, desired,
        eligibility::{self, Context, Eligibility},
        health::{self, Verdict},
        operator, status_patches,
        steps::{self, Next},
        world::{Pair, Role, Target, World},
    },
    k8s::Query,
    platform::Inputs,
    problem::{Problem, Reason},
};
use conditions::INERTIA;
use draft::Draft;

pub fn decide(world: &World, memory: &Memory, now: Now) -> Decision {
    let mut draft = Draft::new(memory, now);
    draft.decision.report.gate = eligibility::gate_state(world);
    // The cache may look well while live reads fail.
    let failed_live_read = memory.failed_live_read(now.instant);
    if let Some(error) = world.error().or(failed_live_read.map(|(error, _)| error)) {
        draft.add_read_error(error);
    }

    draft.decision.report.outcome = match eligibility::of(world) {
        Eligibility::NotServed(why) => Outcome::NotServed(why),
        Eligibility::GateOff(why) => Outcome::GateOff(why),
        Eligibility::Standby => Outcome::Standby,
        Eligibility::Unreadable => {
            let is_denied = draft.problems().iter().any(|problem| problem.reason == Reason::AccessDenied);
            draft.decision.report.sight = if is_denied { Sight::Denied } else { Sight::Failing };
            wait(&mut draft, world)
        }
        Eligibility::Waiting(problem) => {
            draft.add_problem(problem);
            wait(&mut draft, world)
        }
        Eligibility::Eligible(context) => {
            take_steps(&mut draft, world, &context);
            keep_watch(&mut draft, world, &context);
            conclude(&mut draft, world, &context)
        }
    };

    // Every action needs a live read first, so all wait for the next.
    if let Some((_, due)) = failed_live_read {
        draft.decision.actions.clear();
        draft.requeue_at(due);
    }
    draft.decision
}

/// Queues the next write for the two objects, and the next for their companions.
fn take_steps(draft: &mut Draft<'_>, world: &World, context: &Context<'_>) {
    let name = context.name().inspect_err(|problem| draft.add_problem(problem.clone()));
    // An Event about the ClusterOperator would have to live in the namespace `default`.
    let subject = Query::named(context.platform.infra_cluster.kind.clone(), name.unwrap_or("unknown"));
    draft.decision.report.subject = Some(subject.within(api::NAMESPACE));

    let Some(pair) = world.pair.value() else { return };
    let presence = |target: &Target| Presence { kind: target.query.kind.name, is_live: target.is_live() };
    draft.decision.report.objects = pair.both().map(presence).into();
    if context.is_paused {
        return;
    }
    let next = steps::next(context, pair).unwrap_or_else(|problem| {
        draft.add_problem(problem);
        Next::Nothing
    });
    // Whatever the next step is: a Cluster that is stuck deleting may be waiting for a rotation.
    let companions_are_ready = sync_companions(draft, world, context, pair);

    let Pair { infra_cluster, cluster } = pair;
    match next {
        Next::CreateInfraCluster => {
            if companions_are_ready && let Some(inputs) = world.inputs.value() {
                discover_or_create(draft, context, pair, inputs);
            }
        }
        Next::MarkProvisioned => {
            queue_status_patch(
                draft,
                Step::MarkProvisioned,
                infra_cluster,
                status_patches::provisioned(infra_cluster),
            );
        }
        Next::CreateCluster => match desired::cluster(pair) {
            Ok(object) => queue_create(draft, Step::CreateCluster, cluster, object),
            Err(problem) => draft.add_problem(problem),
        },
        Next::MarkControlPlaneInitialized => {
            let status = status_patches::control_plane_initialized(cluster, draft.now.wall);
            queue_status_patch(draft, Step::MarkControlPlaneInitialized, cluster, status);
        }
        Next::Nothing => {}
    }
}

fn discover_or_create(draft: &mut Draft<'_>, context: &Context<'_>, pair: &Pair, inputs: &Inputs) {
    let version = pair.infra_cluster.query.kind.version.to_string();
    if let Some(spec) =
        draft.discover(Request { platform: context.platform, version, inputs: inputs.clone() })
    {
        let object = desired::infra_cluster(context.platform, pair, spec);
        queue_create(draft, Step::CreateInfraCluster, &pair.infra_cluster, object);
    }
}

fn queue_create(draft: &mut Draft<'_>, step: Step, target: &Target, object: Value) {
    draft.queue(Write { step, query: target.query.clone(), change: Change::Create(object) });
}

fn queue_status_patch(draft: &mut Draft<'_>, step: Step, target: &Target, status: Option<Value>) {
    if let (Some(object), Some(status)) = (&target.object, status) {
        let change = Change::patch(&object.metadata, json!({"status": status}));
        draft.queue(Write { step, query: target.query.clone(), change });
    }
}

/// Returns whether they are all as they should be.
fn sync_companions(draft: &mut Draft<'_>, world: &World, context: &Context<'_>, pair: &Pair) -> bool {
    let Some(all) = world.companions.value() else { return false };
    let ours = companions::in_our_care(context, pair, all);
    let Some(inputs) = world.inputs.value() else { return ours.is_empty() };
    match companion_writes::next_write(&ours, pair, inputs, &mut draft.decision.report.notes) {
        Ok(None) => return true,
        Ok(Some(write)) => draft.queue(write),
        Err(problem) => draft.add_problem(problem),
    }
    false
}

/// Says whether the objects are ready and right, and has the cloud asked when that is due.
fn keep_watch(draft: &mut Draft<'_>, world: &World, context: &Context<'_>) {
    let unread = draft.problems().first().cloned().map(Verdict::Unknown);
    let pair = world.pair.value();
    let ready = pair.map(|pair| health::ready(context.platform, pair)).or(unread.clone());
    let verified = match (context.verify_interval, pair) {
        (None, _) => operator::find(stored_conditions(world), operator::VERIFIED).map(|_| {
            Verdict::Unknown(Reason::NotVerifying.because("The manager runs without --verify-interval."))
        }),
        (Some(_), Some(pair)) if !pair.infra_cluster.is_live() => {
            Some(Verdict::Unknown(health::missing(&pair.infra_cluster)))
        }
        (Some(interval), Some(pair)) if world.inputs.value().is_some() => {
            verify(draft, world, context, pair, interval)
        }
        (Some(_), _) => unread,
    };
    let verdicts = [(operator::READY, ready), (operator::VERIFIED, verified)].into_iter();
    draft.decision.report.health =
        verdicts.filter_map(|(kind, verdict)| Some(conditions::of_verdict(kind, &verdict?))).collect();
}

/// `None` while the cloud's first answer is awaited, for as long as the grace.
fn verify(
    draft: &mut Draft<'_>,
    world: &World,
    context: &Context<'_>,
    pair: &Pair,
    interval: Duration,
) -> Option<Verdict> {
    let object = pair.infra_cluster.object.as_ref()?;
    let version = pair.infra_cluster.query.kind.version.to_string();
    let checked = draft.verify(verification::Request {
        cluster: Request { platform: context.platform, version, inputs: world.inputs.value()?.clone() },
        uid: object.metadata.uid().into(),
        generation: object.metadata.generation.unwrap_or_default(),
        spec: object.spec.clone(),
        interval,
    });
    let evident = health::evident_problems(context.platform, &context.infrastructure.status, pair);
    if checked.is_none() && evident.is_empty() && !draft.wait_out_grace(Streak::Verifying) {
        return None;
    }
    let pending = || Err(Reason::StillWorking.because("The manager is waiting for the cloud's answer."));
    Some(health::verified(evident, checked.unwrap_or_else(pending)))
}

/// Judges where the job stands, and queues conditions that say so.
fn conclude(draft: &mut Draft<'_>, world: &World, context: &Context<'_>) -> Outcome {
    if draft.problems().is_empty() {
        if !draft.decision.report.recent_errors.is_empty() {
            return Outcome::Retrying;
        }
        if draft.has_work() {
            if !draft.wait_out_grace(Streak::Working) {
                return Outcome::Working;
            }
            // The conditions must not go on saying what was true before the work began.
            draft.add_problem(still_working(draft));
        }
    }
    let outcome = judge(draft, world, context);
    let mut ours = conditions::desired(&outcome, draft.problems(), &draft.decision.report.objects);
    ours.extend(draft.decision.report.health.iter().cloned());
    queue_conditions(draft, world, ours);
    // Again, since a failure to write the conditions is a problem too, if only for the log and the metrics.
    judge(draft, world, context)
}

fn judge(draft: &mut Draft<'_>, world: &World, context: &Context<'_>) -> Outcome {
    if draft.problems().is_empty() {
        return if context.is_paused { Outcome::Paused } else { Outcome::Done };
    }
    let stored = stored_conditions(world);
    let began = draft.continue_streak(Streak::Problems);
    // A new leader takes over the time that the problems have lasted.
    let lasted = (draft.now.instant - began).max(conditions::progressing_for(stored, draft.now.wall));
    let needs_a_person = draft.problems().iter().any(|problem| problem.reason.needs_a_person());
    // One problem giving way to another is no recovery.
    let was_degraded = operator::true_condition(stored, operator::DEGRADED).is_some();
    if needs_a_person || was_degraded || lasted >= INERTIA {
        return Outcome::Degraded;
    }
    draft.requeue_at(draft.now.instant + INERTIA.saturating_sub(lasted));
    Outcome::Blocked
}

/// Nobody knows whether the cluster is ours, so it gets no conditions. But those that it has tell of
/// health that we no longer see, and are taken back.
fn wait(draft: &mut Draft<'_>, world: &World) -> Outcome {
    let has_lasted = draft.wait_out_grace(Streak::Waiting);
    let Some(problem) = draft.problems().first() else { return Outcome::Retrying };
    // The Go original writes Degraded too, so Available is what shows that a manager of ours has been here.
    let stored = stored_conditions(world);
    if has_lasted && operator::find(stored, operator::AVAILABLE).is_some() {
        queue_conditions(draft, world, conditions::taken_back(stored, problem));
    }
    Outcome::Waiting
}

fn queue_conditions(draft: &mut Draft<'_>, world: &World, ours: Vec<Condition>) {
    let (Role::Leader, Ok(Some(operator))) = (world.role, &world.operator) else { return };
    if conditions::merge(&operator.status.conditions, &ours, draft.now.wall).is_some() {
        let change = Change::Conditions(ours);
        draft.queue(Write { step: Step::WriteConditions, query: operator::query(), change });
    }
}

fn stored_conditions(world: &World) -> &[Condition] {
    match &world.operator {
        Ok(Some(operator)) => &operator.status.conditions,
        Ok(None) | Err(_) => &[],
    }
}

fn still_working(draft: &Draft<'_>) -> Problem {
    let awaited = if draft.decision.ongoing.writes.is_empty() { "the cloud" } else { "the API server" };
    Reason::StillWorking.because(format!(
        "The manager has waited more than {} seconds for {awaited}, and keeps waiting. If this stays, read its log.",
        GRACE.as_secs()
    ))
}
