//! What the tenant's cloud says of the machines that a Cluster would get.

use serde_json::Value;

use super::{Class, machines::Group};
use crate::{
    api::core::SECRET,
    k8s::{Kube, Query, Reader},
    object::json::at,
    platform::CredentialSource,
    report::diagnostics::Diagnostics,
    tenant::{
        designs::{
            self, DISK_IN_ZONE, WORKER_ROOT_DISK,
            cloud::{self, Pool, Question},
        },
        parts::{Setting, values::is_set},
    },
    text::message,
};

#[derive(Clone, Copy, PartialEq)]
pub enum Operation {
    NewCluster,
    NewMachines,
}

#[derive(Default)]
pub struct CloudInventory {
    /// What is missing, or why the cloud gave no answer.
    pub faults: Vec<String>,
    /// `None` if the cloud did not say.
    volume_zones: Option<Vec<String>>,
}

impl CloudInventory {
    /// `place` is the Cluster's, or `None` to ask nothing. Nor is anything asked without a usable Secret, which
    /// `needs` reports.
    pub async fn ask(
        place: Option<(&Kube, &str)>,
        values: &Value,
        groups: &[&Group],
        operation: Operation,
        diagnostics: &mut Diagnostics,
    ) -> Self {
        let Some(((kube, namespace), name)) = place.zip(designs::secret_name(values)) else {
            return Self::default();
        };
        let query = Query::named(SECRET, name).within(namespace);
        let secret = match Reader::Live(kube).secret(&query).await {
            Ok(Some(secret)) if designs::secret_fault(values, &query, Some(&secret)).is_none() => secret,
            Ok(_) => return Self::default(),
            Err(_) => {
                diagnostics.warn(format!("Without {query}, nothing was looked for in the cloud."));
                return Self::default();
            }
        };
        let pools = groups.iter().map(|group| Pool {
            values: &group.values,
            version: &group.version,
            zone: group.failure_domain.as_deref(),
        });
        let question = Question {
            secret_name: CredentialSource::secret(namespace, name),
            secret,
            values,
            pools: pools.collect(),
            needs_an_external_network: operation == Operation::NewCluster,
        };
        // The evidence would be a line for each thing that was found.
        let mut learned = Diagnostics::default();
        let answer = Box::pin(cloud::look_up(question, &mut learned)).await;
        learned.warnings().for_each(|warning| diagnostics.warn(warning));
        match answer {
            Ok(answer) => Self { faults: answer.faults, volume_zones: Some(answer.volume_zones) },
            Err(problem) => Self {
                faults: vec![format!(
                    "{} To go on without the cloud's answer, add --skip-cloud.",
                    problem.message
                )],
                volume_zones: None,
            },
        }
    }

    /// The setting that keeps the root disks of `groups` in their machines' zones, with the pools that need it.
    ///
    /// A cloud may refuse a volume from another zone, and nothing tells whether it does. A volume in the
    /// machine's own zone always works, provided that the cloud has that zone for volumes.
    pub fn disk_setting<'a>(
        &self,
        class: &Class,
        groups: &[&'a Group],
        diagnostics: &mut Diagnostics,
    ) -> Option<(Setting, Vec<&'a str>)> {
        let is_open = |group: &&&Group| {
            class.is_ours()
                && is_set(at(&group.values, WORKER_ROOT_DISK))
                && at(&group.values, DISK_IN_ZONE).is_null()
        };
        let (pools, zones): (Vec<_>, Vec<_>) = groups
            .iter()
            .filter(is_open)
            .filter_map(|group| group.pool().zip(group.failure_domain.as_ref()))
            .unzip();
        let has_other_zones = |known: &Vec<String>| zones.iter().any(|zone| !known.contains(zone));
        if pools.is_empty() || self.volume_zones.as_ref().is_some_and(has_other_zones) {
            return None;
        }
        let advice = if class.variables.get(DISK_IN_ZONE).is_none() {
            format!("The class lacks the variable {DISK_IN_ZONE}. Add it with `class --update`.")
        } else if self.volume_zones.is_none() {
            format!("If the cloud has the same zones for volumes, add --set {DISK_IN_ZONE}=true.")
        } else {
            diagnostics.evidence(format!("{DISK_IN_ZONE} true: the cloud has the same zones for volumes"));
            return Some((Setting { path: DISK_IN_ZONE.into(), text: "true".into() }, pools));
        };
        diagnostics.warn(format!(
            "The root disks of {} get no zone, and some clouds attach no volume across zones. {advice}",
            message::list(pools)
        ));
        None
    }
}
