//! What to do and what to tell, as one pure function of the world, the memory and the time.

mod builder;
mod companion_writes;
pub(super) mod conditions;

use std::time::Duration;

use serde_json::{Value, json};

use super::{
    decision::{Change, Decision, Now, Outcome, Presence, Readiness, Since, Step, Write},
    discovery::DiscoveryRequest,
    memory::Memory,
    verification::VerificationRequest,
};
use crate::{
    api::{
        self, Metadata,
        conditions::{find, with_status},
        config::Condition,
    },
    cluster::{
        assess::{CloudComparison, Facts, assess},
        companions, desired,
        eligibility::{self, Context, Eligibility},
        health,
        operator::{self, ConditionState},
        status_patches,
        steps::{self, Next},
        summary,
        targets::{Pair, Target},
        world::{Role, World},
    },
    k8s::Query,
    net::backoff::GRACE,
    platform::{Comparison, Inputs},
    report::problem::{Problem, Reason},
    workers::placeholder::{self, PLACEHOLDER, Standing},
};
use builder::DecisionBuilder;
use conditions::INERTIA;

pub fn decide(world: &World, memory: &Memory, now: Now) -> Decision {
    let mut builder = DecisionBuilder::new(memory, now);
    builder.decision.report.gate = eligibility::gate_state(world);
    // The cache may look well while live reads fail.
    let failed_live_read = memory.failed_live_read(now.instant);
    if let Some(error) = world.error().or(failed_live_read.map(|(error, _)| error)) {
        builder.add_read_error(error);
    } else if let Some(error) = world.summary.error() {
        builder.add_summary_error(error);
    }

    builder.decision.report.outcome = match eligibility::of(world) {
        Eligibility::NotServed(why) => Outcome::NotServed(why),
        Eligibility::GateOff(why) => Outcome::GateOff(why),
        Eligibility::Standby => Outcome::Standby,
        Eligibility::Unreadable => {
            let is_denied = builder.problems().iter().any(|problem| problem.reason == Reason::AccessDenied);
            builder.decision.report.readiness =
                if is_denied { Readiness::Denied } else { Readiness::Failing };
            wait(&mut builder, world)
        }
        Eligibility::Waiting(problem) => {
            builder.add_problem(problem);
            wait(&mut builder, world)
        }
        Eligibility::Eligible(context) => {
            take_steps(&mut builder, world, &context);
            enable_the_drain(&mut builder, world, &context);
            keep_watch(&mut builder, world, &context);
            conclude(&mut builder, world, &context)
        }
    };

    // Every action needs a live read first, so all wait for the next.
    if let Some((_, due)) = failed_live_read {
        builder.decision.actions.clear();
        builder.requeue_at(due);
    }
    builder.decision
}

/// Queues the next write for the two objects, and the next for their companions.
fn take_steps(builder: &mut DecisionBuilder<'_>, world: &World, context: &Context<'_>) {
    let name = context.name().inspect_err(|problem| builder.add_problem(problem.clone()));
    // An Event about the ClusterOperator would have to live in the namespace `default`.
    let subject = Query::named(context.platform.infra_cluster.kind.clone(), name.unwrap_or("unknown"));
    builder.decision.report.subject = Some(subject.within(api::NAMESPACE));

    let Some(pair) = world.pair.value() else { return };
    let presence = |target: &Target| Presence { kind: target.query.kind.name, is_live: target.is_live() };
    builder.decision.report.objects = pair.both().map(presence).into();
    if context.is_paused {
        return;
    }
    let next = steps::next(context, pair).unwrap_or_else(|problem| {
        builder.add_problem(problem);
        Next::Nothing
    });
    // Whatever the next step is: a Cluster that is stuck deleting may be waiting for a rotation.
    let companions_are_ready = sync_companions(builder, world, context, pair);

    let Pair { infra_cluster, cluster } = pair;
    match next {
        Next::CreateInfraCluster => {
            if companions_are_ready && let Some(inputs) = world.inputs.value() {
                discover_or_create(builder, context, pair, inputs);
            }
        }
        Next::MarkProvisioned => {
            queue_status_patch(
                builder,
                Step::MarkProvisioned,
                infra_cluster,
                status_patches::provisioned(infra_cluster),
            );
        }
        Next::CreateCluster => match desired::cluster(pair) {
            Ok(object) => queue_create(builder, Step::CreateCluster, cluster, object),
            Err(problem) => builder.add_problem(problem),
        },
        Next::MarkControlPlaneInitialized => {
            let status = status_patches::control_plane_initialized(cluster, builder.now.wall);
            queue_status_patch(builder, Step::MarkControlPlaneInitialized, cluster, status);
        }
        Next::Nothing => {}
    }
}

fn discover_or_create(
    builder: &mut DecisionBuilder<'_>,
    context: &Context<'_>,
    pair: &Pair,
    inputs: &Inputs,
) {
    let version = pair.infra_cluster.query.kind.version.to_string();
    if let Some(spec) =
        builder.discover(DiscoveryRequest { platform: context.platform, version, inputs: inputs.clone() })
    {
        let object = desired::infra_cluster(context.platform, pair, spec);
        queue_create(builder, Step::CreateInfraCluster, &pair.infra_cluster, object);
    }
}

fn queue_create(builder: &mut DecisionBuilder<'_>, step: Step, target: &Target, object: Value) {
    builder.queue(Write { step, query: target.query.clone(), change: Change::Create(object) });
}

fn queue_status_patch(builder: &mut DecisionBuilder<'_>, step: Step, target: &Target, status: Option<Value>) {
    if let (Some(object), Some(status)) = (&target.object, status) {
        let change = Change::patch(&object.metadata, json!({"status": status}));
        builder.queue(Write { step, query: target.query.clone(), change });
    }
}

/// Returns whether they are all as they should be.
fn sync_companions(
    builder: &mut DecisionBuilder<'_>,
    world: &World,
    context: &Context<'_>,
    pair: &Pair,
) -> bool {
    let Some(all) = world.companions.value() else { return false };
    let ours = companions::in_our_care(context, pair, all);
    let Some(inputs) = world.inputs.value() else { return ours.is_empty() };
    match companion_writes::next_write(&ours, pair, inputs, &mut builder.decision.report.diagnostics) {
        Ok(None) => return true,
        Ok(Some(write)) => builder.queue(write),
        Err(problem) => builder.add_problem(problem),
    }
    false
}

/// Whatever else is in the way: workers can be deleted at any time.
fn enable_the_drain(builder: &mut DecisionBuilder<'_>, world: &World, context: &Context<'_>) {
    let (Some(pair), Some(summary)) = (world.pair.value(), world.summary.value()) else { return };
    builder.decision.report.summary = Some(summary.clone());
    // The provider keeps a deleted InfraCluster while any Machine exists.
    let is_in_the_way = pair.infra_cluster.is_terminating() && summary.has_only_empty_sets;
    if context.is_paused || is_in_the_way || !summary.has_workers {
        return;
    }
    let kind = summary::machine_kind(&pair.cluster);
    if let Some(existing) = &summary.placeholder
        && let Some(patch) = placeholder::exemption(existing)
    {
        builder.queue(Write {
            step: Step::ExemptPlaceholder,
            query: Query::named(kind.clone(), PLACEHOLDER).within(api::NAMESPACE),
            change: Change::Patch {
                uid: existing.uid.clone(),
                resource_version: existing.resource_version.clone(),
                patch,
            },
        });
    }
    if summary.standing != Standing::Missing {
        return;
    }
    match placeholder::render(kind, &pair.infra_cluster.query.kind, pair.cluster.query.object_name()) {
        Ok(machine) => builder.queue(Write {
            step: Step::CreatePlaceholder,
            query: Query::of(&machine, api::NAMESPACE),
            change: Change::Create(machine.json(Some(api::NAMESPACE))),
        }),
        Err(error) => builder.add_problem(error.into()),
    }
}

/// Says whether the objects are ready and right, and has the cloud asked when that is due.
fn keep_watch(builder: &mut DecisionBuilder<'_>, world: &World, context: &Context<'_>) {
    let unread = builder.problems().first().cloned().map(ConditionState::Unknown);
    let pair = world.pair.value();
    let ready = pair.map(|pair| health::ready(context.platform, pair)).or(unread.clone());
    let verified = match (context.verify_interval, pair) {
        (None, _) => find(stored_conditions(world), operator::VERIFIED).map(|_| {
            ConditionState::Unknown(
                Reason::NotVerifying.because("The manager runs without --verify-interval."),
            )
        }),
        (Some(_), Some(pair)) if !pair.infra_cluster.is_live() => {
            Some(ConditionState::Unknown(health::missing(&pair.infra_cluster)))
        }
        (Some(interval), Some(pair)) if world.inputs.value().is_some() => {
            verify(builder, world, context, pair, interval)
        }
        (Some(_), _) => unread.filter(|_| !conditions::tells_of_a_fault(stored_conditions(world))),
    };
    let states = [(operator::READY, ready), (operator::VERIFIED, verified)].into_iter();
    builder.decision.report.health =
        states.filter_map(|(kind, state)| Some(conditions::of_state(kind, &state?))).collect();
}

/// `None` while the cloud's first answer is awaited, for as long as the grace.
fn verify(
    builder: &mut DecisionBuilder<'_>,
    world: &World,
    context: &Context<'_>,
    pair: &Pair,
    interval: Duration,
) -> Option<ConditionState> {
    let object = pair.infra_cluster.object.as_ref()?;
    let version = pair.infra_cluster.query.kind.version.to_string();
    let checked = builder.verify(VerificationRequest {
        cluster: DiscoveryRequest {
            platform: context.platform,
            version,
            inputs: world.inputs.value()?.clone(),
        },
        uid: object.metadata.uid().into(),
        generation: object.metadata.generation.unwrap_or_default(),
        spec: object.spec.clone(),
        interval,
    });
    let pending = Err(Reason::StillWorking.because("The manager is waiting for the cloud's answer."));
    let state = verdict(world, context, pair, checked.unwrap_or(&pending));
    let can_wait = checked.is_none() && matches!(state, ConditionState::Unknown(_));
    (!can_wait || builder.wait_out_grace(Since::Verifying)).then_some(state)
}

fn verdict(
    world: &World,
    context: &Context<'_>,
    pair: &Pair,
    compared: &Result<Comparison, Problem>,
) -> ConditionState {
    let facts = Facts {
        platform: context.platform,
        infrastructure: &context.infrastructure.status,
        pair,
        reported: find(stored_conditions(world), operator::VERIFIED),
        schemas: [None, None],
    };
    assess(&facts, CloudComparison::Given(compared)).state()
}

/// Judges where the job stands, and queues conditions that say so.
fn conclude(builder: &mut DecisionBuilder<'_>, world: &World, context: &Context<'_>) -> Outcome {
    if builder.problems().is_empty() {
        if !builder.decision.report.recent_errors.is_empty() {
            return Outcome::Retrying;
        }
        if builder.has_work() {
            if !builder.wait_out_grace(Since::Working) {
                return Outcome::Working;
            }
            // The conditions must not go on saying what was true before the work began.
            builder.add_problem(still_working(builder));
        }
    }
    let outcome = judge(builder, world, context);
    let mut ours = conditions::desired(&outcome, builder.problems(), &builder.decision.report.objects);
    ours.extend(builder.decision.report.health.iter().cloned());
    queue_conditions(builder, world, ours);
    // Again, since a failure to write the conditions is a problem too, if only for the log and the metrics.
    judge(builder, world, context)
}

fn judge(builder: &mut DecisionBuilder<'_>, world: &World, context: &Context<'_>) -> Outcome {
    if builder.problems().is_empty() {
        return if context.is_paused { Outcome::Paused } else { Outcome::Done };
    }
    let stored = stored_conditions(world);
    let began = builder.note_ongoing(Since::Problems);
    // A new leader takes over the time that the problems have lasted.
    let lasted = (builder.now.instant - began).max(conditions::progressing_for(stored, builder.now.wall));
    let needs_a_person = builder.problems().iter().any(|problem| problem.reason.needs_a_person());
    // One problem giving way to another is no recovery.
    let was_degraded = with_status(stored, operator::DEGRADED, "True").is_some();
    if needs_a_person || was_degraded || lasted >= INERTIA {
        return Outcome::Degraded;
    }
    builder.requeue_at(builder.now.instant + INERTIA.saturating_sub(lasted));
    Outcome::Blocked
}

/// Nobody knows whether the cluster is ours, so it gets no conditions. But those that it has tell of
/// health that we no longer see, and are taken back.
fn wait(builder: &mut DecisionBuilder<'_>, world: &World) -> Outcome {
    let has_lasted = builder.wait_out_grace(Since::Waiting);
    let Some(problem) = builder.problems().first() else { return Outcome::Retrying };
    // The Go original writes Degraded too, so Available is what shows that a manager of ours has been here.
    let stored = stored_conditions(world);
    if has_lasted && find(stored, operator::AVAILABLE).is_some() {
        queue_conditions(builder, world, conditions::taken_back(stored, problem));
    }
    Outcome::Waiting
}

fn queue_conditions(builder: &mut DecisionBuilder<'_>, world: &World, ours: Vec<Condition>) {
    let (Role::Leader, Ok(Some(operator))) = (world.role, &world.operator) else { return };
    if conditions::merge(&operator.status.conditions, &ours, builder.now.wall).is_some() {
        let change = Change::Conditions(ours);
        builder.queue(Write { step: Step::WriteConditions, query: operator::query(), change });
    }
}

fn stored_conditions(world: &World) -> &[Condition] {
    match &world.operator {
        Ok(Some(operator)) => &operator.status.conditions,
        Ok(None) | Err(_) => &[],
    }
}

fn still_working(builder: &DecisionBuilder<'_>) -> Problem {
    let awaited = if builder.decision.ongoing.writes.is_empty() { "the cloud" } else { "the API server" };
    Reason::StillWorking.because(format!(
        "The manager has waited more than {} seconds for {awaited}, and keeps waiting. If this stays, read its log.",
        GRACE.as_secs()
    ))
}
