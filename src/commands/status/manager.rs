//! The checklist's line on the manager's Deployment. A manager that cannot read the cluster is not ready.

use k8s_openapi::api::{apps::v1::Deployment, core::v1::Pod};

use super::{Check, CheckContext, Level};
use crate::{
    api::{
        self, Metadata,
        core::{DEPLOYMENT, POD},
    },
    k8s::{Query, Reader},
    message, shell,
};

const NAME: &str = "manager";
const PODS: &str = concat!("app.kubernetes.io/name=", env!("CARGO_PKG_NAME"));

pub async fn check(context: &CheckContext<'_>) -> Check {
    let query = Query::named(DEPLOYMENT, crate::NAME).within(api::NAMESPACE);
    let deployment: Deployment = match context.reader.get(&query).await {
        Ok(Some(deployment)) => deployment,
        Ok(None) if context.reader.lacks(&query) => return Check::not_gathered(NAME, &query),
        Ok(None) if context.is_trial => return Level::Skipped.of(NAME, "it is not installed yet"),
        Ok(None) => {
            return Level::Warn.of(
                NAME,
                format!("{query} does not exist. Install the manager, unless you run it in another way"),
            );
        }
        Err(error) => return Check::not_checked(NAME, error),
    };
    let status = deployment.status.unwrap_or_default();
    let ready = status.ready_replicas.unwrap_or(0);
    let wanted = deployment.spec.and_then(|spec| spec.replicas).unwrap_or(1);
    if wanted == 0 {
        return Level::Fail.of(NAME, format!("{query} is scaled to 0"));
    }
    let summary = format!("{query} has {ready} of {wanted} pods ready");
    // The old pod stays ready while a new one cannot start.
    let is_updated = status.observed_generation.is_none_or(|seen| {
        Some(seen) >= deployment.metadata.generation
            && status.updated_replicas >= status.replicas.max(Some(wanted))
    });
    if ready >= wanted && is_updated {
        return Level::Ok.of(NAME, summary);
    }
    let summary =
        if is_updated { summary } else { format!("{summary}, and its last change is not rolled out") };
    let mut conditions = status.conditions.into_iter().flatten();
    let refusal =
        conditions.find(|condition| condition.type_ == "ReplicaFailure" && condition.status == "True");
    let mut causes = Vec::from_iter(refusal.and_then(|condition| condition.message));
    causes.extend(pods(context.reader).await.iter().filter_map(why_not_ready));
    causes.insert(0, summary);
    let level = if ready == 0 { Level::Fail } else { Level::Warn };
    Check { under_way: !is_updated, ..level.of(NAME, causes.join(". ")) }
}

/// They only add detail, so a failure to read them is not told.
async fn pods(reader: Reader<'_>) -> Vec<Pod> {
    let listed = reader.list(&Query::labelled(POD, PODS).within(api::NAMESPACE)).await;
    listed.unwrap_or_default().iter().filter_map(|raw| raw.parse().ok()).collect()
}

fn why_not_ready(pod: &Pod) -> Option<String> {
    let (name, status) = (pod.metadata.name(), pod.status.as_ref()?);
    let condition = |kind: &str, value: &str| {
        status
            .conditions
            .iter()
            .flatten()
            .find(|condition| condition.type_ == kind && condition.status == value)
    };
    if condition("Ready", "True").is_some() {
        return None;
    }
    let log = format!("Read `oc -n {} logs {}`", api::NAMESPACE, shell::quote(name));
    let mut containers =
        status.container_statuses.iter().flatten().filter_map(|container| container.state.clone());
    let stopped = containers.find_map(|state| {
        let waiting = state.waiting.map(|waiting| (waiting.reason, waiting.message));
        waiting.or(state.terminated.map(|terminated| (terminated.reason, terminated.message)))
    });
    let unscheduled = condition("PodScheduled", "False").and_then(|condition| condition.message.as_ref());
    let phase = status.phase.as_deref().unwrap_or("Pending");
    Some(if let Some((reason, message)) = stopped {
        let message = message::line(&message.unwrap_or_default(), 300);
        format!("Pod {name} is in {}: {message}. {log}", reason.unwrap_or_default())
    } else if let Some(why) = unscheduled {
        format!("Pod {name} has no node: {why}")
    } else if phase == "Running" {
        format!("Pod {name} runs and is not ready, so it cannot read the cluster. Check its RBAC. {log}")
    } else {
        format!("Pod {name} is {phase}")
    })
}
