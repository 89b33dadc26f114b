//! `workers`

use std::{io, path::PathBuf, process::ExitCode};

use clap::Args;
use jiff::Timestamp;

use super::{
    Connection, output, plugin,
    table::{self, Row},
};
use crate::{
    NAME,
    commands::{
        Failure,
        workers::{
            self,
            report::{MachineRow, Report, RollRow, SetRow},
        },
    },
    k8s::{Dump, Reader},
    text::shell,
    workers::{api::Api, outdated::Effect, roll::lease::Activity},
};

fn examples() -> String {
    let program = plugin::program();
    format!(
        "\
Examples:
  {program} workers                 Every worker set
  {program} workers demo-worker-0   Its Machines, with what is outdated and why"
    )
}

/// List the worker sets of both APIs, and what is outdated. It needs no TechPreview and changes nothing
#[derive(Args)]
#[command(after_help = examples())]
pub struct Workers {
    /// List this set's Machines
    set: Option<String>,
    /// The format of the list
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: output::ReportFormat,
    /// Read this folder of `oc adm must-gather` or `oc adm inspect`, and no cluster
    #[arg(long, value_name = "DIR")]
    must_gather: Option<PathBuf>,
}

impl Workers {
    pub async fn run(self, connection: &Connection) -> Result<ExitCode, Failure> {
        let only = self.set.as_deref();
        let report = match &self.must_gather {
            Some(folder) => workers::report(Reader::Dump(&Dump::open(folder)?), only).await?,
            None => workers::report(Reader::Live(&connection.connect().await?), only).await?,
        };
        output::report(&report, self.output, || print(&report, only.is_some()))?;
        report.unread.iter().for_each(|line| output::note(&format!("warning: {line}")));
        Ok(ExitCode::SUCCESS)
    }
}

fn print(report: &Report, is_of_one_set: bool) -> io::Result<()> {
    if report.sets.is_empty() {
        output::result("There is no worker set.");
    } else {
        print_sets(&report.sets)?;
    }
    if is_of_one_set {
        for set in report.sets.iter().filter(|set| !set.machines.is_empty()) {
            print_machines(&set.machines, report.time)?;
        }
    } else if !report.machines_of_no_set.is_empty() {
        paragraph(&["These Machines belong to no set:".into()]);
        print_machines(&report.machines_of_no_set, report.time)?;
    }
    paragraph(&report.sets.iter().filter_map(about_the_roll).collect::<Vec<_>>());
    if let Some(set) = report.sets.iter().find(|set| !is_of_one_set && needs_a_look(set)) {
        paragraph(&[format!(
            "To see a set's Machines and what is wrong, run `{NAME} workers {}`.",
            shell::quote(&set.name)
        )]);
    }
    Ok(())
}

fn paragraph(lines: &[String]) {
    if !lines.is_empty() {
        output::result("");
        for line in lines {
            output::result(line);
        }
    }
}

fn print_sets(sets: &[SetRow]) -> io::Result<()> {
    let headings = [
        "NAME",
        "API",
        "ZONE",
        "SIZE",
        "WANTED",
        "READY",
        "UP-TO-DATE",
        "HEALTH-CHECK",
        "AUTOSCALER",
        "ROLL",
    ];
    let cells = |set: &SetRow| {
        [
            set.name.clone(),
            if set.is_migrating { "Migrating".into() } else { api(set.api) },
            or_a_dash(set.zone.as_ref()),
            or_a_dash(set.size.as_ref()),
            set.replicas.to_string(),
            or_unknown(set.ready),
            or_unknown(set.up_to_date),
            or_unknown(set.health_check.map(yes_or_no)),
            yes_or_no(set.autoscaler).into(),
            match &set.roll {
                Some(RollRow { state, replaced, total, .. }) => {
                    format!("{} ({replaced}/{total})", activity(state))
                }
                None => or_unknown(set.is_roll_known.then_some("-")),
            },
        ]
    };
    table::print(headings, sets.iter().map(|set| Row { cells: cells(set), needs_a_look: needs_a_look(set) }))
}

fn print_machines(machines: &[MachineRow], now: Timestamp) -> io::Result<()> {
    let cells = |machine: &MachineRow| {
        [
            machine.name.clone(),
            or_a_dash(machine.node.as_ref()),
            machine.state.clone(),
            or_unknown(machine.up_to_date.map(yes_or_no)),
            or_unknown(machine.since.map(|since| age(now.duration_since(since).as_secs()))),
        ]
    };
    let rows = machines.iter().map(|machine| Row { cells: cells(machine), needs_a_look: is_amiss(machine) });
    output::result("");
    table::print(["MACHINE", "NODE", "STATE", "UP-TO-DATE", "AGE"], rows)?;
    for machine in machines {
        paragraph(&details(machine));
    }
    Ok(())
}

fn details(machine: &MachineRow) -> Vec<String> {
    let (name, mut lines) = (&machine.name, Vec::new());
    if let Some(cause) = &machine.cause {
        lines.push(format!("Machine {name} is {}: {cause}", machine.state));
        lines.extend(
            machine.remedy.iter().map(|command| format!("  If it does not recover, run `{command}`.")),
        );
    }
    for (effect, heading) in [
        (Effect::NewServer, "is outdated, and needs a new server"),
        (Effect::InPlace, "differs, with no need of a new server"),
    ] {
        let found: Vec<_> =
            machine.differences.iter().filter(|difference| difference.effect == effect).collect();
        lines.extend((!found.is_empty()).then(|| format!("Machine {name} {heading}:")));
        lines.extend(found.iter().map(|difference| format!("  {difference}")));
    }
    if let Some(doubt) = &machine.doubt {
        lines.push(format!("Machine {name} could not be compared in full: {doubt}"));
        lines.extend(machine.uncertain.iter().map(|difference| format!("  perhaps {difference}")));
    }
    lines
}

fn about_the_roll(set: &SetRow) -> Option<String> {
    let (name, RollRow { state, by, command, .. }) = (&set.name, set.roll.as_ref()?);
    let by = by.as_deref().unwrap_or("someone");
    Some(match state {
        Activity::Rolling => format!("MachineSet {name} is being rolled by {by}."),
        Activity::Stopped => format!("The roll of MachineSet {name} has stopped. To go on, run `{command}`."),
        Activity::Abandoned => {
            format!("The roll of MachineSet {name} was abandoned by {by}. To go on, run `{command}`.")
        }
    })
}

fn needs_a_look(set: &SetRow) -> bool {
    set.ready.is_some_and(|ready| ready < set.replicas)
        || set.machines.iter().any(|machine| is_amiss(machine) || machine.doubt.is_some())
}

fn is_amiss(machine: &MachineRow) -> bool {
    machine.ready == Some(false) || machine.up_to_date == Some(false)
}

fn age(seconds: i64) -> String {
    match seconds.max(0) {
        seconds @ ..120 => format!("{seconds}s"),
        seconds @ ..10_800 => format!("{}m", seconds / 60),
        seconds @ ..172_800 => format!("{}h", seconds / 3600),
        seconds => format!("{}d", seconds / 86_400),
    }
}

fn api(api: Api) -> String {
    match api {
        Api::Machine => "MachineAPI".into(),
        Api::Cluster => "ClusterAPI".into(),
    }
}

fn activity(activity: &Activity) -> &'static str {
    match activity {
        Activity::Rolling => "rolling",
        Activity::Stopped => "stopped",
        Activity::Abandoned => "abandoned",
    }
}

fn yes_or_no(is_so: bool) -> &'static str {
    if is_so { "yes" } else { "no" }
}

fn or_a_dash(value: Option<&String>) -> String {
    value.map_or("-".into(), Clone::clone)
}

fn or_unknown(value: Option<impl ToString>) -> String {
    value.map_or("unknown".into(), |value| value.to_string())
}
