//! One look at the cluster for `plan` and `status`, through the manager's own `observe` and `decide`.
//! It writes nothing.

use std::time::Duration;

use serde_json::Value;

use super::{
    decide::{
        companions, decide,
        eligibility::{self, Eligibility},
        gate::Verdict,
        steps,
    },
    decision::{Action, Change, Decision, Now},
    memory::Memory,
    observe::observe,
    world::{CompanionTarget, Pair, Read, Role, Settings, World},
};
use crate::{
    api::{
        Object,
        config::{ClusterOperator, Infrastructure},
    },
    k8s::{Reader, crd::Served},
    notes::Notes,
    platform::{Choice, Findings, Identity, Inputs, Platform},
    problem::{Problem, Reason},
};

const RETRY_PAUSES: [Duration; 2] = [Duration::from_millis(300), Duration::from_secs(1)];

pub struct Survey {
    pub platform: &'static Platform,
    pub gate: Verdict,
    pub operator: Option<ClusterOperator>,
    pub pair: Pair,
    pub infrastructure: Infrastructure,
    pub release_version: Option<String>,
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
pub struct Desired {
    pub infra_cluster: Value,
    pub cluster: Value,
}

impl Survey {
    pub async fn take(reader: Reader<'_>) -> Result<Self, Error> {
        Self::take_as(Role::DryRun, reader).await
    }

    /// Reads no credentials, so it can tell what is, and not what should be.
    pub async fn take_without_inputs(reader: Reader<'_>) -> Result<Self, Error> {
        Self::take_as(Role::Onlooker, reader).await
    }

    async fn take_as(role: Role, reader: Reader<'_>) -> Result<Self, Error> {
        let world = Box::pin(observe(reader, &Settings::from_env(), role)).await;
        match (eligibility::of(&world), &world.config, &world.operator, world.pair.value()) {
            (Eligibility::NotServed(why), ..) => Err(Error::NotServed(why)),
            (Eligibility::Eligible(context), Ok(config), Ok(operator), Some(pair)) => Ok(Self {
                platform: context.platform,
                gate: eligibility::gate(config, context.platform),
                operator: operator.clone(),
                pair: pair.clone(),
                infrastructure: context.infrastructure.clone(),
                release_version: config.release_version.clone(),
                world: world.clone(),
            }),
            _ => Err(first_problem(&decide(&world, &Memory::default(), Now::read()))
                .unwrap_or_else(stuck)
                .into()),
        }
    }

    /// What the platform needs to know, the credentials among it.
    pub fn inputs(&self) -> Result<&Inputs, Problem> {
        self.world
            .inputs
            .value()
            .ok_or_else(|| self.world.error().map_or_else(stuck, |error| error.clone().into()))
    }

    /// From here on, these credentials stand in for the platform's usual ones.
    pub fn use_identity(&mut self, identity: Identity) {
        if let Read::Done(inputs) = &mut self.world.inputs {
            inputs.identity = Some(identity);
        }
    }

    /// Each companion that these credentials need, with the object that it should be.
    pub fn companions(&self, notes: &mut Notes) -> Result<Vec<(&CompanionTarget, Value)>, Problem> {
        let mut needed = Vec::new();
        if let (Some(targets), Some(inputs)) = (self.world.companions.value(), self.world.inputs.value()) {
            for target in targets {
                let desired = companions::desired(target, &self.pair, inputs, notes)?;
                needed.extend(desired.map(|object| (target, object)));
            }
        }
        Ok(needed)
    }

    /// Runs the reconcile on a copy of the world from which the two objects are removed.
    pub async fn desired(&self, choice: Choice, notes: &mut Notes) -> Result<Desired, Problem> {
        // Without a provider, the lack of its credentials is beside the point.
        if let Eligibility::Eligible(context) = eligibility::of(&self.world) {
            steps::has_a_provider(&context, &self.pair.infra_cluster)?;
        }
        // They depend on the InfraCluster that exists, so they are judged before that is removed.
        self.companions(notes)?;
        let mut world = self.world.clone();
        if let Read::Done(companions) = &mut world.companions {
            companions.clear();
        }
        if let Read::Done(inputs) = &mut world.inputs {
            inputs.choice = choice;
        }
        let mut pair = self.pair.clone();
        for target in [&mut pair.infra_cluster, &mut pair.cluster] {
            target.object = None;
            // A missing CRD is usual while the gate is off, and the assumed version then stands in.
            if target.served == Served::No {
                target.served = Served::Writable;
            }
        }
        world.pair = Read::Done(pair.clone());
        let infra_cluster = retrying(notes, async |notes| next_create(&world, notes).await).await?;

        // The Cluster follows the InfraCluster that exists. Without our label, that one needs no patch first.
        let existing_spec = self.pair.infra_cluster.object.as_ref().map(|object| &object.spec);
        let spec = existing_spec.or(infra_cluster.get("spec")).cloned().unwrap_or_default();
        pair.infra_cluster.object = Some(Object { spec, ..Object::default() });
        world.pair = Read::Done(pair);
        let cluster = next_create(&world, notes).await?;
        Ok(Desired { infra_cluster, cluster })
    }

    /// Checks the existing InfraCluster against the cloud, as the manager does.
    pub async fn verify(&self, choice: Choice, notes: &mut Notes) -> Result<Findings, Problem> {
        let (inputs, spec) = (&Inputs { choice, ..self.inputs()?.clone() }, self.pair.existing_spec());
        let version = &self.pair.infra_cluster.query.kind.version;
        retrying(notes, async |notes| self.platform.verify(inputs, spec, version, notes).await).await
    }
}

/// Asks the cloud again after a passing error. A timeout has taken long enough already.
async fn retrying<T>(
    notes: &mut Notes,
    ask: impl AsyncFn(&mut Notes) -> Result<T, Problem>,
) -> Result<T, Problem> {
    let mut pauses = RETRY_PAUSES.into_iter();
    loop {
        let mut learned = Notes::default();
        let answer = ask(&mut learned).await;
        let may_pass = |reason: Reason| reason.is_cloud_outage() && reason != Reason::CloudTimeout;
        match pauses.next() {
            Some(pause) if answer.as_ref().is_err_and(|problem| may_pass(problem.reason)) => {
                tokio::time::sleep(pause).await;
            }
            _ => {
                notes.extend(&learned);
                return answer;
            }
        }
    }
}

/// The object that the manager would create next in `world`.
async fn next_create(world: &World, notes: &mut Notes) -> Result<Value, Problem> {
    let mut memory = Memory::default();
    loop {
        let decision = decide(world, &memory, Now::read());
        notes.extend(&decision.report.notes);
        if let Some(problem) = first_problem(&decision) {
            return Err(problem);
        }
        match decision.actions.into_iter().next().ok_or_else(stuck)? {
            Action::Discover(request) => {
                memory.discovery.start(&request);
                memory.discovery.finish(Box::pin(request.run()).await, Now::read().instant);
            }
            Action::Verify(_) => return Err(stuck()),
            Action::Write(write) => {
                let Change::Create(object) = write.change else { return Err(stuck()) };
                return Ok(object);
            }
        }
    }
}

/// A command cannot wait for an error to pass.
fn first_problem(Decision { report, .. }: &Decision) -> Option<Problem> {
    report.recent_errors.first().cloned().map(Problem::from).or_else(|| report.problems.first().cloned())
}

/// A decision always has a problem or a next create, so nobody should see this.
fn stuck() -> Problem {
    Reason::StillWorking.because("The dry run found no next step. Report this as a bug.")
}
