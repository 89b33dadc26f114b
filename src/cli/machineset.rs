//! `machineset`

use std::{
    io::{self, IsTerminal},
    path::PathBuf,
    process::ExitCode,
    time::Duration,
};

use clap::{ArgGroup, Args};
use serde_json::json;
use tokio::time::Instant;

use super::{credentials::CredentialFlags, go, output, plugin, roll::Console, table};
use crate::{
    api::{self, machine},
    commands::{
        Failure,
        machineset::{
            Context, Options,
            delete::{self, Deletion},
            desired::{self, Purpose},
            list::{self, Freshness, Listed, ListedCopy},
            roll,
            waiter::{self, Waiter},
        },
        rolling::Roll,
    },
    k8s::Kube,
    object::names,
    report::diagnostics::Diagnostics,
    text::message,
    workers::roll::{
        Limits,
        lease::{Request, Selection},
    },
};

fn examples() -> String {
    let program = plugin::program();
    format!(
        "\
Examples:
  {program} machineset                                  List the Machine API's MachineSets
  {program} machineset demo-worker-0                    Print the objects, and check the cloud
  {program} machineset demo-worker-0 --create --wait 15m
  {program} machineset demo-worker-0 --roll --dry-run   Show what a changed source would replace
  {program} machineset demo-worker-0 --delete"
    )
}

/// Make, roll and remove Cluster API workers like those of a Machine API MachineSet (OpenStack)
#[derive(Args)]
#[command(
    after_help = examples(),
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
    /// The Cluster API MachineSet's name [default: SOURCE-capi]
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
    max_surge: u16,
    /// How many usable workers the set may lack during --roll
    #[arg(long, value_name = "N", default_value = "0", requires = "roll")]
    max_unavailable: u16,
    /// Drain and remove the Cluster API set, with its Nodes and templates. The source stays
    #[arg(long)]
    delete: bool,
    /// With --delete, ask nothing, and take even the cluster's last usable workers
    #[arg(long, requires = "delete")]
    yes: bool,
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
    pub fn validate(&self) -> Result<(), &'static str> {
        super::roll::check_the_limits(self.max_surge, self.max_unavailable)
    }

    pub async fn run(self, kube: &Kube, is_verbose: bool) -> Result<ExitCode, Failure> {
        let kube = if self.dry_run { kube.dry_run() } else { kube.clone() };
        let mut context = Context::new(&kube, self.options()).await?;
        if self.source.is_none() && self.filename.is_none() {
            print_listing(&list::list(&context).await?, self.output)?;
            output::note(
                "This list asks no cloud. Name a MachineSet to check its flavor, image and networks.",
            );
            return Ok(ExitCode::SUCCESS);
        }
        let tell = if self.dry_run { output::dry_result } else { output::result };
        if self.delete {
            let deletion = delete::plan_deletion(&context).await?;
            self.confirm(&deletion)?;
            delete::delete(&context, &deletion, Waiter::new(self.wait, tell)).await?;
            return Ok(ExitCode::SUCCESS);
        }

        let purpose = match (self.create, self.roll) {
            (true, _) => Purpose::Create,
            (_, true) => Purpose::Roll,
            _ => Purpose::Print,
        };
        let mut diagnostics = Diagnostics::default();
        let desired = match Box::pin(desired::prepare(&mut context, purpose, &mut diagnostics)).await {
            Ok(desired) => desired,
            Err(error) => return Ok(output::conclude(Err(error), &diagnostics)),
        };
        match purpose {
            Purpose::Print => {
                let objects = desired.objects.each_ref().map(|object| object.json(Some(api::NAMESPACE)));
                Ok(output::conclude_briefly(output::objects(objects, self.output), &diagnostics, is_verbose))
            }
            Purpose::Create => {
                let [_, set] = desired.objects.each_ref().map(|object| object.name.clone());
                let result =
                    desired::create(&context, desired, |query, outcome| tell(&format!("{query} {outcome}")))
                        .await;
                let waits = self.wait.is_some() && result.is_ok() && !self.dry_run;
                let code = output::conclude_briefly(result.map_err(Failure::from), &diagnostics, is_verbose);
                if waits {
                    waiter::wait_until_ready(&context, &set, Waiter::new(self.wait, output::note)).await?;
                }
                Ok(code)
            }
            Purpose::Roll => {
                // Before the roll, since a warning may be a reason to stop it.
                output::conclude_briefly(Ok(()), &diagnostics, is_verbose);
                let [_, set] = &desired.objects;
                let request = Request {
                    sets: vec![set.name.clone()],
                    limits: Limits {
                        max_surge: self.max_surge.into(),
                        max_unavailable: self.max_unavailable.into(),
                    },
                    selection: Selection::OutdatedAndMarked,
                    accepted_losses: Vec::new(),
                };
                let (deadline, console) = (self.wait.map(|wait| Instant::now() + wait), Console::default());
                let engine = Roll {
                    kube: &kube,
                    request: &request,
                    aborts: false,
                    deadline,
                    cloud: None,
                    audience: &console,
                };
                let show = |preview: &_| super::roll::show(preview, output::dry_result);
                Box::pin(roll::roll(&context, desired, engine, Waiter::new(self.wait, tell), show)).await?;
                Ok(ExitCode::SUCCESS)
            }
        }
    }

    fn confirm(&self, deletion: &Deletion) -> Result<(), Failure> {
        let Deletion { source, set, .. } = deletion;
        if deletion.takes_the_last_workers && !self.yes {
            let danger = format!(
                "MachineSet {set} has the cluster's last usable workers, so the Pods would have nowhere to run. To delete \
                 it anyway, add --yes."
            );
            if !self.dry_run {
                return Err(format!("{danger} Nothing was removed.").into());
            }
            output::note(&format!("warning: {danger}"));
        }
        if self.yes || self.dry_run || !deletion.has_a_set() || !io::stdin().is_terminal() {
            return Ok(());
        }
        output::note("These go:");
        output::note(&format!("  Cluster API's MachineSet {set}, with its templates"));
        for (machine, node) in &deletion.workers {
            let node = node.as_ref().map(|node| format!(" and its Node {node}")).unwrap_or_default();
            output::note(&format!("  Machine {machine}, with its server{node}"));
        }
        output::note(&format!("The Machine API's MachineSet {source} stays, with its workers."));
        if output::confirm("Drain and remove them?")? { Ok(()) } else { Err("Nothing was removed.".into()) }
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

fn print_listing(sources: &[Listed], format: output::Format) -> std::io::Result<()> {
    if let output::Format::Json = format {
        return output::print(&format!("{:#}\n", json!(sources)));
    }
    if sources.is_empty() {
        return output::print(&format!(
            "{} has no MachineSet. Name a file with one: -f FILE.\n",
            machine::NAMESPACE
        ));
    }
    let row = |Listed { name, replicas, obstacles, copies, .. }: &Listed| {
        let converts =
            if obstacles.is_empty() { "yes".into() } else { format!("no: {}", obstacles.join(" ")) };
        let cells = [name.clone(), replicas.to_string(), message::list(copies.iter().map(copy)), converts];
        table::Row { cells, needs_a_look: false }
    };
    table::print(["NAME", "REPLICAS", "COPY", "CONVERTS"], sources.iter().map(row))
}

fn copy(ListedCopy { name, state, .. }: &ListedCopy) -> String {
    let state = match state {
        Freshness::Current => "current",
        Freshness::Stale => "stale",
        Freshness::Unknown => "not compared",
    };
    format!("{name} ({state})")
}
