//! `status`: looks once or until all is well, and prints the checklist.

use std::{
    fmt::Write,
    io::{self, IsTerminal},
    path::PathBuf,
    process::ExitCode,
    time::Duration,
};

use clap::{Args, ValueEnum};
use serde_json::json;

use super::{Connection, credentials::CredentialFlags, go, output};
use crate::{
    commands::{
        Failure,
        status::{Check, Level, Options, Report, Scope, Verdict},
    },
    k8s::{Dump, Reader},
    message,
    problem::Reason,
    yaml,
};

const EXAMPLES: &str = "\
Examples:
  infracluster-controller status
  infracluster-controller status --wait 10m                   In a script, after the install
  infracluster-controller status --must-gather must-gather.local.123
  infracluster-controller status -o json | jq .drift";

const TRIAL_PASSED: &str = "\
The trial passed: with TechPreview on, the manager would create both objects. TechPreview cannot be turned off again, \
and ends minor upgrades. To turn it on, run \
`oc patch featuregate cluster --type=merge -p '{\"spec\":{\"featureSet\":\"TechPreviewNoUpgrade\"}}'`.";

/// A shorter message is easier to read again than to look up.
const WORTH_REPEATING: usize = 80;

/// Check the gate, the manager, the cloud and the objects; exit 1 unless all is well
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Status {
    /// The format of the checklist
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
    /// Read no credentials and ask no cloud, and quote the manager's last check instead
    #[arg(long, conflicts_with_all = ["clouds_yaml", "os_cloud"])]
    skip_cloud: bool,
    /// Look again until all is well, for at most this long
    #[arg(long, value_name = "DURATION", value_parser = go::duration)]
    wait: Option<Duration>,
    /// Read this folder of `oc adm must-gather` or `oc adm inspect`, and no cluster
    #[arg(long, value_name = "DIR", conflicts_with_all = ["wait", "clouds_yaml", "os_cloud"])]
    must_gather: Option<PathBuf>,
    #[command(flatten)]
    credentials: CredentialFlags,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
    Yaml,
}

impl Status {
    pub async fn run(self, connection: &Connection) -> Result<ExitCode, Failure> {
        let options = Options {
            credentials: self.credentials.own(),
            skip_cloud: self.skip_cloud,
            wait: self.wait,
            scope: Scope::All,
        };
        let report = if let Some(folder) = &self.must_gather {
            options.report(Reader::Dump(&Dump::open(folder)?)).await
        } else {
            let kube = connection.connect().await?;
            let what = if self.wait.is_some() {
                "Waiting until all is well"
            } else {
                "Asking the cluster and its cloud"
            };
            output::slowly(what, Box::pin(options.report(Reader::Live(&kube)))).await
        };
        output::print(&match self.output {
            Format::Text => checklist(&report),
            Format::Json => format!("{:#}\n", json!(report)),
            Format::Yaml => yaml::document(&json!(report))?,
        })?;
        Ok(if report.well { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

pub fn checklist(report: &Report) -> String {
    let colour =
        io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let mut text = String::new();
    for (index, check) in report.checks.iter().enumerate() {
        let (word, code) = match check.level {
            Level::Ok => ("ok  ", 32),
            Level::Warn => ("warn", 33),
            Level::Fail => ("FAIL", 31),
            Level::Skipped => ("-   ", 2),
        };
        let word = if colour { format!("\x1b[{code}m{word}\x1b[0m") } else { word.into() };
        let reason = check.reason.as_ref().map(|reason| format!("{reason}: ")).unwrap_or_default();
        // The line to start with is always told in full, and the others point to it.
        let first = report
            .checks
            .iter()
            .find(|other| other.level == Level::Fail && Some(other.name) == report.start_with);
        let mut others = first.into_iter().chain(
            report
                .checks
                .iter()
                .take(index)
                .filter(|earlier| first.is_none_or(|first| !repeats(earlier, first))),
        );
        let said_by =
            others.find(|other| repeats(check, other)).filter(|_| Some(check.name) != report.start_with);
        let message =
            said_by.map_or(check.message.clone(), |earlier| format!("see the line {}", earlier.name));
        let _ = writeln!(text, "{word}  {:<12}  {reason}{message}", check.name);
    }
    if report.checks.len() > 1 {
        let _ = writeln!(text, "\n{}", conclusion(report));
    }
    text
}

fn repeats(check: &Check, other: &Check) -> bool {
    check.message.len() > WORTH_REPEATING && other.message.starts_with(&check.message)
}

fn conclusion(report: &Report) -> String {
    let unchecked = |by_choice| -> Vec<_> {
        let unseen =
            report.checks.iter().filter(|check| check.could_not_look && check.by_choice == by_choice);
        unseen.map(|check| check.name).collect()
    };
    match (report.verdict, report.start_with) {
        (Verdict::Unhealthy, Some(name)) => {
            format!("Start with the line {name}. Other failures may follow from it.")
        }
        (Verdict::Unknown, Some("cloud")) if !report.trial && report.has(Reason::CloudUnreachable) => {
            "The cloud could not be asked from here. If only the cluster can reach it, pass --skip-cloud."
                .into()
        }
        (Verdict::Unknown, _) if unchecked(false).is_empty() => {
            let mut names: Vec<_> =
                report.checks.iter().filter(|check| check.under_way).map(|check| check.name).collect();
            names.dedup();
            format!(
                "No check failed, but these are still under way: {}. To follow them, add --wait 15m.",
                message::list(names)
            )
        }
        (Verdict::Unknown | Verdict::Unhealthy, _) => {
            format!("There is no verdict. These could not be checked: {}.", message::list(unchecked(false)))
        }
        (Verdict::Well, _) if !unchecked(true).is_empty() => {
            format!("No check failed. These were skipped: {}.", message::list(unchecked(true)))
        }
        (Verdict::Well, _) if report.trial => TRIAL_PASSED.into(),
        (Verdict::Well, _) => "No check failed.".into(),
    }
}
