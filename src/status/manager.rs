//! The checklist's line on the manager's Deployment. A manager that cannot read the cluster is not ready.

use super::{Check, Level, Scene};
use crate::{
    api::{
        self,
        apps::{DEPLOYMENT, Deployment, POD, Pod},
        config::Condition,
    },
    controller::decide::conditions,
    k8s::{Query, Reader},
    text,
};

const NAME: &str = "manager";
const PODS: &str = concat!("app.kubernetes.io/name=", env!("CARGO_PKG_NAME"));

pub async fn check(scene: &Scene<'_>) -> Check {
    let query = Query::named(DEPLOYMENT, crate::NAME).within(api::NAMESPACE);
    let deployment: Deployment = match scene.reader.get(&query).await {
        Ok(Some(deployment)) => deployment,
        Ok(None) if scene.reader.lacks(&query) => return Check::not_gathered(NAME, &query),
        Ok(None) if scene.is_trial => return Level::Skipped.of(NAME, "it is not installed yet"),
        Ok(None) => {
            return Level::Warn.of(NAME, format!("{query} does not exist, so any manager runs elsewhere"));
        }
        Err(error) => return Check::not_checked(NAME, error),
    };
    let (ready, wanted) = (deployment.status.ready_replicas, deployment.spec.replicas);
    if wanted == 0 {
        return Level::Fail.of(NAME, format!("{query} is scaled to 0"));
    }
    let summary = format!("{query} has {ready} of {wanted} pods ready");
    if ready >= wanted {
        return Level::Ok.of(NAME, summary);
    }
    let refusal = conditions::true_condition(&deployment.status.conditions, "ReplicaFailure");
    let mut causes: Vec<_> = refusal.and_then(|condition| condition.message.clone()).into_iter().collect();
    causes.extend(pods(scene.reader).await.iter().filter_map(why_not_ready));
    causes.insert(0, summary);
    let level = if ready == 0 { Level::Fail } else { Level::Warn };
    level.of(NAME, causes.join(". "))
}

/// They only add detail, so a failure to read them is not told.
async fn pods(reader: Reader<'_>) -> Vec<Pod> {
    let listed = reader.list(&Query::labelled(POD, PODS).within(api::NAMESPACE)).await;
    listed.unwrap_or_default().iter().filter_map(|raw| raw.parse().ok()).collect()
}

fn why_not_ready(pod: &Pod) -> Option<String> {
    let (name, status) = (&pod.metadata.name, &pod.status);
    if conditions::true_condition(&status.conditions, "Ready").is_some() {
        return None;
    }
    let log = format!("Read `oc -n {} logs {name}`", api::NAMESPACE);
    let mut containers = status.container_statuses.iter().map(|container| &container.state);
    let stopped = containers.find_map(|state| state.waiting.as_ref().or(state.terminated.as_ref()));
    let unscheduled =
        conditions::find(&status.conditions, "PodScheduled").filter(|found| found.status == "False");
    Some(match (stopped, unscheduled) {
        (Some(state), _) => {
            format!("Pod {name} is in {}: {}. {log}", state.reason, text::line(&state.message, 300))
        }
        (None, Some(Condition { message: Some(why), .. })) => format!("Pod {name} has no node: {why}"),
        _ if status.phase == "Running" => {
            format!("Pod {name} runs and is not ready, so it cannot read the cluster. Check its RBAC. {log}")
        }
        _ => format!("Pod {name} is {}", status.phase),
    })
}
