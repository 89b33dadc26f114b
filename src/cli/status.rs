//! `status`: looks once or until all is well, and prints the checklist.

use std::{io, path::PathBuf, process::ExitCode, time::Duration};

use clap::Args;

use super::{Connection, credentials::CredentialFlags, go, output, plugin};
use crate::{
    commands::{
        Failure,
        checklist::{CheckName, Level, Report, Request, Scope, Verdict},
        status::Options,
    },
    k8s::{Dump, Reader},
    report::problem::Reason,
    text::message,
};

fn examples() -> String {
    let program = plugin::program();
    format!(
        "\
Examples:
  {program} status
  {program} status --wait 10m                   In a script, after the install
  {program} status --must-gather must-gather.local.123
  {program} status -o json | jq .drift"
    )
}

const TRIAL_PASSED: &str = "\
The trial passed: with TechPreview on, the manager would create both objects. TechPreview cannot be turned off again, \
and ends minor upgrades. To turn it on, run \
`oc patch featuregate cluster --type=merge -p '{\"spec\":{\"featureSet\":\"TechPreviewNoUpgrade\"}}'`.";

/// A shorter message is easier to read again than to look up.
const WORTH_REPEATING: usize = 80;

/// Check the gate, the manager, the cloud and the objects; exit 1 unless all is well
#[derive(Args)]
#[command(after_help = examples())]
pub struct Status {
    /// The format of the checklist
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: output::ReportFormat,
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

impl Status {
    pub async fn run(self, connection: &Connection) -> Result<ExitCode, Failure> {
        let options = Options {
            credentials: self.credentials.own(),
            request: Request { scope: Scope::All, skip_cloud: self.skip_cloud, wait: self.wait },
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
        output::report(&serde_json::to_value(&report)?, self.output, || print_checklist(&report))?;
        Ok(if report.well { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

pub fn print_checklist(report: &Report) -> io::Result<()> {
    for (index, check) in report.checks.iter().enumerate() {
        let (word, colour) = match check.level {
            Level::Ok => ("ok  ", 32),
            Level::Warn => ("warn", 33),
            Level::Fail => ("FAIL", 31),
            Level::Skipped => ("-   ", 2),
        };
        let reason = check.reason.as_ref().map(|reason| format!("{reason}: ")).unwrap_or_default();
        let said_by = report.said_by(index).filter(|_| check.message.len() > WORTH_REPEATING);
        let message = said_by.map_or(check.message.clone(), |other| format!("see the line {other}"));
        output::coloured(word, colour, &format!("  {:<12}  {reason}{message}", check.name))?;
    }
    if report.checks.len() > 1 {
        output::print(&format!("\n{}\n", conclusion(report)))?;
    }
    Ok(())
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
        (Verdict::Unknown, Some(CheckName::Cloud))
            if !report.trial && report.has(Reason::CloudUnreachable) =>
        {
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
        (Verdict::Well, _) if report.trial && report.has_a_later_step() => {
            format!("{TRIAL_PASSED} Then take the step in the line provider.")
        }
        (Verdict::Well, _) if report.trial => TRIAL_PASSED.into(),
        (Verdict::Well, _) => "No check failed.".into(),
    }
}
