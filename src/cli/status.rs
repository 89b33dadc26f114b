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
use tokio::time::{Instant, sleep_until};

use super::{Connection, Failure, credentials::CredentialFlags, go, output};
use crate::{
    cluster::survey::Survey,
    commands::status::{self, Access, Check, Level, Report, Scene, Verdict},
    k8s::{Dump, Reader},
    notes::Notes,
    problem::Reason,
    text, yaml,
};

const EXAMPLES: &str = "\
Examples:
  infracluster-controller status
  infracluster-controller status --wait 10m                   In a script, after the install
  infracluster-controller status --must-gather must-gather.local.123
  infracluster-controller status -o json | jq .drift";

const POLL: Duration = Duration::from_secs(2);
/// Every look at the cloud is a login, and refused ones can lock the account.
const CLOUD_POLL: Duration = Duration::from_secs(15);
const REFUSED_POLL: Duration = Duration::from_mins(5);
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
        let report = if let Some(folder) = &self.must_gather {
            self.look_without_the_cloud(Reader::Dump(&Dump::open(folder)?), "a dump has no credentials").await
        } else {
            let kube = connection.connect().await?;
            let reader = Reader::Live(&kube);
            match self.wait {
                Some(patience) => {
                    output::slowly(
                        "Waiting until all is well",
                        Box::pin(self.wait(reader, Instant::now() + patience)),
                    )
                    .await
                }
                None => output::slowly("Asking the cluster and its cloud", Box::pin(self.look(reader))).await,
            }
        };
        output::print(&match self.output {
            Format::Text => checklist(&report),
            Format::Json => format!("{:#}\n", json!(report)),
            Format::Yaml => yaml::document(&json!(report))?,
        })?;
        Ok(if report.well { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    /// The cloud is asked only when the rest is well, and at the deadline.
    async fn wait(&self, reader: Reader<'_>, deadline: Instant) -> Report {
        while Instant::now() < deadline {
            let mut pause = POLL;
            if self.look_without_the_cloud(reader, "").await.well {
                let report = Box::pin(self.look(reader)).await;
                if report.well {
                    return report;
                }
                pause = if report.has(Reason::LoginRefused) { REFUSED_POLL } else { CLOUD_POLL };
            }
            sleep_until(deadline.min(Instant::now() + pause)).await;
        }
        Box::pin(self.look(reader)).await
    }

    async fn look(&self, reader: Reader<'_>) -> Report {
        if self.skip_cloud {
            return self.look_without_the_cloud(reader, "--skip-cloud was given").await;
        }
        let mut survey = match Survey::take(reader).await {
            Ok(survey) => survey,
            Err(error) => return status::without_a_survey(reader, &error),
        };
        let chosen = async {
            Box::pin(self.credentials.apply(reader, &mut survey, &mut Notes::default())).await?;
            status::cloud::use_the_objects_identity(reader, &mut survey).await
        };
        let access = chosen.await.map_or_else(Access::Lacking, |()| Access::Available);
        self.examine(reader, &survey, access).await
    }

    async fn look_without_the_cloud(&self, reader: Reader<'_>, why: &'static str) -> Report {
        match Survey::take_without_inputs(reader).await {
            Ok(survey) => self.examine(reader, &survey, Access::Skipped(why)).await,
            Err(error) => status::without_a_survey(reader, &error),
        }
    }

    async fn examine(&self, reader: Reader<'_>, survey: &Survey, access: Access) -> Report {
        let scene = Scene::new(reader, survey);
        let scene = if self.wait.is_some() { scene.without_a_trial() } else { scene };
        Box::pin(scene.examine(access)).await
    }
}

fn checklist(report: &Report) -> String {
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
        let said_by = report.checks.iter().take(index).find(|earlier| repeats(check, earlier));
        let message =
            said_by.map_or(check.message.clone(), |earlier| format!("see the line {}", earlier.name));
        let _ = writeln!(text, "{word}  {:<12}  {reason}{message}", check.name);
    }
    if report.checks.len() > 1 {
        let _ = writeln!(text, "\n{}", conclusion(report));
    }
    text
}

fn repeats(check: &Check, earlier: &Check) -> bool {
    check.message.len() > WORTH_REPEATING && earlier.message.starts_with(&check.message)
}

fn conclusion(report: &Report) -> String {
    let unchecked: Vec<_> =
        report.checks.iter().filter(|check| check.could_not_look).map(|check| check.name).collect();
    let (is_complete, unchecked) = (unchecked.is_empty(), text::list(unchecked));
    match (report.verdict, report.start_with) {
        (Verdict::Unhealthy, Some(name)) => {
            format!("Start with the line {name}. Other failures may follow from it.")
        }
        (Verdict::Unknown, Some("cloud")) if !report.trial => {
            "The cloud could not be asked from here. If only the cluster can reach it, pass --skip-cloud."
                .into()
        }
        (Verdict::Unknown | Verdict::Unhealthy, _) => {
            format!("There is no verdict. These could not be checked: {unchecked}.")
        }
        (Verdict::Well, _) if !is_complete => {
            format!("No check failed. These were not checked: {unchecked}.")
        }
        (Verdict::Well, _) if report.trial => {
            "The trial passed: with TechPreview on, the manager would create both objects.".into()
        }
        (Verdict::Well, _) => "No check failed.".into(),
    }
}
