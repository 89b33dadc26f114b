//! How far Cluster API's Machines have come, and what holds one up.

use std::{collections::BTreeMap, time::Duration};

use futures_util::future::try_join_all;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde_json::Value;

use super::needs::{Stage, Unmet};
use crate::{
    api::{
        self, Metadata, Object, Versioned,
        cluster::{MACHINE, MACHINE_SET, PAUSED},
    },
    k8s::{
        Error, Query, Reader,
        crd::{self, Served},
    },
    message,
    platform::{Platform, workers::Support},
    shell,
};

/// A worker usually takes a few minutes to boot and join.
const PATIENCE: Duration = Duration::from_mins(10);
const CAPI_LOG: &str = "oc -n openshift-cluster-api logs deployment/capi-controller-manager";

type Any = Object<Value, Value>;

/// A Cluster API MachineSet with its Machines.
pub struct Set {
    object: Any,
    pub machines: Vec<Machine>,
}

pub struct Machine {
    object: Any,
    /// The provider's objects for it, as far as they exist. The first knows the most.
    provider: Vec<Any>,
    platform: &'static Platform,
    support: &'static Support,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Progress {
    Running,
    /// With what it waits for.
    Starting(String),
    /// With the cause. It may still recover.
    Stuck(String),
    /// With the cause. It will not recover.
    Failed(String),
}

/// Leaves out the paused ones, which mirror the Machine API's.
pub async fn sets(reader: Reader<'_>, platform: &'static Platform) -> Result<Vec<Set>, Error> {
    let Some(support) = platform.workers else { return Ok(Vec::new()) };
    let mut sets = all(reader, &MACHINE_SET).await?;
    sets.retain(|_, set| set.metadata.annotation(PAUSED).is_none());
    if sets.is_empty() {
        return Ok(Vec::new());
    }
    let of_the_provider = try_join_all(support.machine_kinds.iter().map(|kind| all(reader, kind)));
    let (machines, mut of_the_provider) = tokio::try_join!(all(reader, &MACHINE), of_the_provider)?;
    let mut sets: BTreeMap<_, _> =
        sets.into_iter().map(|(name, object)| (name, Set { object, machines: Vec::new() })).collect();
    for object in machines.into_values() {
        let owner = object.metadata.owner(MACHINE_SET.kind.name);
        let Some(set) = owner.and_then(|owner| sets.get_mut(&owner.name)) else { continue };
        let name = text_at(&object.spec, "/infrastructureRef/name").unwrap_or_default();
        let provider = of_the_provider.iter_mut().filter_map(|objects| objects.remove(name)).collect();
        set.machines.push(Machine { object, provider, platform, support });
    }
    Ok(sets.into_values().collect())
}

/// By name.
async fn all(reader: Reader<'_>, versioned: &Versioned) -> Result<BTreeMap<String, Any>, Error> {
    let (kind, served, _) = crd::locate(reader, versioned).await?;
    if served == Served::No {
        return Ok(BTreeMap::new());
    }
    let query = Query::all(kind).within(api::NAMESPACE);
    let parse = |raw: &crate::k8s::Raw| {
        Ok((raw.name().to_owned(), raw.parse().map_err(|cause| Error::reading(&query, cause))?))
    };
    reader.list(&query).await?.iter().map(parse).collect()
}

impl Set {
    pub fn name(&self) -> &str {
        self.object.metadata.name()
    }

    pub fn replicas(&self) -> usize {
        let replicas = self.object.spec.get("replicas").and_then(Value::as_u64);
        replicas.and_then(|replicas| replicas.try_into().ok()).unwrap_or(1)
    }

    pub fn user_data_secret(&self) -> Option<&str> {
        text_at(&self.object.spec, "/template/spec/bootstrap/dataSecretName")
    }

    /// `None` once it has as many Machines as it should.
    pub fn shortfall(&self, now: Timestamp) -> Option<Progress> {
        let missing = self.replicas().checked_sub(self.machines.len()).filter(|&missing| missing > 0)?;
        let what = format!("it has not made {missing} of its Machines");
        Some(match condition_message(&self.object, |kind| kind == "MachinesCreated") {
            Some(cause) => Progress::Stuck(format!("{what}: {cause}")),
            None => waiting(&self.object, now, format!("{what}. Read `{CAPI_LOG}`")),
        })
    }
}

impl Machine {
    pub fn name(&self) -> &str {
        self.object.metadata.name()
    }

    pub fn phase(&self) -> &str {
        text_at(&self.object.status, "/phase").unwrap_or("Pending")
    }

    /// `unmet` is what the cluster lacks.
    pub fn progress(&self, unmet: &[Unmet], now: Timestamp) -> Progress {
        let provider_log = self.provider_log();
        let lacking = |stage| unmet.iter().find(|need| need.stage == stage).map(|need| need.message.clone());
        let failure = self.provider.iter().chain([&self.object]).find_map(failure_message);
        let provider_id = text_at(&self.object.spec, "/providerID");
        match (self.phase(), failure, provider_id) {
            ("Deleting", ..) => self.deleting(now),
            (_, Some(failure), _) => Progress::Failed(format!("{failure}. Read `{provider_log}`")),
            ("Running", ..) => Progress::Running,
            (_, None, None) => {
                let is_about_the_server = |kind: &str| matches!(kind, "InstanceReady" | "Ready");
                let refusal =
                    self.provider.iter().find_map(|object| condition_message(object, is_about_the_server));
                let log = format!("Read `{provider_log} | grep {}`", shell::quote(self.name()));
                match lacking(Stage::Server).or_else(|| refusal.map(|refusal| format!("{refusal}. {log}"))) {
                    Some(cause) => Progress::Stuck(cause),
                    None => waiting(
                        &self.object,
                        now,
                        format!("{} has made no server yet. {log}", self.support.provider),
                    ),
                }
            }
            (_, None, Some(id)) => lacking(Stage::Node).map_or_else(
                || {
                    let console = (self.support.console_command)(id.rsplit('/').next().unwrap_or(id));
                    let hint = format!("Read `{console}`, and look for a pending request in `oc get csr`");
                    waiting(
                        &self.object,
                        now,
                        format!("its server exists, and no Node has joined for it yet. {hint}"),
                    )
                },
                Progress::Stuck,
            ),
        }
    }

    fn provider_log(&self) -> String {
        format!("oc -n {} logs deployment/{}", api::NAMESPACE, self.platform.ready_by)
    }

    fn deleting(&self, now: Timestamp) -> Progress {
        let annotations = self.object.metadata.annotations.iter().flat_map(BTreeMap::keys);
        let hooks: Vec<_> = annotations.filter(|key| key.starts_with("pre-terminate.delete.hook.")).collect();
        let what = if hooks.is_empty() {
            format!("it is being deleted. Read `{}`", self.provider_log())
        } else {
            format!(
                "it is being deleted, and waits for the removal of its annotations {}",
                message::list(hooks)
            )
        };
        since(self.object.metadata.deletion_timestamp.as_ref(), now, what)
    }
}

fn waiting(object: &Any, now: Timestamp, what: String) -> Progress {
    since(object.metadata.creation_timestamp.as_ref(), now, what)
}

/// Waiting is being stuck once it has lasted.
fn since(began: Option<&Time>, now: Timestamp, what: String) -> Progress {
    let waited: Option<Duration> = began.and_then(|began| now.duration_since(began.0).try_into().ok());
    if waited.is_some_and(|waited| waited > PATIENCE) {
        Progress::Stuck(what)
    } else {
        Progress::Starting(what)
    }
}

fn failure_message(object: &Any) -> Option<&str> {
    let message = text_at(&object.status, "/failureMessage");
    message
        .or_else(|| text_at(&object.status, "/deprecated/v1beta1/failureMessage"))
        .map(|text| text.trim_end_matches('.'))
}

/// Of the first such condition that is False for a fault. One that only waits has the severity Info.
fn condition_message(object: &Any, is_wanted: impl Fn(&str) -> bool) -> Option<&str> {
    let lists = ["/conditions", "/deprecated/v1beta1/conditions"].map(|path| object.status.pointer(path));
    let conditions = lists.into_iter().flatten().filter_map(Value::as_array).flatten();
    let is_fault = |condition: &&Value| {
        text_at(condition, "/type").is_some_and(&is_wanted)
            && text_at(condition, "/status") == Some("False")
            && text_at(condition, "/severity") != Some("Info")
    };
    conditions
        .filter(is_fault)
        .find_map(|condition| text_at(condition, "/message"))
        .map(|text| text.trim_end_matches('.'))
}

fn text_at<'a>(value: &'a Value, pointer: &str) -> Option<&'a str> {
    value.pointer(pointer)?.as_str().filter(|text| !text.is_empty())
}
