//! `machineset`

use std::{fmt::Write, path::PathBuf, process::ExitCode, time::Duration};

use clap::Args;
use serde_json::json;

use super::{go, output};
use crate::{
    api::{self, machine},
    commands::{
        Failure,
        create::create,
        machineset::{Copier, Listed, NewSet, Options, wait},
    },
    diagnostics::Diagnostics,
    k8s::{Kube, Reader},
    message, names,
};

const EXAMPLES: &str = "\
Examples:
  infracluster-controller machineset                                  List the Machine API's MachineSets
  infracluster-controller machineset demo-worker-0                    Print the objects, and check the cloud
  infracluster-controller machineset demo-worker-0 --create --wait 15m";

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

impl MachineSet {
    pub async fn run(self, kube: &Kube) -> Result<ExitCode, Failure> {
        let reader = Reader::Live(kube);
        let is_listing = self.source.is_none() && self.filename.is_none();
        let options = Options {
            source: self.source,
            file: self.filename,
            name: self.name,
            replicas: self.replicas,
            ignore: self.ignore,
            skip_cloud: self.skip_cloud,
            will_create: self.create,
        };
        let copier = Copier::new(reader, options).await?;
        if is_listing {
            output::print(&listing(&copier.list().await?, self.output))?;
            output::note(
                "This list asks no cloud. Name a MachineSet to check its flavor, image and networks.",
            );
            return Ok(ExitCode::SUCCESS);
        }

        let mut diagnostics = Diagnostics::default();
        let NewSet { objects, user_data_secret } = match copier.prepare(&mut diagnostics).await {
            Ok(prepared) => prepared,
            Err(error) => return Ok(output::conclude(Err(error), &diagnostics)),
        };
        let result = if self.create {
            create(kube, api::NAMESPACE, &objects, |_, _| None, output::outcome).await.map_err(Failure::from)
        } else {
            output::objects(objects.each_ref().map(|object| object.json(Some(api::NAMESPACE))), self.output)
        };
        let wait = self.wait.filter(|_| result.is_ok());
        let code = output::conclude(result, &diagnostics);
        if let Some(limit) = wait {
            let [_, set] = &objects;
            wait::until_running(reader, &set.name, &user_data_secret, limit, output::note).await?;
        }
        Ok(code)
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
    let mut table = format!("{:width$}  REPLICAS  CONVERTS\n", "NAME");
    for Listed { name, replicas, obstacles, .. } in sources {
        let converts =
            if obstacles.is_empty() { "yes".into() } else { format!("no: {}", obstacles.join(" ")) };
        let _ = writeln!(table, "{name:width$}  {replicas:<8}  {}", message::line(&converts, 2000));
    }
    table
}
