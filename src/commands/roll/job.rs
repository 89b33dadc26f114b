//! The objects that run a roll inside the cluster.

use std::time::Duration;

use serde_json::{Value, json};

use crate::{
    api::{
        cluster::MACHINE_SET,
        config::{CLUSTER_VERSION, ClusterVersion},
        release::Release,
    },
    k8s::{Kube, Query, Reader, crd},
    object::rendered,
    report::error::Error,
    workers::{api::Api, roll::lease::Request},
    yaml,
};

/// Of the namespace and the account.
const NAME: &str = "infracluster-roll";
/// Without TechPreview.
const FIRST_WITH_POLICIES: Release = Release::new(4, 17);
const LIMITS: yaml::Limits = yaml::Limits { depth: 16, nodes: 2000, bytes: 1 << 16 };

pub struct Job<'a> {
    pub request: &'a Request,
    pub image: &'a str,
    pub wait: Option<Duration>,
    /// With one, it is a CronJob.
    pub schedule: Option<&'a str>,
}

impl Job<'_> {
    /// In the order in which to apply them, so the policy before the rights that it limits.
    pub async fn objects(&self, kube: &Kube, sets: &[(Api, String)]) -> Result<Vec<Value>, Error> {
        let version: Option<ClusterVersion> =
            Reader::Live(kube).get(&Query::named(CLUSTER_VERSION, "version")).await?;
        let release = Release::of(&version.unwrap_or_default().status.desired.version);
        let has_policies = release.is_none_or(|release| release >= FIRST_WITH_POLICIES);
        let has_cluster_api = sets.iter().any(|(api, _)| *api == Api::Cluster)
            || (self.request.sets.is_empty() && serves_cluster_api(kube).await?);
        let parts = [
            (has_policies, include_str!("policy.yaml")),
            (true, include_str!("account.yaml")),
            (has_cluster_api, include_str!("cluster-api.yaml")),
        ];
        let mut objects = Vec::new();
        for (_, text) in parts.into_iter().filter(|(is_needed, _)| *is_needed) {
            let documents = yaml::documents(text, &mut yaml::Meter::new(LIMITS))
                .map_err(|fault| Error::new(format!("The built-in manifests are damaged at {fault}.")))?;
            objects.extend(documents.into_iter().map(|document| document.value));
        }
        objects.push(self.workload());
        Ok(objects)
    }

    fn workload(&self) -> Value {
        let mut arguments = self.request.arguments();
        let name = format!("roll-{}", rendered::hash(&json!(arguments)));
        arguments.extend(self.wait.map(|wait| format!("--wait={}s", wait.as_secs().max(1))));
        let container = json!({
            "name": "roll",
            "image": self.image,
            "args": arguments,
            "resources": {"requests": {"cpu": "10m", "memory": "30Mi"}},
            "securityContext": {"allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}, "readOnlyRootFilesystem": true},
            "terminationMessagePolicy": "FallbackToLogsOnError",
        });
        let job = json!({
            // A Pod that is evicted or lost goes on in another. A roll that has stopped is not tried again.
            "backoffLimit": 3,
            "podFailurePolicy": {"rules": [
                {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget", "status": "True"}]},
                {"action": "FailJob", "onExitCodes": {"operator": "In", "values": [1, 2]}},
            ]},
            "template": {"spec": {
                "serviceAccountName": NAME,
                "restartPolicy": "Never",
                // On a worker, it would drain itself.
                "nodeSelector": {"node-role.kubernetes.io/master": ""},
                "tolerations": [
                    {"key": "node-role.kubernetes.io/master", "operator": "Exists", "effect": "NoSchedule"},
                    {"key": "node-role.kubernetes.io/control-plane", "operator": "Exists", "effect": "NoSchedule"},
                ],
                "securityContext": {"runAsNonRoot": true, "seccompProfile": {"type": "RuntimeDefault"}},
                "containers": [container],
            }},
        });
        let hook = json!({"argocd.argoproj.io/hook": "PostSync", "argocd.argoproj.io/hook-delete-policy": "BeforeHookCreation"});
        match self.schedule {
            None => json!({
                "apiVersion": "batch/v1",
                "kind": "Job",
                "metadata": {"name": name, "namespace": NAME, "annotations": hook},
                "spec": job,
            }),
            Some(schedule) => json!({
                "apiVersion": "batch/v1",
                "kind": "CronJob",
                "metadata": {"name": name, "namespace": NAME},
                // One that has missed its start must not begin outside the window.
                "spec": {"schedule": schedule, "concurrencyPolicy": "Forbid", "startingDeadlineSeconds": 300, "jobTemplate": {"spec": job}},
            }),
        }
    }
}

async fn serves_cluster_api(kube: &Kube) -> Result<bool, Error> {
    let (_, served, _) = crd::locate(Reader::Live(kube), &MACHINE_SET).await?;
    Ok(served != crd::Served::No)
}
