//! `status`: gathers what `checks` judges, and prints the checklist.

mod checks;
mod drift;
mod leader;
mod workers;

use std::{
    fmt::Write,
    io::{self, IsTerminal},
    process::ExitCode,
};

use clap::{Args, ValueEnum};
use serde_json::{Value, json};

use super::{Failure, output};
use crate::{
    api::core::Crd,
    controller::{survey::Survey, world::Target},
    k8s::{Kube, Reader, crd},
    notes::Notes,
    platform::{self, Choice},
};
use checks::{Check, Level};
use drift::Difference;

const EXAMPLES: &str = "\
Examples:
  infracluster-controller status
  infracluster-controller status -o json | jq .drift";

/// Check the gate, the leader, the cloud and the objects; exit 1 if one fails
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Status {
    /// The format of the checklist
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Json,
}

impl Status {
    pub async fn run(self, kube: &Kube) -> Result<ExitCode, Failure> {
        let (checks, drift) = match Survey::take(Reader::Live(kube)).await {
            Ok(survey) => examine(kube, &survey).await,
            Err(error) => (vec![checks::no_survey(&error)], Vec::new()),
        };
        let well = checks.iter().all(|check| check.level != Level::Fail);
        output::print(&match self.output {
            Format::Json => format!("{:#}\n", json!({"well": well, "checks": checks, "drift": drift})),
            Format::Text => checklist(&checks),
        })?;
        Ok(if well { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }
}

async fn examine(kube: &Kube, survey: &Survey) -> (Vec<Check>, Vec<Difference>) {
    let mut notes = Notes::default();
    let (desired, leader) = tokio::join!(survey.desired(Choice::default(), &mut notes), leader::check(kube));
    let mut checks = checks::cluster(survey);
    checks.push(leader);
    checks.extend(checks::inputs(survey, desired.as_ref().err(), &notes));
    // A failure here has failed `desired` too.
    let companions = survey.companions(&mut notes).unwrap_or_default();
    checks.extend(companions.iter().filter_map(|(target, object)| checks::companion(survey, target, object)));
    checks.extend(checks::objects(survey));

    let mut differences = Vec::new();
    let objects = desired.iter().flat_map(|desired| [&desired.infra_cluster, &desired.cluster]);
    for (target, desired) in survey.pair.both().into_iter().zip(objects) {
        if let Some((existing, desired)) = target.object.as_ref().zip(desired.get("spec")) {
            let schema = spec_schema(kube, target).await.unwrap_or_default();
            differences.extend(drift::compare(target.query.kind.name, &existing.spec, desired, &schema));
        }
    }
    let compared = desired.is_ok() && survey.pair.both().iter().any(|target| target.object.is_some());
    checks.extend(checks::drift(
        compared,
        &differences,
        &json!(platform::internal_endpoint(&survey.infrastructure.status).ok()),
    ));
    if survey.platform.name == platform::openstack::PLATFORM.name {
        checks.extend(workers::check(Reader::Live(kube), survey).await);
    }
    (checks, differences)
}

async fn spec_schema(kube: &Kube, target: &Target) -> Option<Value> {
    let kind = &target.query.kind;
    let crd: Crd<Value> = Reader::Live(kube).get(&crd::query(kind)).await.ok()??;
    crd::schema(&crd, &kind.version)?.pointer("/properties/spec").cloned()
}

fn checklist(checks: &[Check]) -> String {
    let colour =
        io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let mut text = String::new();
    for Check { name, level, reason, message } in checks {
        let (word, code) = match level {
            Level::Ok => ("ok  ", 32),
            Level::Warn => ("warn", 33),
            Level::Fail => ("FAIL", 31),
            Level::Skipped => ("-   ", 2),
        };
        let word = if colour { format!("\x1b[{code}m{word}\x1b[0m") } else { word.into() };
        let reason = reason.as_ref().map(|reason| format!("{reason}: ")).unwrap_or_default();
        let _ = writeln!(text, "{word}  {name:<12}  {reason}{message}");
    }
    text
}
