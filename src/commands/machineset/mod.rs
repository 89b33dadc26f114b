//! `machineset`: Cluster API workers like those of a Machine API MachineSet, from their creation to their removal.
//!
//! Every command works from what the cluster holds, and so can be interrupted and run again.

mod cleanup;
mod delete;
mod follow;
pub mod list;
mod record;
mod roll;
mod safety;
mod source;

use std::path::PathBuf;

use serde_json::Value;

use crate::{
    api::{self, Kind, Object, Unused, Versioned, cluster},
    cluster::{
        assess::Fault,
        gate::GateState,
        snapshot::Snapshot,
        steps::check_served,
        workers::{
            drain::{self, Drain},
            needs::{self, Needs},
            set::Set,
            survey::Survey,
        },
    },
    commands::{
        Failure,
        create::{Outcome, create},
        credentials::{self, OwnCredentials},
    },
    diagnostics::Diagnostics,
    error::Error,
    k8s::{Kube, Query, Reader, crd},
    names,
    platform::{
        self,
        workers::{ClusterFacts, Conversion, SetRequest, Support, Worker},
    },
    rendered::Rendered,
};
pub use follow::Follower;
use record::Choices;
use source::Source;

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

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// What the cluster lacks is then only a warning.
    Print,
    Create,
    Roll,
}

/// A cluster whose MachineSets can be copied.
pub struct Copier<'a> {
    kube: &'a Kube,
    snapshot: Snapshot,
    support: &'static Support,
    options: Options,
}

/// A set as its source has it now.
pub struct Desired {
    /// The template, and then the MachineSet.
    pub objects: [Rendered; 2],
    /// The labels and annotations of its Machines that the existing set has from the source.
    copied_keys: Vec<String>,
    drain: Drain,
}

impl<'a> Copier<'a> {
    pub async fn new(kube: &'a Kube, options: Options) -> Result<Self, Failure> {
        let snapshot = Snapshot::take(Reader::Live(kube)).await?;
        let support = snapshot.platform.workers.ok_or_else(|| {
            let served = platform::names_of_those(|platform| platform.workers.is_some());
            format!("machineset serves {served}, and this cluster runs on {}.", snapshot.platform.name)
        })?;
        Ok(Self { kube, snapshot, support, options })
    }

    /// Everything up to printing or writing.
    pub async fn prepare(
        &mut self,
        purpose: Purpose,
        diagnostics: &mut Diagnostics,
    ) -> Result<Desired, Failure> {
        let sources = source::in_the_cluster(self.reader()).await?;
        let taken: Vec<_> = sources.iter().map(|source| source.name.clone()).collect();
        let source = source::choose(self.options.source.as_deref(), self.options.file.as_deref(), sources)?;
        let survey = Survey::of_the_machines(self.reader(), &self.snapshot.pair.cluster).await?;
        let name = self.options.name_for(&source.name, purpose, &survey.sets)?;
        check_name(&name, &source.name, &taken)?;
        safety::check_is_no_mirror(&name, &survey)?;
        let existing = survey.set(&name);
        match existing {
            Some(set) => record::check_is_a_copy(set, &source.name)?,
            None if purpose == Purpose::Roll => {
                return Err(format!("There is no MachineSet {name} to roll. Make it with --create.").into());
            }
            None => {}
        }
        let (mut worker, ignored) = self.options.accept(self.convert(&source), existing, diagnostics)?;

        let mut faults = self.check_the_cloud(worker.as_mut(), diagnostics).await?;
        let mut unmet = Vec::new();
        let request = SetRequest {
            name,
            replicas: self.options.replicas.map(Into::into).or(existing.map(|set| set.replicas)).unwrap_or(1),
            cluster_name: self.snapshot.infrastructure.status.infrastructure_name.clone(),
            template_kind: stored_kind(self.reader(), self.support.template, &mut unmet).await?,
            set_kind: stored_kind(self.reader(), &cluster::MACHINE_SET, &mut unmet).await?,
        };
        let user_data = worker.user_data_secret();
        if self.is_a_trial() {
            let why = &self.snapshot.gate.why;
            diagnostics.evidence(format!("trial: no worker can be made now, because {why}"));
            unmet = Vec::from_iter(
                (purpose != Purpose::Print).then(|| format!("No worker can be made, because {why}.")),
            );
        } else {
            let needs =
                Needs::read(self.reader(), self.snapshot.platform, &self.snapshot.pair.cluster, [user_data])
                    .await?;
            for need in needs.unmet(Some(user_data)) {
                if need.may_pass { diagnostics.warn(&need.message) } else { unmet.push(need.message.clone()) }
            }
            unmet.extend(self.faults_of_the_infra_cluster(purpose).await);
        }
        match purpose {
            Purpose::Print => unmet.iter().for_each(|message| diagnostics.warn(message)),
            Purpose::Create | Purpose::Roll => faults.extend(unmet),
        }
        Error::unless_none(faults)?;

        needs::compare_user_data(self.reader(), user_data, diagnostics).await?;
        let mut objects = worker.render(&request, diagnostics)?;
        let choices = Choices { source: &source, ignored: &ignored, skip_cloud: self.options.skip_cloud };
        let [template, _] = &objects;
        let mut kept: Option<Object<Value, Unused>> = None;
        if let Some(set) = existing.filter(|set| choices.only_rewrite(template, set)) {
            kept = self.reader().get(&self.query(self.support.template, &set.template).await?).await?;
        }
        choices.write(&mut objects, existing, kept.map(|template| template.spec));
        let copied_keys = existing.map(|set| record::copied_keys(set, &source)).unwrap_or_default();
        Ok(Desired { objects, copied_keys, drain: survey.drain })
    }

    /// The placeholder comes first, so that no worker ever exists without a drain.
    pub async fn create(&self, desired: Desired, done: impl FnMut(&Query, Outcome)) -> Result<(), Error> {
        let placeholder = match desired.drain {
            Drain::Missing | Drain::Terminating => Some(self.placeholder().await?),
            Drain::Enabled => None,
        };
        let objects: Vec<_> = placeholder.into_iter().chain(desired.objects).collect();
        create(self.kube, api::NAMESPACE, &objects, |_, _| None, done).await
    }

    fn reader(&self) -> Reader<'a> {
        Reader::Live(self.kube)
    }

    fn is_a_trial(&self) -> bool {
        self.snapshot.gate.state == GateState::Off && self.snapshot.pair.cluster.object.is_none()
    }

    fn convert(&self, source: &Source) -> Conversion {
        let cluster = ClusterFacts {
            infrastructure: &self.snapshot.infrastructure.status,
            spec: self.snapshot.pair.existing_spec(),
            release: self.snapshot.release_version.as_deref(),
        };
        (self.support.convert)(&source.object, &cluster)
    }

    /// Returns all that the cloud lacks.
    async fn check_the_cloud(
        &mut self,
        worker: &mut dyn Worker,
        diagnostics: &mut Diagnostics,
    ) -> Result<Vec<String>, Failure> {
        if self.options.skip_cloud {
            worker.warn_of_unchecked(diagnostics);
            return Ok(Vec::new());
        }
        let checked = async {
            credentials::choose(&self.options.credentials, self.reader(), &mut self.snapshot, diagnostics)
                .await?;
            worker.check(self.snapshot.inputs()?, diagnostics).await
        };
        Ok(checked
            .await
            .map_err(|problem| format!("{problem} To go on without the cloud, add --skip-cloud."))?)
    }

    /// Before a write, the cloud is asked too, so that neither an old verdict nor the lack of one decides.
    async fn faults_of_the_infra_cluster(&self, purpose: Purpose) -> Vec<String> {
        let target = &self.snapshot.pair.infra_cluster;
        let mut compared = None;
        if purpose != Purpose::Print && !self.options.skip_cloud && target.is_live() {
            compared = Some(self.snapshot.compare(&mut Diagnostics::default()).await);
        }
        let faults = self.snapshot.assess(self.reader(), compared.as_ref()).await.faults;
        let told = faults.iter().map(Fault::with_advice);
        told.map(|problem| format!("A new worker would suffer from this. {problem}")).collect()
    }

    async fn placeholder(&self) -> Result<Rendered, Error> {
        let (kind, ..) = crd::locate(self.reader(), &cluster::MACHINE).await?;
        Ok(drain::placeholder(kind, &self.snapshot.pair)?)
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

impl Options {
    /// `--create` never takes a copy of another name for the one to make.
    fn name_for(&self, source: &str, purpose: Purpose, sets: &[Set]) -> Result<String, Error> {
        match &self.name {
            Some(name) => Ok(name.clone()),
            None if purpose == Purpose::Create => Ok(record::usual_name(source)),
            None => record::name_of_the_copy(source, sets),
        }
    }

    /// Fails with every fault, and every loss that was not accepted now or earlier. Returns the fields that are lost.
    fn accept(
        &self,
        conversion: Conversion,
        existing: Option<&Set>,
        diagnostics: &mut Diagnostics,
    ) -> Result<(Box<dyn Worker>, Vec<String>), Error> {
        let Conversion { worker, mut faults, losses, diagnostics: evidence } = conversion;
        diagnostics.extend(&evidence);
        for name in self.ignore.iter().filter(|name| !losses.iter().any(|loss| loss.is_named_by(name))) {
            diagnostics.warn(format!("--ignore {name} names no field that would be lost."));
        }
        let earlier = existing.map(record::ignored).unwrap_or_default();
        let mut ignored = Vec::new();
        for loss in losses {
            if self.ignore.iter().chain(&earlier).any(|name| loss.is_named_by(name)) {
                diagnostics.warn(format!("Ignored: {} {}.", loss.field, loss.why));
                ignored.push(loss.field);
            } else {
                faults.push(format!("{0} {1}. To accept that, add --ignore '{0}'.", loss.field, loss.why));
            }
        }
        Error::unless_none(faults).map(|()| (worker, ignored))
    }
}

fn check_name(name: &str, source: &str, taken: &[String]) -> Result<(), Error> {
    if name == source || taken.iter().any(|other| other == name) {
        return Err(Error::new(format!(
            "The Machine API has a MachineSet {name}, and OpenShift would take a Cluster API one of that name for \
             its mirror. Choose another with --name."
        )));
    }
    let refused =
        |fault| Error::new(format!("{name} cannot be the name: {fault}. Choose another with --name."));
    names::name(name).map(drop).map_err(refused)
}

/// At the version that the cluster stores. If it cannot be written there, `unmet` says why.
async fn stored_kind(
    reader: Reader<'_>,
    versioned: &Versioned,
    unmet: &mut Vec<String>,
) -> Result<Kind, Error> {
    let (kind, served, _) = crd::locate(reader, versioned).await?;
    unmet.extend(check_served(&Query::all(kind.clone()), &served).err().map(|problem| problem.message));
    Ok(kind)
}
