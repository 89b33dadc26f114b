//! `uninstall`. It takes the manager away, and nothing that a worker needs.

use serde_json::json;

use super::{
    installed::{self, Installed},
    kinds, ours,
    shipped::{DRAIN_RIGHTS, PLACEHOLDER_GUARD},
};
use crate::{
    NAME,
    api::{
        self, Kind, Unused,
        cluster::MACHINE,
        config::{ClusterOperator, Condition},
        core::{DEPLOYMENT, LEASE, SECRET},
        release::Release,
    },
    cluster::{
        operator::{self, AVAILABLE, DEGRADED, PROGRESSING, READY, VERIFIED},
        snapshot::{self, Snapshot},
    },
    commands::Failure,
    k8s::{
        Kube, Query, Reader,
        crd::{self, Served},
    },
    report::error::Error,
    text::message,
    workers::{inventory::Inventory, placeholder::PLACEHOLDER},
};

const IMAGE_STREAM: Kind = Kind::new("image.openshift.io", "v1", "ImageStream", "imagestreams");
const TRIES: usize = 10;

pub struct Removal {
    /// The rights go before the Lease and the conditions, so a pod that is still stopping cannot write them again.
    objects: Vec<Installed>,
    /// What the drain needs. It goes last, and only if there is no placeholder.
    of_the_drain: Vec<Installed>,
    conditions: Vec<&'static str>,
    /// What stays, a sentence each.
    pub kept: Vec<String>,
}

impl Removal {
    pub async fn plan(kube: &Kube) -> Result<Self, Failure> {
        let reader = Reader::Live(kube);
        let snapshot = match Snapshot::take_without_inputs(reader).await {
            Ok(snapshot) => Some(snapshot),
            // The manager may have been installed on a cluster that it does not serve.
            Err(snapshot::Error::NotServed(_)) => None,
            Err(error) => return Err(format!("Nothing was removed. {error}").into()),
        };
        let release =
            snapshot.as_ref().and_then(|snapshot| Release::of(snapshot.release_version.as_deref()?));
        let found = installed::find(reader, release.unwrap_or(kinds::FIRST_WITH_POLICIES)).await?;
        let (mut of_the_drain, mut objects): (Vec<_>, Vec<_>) = found
            .into_iter()
            .partition(|found| [DRAIN_RIGHTS, PLACEHOLDER_GUARD].contains(&found.query.object_name()));
        let certificate = Query::named(SECRET, &format!("{NAME}-metrics-tls")).within(api::NAMESPACE);
        for query in [ours(LEASE), certificate] {
            objects.extend(installed::matching(reader, query).await?);
        }

        let stored =
            reader.get::<ClusterOperator>(&operator::query()).await?.unwrap_or_default().status.conditions;
        let has = |kind| api::conditions::find(&stored, kind).is_some();
        let mut conditions: Vec<_> =
            [AVAILABLE, PROGRESSING, READY, VERIFIED].into_iter().filter(|kind| has(kind)).collect();
        // The Go original writes Degraded too.
        if has(DEGRADED) && has(AVAILABLE) && !runs_another_creator(reader, snapshot.as_ref()).await? {
            conditions.push(DEGRADED);
        }
        let mut kept = match &snapshot {
            Some(snapshot) => kept(reader, snapshot).await?,
            None => Vec::new(),
        };
        if has_a_placeholder(reader).await? {
            kept.push(format!("Machine {}/{PLACEHOLDER}, so that workers are still drained", api::NAMESPACE));
            let until = |Installed { query, .. }| {
                format!("{query}, until you uninstall again once that Machine is gone")
            };
            kept.extend(of_the_drain.drain(..).map(until));
        }
        if !reader.list(&ours(IMAGE_STREAM)).await?.is_empty() {
            kept.push(format!("{}, with the images that you pushed", ours(IMAGE_STREAM)));
        }
        if has(DEGRADED) && !conditions.contains(&DEGRADED) {
            kept.push(format!("Condition {DEGRADED}, which OpenShift's own controller writes too"));
        }
        Ok(Self { objects, of_the_drain, conditions, kept })
    }

    /// A line for each thing that goes.
    pub fn lines(&self) -> Vec<String> {
        let objects = self.objects.iter().chain(&self.of_the_drain).map(|object| object.query.to_string());
        objects.chain((!self.conditions.is_empty()).then(|| self.of_the_conditions())).collect()
    }

    pub async fn run(&self, kube: &Kube, tell: fn(&str)) -> Result<(), Error> {
        delete(kube, &self.objects, tell).await?;
        // The manager ran on while the question was open.
        if !self.of_the_drain.is_empty() && has_a_placeholder(Reader::Live(kube)).await? {
            for Installed { query, .. } in &self.of_the_drain {
                tell(&format!("{query} stays, since the Machine {PLACEHOLDER} now exists"));
            }
        } else {
            delete(kube, &self.of_the_drain, tell).await?;
        }
        let query = operator::query();
        for _ in 0..TRIES {
            let Some(found) = Reader::Live(kube).get::<ClusterOperator>(&query).await? else { return Ok(()) };
            let is_ours = |condition: &Condition| self.conditions.contains(&condition.r#type.as_str());
            let (ours, others): (Vec<_>, Vec<_>) = found.status.conditions.into_iter().partition(is_ours);
            if ours.is_empty() {
                return Ok(());
            }
            let version = found.metadata.resource_version.unwrap_or_default();
            match kube.patch(&query, &version, &json!({"status": {"conditions": others}})).await {
                Ok(()) => tell(&format!("{} removed", self.of_the_conditions())),
                Err(error) if error.is_conflict() => {}
                Err(error) => return Err(error.into()),
            }
        }
        Err(Error::new(format!("{query} keeps changing. Run the same command again.")))
    }

    fn of_the_conditions(&self) -> String {
        format!("Conditions {} of {}", message::list(&self.conditions), operator::query())
    }
}

async fn delete(kube: &Kube, objects: &[Installed], tell: fn(&str)) -> Result<(), Error> {
    for Installed { query, uid } in objects {
        kube.delete(query, uid).await?;
        tell(&format!("{query} deleted"));
    }
    Ok(())
}

/// Only a missing CRD or an empty list says no.
async fn has_a_placeholder(reader: Reader<'_>) -> Result<bool, Error> {
    let (kind, served, _) = crd::locate(reader, &MACHINE).await?;
    let query = Query::named(kind, PLACEHOLDER).within(api::NAMESPACE);
    Ok(served != Served::No && reader.get_served::<Unused>(&query).await?.is_some())
}

async fn runs_another_creator(reader: Reader<'_>, snapshot: Option<&Snapshot>) -> Result<bool, Error> {
    let Some(name) = snapshot.and_then(|snapshot| snapshot.platform.other_creator) else { return Ok(false) };
    Ok(!reader.list(&Query::named(DEPLOYMENT, name).within(api::NAMESPACE)).await?.is_empty())
}

async fn kept(reader: Reader<'_>, snapshot: &Snapshot) -> Result<Vec<String>, Error> {
    let existing = snapshot.pair.both().into_iter().filter(|target| target.object.is_some());
    let mut kept: Vec<_> = existing.map(|target| target.query.to_string()).collect();
    if !snapshot.platform.companions.is_empty() && snapshot.pair.infra_cluster.object.is_some() {
        kept.push("The credentials that it names. Nothing updates their copy any more".into());
    }
    let inventory = Inventory::read(reader, &snapshot.pair.cluster.for_workers()).await?;
    if inventory.has_workers() {
        kept.push(format!(
            "Cluster API's MachineSets ({}) and workers ({})",
            inventory.sets.len(),
            inventory.workers.len()
        ));
    }
    Ok(kept)
}
