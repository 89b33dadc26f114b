//! The checklist's line on the manager's Deployment. A manager that cannot read the cluster is not ready.

use k8s_openapi::api::{
    apps::v1::Deployment,
    core::v1::{ContainerStatus, Pod},
};

use super::{Check, CheckContext, CheckName, Level};
use crate::{
    api::{
        self, Metadata, conditions,
        core::{DEPLOYMENT, POD},
    },
    k8s::{Query, Reader},
    text::{message, shell},
};

const NAME: CheckName = CheckName::Manager;
const PODS: &str = concat!("app.kubernetes.io/name=", env!("CARGO_PKG_NAME"));
const PULL_FAILURES: [&str; 6] = [
    "ErrImagePull",
    "ImagePullBackOff",
    "InvalidImageName",
    "ErrImageNeverPull",
    "RegistryUnavailable",
    "SignatureValidationFailed",
];
const DIGEST_SHOWN: usize = 12;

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
    let refusal = conditions::with_status(status.conditions.iter().flatten(), "ReplicaFailure", "True");
    let mut causes = Vec::from_iter(refusal.and_then(|condition| condition.message.clone()));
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
    let condition = |kind, value| conditions::with_status(status.conditions.iter().flatten(), kind, value);
    if condition("Ready", "True").is_some() {
        return None;
    }
    let log = format!("Read `oc -n {} logs {}`", api::NAMESPACE, shell::quote(name));
    let stopped =
        status.container_statuses.iter().flatten().find_map(|container| why_stopped(container, &log));
    let unscheduled = condition("PodScheduled", "False").and_then(|condition| condition.message.as_ref());
    let phase = status.phase.as_deref().unwrap_or("Pending");
    Some(if let Some(why) = stopped {
        format!("Pod {name} is in {why}")
    } else if let Some(why) = unscheduled {
        format!("Pod {name} has no node: {why}")
    } else if phase == "Running" {
        format!("Pod {name} runs and is not ready, so it cannot read the cluster. Check its RBAC. {log}")
    } else {
        format!("Pod {name} is {phase}")
    })
}

/// The reason, the kubelet's words, and what to do. `log` advises reading the log.
fn why_stopped(container: &ContainerStatus, log: &str) -> Option<String> {
    let state = container.state.clone()?;
    let has_run = state.terminated.is_some() || container.restart_count > 0;
    let waiting = state.waiting.map(|waiting| (waiting.reason, waiting.message));
    let (reason, said) =
        waiting.or(state.terminated.map(|terminated| (terminated.reason, terminated.message)))?;
    let reason = reason.unwrap_or_default();
    // The cause of a failed pull comes last, after each mirror has been named.
    let said = message::line(&with_short_digests(&said.unwrap_or_default()), 1400);
    Some(if PULL_FAILURES.contains(&reason.as_str()) {
        format!("{reason}: {said}. Check the image's name, its registry and mirrors, and the pull secret")
    } else if has_run || reason == "CrashLoopBackOff" {
        format!("{reason}: {said}. {log}")
    } else {
        format!("{reason}: {said}")
    })
}

fn with_short_digests(text: &str) -> String {
    let shortened = text.split_inclusive("sha256:").map(|part| {
        let rest = part.trim_start_matches(|c: char| c.is_ascii_hexdigit());
        match part.get(..DIGEST_SHOWN) {
            Some(start) if part.len() - rest.len() == 64 => format!("{start}…{rest}"),
            _ => part.into(),
        }
    });
    shortened.collect()
}
