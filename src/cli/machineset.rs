//! `machineset`

use std::{fmt::Write, num::NonZeroU16, path::PathBuf, process::ExitCode, time::Duration};

use clap::{ArgGroup, Args};
use serde_json::json;

use super::{credentials::CredentialFlags, go, output};
use crate::{
    api::{self, machine},
    commands::{
        Failure,
        machineset::{
            Copier, Follower, Options, Purpose,
            list::{Freshness, Listed, ListedCopy},
        },
    },
    diagnostics::Diagnostics,
    k8s::Kube,
    message, names,
};

const EXAMPLES: &str = "\
Examples:
  infracluster-controller machineset                                  List the Machine API's MachineSets
  infracluster-controller machineset demo-worker-0                    Print the objects, and check the cloud
  infracluster-controller machineset demo-worker-0 --create --wait 15m
  infracluster-controller machineset demo-worker-0 --roll --dry-run   Show what a changed source would replace
  infracluster-controller machineset demo-worker-0 --delete";

/// Make, roll and remove Cluster API workers like those of a Machine API MachineSet (OpenStack)
#[derive(Args)]
#[command(
    after_help = EXAMPLES,
    group = ArgGroup::new("input").args(["source", "filename"]).multiple(true),
    group = ArgGroup::new("action").args(["create", "roll", "delete"]).requires("input").conflicts_with("output"),
)]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag")]
pub struct MachineSet {
    /// A MachineSet in openshift-machine-api, or in the file [default: list them]
    source: Option<String>,
    /// Read the MachineSet from this file; - is standard input
    #[arg(short, long, value_name = "FILE")]
    filename: Option<PathBuf>,
    /// The Cluster API MachineSet's name [default: that of the source's copy, or SOURCE-capi]
    #[arg(long, value_parser = names::name, requires = "input")]
    name: Option<String>,
    /// The number of workers, whatever the source has [default: what the set has, or 1]
    #[arg(long, value_name = "N", requires = "input", conflicts_with_all = ["roll", "delete"])]
    replicas: Option<u16>,
    /// Accept the loss of a field that has no equivalent; may be repeated
    #[arg(long, value_name = "FIELD", value_delimiter = ',')]
    ignore: Vec<String>,
    /// Ask no cloud whether the flavor, image, networks and the like exist
    #[arg(long, conflicts_with_all = ["clouds_yaml", "os_cloud"])]
    skip_cloud: bool,
    /// Check the cluster, then create what is missing. Nothing that exists is changed
    #[arg(long)]
    create: bool,
    /// Bring the set to what its source says now. Each new Node is Ready before an old one is drained
    #[arg(long)]
    roll: bool,
    /// How many workers --roll replaces at a time
    #[arg(long, value_name = "N", default_value = "1", requires = "roll")]
    max_surge: NonZeroU16,
    /// Drain and remove the set, with its Nodes and templates
    #[arg(long)]
    delete: bool,
    /// Show what --create, --roll or --delete would do, and change nothing
    #[arg(long, requires = "action")]
    dry_run: bool,
    /// After --create, wait this long for the Nodes to be Ready. --roll and --delete give up after this long
    #[arg(long, value_name = "DURATION", value_parser = go::duration, requires = "action")]
    wait: Option<Duration>,
    /// The format of the objects
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: output::Format,
    #[command(flatten)]
    credentials: CredentialFlags,
}

impl MachineSet {
    pub async fn run(self, kube: &Kube) -> Result<ExitCode, Failure> {
        let kube = if self.dry_run { kube.dry_run() } else { kube.clone() };
        let mut copier = Copier::new(&kube, self.options()).await?;
        if self.source.is_none() && self.filename.is_none() {
            output::print(&listing(&copier.list().await?, self.output))?;
            output::note(
                "This list asks no cloud. Name a MachineSet to check its flavor, image and networks.",
            );
            return Ok(ExitCode::SUCCESS);
        }
        let tell = if self.dry_run { output::dry_result } else { output::result };
        if self.delete {
            copier.delete(Follower::new(self.wait, tell)).await?;
            return Ok(ExitCode::SUCCESS);
        }

        let purpose = match (self.create, self.roll) {
            (true, _) => Purpose::Create,
            (_, true) => Purpose::Roll,
            _ => Purpose::Print,
        };
        let mut diagnostics = Diagnostics::default();
        let desired = match Box::pin(copier.prepare(purpose, &mut diagnostics)).await {
            Ok(desired) => desired,
            Err(error) => return Ok(output::conclude(Err(error), &diagnostics)),
        };
        match purpose {
            Purpose::Print => {
                let objects = desired.objects.each_ref().map(|object| object.json(Some(api::NAMESPACE)));
                Ok(output::conclude(output::objects(objects, self.output), &diagnostics))
            }
            Purpose::Create => {
                let [_, set] = desired.objects.each_ref().map(|object| object.name.clone());
                let result =
                    copier.create(desired, |query, outcome| tell(&format!("{query} {outcome}"))).await;
                let waits = self.wait.is_some() && result.is_ok() && !self.dry_run;
                let code = output::conclude(result.map_err(Failure::from), &diagnostics);
                if waits {
                    copier.wait_until_ready(&set, Follower::new(self.wait, output::note)).await?;
                }
                Ok(code)
            }
            Purpose::Roll => {
                // Before the roll, since a warning may be a reason to stop it.
                output::warnings(&diagnostics);
                copier.roll(desired, self.max_surge.get(), Follower::new(self.wait, tell)).await?;
                Ok(ExitCode::SUCCESS)
            }
        }
    }

    fn options(&self) -> Options {
        Options {
            source: self.source.clone(),
            file: self.filename.clone(),
            name: self.name.clone(),
            replicas: self.replicas,
            ignore: self.ignore.clone(),
            skip_cloud: self.skip_cloud,
            credentials: self.credentials.own(),
        }
    }
}

fn listing(sources: &[Listed], format: output::Format) -> String {
    if let output::Format::Json = format {
        return format!("{:#}\n", json!(sources));
    }
    if sources.is_empty() {
        return format!("{} has no MachineSet. Name a file with one: -f FILE.\n", machine::NAMESPACE);
    }
    let width = sources.iter().map(|source| source.name.len()).fold("NAME".len(), usize::max);
    let copies: Vec<_> = sources.iter().map(|source| message::list(source.copies.iter().map(copy))).collect();
    let copies_width = copies.iter().map(String::len).fold("COPY".len(), usize::max);
    let mut table = format!("{:width$}  REPLICAS  {:copies_width$}  CONVERTS\n", "NAME", "COPY");
    for (Listed { name, replicas, obstacles, .. }, copies) in sources.iter().zip(copies) {
        let converts =
            if obstacles.is_empty() { "yes".into() } else { format!("no: {}", obstacles.join(" ")) };
        let _ = writeln!(
            table,
            "{name:width$}  {replicas:<8}  {copies:copies_width$}  {}",
            message::line(&converts, 2000)
        );
    }
    table
}

fn copy(ListedCopy { name, state, .. }: &ListedCopy) -> String {
    let state = match state {
        Freshness::Current => "current",
        Freshness::Stale => "stale",
        Freshness::Unknown => "not compared",
    };
    format!("{name} ({state})")
}
