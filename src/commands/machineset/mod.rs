//! `machineset`: Cluster API workers like those of a Machine API MachineSet, from their creation to their removal.
//!
//! Every command works from what the cluster holds, and so can be interrupted and run again.

mod cleanup;
pub mod delete;
pub mod desired;
mod keep;
pub mod list;
mod patch;
mod record;
pub mod roll;
mod safety;
mod source;
pub mod waiter;

use std::path::PathBuf;

use serde_json::Value;

use crate::{
    api::{self, Versioned, cluster, release::Release},
    cluster::snapshot::Snapshot,
    commands::{Failure, credentials::OwnCredentials},
    k8s::{Kube, Query, Reader, crd},
    object::rendered::Rendered,
    platform::{
        self,
        workers::{ClusterFacts, Support},
    },
    report::error::Error,
    workers::{
        copy::{self, Conversion},
        placeholder,
    },
};
use source::Source;
use waiter::Waiter;

/// What the flags say.
pub struct Options {
    pub source: Option<String>,
    pub file: Option<PathBuf>,
    pub name: Option<String>,
    pub replicas: Option<u16>,
    /// The fields whose loss is accepted.
    pub ignore: Vec<String>,
    pub skip_cloud: bool,
    pub credentials: OwnCredentials,
}

/// A cluster whose MachineSets can be copied.
pub struct Context<'a> {
    kube: &'a Kube,
    snapshot: Snapshot,
    support: &'static Support,
    options: Options,
}

impl<'a> Context<'a> {
    pub async fn new(kube: &'a Kube, options: Options) -> Result<Self, Failure> {
        let snapshot = Snapshot::take(Reader::Live(kube)).await?;
        let support = snapshot.platform.workers.ok_or_else(|| {
            let served = platform::names_of_those(|platform| platform.workers.is_some());
            format!("machineset serves {served}, and this cluster runs on {}.", snapshot.platform.name)
        })?;
        Ok(Self { kube, snapshot, support, options })
    }

    fn reader(&self) -> Reader<'a> {
        Reader::Live(self.kube)
    }

    fn convert(&self, source: &Source) -> Conversion {
        let cluster = ClusterFacts {
            infrastructure: &self.snapshot.infrastructure.status,
            spec: self.snapshot.pair.existing_spec(),
            release: self.snapshot.release_version.as_deref().and_then(Release::of),
        };
        copy::convert(&source.object, self.support, &cluster)
    }

    async fn placeholder(&self) -> Result<Rendered, Error> {
        let (kind, ..) = crd::locate(self.reader(), &cluster::MACHINE).await?;
        let pair = &self.snapshot.pair;
        Ok(placeholder::render(kind, &pair.infra_cluster.query.kind, pair.cluster.query.object_name())?)
    }

    /// Returns false if the object has changed since it was read, so that the caller looks again.
    async fn patch(&self, kind: &Versioned, name: &str, version: &str, patch: &Value) -> Result<bool, Error> {
        match self.kube.patch(&self.query(kind, name).await?, version, patch).await {
            Err(error) if error.is_conflict() || error.code() == Some(404) => Ok(false),
            patched => Ok(patched.map(|()| true)?),
        }
    }

    /// Of one of Cluster API's objects, at the version that the cluster stores.
    async fn query(&self, versioned: &Versioned, name: &str) -> Result<Query, Error> {
        let (kind, ..) = crd::locate(self.reader(), versioned).await?;
        Ok(Query::named(kind, name).within(api::NAMESPACE))
    }
}
