//! The checklist's lines on the InfraCluster and the Cluster, as far as they need no cloud.

use super::{Check, CheckContext, CheckName, Level, Topic};
use crate::{
    api::{NAMESPACE, cluster::MACHINE},
    cluster::{
        assess, for_workers, health,
        status_patches::{self, ControlPlane},
        steps,
        targets::Target,
    },
    commands::oc,
    platform::DangerKind,
    report::problem::{Problem, Reason},
    text::message,
    workers::{
        inventory,
        machine::Machine,
        placeholder::{PLACEHOLDER, REMOVABLE},
    },
};

pub async fn checks(context: &CheckContext<'_>) -> Vec<Check> {
    let snapshot = context.snapshot;
    let (infra, cluster) = (&snapshot.pair.infra_cluster, &snapshot.pair.cluster);
    let mut checks = vec![
        object(
            context,
            CheckName::InfraCluster,
            infra,
            health::infra_cluster_problem(snapshot.platform, infra),
        )
        .await,
        object(context, CheckName::Cluster, cluster, health::cluster_problem(&snapshot.pair)).await,
    ];
    checks.extend(control_plane(cluster));
    let warn = |target: &Target, danger: &str| {
        Level::Warn.of(CheckName::Danger, format!("In the {}, {danger}.", target.query.kind.name))
    };
    for target in [infra, cluster] {
        if let Some(command) = oc::disown(target, &["ClusterOperator"]) {
            let danger = format!(
                "an ownerReference names the ClusterOperator, so deleting that deletes this object, and with a Cluster \
                 go its workers' servers. Remove the reference: `{command}`"
            );
            checks.push(warn(target, &danger));
        }
    }
    checks.extend(assess::dangers(snapshot.platform, infra).iter().map(|danger| match danger.kind {
        DangerKind::Limit => Check { level: Level::Ok, ..warn(infra, &danger.text) },
        _ => warn(infra, &danger.text),
    }));
    checks
}

/// cluster-capi-operator sets the condition only while it is absent, so False can last for ever.
fn control_plane(cluster: &Target) -> Option<Check> {
    const NAME: CheckName = CheckName::ControlPlane;
    match status_patches::control_plane(cluster) {
        ControlPlane::Unmentioned => None,
        ControlPlane::Initialized => Some(Level::Ok.of(NAME, "ControlPlaneInitialized is True")),
        ControlPlane::NotInitialized => {
            Some(Level::Fail.of(NAME, for_workers::not_initialized(cluster).to_string()))
        }
    }
}

async fn object(
    context: &CheckContext<'_>,
    name: CheckName,
    target: &Target,
    problem: Option<Problem>,
) -> Check {
    let query = &target.query;
    match problem {
        _ if context.is_trial => {
            Level::Skipped.of(name, format!("{query} is not expected before TechPreview"))
        }
        _ if context.reader.lacks(query) => Check::not_gathered(name, query),
        _ if target.is_terminating() => {
            let mut problem = steps::terminating(target);
            problem.message.push_str(&held_by(context).await);
            Level::Fail.problem(name, &problem)
        }
        // The line `verified` has this one too.
        Some(problem) if problem.reason == Reason::WrongReference => {
            Level::Fail.problem(name, &problem).telling_only(Topic::Found(problem.reason))
        }
        Some(problem) => Level::Fail.problem(name, &problem),
        None => Level::Ok.of(name, format!("{query} is ready")),
    }
}

/// A provider keeps its InfraCluster while the Cluster has any Machine, be it a mirror or the placeholder.
async fn held_by(context: &CheckContext<'_>) -> String {
    let cluster = context.snapshot.pair.cluster.query.object_name();
    let machines: Vec<Machine> = inventory::list(context.reader, &MACHINE).await.unwrap_or_default();
    let names: Vec<_> =
        machines.iter().filter(|machine| machine.cluster == cluster).map(|machine| &machine.name).collect();
    match names.as_slice() {
        [] => String::new(),
        [only] if *only == PLACEHOLDER => format!(
            " It waits only for the drain's placeholder, which has no server. Run `oc -n {NAMESPACE} annotate \
             machines.cluster.x-k8s.io {PLACEHOLDER} {REMOVABLE}=true && oc -n {NAMESPACE} delete \
             machines.cluster.x-k8s.io {PLACEHOLDER}`."
        ),
        _ => format!(" It waits for the Machines {}.", message::some_of(&names, 10)),
    }
}
