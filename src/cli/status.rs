//! `status`: gathers what `checks` judges, and prints the checklist.

use std::{
    fmt::Write,
    io::{self, IsTerminal},
    process::ExitCode,
};

use clap::{Args, ValueEnum};
use serde_json::json;

use super::{Failure, output};
use crate::{
    controller::survey::Survey,
    k8s::{Kube, Reader},
    status::{
        checks::{self, Check, Level},
        examine,
    },
};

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
