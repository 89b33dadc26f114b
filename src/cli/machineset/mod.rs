//! `machineset`

mod wait;

use std::{fmt::Write, path::PathBuf, process::ExitCode, time::Duration};

use clap::Args;
use serde_json::{Value, json};

use super::{Failure, go, output};
use crate::{
    api::{self, Kind, Versioned, cluster, machine, openstack::OPENSTACK_MACHINE_TEMPLATE},
    cluster::{steps::check_served, survey::Survey, workers::needs},
    commands::{create::create, manifests},
    error::Error,
    k8s::{Kube, Query, Reader, crd},
    names,
    notes::Notes,
    platform::openstack::{
        self, cloud_name,
        workers::{
            Worker, cloud,
            convert::{Context, Conversion, convert},
            render::Request,
        },
    },
    rendered::Rendered,
    text,
};

const EXAMPLES: &str = "\
Examples:
  infracluster-controller machineset                                  List the Machine API's MachineSets
  infracluster-controller machineset demo-worker-0                    Print the objects, and check the cloud
  infracluster-controller machineset demo-worker-0 --create --wait 15m";

const NO_DRAIN: &str = "Scaling this MachineSet down deletes a server without draining its Node. Run `oc adm drain` \
    first, annotate that Machine with cluster.x-k8s.io/delete-machine=true, scale down, and delete the Node.";

/// Make Cluster API workers like those of a Machine API MachineSet (OpenStack)
#[derive(Args)]
#[command(after_help = EXAMPLES, group = clap::ArgGroup::new("input").args(["source", "filename"]).multiple(true))]
pub struct MachineSet {
    /// A MachineSet in openshift-machine-api, or in the file [default: list them]
    source: Option<String>,
    /// Read the MachineSet from this file; - is standard input
    #[arg(short, long, value_name = "FILE")]
    filename: Option<PathBuf>,
    /// The new MachineSet's name [default: SOURCE-capi]
    #[arg(long, value_parser = names::name, requires = "input")]
    name: Option<String>,
    /// The number of workers, whatever the source has
    #[arg(long, value_name = "N", default_value = "1", requires = "input")]
    replicas: u16,
    /// Accept the loss of a field that has no equivalent; may be repeated
    #[arg(long, value_name = "FIELD", value_delimiter = ',')]
    ignore: Vec<String>,
    /// Ask no cloud whether the flavor, image, networks and the like exist
    #[arg(long)]
    skip_cloud: bool,
    /// Check the cluster, then create what is missing. Nothing that exists is changed
    #[arg(long, requires = "input", conflicts_with = "output")]
    create: bool,
    /// After --create, wait this long for the Machines to be Running
    #[arg(long, value_name = "DURATION", value_parser = go::duration, requires = "create")]
    wait: Option<Duration>,
    /// The format of the objects
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: output::Format,
}

/// A Machine API MachineSet.
struct Source {
    name: String,
    object: Value,
}

impl MachineSet {
    pub async fn run(self, kube: &Kube) -> Result<ExitCode, Failure> {
        let reader = Reader::Live(kube);
        let survey = Survey::take(reader).await?;
        if survey.platform.name != openstack::PLATFORM.name {
            return Err(format!(
                "machineset serves OpenStack, and this cluster runs on {}.",
                survey.platform.name
            )
            .into());
        }
        let status = &survey.infrastructure.status;
        let openstack = status.platform_status.openstack.clone().unwrap_or_default();
        let spec = survey.pair.existing_spec();
        // The template names the usual Secret, which need not have the entries of another.
        let is_usual =
            spec.pointer("/identityRef/name").is_some_and(|name| name == openstack::CREDENTIALS.name);
        let in_use = spec.pointer("/identityRef/cloudName").or(spec.get("cloudName"));
        let in_use = in_use.and_then(Value::as_str).filter(|_| is_usual);
        let context = Context {
            cloud_name: in_use.unwrap_or(cloud_name(&openstack.cloud_name)).into(),
            cluster_name: status.infrastructure_name.clone(),
            openstack,
            release: survey.release_version.clone(),
        };
        let existing = sources_in_the_cluster(reader).await?;
        if self.source.is_none() && self.filename.is_none() {
            output::print(&self.listing(&existing, &context))?;
            output::note(
                "This list asks no cloud. Name a MachineSet to check its flavor, image and networks.",
            );
            return Ok(ExitCode::SUCCESS);
        }

        let mut notes = Notes::default();
        let prepared = self.prepare(reader, &survey, &context, existing, &mut notes).await;
        output::notes(&notes);
        let (worker, objects) = prepared?;
        if !self.create {
            output::objects(objects.each_ref().map(|object| object.json(Some(api::NAMESPACE))), self.output)?;
            return Ok(ExitCode::SUCCESS);
        }
        create(kube, api::NAMESPACE, &objects, |_, _| None, output::outcome).await?;
        if let Some(limit) = self.wait {
            let [_, set] = &objects;
            wait::until_running(reader, &set.name, &worker.user_data_secret, limit).await?;
        }
        Ok(ExitCode::SUCCESS)
    }

    /// Everything up to printing or creating.
    async fn prepare(
        &self,
        reader: Reader<'_>,
        survey: &Survey,
        context: &Context,
        existing: Vec<Source>,
        notes: &mut Notes,
    ) -> Result<(Worker, [Rendered; 2]), Failure> {
        let taken: Vec<_> = existing.iter().map(|source| source.name.clone()).collect();
        let source = self.source(existing)?;
        let name = self.new_name(&source, &taken)?;
        let mut worker = self.accept(convert(&source.object, context), notes)?;

        let mut faults = Vec::new();
        if self.skip_cloud {
            warn_of_unchecked(&worker, notes);
        } else {
            let checked = async { cloud::check(survey.inputs()?, &mut worker, notes).await }.await;
            faults = checked
                .map_err(|problem| format!("{problem} To go on without the cloud, add --skip-cloud."))?;
        }
        let mut unmet = Vec::new();
        let request = Request {
            name,
            replicas: self.replicas,
            cluster_name: context.cluster_name.clone(),
            cloud_name: context.cloud_name.clone(),
            template_kind: stored_kind(reader, &OPENSTACK_MACHINE_TEMPLATE, &mut unmet).await?,
            set_kind: stored_kind(reader, &cluster::MACHINE_SET, &mut unmet).await?,
        };
        let needs = needs::unmet(reader, &survey.pair.cluster, &worker.user_data_secret).await?;
        unmet.extend(needs.into_iter().map(|need| need.message));
        if self.create {
            faults.extend(unmet);
        } else {
            for message in unmet {
                notes.warn(message);
            }
        }
        Error::unless_none(faults)?;

        needs::compare_user_data(reader, &worker.user_data_secret, notes).await?;
        tell_of_added_tags(survey.pair.existing_spec(), &worker, notes);
        notes.warn(NO_DRAIN);
        let objects = request.render(&worker)?;
        Ok((worker, objects))
    }

    fn source(&self, mut sources: Vec<Source>) -> Result<Source, Error> {
        let mut place = machine::NAMESPACE.to_owned();
        if let Some(path) = &self.filename {
            sources = sources_in_a_file(path)?;
            place = path.display().to_string();
        }
        let names = text::list(sources.iter().map(|source| &source.name));
        sources.retain(|source| self.source.as_ref().is_none_or(|name| *name == source.name));
        match (sources.pop(), &self.source) {
            (Some(source), _) if sources.is_empty() => Ok(source),
            (Some(_), _) => {
                Err(Error::new(format!("{place} has several MachineSets: {names}. Name just one.")))
            }
            (None, Some(name)) => {
                Err(Error::new(format!("{place} has no Machine API MachineSet {name}. It has: {names}.")))
            }
            (None, None) => Err(Error::new(format!("{place} has no Machine API MachineSet."))),
        }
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
    fn accept(&self, conversion: Conversion, notes: &mut Notes) -> Result<Worker, Error> {
        let Conversion { worker, mut faults, losses, notes: evidence } = conversion;
        notes.extend(&evidence);
        for name in self.ignore.iter().filter(|name| !losses.iter().any(|loss| loss.is_named_by(name))) {
            notes.warn(format!("--ignore {name} names no field that would be lost."));
        }
        for loss in losses {
            if self.ignore.iter().any(|name| loss.is_named_by(name)) {
                notes.warn(format!("Ignored: {} {}.", loss.field, loss.why));
            } else {
                faults.push(format!("{0} {1}. To accept that, add --ignore '{0}'.", loss.field, loss.why));
            }
        }
        Error::unless_none(faults).map(|()| worker)
    }

    /// The cloud is not asked.
    fn listing(&self, sources: &[Source], context: &Context) -> String {
        let obstacles = |source: &Source| {
            let Conversion { mut faults, losses, .. } = convert(&source.object, context);
            let refused =
                losses.into_iter().filter(|loss| !self.ignore.iter().any(|name| loss.is_named_by(name)));
            faults.extend(refused.map(|loss| format!("{} {}.", loss.field, loss.why)));
            faults
        };
        let replicas =
            |source: &Source| source.object.pointer("/spec/replicas").and_then(Value::as_u64).unwrap_or(1);
        if matches!(self.output, output::Format::Json) {
            let entry = |source: &Source| {
                let obstacles = obstacles(source);
                json!({"name": source.name, "replicas": replicas(source), "converts": obstacles.is_empty(), "obstacles": obstacles})
            };
            return format!("{:#}\n", sources.iter().map(entry).collect::<Value>());
        }
        if sources.is_empty() {
            return format!("{} has no MachineSet. Name a file with one: -f FILE.\n", machine::NAMESPACE);
        }
        let width = sources.iter().map(|source| source.name.len()).fold("NAME".len(), usize::max);
        let mut table = format!("{:width$}  REPLICAS  CONVERTS\n", "NAME");
        for source in sources {
            let obstacles = obstacles(source);
            let verdict =
                if obstacles.is_empty() { "yes".into() } else { format!("no: {}", obstacles.join(" ")) };
            let _ = writeln!(
                table,
                "{:width$}  {:<8}  {}",
                source.name,
                replicas(source),
                text::line(&verdict, 2000)
            );
        }
        table
    }
}

async fn sources_in_the_cluster(reader: Reader<'_>) -> Result<Vec<Source>, Error> {
    let listed = reader.list(&Query::all(machine::MACHINE_SET).within(machine::NAMESPACE)).await?;
    Ok(listed
        .iter()
        .map(|raw| Source { name: raw.name().to_owned(), object: raw.parse().unwrap_or_default() })
        .collect())
}

fn sources_in_a_file(path: &std::path::Path) -> Result<Vec<Source>, Error> {
    let is_source = |manifest: &manifests::Manifest| {
        manifest.kind == machine::MACHINE_SET.name
            && manifest.api_version == machine::MACHINE_SET.api_version()
    };
    let sources = manifests::load(&[path])?.into_iter().filter(is_source);
    Ok(sources.map(|manifest| Source { object: manifest.fields().into(), name: manifest.name }).collect())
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

fn tell_of_added_tags(cluster_spec: &Value, worker: &Worker, notes: &mut Notes) {
    let tags =
        cluster_spec.get("tags").and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str);
    let added: Vec<_> = tags.filter(|&tag| worker.server.tags.iter().all(|own| own != tag)).collect();
    if !added.is_empty() {
        notes.evidence(format!(
            "tags that the source lacks, and CAPO adds from the OpenStackCluster: {}",
            text::list(added)
        ));
    }
}

fn warn_of_unchecked(worker: &Worker, notes: &mut Notes) {
    notes.warn(format!("With --skip-cloud, these went unchecked: {}.", text::list(cloud::unchecked(worker))));
    for port in worker.server.ports.iter().filter(|port| port.network.is_none()) {
        notes.warn(format!(
            "{} names a subnet and no network. CAPO takes the cluster's network for it, and fails if the subnet is on another.",
            port.origin
        ));
    }
}
