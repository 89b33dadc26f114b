//! What to do and what to tell, as one pure function of the world, the memory and the time.

pub mod companions;
pub mod conditions;
pub mod desired;
mod draft;
pub mod eligibility;
pub mod gate;
pub mod status_patches;
pub mod steps;

use serde_json::{Value, json};

use super::{
    decision::{Change, Decision, Now, Outcome, Presence, Step, Streak, Write},
    discovery::Request,
    memory::Memory,
    world::{CompanionTarget, Pair, Role, Target, World},
};
use crate::{
    api::{self, config::Condition},
    backoff::GRACE,
    k8s::Query,
    platform::Inputs,
    problem::{Problem, Reason},
};
use conditions::INERTIA;
use draft::Draft;
use eligibility::{Context, Eligibility};
use steps::Next;

pub fn decide(world: &World, memory: &Memory, now: Now) -> Decision {
    let mut draft = Draft::new(memory, now);
    draft.decision.report.gate = eligibility::gate_state(world);
    if let Some(error) = world.error() {
        draft.decision.ongoing.is_partial = true;
        draft.add_api_error(Streak::ReadsFail, error);
    }

    draft.decision.report.outcome = match eligibility::of(world) {
        Eligibility::NotServed(why) => Outcome::NotServed(why),
        Eligibility::GateOff(why) => Outcome::GateOff(why),
        Eligibility::Standby => Outcome::Standby,
        Eligibility::Unreadable => wait(&mut draft, world),
        Eligibility::Waiting(problem) => {
            draft.add_problem(problem);
            wait(&mut draft, world)
        }
        Eligibility::Eligible(context) => {
            take_steps(&mut draft, world, &context);
            conclude(&mut draft, world, &context)
        }
    };

    // Every action needs a live read first, so while those fail, all actions wait.
    if !draft.decision.actions.is_empty() && memory.live_read_due().is_some_and(|due| !draft.is_due(due)) {
        postpone(&mut draft);
    }
    draft.decision
}

/// Whether [`decide`] would look at the platform's inputs. Reading them means holding a Secret.
pub fn needs_inputs(context: &Context<'_>, pair: &Pair, companions: &[CompanionTarget]) -> bool {
    let is_needed = steps::next(context, pair) == Ok(Next::CreateInfraCluster)
        || !companions::in_our_care(context, pair, companions).is_empty();
    context.role == Role::DryRun || (is_needed && !context.is_paused)
}

/// Adds the next write for the two objects, and the next for their companions.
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
                create_infra_cluster(draft, context, pair, inputs);
            }
        }
        Next::MarkProvisioned => {
            patch_status(
                draft,
                Step::MarkProvisioned,
                infra_cluster,
                status_patches::provisioned(infra_cluster),
            );
        }
        Next::CreateCluster => match desired::cluster(pair) {
            Ok(object) => create(draft, Step::CreateCluster, cluster, object),
            Err(problem) => draft.add_problem(problem),
        },
        Next::MarkControlPlaneInitialized => {
            let status = status_patches::control_plane_initialized(cluster, draft.now.wall);
            patch_status(draft, Step::MarkControlPlaneInitialized, cluster, status);
        }
        Next::Nothing => {}
    }
}

fn create_infra_cluster(draft: &mut Draft<'_>, context: &Context<'_>, pair: &Pair, inputs: &Inputs) {
    let version = pair.infra_cluster.query.kind.version.to_string();
    if let Some(spec) =
        draft.discover(Request { platform: context.platform, version, inputs: inputs.clone() })
    {
        let object = desired::infra_cluster(context.platform, pair, spec);
        create(draft, Step::CreateInfraCluster, &pair.infra_cluster, object);
    }
}

fn create(draft: &mut Draft<'_>, step: Step, target: &Target, object: Value) {
    draft.write(Write { step, query: target.query.clone(), change: Change::Create(object) });
}

fn patch_status(draft: &mut Draft<'_>, step: Step, target: &Target, status: Option<Value>) {
    if let (Some(object), Some(status)) = (&target.object, status) {
        let change = Change::patch(&object.metadata, json!({"status": status}));
        draft.write(Write { step, query: target.query.clone(), change });
    }
}

/// Returns whether they are all as they should be.
fn sync_companions(draft: &mut Draft<'_>, world: &World, context: &Context<'_>, pair: &Pair) -> bool {
    let Some(all) = world.companions.value() else { return false };
    let ours = companions::in_our_care(context, pair, all);
    let Some(inputs) = world.inputs.value() else { return ours.is_empty() };
    match companions::next_write(&ours, pair, inputs, &mut draft.decision.report.notes) {
        Ok(None) => return true,
        Ok(Some(write)) => draft.write(write),
        Err(problem) => draft.add_problem(problem),
    }
    false
}

/// Judges where the job stands, and puts that into the conditions.
fn conclude(draft: &mut Draft<'_>, world: &World, context: &Context<'_>) -> Outcome {
    let is_failing = !draft.decision.report.recent_errors.is_empty();
    if draft.problems().is_empty() {
        if is_failing {
            return Outcome::Retrying;
        } else if draft.has_work() && !draft.has_lasted(Streak::Working, GRACE) {
            return Outcome::Working;
        }
    }
    let outcome = if !draft.problems().is_empty() {
        severity(draft, world)
    } else if draft.has_work() {
        // The conditions must not go on saying what was true before the work began.
        draft.add_problem(still_working(draft));
        severity(draft, world)
    } else if context.is_paused {
        Outcome::Paused
    } else {
        Outcome::Done
    };
    write_conditions(draft, world, &outcome);
    // The conditions cannot tell that they themselves are not written, but the log and the metrics can.
    if draft.problems().is_empty() { outcome } else { severity(draft, world) }
}

/// Nobody knows whether the cluster is ours, so it gets no conditions. But those that it has are
/// health that we no longer see, and are taken back.
fn wait(draft: &mut Draft<'_>, world: &World) -> Outcome {
    let has_lasted = draft.has_lasted(Streak::Waiting, GRACE);
    if draft.problems().is_empty() {
        return Outcome::Retrying;
    }
    if has_lasted && conditions::has_ours(stored_conditions(world)) {
        let outcome = severity(draft, world);
        write_conditions(draft, world, &outcome);
    }
    Outcome::Waiting
}

/// How bad the problems are.
fn severity(draft: &mut Draft<'_>, world: &World) -> Outcome {
    let stored = stored_conditions(world);
    // A new leader takes over the time that the problems have lasted.
    let inherited = conditions::progressing_for(stored, draft.now.wall);
    let is_degraded = draft.has_lasted(Streak::Problems, INERTIA)
        || draft.is_due(draft.now.instant + INERTIA.saturating_sub(inherited))
        || draft.problems().iter().any(|problem| problem.reason.needs_a_person())
        // One problem giving way to another is no recovery.
        || conditions::true_condition(stored, conditions::DEGRADED).is_some();
    if is_degraded { Outcome::Degraded } else { Outcome::Blocked }
}

fn write_conditions(draft: &mut Draft<'_>, world: &World, outcome: &Outcome) {
    let (Role::Leader, Ok(Some(operator))) = (world.role, &world.operator) else { return };
    let ours = conditions::desired(outcome, draft.problems(), &draft.decision.report.objects);
    if conditions::merge(&operator.status.conditions, &ours, draft.now.wall).is_some() {
        let change = Change::Conditions(ours);
        draft.write(Write { step: Step::WriteConditions, query: conditions::operator_query(), change });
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

fn postpone(draft: &mut Draft<'_>) {
    draft.decision.actions.clear();
    if !draft.decision.ongoing.is_partial {
        // The cache may look well, but the last live read is the newer word.
        draft.has_lasted(Streak::ReadsFail, GRACE);
        draft.decision.ongoing.is_partial = true;
        draft.decision.report.outcome = Outcome::Retrying;
    }
}
