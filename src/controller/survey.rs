//! One look at the cluster for `plan` and `status`, through the manager's own `observe` and `decide`.
//! It writes nothing.

use serde_json::Value;

use super::{
    decide::{
        companions, decide,
        eligibility::{self, Eligibility},
        gate::Verdict,
    },
    decision::{Action, Change, Now, Step},
    memory::Memory,
    observe::observe,
    world::{CompanionObject, CompanionTarget, Pair, Read, Role, Settings, World},
};
use crate::{
    api::{Endpoint, Object, config::ClusterOperator},
    k8s::{Reader, crd::Served},
    notes::Notes,
    platform::{self, Choice, Platform},
    problem::{Problem, Reason},
};

pub struct Survey {
    pub platform: &'static Platform,
    pub gate: Verdict,
    pub operator: Option<ClusterOperator>,
    pub pair: Pair,
    pub internal_endpoint: Option<Endpoint>,
    world: World,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}.")]
    NotServed(String),
    #[error(transparent)]
    Problem(#[from] Problem),
}

/// What would be created if nothing existed.
#[derive(Default)]
pub struct Desired {
    pub companions: Vec<Value>,
    pub infra_cluster: Value,
    pub cluster: Value,
}

impl Survey {
    pub async fn take(reader: Reader<'_>) -> Result<Self, Error> {
        let world = Box::pin(observe(reader, &Settings::from_env(), Role::DryRun)).await;
        match (eligibility::of(&world), &world.config, &world.operator, world.pair.value()) {
            (Eligibility::NotServed(why), ..) => Err(Error::NotServed(why)),
            (Eligibility::Eligible(context), Ok(config), Ok(operator), Some(pair)) => Ok(Self {
                platform: context.platform,
                gate: eligibility::gate(config, context.platform),
                operator: operator.clone(),
                pair: pair.clone(),
                internal_endpoint: platform::internal_endpoint(&context.infrastructure.status).ok(),
                world: world.clone(),
            }),
            _ => Err(dry_run(world, None, &mut Notes::default()).await.err().unwrap_or_else(stuck).into()),
        }
    }

    /// Each companion that these credentials need, with the object that it should be.
    pub fn companions(&self) -> Vec<(&CompanionTarget, Value)> {
        let (Some(targets), Some(inputs)) = (self.world.companions.value(), self.world.inputs.value()) else {
            return Vec::new();
        };
        let with_object = |target| {
            let desired = companions::desired(target, &self.pair, inputs, &mut Notes::default());
            Some((target, desired.ok()??))
        };
        targets.iter().filter_map(with_object).collect()
    }

    pub async fn desired(&self, choice: Choice, notes: &mut Notes) -> Result<Desired, Problem> {
        let mut world = self.world.clone();
        // A missing CRD is usual while the gate is off, and the assumed version then stands in.
        let assume = |served: &mut Served| {
            if *served == Served::No {
                *served = Served::Writable;
            }
        };
        if let Read::Done(pair) = &mut world.pair {
            for target in [&mut pair.infra_cluster, &mut pair.cluster] {
                target.object = None;
                assume(&mut target.served);
            }
        }
        if let Read::Done(companions) = &mut world.companions {
            for target in companions {
                target.object = None;
                assume(&mut target.served);
            }
        }
        if let Read::Done(inputs) = &mut world.inputs {
            inputs.choice = choice;
        }
        let existing_spec = self.pair.infra_cluster.object.as_ref().map(|object| &object.spec);
        dry_run(world, existing_spec, notes).await
    }
}

/// Decides again and again, and makes each create in `world` alone. What it puts there lacks our
/// label, so no patch follows. The Cluster gets its endpoint from `existing_spec`, if there is one.
async fn dry_run(
    mut world: World,
    existing_spec: Option<&Value>,
    notes: &mut Notes,
) -> Result<Desired, Problem> {
    let mut memory = Memory::default();
    let mut desired = Desired::default();
    loop {
        let decision = decide(&world, &memory, Now::read());
        notes.extend(&decision.report.notes);
        // A command cannot wait for an error to pass.
        let errors = decision.report.recent_errors.into_iter().map(Problem::from);
        if let Some(problem) = errors.chain(decision.report.problems).next() {
            return Err(problem);
        }
        let write = match decision.actions.into_iter().next().ok_or_else(stuck)? {
            Action::Write(write) => write,
            Action::Discover(request) => {
                memory.discovery.start(&request);
                memory.discovery.finish(Box::pin(request.run()).await, Now::read().instant);
                continue;
            }
        };
        match (write.step, write.change, &mut world.pair, &mut world.companions) {
            (Step::CreateCompanion, Change::Create(object), _, Read::Done(companions)) => {
                for target in companions.iter_mut().filter(|target| target.query == write.query) {
                    target.object = Some(CompanionObject::default());
                }
                desired.companions.push(object);
            }
            (Step::CreateInfraCluster, Change::Create(object), Read::Done(pair), _) => {
                let spec = existing_spec.or(object.get("spec")).cloned().unwrap_or_default();
                pair.infra_cluster.object = Some(Object { spec, ..Object::default() });
                desired.infra_cluster = object;
            }
            (Step::CreateCluster, Change::Create(cluster), ..) => return Ok(Desired { cluster, ..desired }),
            _ => return Err(stuck()),
        }
    }
}

/// A decision always has a problem or a next create, so nobody should see this.
fn stuck() -> Problem {
    Reason::StillWorking.because("The dry run found no next step. Report this as a bug.")
}
