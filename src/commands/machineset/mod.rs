//! `machineset`: Cluster API workers like those of a Machine API MachineSet.

mod source;
pub mod wait;

use std::path::PathBuf;

use serde::Serialize;
use serde_json::Value;

use crate::{
    api::{Kind, Versioned, cluster},
    cluster::{snapshot::Snapshot, steps::check_served, workers::needs},
    commands::Failure,
    diagnostics::Diagnostics,
    error::Error,
    k8s::{Query, Reader, crd},
    names,
    platform::{
        self,
        workers::{ClusterFacts, Conversion, Loss, SetRequest, Support, Worker},
    },
    rendered::Rendered,
};
use source::Source;

const NO_DRAIN: &str = "Scaling this MachineSet down deletes a server without draining its Node. Run `oc adm drain` \
    first, annotate that Machine with cluster.x-k8s.io/delete-machine=true, scale down, and delete the Node.";

/// What the flags say.
pub struct Options {
    pub source: Option<String>,
    pub file: Option<PathBuf>,
    pub name: Option<String>,
    pub replicas: u16,
    /// The fields whose loss is accepted.
    pub ignore: Vec<String>,
    pub skip_cloud: bool,
    /// What the cluster lacks is then a fault, and no warning.
    pub will_create: bool,
}

/// A cluster whose MachineSets can be copied.
pub struct Copier<'a> {
    reader: Reader<'a>,
    snapshot: Snapshot,
    support: &'static Support,
    options: Options,
}

/// A line of the list of sources.
#[derive(Serialize)]
pub struct Listed {
    pub name: String,
    pub replicas: u64,
    converts: bool,
    pub obstacles: Vec<String>,
}

pub struct NewSet {
    /// The template, and then the MachineSet.
    pub objects: [Rendered; 2],
    pub user_data_secret: String,
}

impl<'a> Copier<'a> {
    pub async fn new(reader: Reader<'a>, options: Options) -> Result<Self, Failure> {
        let snapshot = Snapshot::take(reader).await?;
        let support = snapshot.platform.workers.ok_or_else(|| {
            let served = platform::names_of_those(|platform| platform.workers.is_some());
            format!("machineset serves {served}, and this cluster runs on {}.", snapshot.platform.name)
        })?;
        Ok(Self { reader, snapshot, support, options })
    }

    /// The cloud is not asked.
    pub async fn list(&self) -> Result<Vec<Listed>, Error> {
        let listed = |source: Source| {
            let Conversion { faults: mut obstacles, losses, .. } = self.convert(&source);
            let refused = losses.iter().filter(|loss| !self.options.accepts(loss));
            obstacles.extend(refused.map(|loss| format!("{} {}.", loss.field, loss.why)));
            let replicas = source.object.pointer("/spec/replicas").and_then(Value::as_u64).unwrap_or(1);
            Listed { name: source.name, replicas, converts: obstacles.is_empty(), obstacles }
        };
        Ok(source::in_the_cluster(self.reader).await?.into_iter().map(listed).collect())
    }

    /// Everything up to printing or creating.
    pub async fn prepare(&self, diagnostics: &mut Diagnostics) -> Result<NewSet, Failure> {
        let Self { reader, ref snapshot, ref options, .. } = *self;
        let existing = source::in_the_cluster(reader).await?;
        let taken: Vec<_> = existing.iter().map(|source| source.name.clone()).collect();
        let source = source::choose(options.source.as_deref(), options.file.as_deref(), existing)?;
        let name = options.new_name(&source, &taken)?;
        let mut worker = options.accept(self.convert(&source), diagnostics)?;

        let mut faults = Vec::new();
        if options.skip_cloud {
            worker.warn_of_unchecked(diagnostics);
        } else {
            let checked = async { worker.check(snapshot.inputs()?, diagnostics).await }.await;
            faults = checked
                .map_err(|problem| format!("{problem} To go on without the cloud, add --skip-cloud."))?;
        }
        let mut unmet = Vec::new();
        let request = SetRequest {
            name,
            replicas: options.replicas,
            cluster_name: snapshot.infrastructure.status.infrastructure_name.clone(),
            template_kind: stored_kind(reader, self.support.template, &mut unmet).await?,
            set_kind: stored_kind(reader, &cluster::MACHINE_SET, &mut unmet).await?,
        };
        let user_data_secret = worker.user_data_secret().to_owned();
        let needs = needs::unmet(reader, &snapshot.pair.cluster, &user_data_secret).await?;
        unmet.extend(needs.into_iter().map(|need| need.message));
        if options.will_create {
            faults.extend(unmet);
        } else {
            for message in unmet {
                diagnostics.warn(message);
            }
        }
        Error::unless_none(faults)?;

        needs::compare_user_data(reader, &user_data_secret, diagnostics).await?;
        let objects = worker.render(&request, diagnostics)?;
        diagnostics.warn(NO_DRAIN);
        Ok(NewSet { objects, user_data_secret })
    }

    fn convert(&self, source: &Source) -> Conversion {
        let cluster = ClusterFacts {
            infrastructure: &self.snapshot.infrastructure.status,
            spec: self.snapshot.pair.existing_spec(),
            release: self.snapshot.release_version.as_deref(),
        };
        (self.support.convert)(&source.object, &cluster)
    }
}

impl Options {
    fn accepts(&self, loss: &Loss) -> bool {
        self.ignore.iter().any(|name| loss.is_named_by(name))
    }

    fn new_name(&self, source: &Source, taken: &[String]) -> Result<String, Error> {
        let name = self.name.clone().unwrap_or_else(|| format!("{}-capi", source.name));
        if name == source.name || taken.contains(&name) {
            return Err(Error::new(format!(
                "The Machine API has a MachineSet {name}, and OpenShift would take a Cluster API one of that name for \
                 its mirror. Choose another with --name."
            )));
        }
        names::name(&name).map_err(|fault| {
            Error::new(format!("{name} cannot be the name: {fault}. Choose another with --name."))
        })
    }

    /// Fails with every fault, and every loss that `--ignore` does not name.
    fn accept(
        &self,
        conversion: Conversion,
        diagnostics: &mut Diagnostics,
    ) -> Result<Box<dyn Worker>, Error> {
        let Conversion { worker, mut faults, losses, diagnostics: evidence } = conversion;
        diagnostics.extend(&evidence);
        for name in self.ignore.iter().filter(|name| !losses.iter().any(|loss| loss.is_named_by(name))) {
            diagnostics.warn(format!("--ignore {name} names no field that would be lost."));
        }
        for loss in losses {
            if self.accepts(&loss) {
                diagnostics.warn(format!("Ignored: {} {}.", loss.field, loss.why));
            } else {
                faults.push(format!("{0} {1}. To accept that, add --ignore '{0}'.", loss.field, loss.why));
            }
        }
        Error::unless_none(faults).map(|()| worker)
    }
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
