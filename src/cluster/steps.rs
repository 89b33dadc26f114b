//! Which step the InfraCluster and the Cluster need next.

use jiff::Timestamp;

use super::{
    eligibility::Context,
    status_patches,
    targets::{Pair, Target},
};
use crate::{
    api::{cluster::CLUSTER, config::Infrastructure},
    k8s::{Query, crd::Served},
    report::problem::{Problem, Reason},
    text::message,
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Next {
    CreateInfraCluster,
    MarkProvisioned,
    CreateCluster,
    MarkControlPlaneInitialized,
    Nothing,
}

pub fn next(context: &Context<'_>, pair: &Pair) -> Result<Next, Problem> {
    // While a Cluster is being deleted, Cluster API would delete each new InfraCluster in turn.
    if let Some(target) = pair.both().into_iter().find(|target| target.is_terminating()) {
        return Err(terminating(target));
    }
    let Pair { infra_cluster, cluster } = pair;
    if infra_cluster.object.is_none() {
        has_own_control_plane(context.infrastructure)?;
        has_a_provider(context, infra_cluster)?;
        return check_writable(infra_cluster).map(|()| Next::CreateInfraCluster);
    }
    if context.platform.externally_managed && status_patches::provisioned(infra_cluster).is_some() {
        return check_writable(infra_cluster).map(|()| Next::MarkProvisioned);
    }
    if cluster.object.is_none() {
        return check_writable(cluster).map(|()| Next::CreateCluster);
    }
    if context.mark_control_plane_initialized
        && status_patches::control_plane_initialized(cluster, Timestamp::UNIX_EPOCH).is_some()
    {
        return check_writable(cluster).map(|()| Next::MarkControlPlaneInitialized);
    }
    Ok(Next::Nothing)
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

/// Where the CRD exists, someone has installed the provider, whatever the release.
pub fn has_a_provider(context: &Context<'_>, infra_cluster: &Target) -> Result<(), Problem> {
    let (platform, first) = (context.platform.name, context.platform.first_release);
    match context.release {
        Some(release) if release < first && infra_cluster.crd.spec.versions.is_empty() => {
            Err(Reason::UnsupportedByRelease.because(format!(
                "OpenShift {release} has no Cluster API provider for {platform}. The first release with one is {first}."
            )))
        }
        _ => Ok(()),
    }
}

pub fn terminating(target: &Target) -> Problem {
    let finalizers =
        message::list(target.object.iter().flat_map(|object| &object.metadata.finalizers).flatten());
    let query = &target.query;
    let machines = "`oc -n openshift-cluster-api get machines.cluster.x-k8s.io`";
    let situation = if query.kind.name == CLUSTER.kind.name {
        format!(
            "{query} is being deleted. Cluster API is deleting its Machines and their servers, without draining them, \
             and that cannot be undone: see {machines}. Both objects are created again once it is gone."
        )
    } else {
        format!(
            "{query} is being deleted, and will be created again once it is gone. Its provider holds it while the \
             Cluster has Machines ({machines}) or the login fails."
        )
    };
    Reason::ObjectTerminating.because(format!(
        "{situation} Its finalizers are {finalizers}. Do not remove them: that leaves servers and ports behind."
    ))
}

pub fn check_writable(target: &Target) -> Result<(), Problem> {
    check_served(&target.query, &target.served)
}

pub fn check_served(query: &Query, served: &Served) -> Result<(), Problem> {
    let crd = query.kind.crd_name();
    match served {
        Served::Writable => Ok(()),
        Served::No => Err(Reason::WaitingForCRD.because(format!(
            "The CRD {crd} is not installed. Check that cluster-capi-operator has installed its provider."
        ))),
        Served::Terminating => Err(Reason::WaitingForCRD.because(format!(
            "The CRD {crd} is being deleted. Once it is gone, check that cluster-capi-operator installs it again."
        ))),
        Served::Unknown(versions) => Err(Reason::UnsupportedAPIVersion.because(format!(
            "The CRD {crd} serves only {}, which this release cannot write. Upgrade infracluster-controller.",
            message::list(versions)
        ))),
    }
}
