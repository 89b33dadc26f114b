//! One look at the cluster for a command, through the manager's own `observe`. It writes nothing.

use std::time::Duration;

use serde_json::Value;

use super::{
    assess::{self, Assessment, CloudComparison, Facts},
    companions, desired,
    eligibility::{self, Eligibility},
    gate::GateStatus,
    observe::observe,
    operator::VERIFIED,
    steps,
    targets::{CompanionTarget, Pair, Target},
    world::{Read, Role, Settings, World},
};
use crate::{
    api::{
        Object, conditions,
        config::{ClusterOperator, Condition, FeatureGate, Infrastructure},
        crd::Crd,
    },
    k8s::{
        Reader,
        crd::{self, Served},
    },
    platform::{Choice, Comparison, Identity, Inputs, Platform},
    report::{
        diagnostics::Diagnostics,
        problem::{Problem, Reason},
    },
};

const RETRY_PAUSES: [Duration; 2] = [Duration::from_millis(300), Duration::from_secs(1)];

#[derive(Clone)]
pub struct Snapshot {
    pub platform: &'static Platform,
    pub gate: GateStatus,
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

impl Snapshot {
    pub async fn take(reader: Reader<'_>) -> Result<Self, Error> {
        Self::take_as(Role::DryRun, reader).await
    }

    /// Reads no credentials, so it can tell what is, and not what should be.
    pub async fn take_without_inputs(reader: Reader<'_>) -> Result<Self, Error> {
        Self::take_as(Role::ReadOnly, reader).await
    }

    async fn take_as(role: Role, reader: Reader<'_>) -> Result<Self, Error> {
        let world = Box::pin(observe(reader, &Settings::default(), role)).await;
        let context = match eligibility::of(&world) {
            Eligibility::Eligible(context) => context,
            Eligibility::NotServed(why) => return Err(Error::NotServed(why)),
            Eligibility::Waiting(problem) => return Err(problem.into()),
            Eligibility::Unreadable | Eligibility::GateOff(_) | Eligibility::Standby => {
                return Err(unread(&world).into());
            }
        };
        context.name()?;
        let (Ok(config), Ok(operator), Some(pair)) = (&world.config, &world.operator, world.pair.value())
        else {
            return Err(unread(&world).into());
        };
        Ok(Self {
            platform: context.platform,
            gate: eligibility::gate(config, context.platform),
            operator: operator.clone(),
            pair: pair.clone(),
            infrastructure: context.infrastructure.clone(),
            release_version: config.release_version.clone(),
            world: world.clone(),
        })
    }

    /// What the platform needs to know, the credentials among it.
    pub fn inputs(&self) -> Result<&Inputs, Problem> {
        self.world.inputs.value().ok_or_else(|| unread(&self.world))
    }

    /// From here on, these credentials stand in for the platform's usual ones.
    pub fn use_identity(&mut self, identity: Identity) {
        if let Read::Done(inputs) = &mut self.world.inputs {
            inputs.identity = Some(identity);
        }
    }

    /// From here on, this stands against the evidence.
    pub fn use_choice(&mut self, choice: Choice) {
        if let Read::Done(inputs) = &mut self.world.inputs {
            inputs.choice = choice;
        }
    }

    /// Each companion that these credentials need, with the object that it should be.
    pub fn companions(
        &self,
        diagnostics: &mut Diagnostics,
    ) -> Result<Vec<(&CompanionTarget, Value)>, Problem> {
        let mut needed = Vec::new();
        if let (Some(targets), Some(inputs)) = (self.world.companions.value(), self.world.inputs.value()) {
            for target in targets {
                let wanted = companions::desired(target, &self.pair, inputs, diagnostics)?;
                needed.extend(wanted.map(|object| (target, object)));
            }
        }
        Ok(needed)
    }

    pub fn feature_gate(&self) -> Option<&FeatureGate> {
        self.world.config.as_ref().ok()?.feature_gate.as_ref()
    }

    /// By the release and the topology, which no flag or gate changes.
    pub fn can_have_a_provider(&self) -> Result<(), Problem> {
        let Eligibility::Eligible(context) = eligibility::of(&self.world) else {
            return Err(unread(&self.world));
        };
        steps::has_own_control_plane(&self.infrastructure)?;
        steps::has_a_provider(&context, &self.pair.infra_cluster)
    }

    /// Takes the manager's steps for a cluster from which the two objects are removed.
    pub async fn desired(&self, diagnostics: &mut Diagnostics) -> Result<Desired, Problem> {
        let Eligibility::Eligible(context) = eligibility::of(&self.world) else {
            return Err(unread(&self.world));
        };
        // Without a provider, the lack of its credentials is beside the point.
        steps::has_a_provider(&context, &self.pair.infra_cluster)?;
        // They depend on the InfraCluster that exists, so they are judged before that is removed.
        self.companions(diagnostics)?;
        let inputs = self.inputs()?;
        let mut pair = self.pair.clone();
        for target in [&mut pair.infra_cluster, &mut pair.cluster] {
            target.object = None;
            // A missing CRD is usual while the gate is off, and the assumed version then stands in.
            if target.served == Served::No {
                target.served = Served::Writable;
            }
        }
        steps::next(&context, &pair)?;
        let version = &pair.infra_cluster.query.kind.version;
        let spec =
            retrying(diagnostics, async |diagnostics| self.platform.spec(inputs, version, diagnostics).await)
                .await?;
        let infra_cluster = desired::infra_cluster(self.platform, &pair, &spec);

        // The Cluster follows the InfraCluster that exists.
        let spec = self.pair.infra_cluster.object.as_ref().map_or(spec, |object| object.spec.clone());
        pair.infra_cluster.object = Some(Object { spec, ..Object::default() });
        steps::check_writable(&pair.cluster)?;
        Ok(Desired { infra_cluster, cluster: desired::cluster(&pair)? })
    }

    /// Asks the cloud about the existing InfraCluster, as the manager does.
    pub async fn compare(&self, diagnostics: &mut Diagnostics) -> Result<Comparison, Problem> {
        let (inputs, spec) = (self.inputs()?, self.pair.existing_spec());
        let version = &self.pair.infra_cluster.query.kind.version;
        retrying(diagnostics, async |diagnostics| {
            self.platform.compare(inputs, spec, version, diagnostics).await
        })
        .await
    }

    /// `compared` is `None` if the cloud was not asked.
    pub async fn assess(
        &self,
        reader: Reader<'_>,
        compared: Option<&Result<Comparison, Problem>>,
    ) -> Assessment {
        let mut schemas = [None, None];
        if let Some(Ok(_)) = compared {
            schemas = tokio::join!(
                spec_schema(reader, &self.pair.infra_cluster),
                spec_schema(reader, &self.pair.cluster)
            )
            .into();
        }
        let facts = Facts {
            platform: self.platform,
            infrastructure: &self.infrastructure.status,
            pair: &self.pair,
            reported: self.reported(),
            schemas,
        };
        let answer = match compared {
            None => CloudComparison::NotAsked,
            Some(result) if self.uses_own_credentials() => CloudComparison::GivenToAnother(result),
            Some(result) => CloudComparison::Given(result),
        };
        assess::assess(&facts, answer)
    }

    /// InfraClusterVerified, as a manager last wrote it.
    pub fn reported(&self) -> Option<&Condition> {
        conditions::find(&self.operator.as_ref()?.status.conditions, VERIFIED)
    }

    /// An administrator's, which the provider never sees.
    pub fn uses_own_credentials(&self) -> bool {
        self.inputs().is_ok_and(|inputs| inputs.identity.as_ref().is_some_and(Identity::is_file))
    }
}

/// A failure only lets a default show as a harmless difference.
async fn spec_schema(reader: Reader<'_>, target: &Target) -> Option<Value> {
    let kind = &target.query.kind;
    let crd: Crd<Value> = reader.get(&crd::query(kind)).await.ok()??;
    crd::schema(&crd, &kind.version)?.pointer("/properties/spec").cloned()
}

/// Asks the cloud again after a passing error. A timeout has taken long enough already.
async fn retrying<T>(
    diagnostics: &mut Diagnostics,
    ask: impl AsyncFn(&mut Diagnostics) -> Result<T, Problem>,
) -> Result<T, Problem> {
    let mut pauses = RETRY_PAUSES.into_iter();
    loop {
        let mut learned = Diagnostics::default();
        let answer = ask(&mut learned).await;
        let may_pass = |reason: Reason| reason.is_cloud_outage() && reason != Reason::CloudTimeout;
        match pauses.next() {
            Some(pause) if answer.as_ref().is_err_and(|problem| may_pass(problem.reason)) => {
                tokio::time::sleep(pause).await;
            }
            _ => {
                diagnostics.extend(&learned);
                return answer;
            }
        }
    }
}

/// Why a part of `world` is missing. For a command, `observe` leaves one out only after a failed read.
fn unread(world: &World) -> Problem {
    match world.error() {
        Some(error) => error.clone().into(),
        None => Reason::StillWorking.because("A part of the cluster was not read. Report this as a bug."),
    }
}
