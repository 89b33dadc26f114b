//! What to do, as pure functions of what was observed.

pub mod companions;
pub mod conditions;
pub mod desired;
pub mod gate;
pub mod status_patches;

use gate::Verdict;
use jiff::Timestamp;

use super::{
    Settings,
    observe::{Pair, Snapshot, Target},
};
use crate::{
    api::{
        self,
        config::{ClusterOperator, Infrastructure},
    },
    k8s::{Query, crd::Served},
    platform::Platform,
    problem::{Problem, Reason},
    text,
};

/// On the ClusterOperator, with any value but "false".
pub const PAUSE_ANNOTATION: &str = "infracluster.openshift.io/paused";

/// Whether this cluster is ours to act on. Only `Serve` allows a write.
pub enum Mandate {
    Wait(Problem),
    NotServed(String),
    GateOff(String),
    Serve(Box<Site>),
}

pub struct Site {
    pub platform: &'static Platform,
    pub infrastructure: Infrastructure,
    pub operator: ClusterOperator,
    pub mark_control_plane_initialized: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Hash)]
pub enum Step {
    CreateInfraCluster,
    MarkProvisioned,
    CreateCluster,
    MarkControlPlaneInitialized,
}

#[derive(Debug, PartialEq)]
pub enum Next {
    Done,
    Paused,
    Do(Step),
}

fn waiting(what: &str) -> Problem {
    Reason::WaitingForPlatform.because(format!("Waiting for the platform: {what}."))
}

/// `Ok(Err(why))` is a platform that is not served.
pub fn platform(
    snapshot: &Snapshot,
    settings: &Settings,
) -> Result<Result<&'static Platform, String>, Problem> {
    let infrastructure =
        snapshot.infrastructure.as_ref().ok_or_else(|| waiting("Infrastructure cluster does not exist"))?;
    let name = &infrastructure.status.platform_status.r#type;
    if name.is_empty() {
        return Err(waiting("Infrastructure cluster has no status.platformStatus.type"));
    }
    Ok(settings.platforms.iter().copied().find(|platform| platform.name == name).ok_or_else(|| {
        let served = text::list(settings.platforms.iter().map(|platform| platform.name));
        format!("The platform is {name}, and only these are served: {served}")
    }))
}

pub fn gate(snapshot: &Snapshot, platform: &Platform) -> Verdict {
    gate::evaluate(
        snapshot.feature_gate.as_ref(),
        snapshot.release_version.as_deref(),
        &platform.feature_gate(),
    )
}

pub fn mandate(snapshot: Snapshot, settings: &Settings) -> Mandate {
    let platform = match platform(&snapshot, settings) {
        Ok(Ok(platform)) => platform,
        Ok(Err(why)) => return Mandate::NotServed(why),
        Err(problem) => return Mandate::Wait(problem),
    };
    let Verdict { on, why } = gate(&snapshot, platform);
    match (on, snapshot.infrastructure.zip(snapshot.operator)) {
        (None, _) => Mandate::Wait(waiting(&why)),
        (Some(false), _) => Mandate::GateOff(format!("The feature gate is off: {why}")),
        (Some(true), None) => Mandate::Wait(waiting("ClusterOperator cluster-api does not exist")),
        (Some(true), Some((infrastructure, operator))) => Mandate::Serve(Box::new(Site {
            platform,
            infrastructure,
            operator,
            mark_control_plane_initialized: settings.mark_control_plane_initialized,
        })),
    }
}

/// The name of both objects.
pub fn name(infrastructure: &Infrastructure) -> Result<&str, Problem> {
    let name = infrastructure.status.infrastructure_name.as_str();
    if name.is_empty() {
        return Err(waiting("Infrastructure cluster has no status.infrastructureName"));
    }
    // It goes into URLs and selectors, and becomes a label value.
    if !api::is_short_name(name) {
        return Err(Reason::InfrastructureInvalid.because(format!(
            "The status.infrastructureName {name:?} of Infrastructure cluster cannot name an object. Correct it."
        )));
    }
    Ok(name)
}

pub fn is_paused(operator: &ClusterOperator) -> bool {
    operator
        .metadata
        .annotations
        .get(PAUSE_ANNOTATION)
        .is_some_and(|value| !value.eq_ignore_ascii_case("false"))
}

pub fn next(site: &Site, pair: &Pair) -> Result<Next, Problem> {
    if is_paused(&site.operator) {
        return Ok(Next::Paused);
    }
    // While a Cluster is being deleted, Cluster API would delete each new InfraCluster in turn.
    if let Some(target) = pair.both().into_iter().find(|target| target.is_terminating()) {
        return Err(terminating(target));
    }
    let Pair { infra_cluster, cluster } = pair;
    let step = if infra_cluster.object.is_none() {
        has_own_control_plane(&site.infrastructure)?;
        creatable(infra_cluster)?;
        Step::CreateInfraCluster
    } else if site.platform.externally_managed && status_patches::provisioned(infra_cluster).is_some() {
        creatable(infra_cluster)?;
        Step::MarkProvisioned
    } else if cluster.object.is_none() {
        creatable(cluster)?;
        Step::CreateCluster
    } else if site.mark_control_plane_initialized
        && status_patches::control_plane_initialized(cluster, Timestamp::UNIX_EPOCH).is_some()
    {
        creatable(cluster)?;
        Step::MarkControlPlaneInitialized
    } else {
        return Ok(Next::Done);
    };
    Ok(Next::Do(step))
}

pub fn has_own_control_plane(infrastructure: &Infrastructure) -> Result<(), Problem> {
    if infrastructure.status.control_plane_topology != "External" {
        return Ok(());
    }
    Err(Reason::ExternalControlPlane.because(
        "The controlPlaneTopology of Infrastructure cluster is External, so this cluster's machines are managed \
         from the one that hosts it. Uninstall infracluster-controller from this cluster.",
    ))
}

pub fn terminating(target: &Target) -> Problem {
    let finalizers = text::list(target.object.iter().flat_map(|object| &object.metadata.finalizers));
    Reason::ObjectTerminating.because(format!(
        "{} is being deleted, and will be created again once it is gone. If it stays, see why its finalizers do \
         not finish: {finalizers}.",
        target.query
    ))
}

pub fn creatable(target: &Target) -> Result<(), Problem> {
    writable(&target.query, &target.served)
}

pub fn writable(query: &Query, served: &Served) -> Result<(), Problem> {
    let crd = query.kind.crd_name();
    match served {
        Served::Writable => Ok(()),
        Served::No => Err(Reason::WaitingForCRD.because(format!(
            "The CRD {crd} is not installed. Check that cluster-capi-operator has installed its provider."
        ))),
        Served::Unknown(versions) => Err(Reason::UnsupportedAPIVersion.because(format!(
            "The CRD {crd} serves only {}, which this release cannot write. Upgrade infracluster-controller.",
            text::list(versions)
        ))),
    }
}
