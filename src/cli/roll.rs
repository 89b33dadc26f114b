//! `roll`

use std::{
    cell::Cell,
    io::{self, IsTerminal},
    process::ExitCode,
    time::Duration,
};

use clap::{ArgGroup, Args};
use tokio::time::Instant;

use super::{go, output, plugin};
use crate::{
    commands::{
        Failure,
        install::Image,
        roll::{self, job::Job},
        rolling::{self, Audience, Preview, Status},
    },
    k8s::Kube,
    report::error::Error,
    workers::{
        outdated::Freshness,
        roll::{
            Limits,
            lease::{Request, Selection},
        },
    },
};

/// In a log, the longest silence.
const HEARTBEAT: Duration = Duration::from_secs(45);

fn examples() -> String {
    let program = plugin::program();
    format!(
        "\
Examples:
  {program} roll demo-worker-0 --dry-run                    What would change, for a change ticket
  {program} roll --all --wait 6h
  {program} roll demo-worker-0 --max-surge 0 --max-unavailable 1   With no room for another server
  {program} roll --all --image IMAGE -o yaml                A Job that does it inside the cluster"
    )
}

/// Replace the outdated workers of any set, a new one before each old one. It needs no TechPreview
#[derive(Args)]
#[command(after_help = examples(), group = ArgGroup::new("which").args(["sets", "all"]).required(true))]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag")]
pub struct Roll {
    /// The sets, one after another, as `workers` names them
    #[arg(value_name = "SET")]
    sets: Vec<String>,
    /// Every worker set
    #[arg(long)]
    all: bool,
    /// How many servers there may be beyond a set's size
    #[arg(long, value_name = "N", default_value = "1")]
    max_surge: u16,
    /// How many usable workers a set may lack
    #[arg(long, value_name = "N", default_value = "0")]
    max_unavailable: u16,
    /// Replace the workers that are up to date too
    #[arg(long, conflicts_with = "machine")]
    restart: bool,
    /// Replace this Machine of the set, and no other
    #[arg(long, value_name = "NAME", conflicts_with = "all")]
    machine: Option<String>,
    /// Replace this Machine although it would not be drained, or holds a local volume; may be repeated
    #[arg(long, value_name = "MACHINE", value_delimiter = ',')]
    accept_loss: Vec<String>,
    /// Take the step in progress back, and end the roll
    #[arg(long, conflicts_with_all = ["restart", "machine", "dry_run", "image"])]
    abort: bool,
    /// Print the changed fields and the Machines, and change nothing
    #[arg(long, conflicts_with = "image")]
    dry_run: bool,
    /// End the roll after this long. A later run goes on from there
    #[arg(long, value_name = "DURATION", value_parser = go::duration)]
    wait: Option<Duration>,
    /// Print a Job that runs this roll from that image, and change nothing
    #[arg(long, value_name = "REF")]
    image: Option<Image>,
    /// With --image, print a CronJob with this schedule, such as "0 2 * * 6"
    #[arg(long, value_name = "CRON", requires = "image", conflicts_with = "machine")]
    schedule: Option<String>,
    /// The format of the Job [default: yaml]
    #[arg(short, long, value_name = "FORMAT", requires = "image")]
    output: Option<output::Format>,
}

/// Shows the progress live on a terminal, and else as lines.
#[derive(Default)]
pub struct Console {
    last_line: Cell<Option<Instant>>,
    is_showing: Cell<bool>,
}

impl Roll {
    pub fn validate(&self) -> Result<(), &'static str> {
        check_the_limits(self.max_surge, self.max_unavailable)?;
        if self.machine.is_some() && self.sets.len() > 1 {
            return Err("--machine goes with one set");
        }
        Ok(())
    }

    pub async fn run(self, kube: &Kube) -> Result<ExitCode, Failure> {
        let deadline = self.wait.map(|wait| Instant::now() + wait);
        let (request, sets) = (self.request(), roll::sets(kube, &self.sets).await?);
        if let Some(image) = &self.image {
            let job = Job {
                request: &request,
                image: &image.to_string(),
                wait: self.wait,
                schedule: self.schedule.as_deref(),
            };
            output::objects(job.objects(kube, &sets).await?, self.output.unwrap_or_default())?;
            return Ok(ExitCode::SUCCESS);
        }
        let console = Console::default();
        let roll = rolling::Roll {
            kube,
            request: &request,
            aborts: self.abort,
            deadline,
            cloud: None,
            audience: &console,
        };
        if sets.is_empty() {
            output::result("There is no worker set.");
        } else if self.dry_run {
            let mut refusals = Vec::new();
            for (api, name) in &sets {
                let preview = roll.preview(*api, name, None).await?;
                show(&preview, output::result);
                refusals.extend(preview.refusal);
            }
            Error::all(refusals)?;
        } else {
            roll.run(&sets).await?;
        }
        Ok(ExitCode::SUCCESS)
    }

    fn request(&self) -> Request {
        let selection = match (&self.machine, self.restart) {
            (Some(name), _) => Selection::Machine(name.clone()),
            (None, true) => Selection::All,
            (None, false) => Selection::Outdated,
        };
        let limits =
            Limits { max_surge: self.max_surge.into(), max_unavailable: self.max_unavailable.into() };
        Request { sets: self.sets.clone(), limits, selection, accepted_losses: self.accept_loss.clone() }
    }
}

pub fn check_the_limits(max_surge: u16, max_unavailable: u16) -> Result<(), &'static str> {
    if max_surge == 0 && max_unavailable == 0 {
        return Err(
            "--max-surge 0 needs --max-unavailable 1 or more, since an old worker must then go first",
        );
    }
    Ok(())
}

pub fn show(Preview { set, machines, .. }: &Preview, tell: fn(&str)) {
    let replaced = machines.iter().filter(|machine| machine.is_replaced).count();
    tell(&format!("MachineSet {set}: {replaced} of {} workers would be replaced", machines.len()));
    let mut changes = Vec::new();
    for difference in machines.iter().flat_map(|machine| &machine.comparison.differences) {
        if !changes.contains(&difference) {
            tell(&format!("  {difference}"));
            changes.push(difference);
        }
    }
    for machine in machines {
        let fate = match (machine.comparison.freshness(), &machine.comparison.doubt) {
            _ if machine.is_replaced => "replaced".into(),
            (Freshness::DiffersInPlace, _) => "updated in place".into(),
            (Freshness::Unknown, Some(doubt)) => format!("left alone, since {doubt}"),
            _ => continue,
        };
        let node = machine
            .node
            .as_ref()
            .filter(|node| **node != machine.name)
            .map(|node| format!(" with its Node {node}"));
        tell(&format!("  Machine {}{} would be {fate}", machine.name, node.unwrap_or_default()));
    }
}

impl Console {
    fn clear(&self) {
        if self.is_showing.take() {
            output::overwrite("");
        }
    }
}

impl Audience for Console {
    fn say(&self, line: &str) {
        self.clear();
        output::result(line);
    }

    fn show(&self, Status { set, replaced, total, elapsed, awaited, is_new }: &Status) {
        let seconds = elapsed.as_secs();
        let line = format!(
            "MachineSet {set}: {replaced} of {total} replaced, {}m{:02}s. {awaited}",
            seconds / 60,
            seconds % 60
        );
        if io::stderr().is_terminal() && io::stdout().is_terminal() {
            output::overwrite(&line);
            self.is_showing.set(true);
        } else if *is_new || self.last_line.get().is_none_or(|last| last.elapsed() >= HEARTBEAT) {
            output::result(&line);
            self.last_line.set(Some(Instant::now()));
        }
    }
}

impl Drop for Console {
    fn drop(&mut self) {
        self.clear();
    }
}
