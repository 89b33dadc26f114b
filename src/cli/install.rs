//! `install`

use std::{
    io::{self, IsTerminal},
    process::ExitCode,
    time::Duration,
};

use clap::Args;
use tokio::time::{Instant, timeout};

use super::{credentials::CredentialFlags, go, output, status::checklist};
use crate::{
    NAME,
    commands::{
        Failure,
        install::{Component, Installer},
        status::{Options, Report, Scope},
    },
    diagnostics::Diagnostics,
    k8s::{Kube, Reader},
};

/// A log shows no progress line, so after this long it is told why nothing happens.
const SILENCE: Duration = Duration::from_secs(20);

const EXAMPLES: &str = "\
Examples:
  infracluster-controller install --image registry.example.com/infracluster-controller:0.3.0 --wait 10m
  infracluster-controller install --image IMAGE --status-job -o yaml    For a GitOps tool";

/// Install or upgrade the manager, with what this platform and release need
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Install {
    /// The manager's image, of the same release as this command
    #[arg(long, value_name = "REF", value_parser = image)]
    image: String,
    /// Run a second replica [default: as installed, or false]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    standby: Option<bool>,
    /// Wait this long for TechPreview to arrive, and then until `status` is well
    #[arg(long, value_name = "DURATION", value_parser = go::duration, conflicts_with_all = ["output", "dry_run"])]
    wait: Option<Duration>,
    /// Show what would change, and change nothing
    #[arg(long, conflicts_with = "output")]
    dry_run: bool,
    /// Print the objects in this format, and check and apply nothing
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<output::Format>,
    /// With -o, add a Job that fails a GitOps sync unless `status` is well
    #[arg(long, requires = "output")]
    status_job: bool,
    /// Read no credentials and ask no cloud
    #[arg(long, conflicts_with_all = ["clouds_yaml", "os_cloud"])]
    skip_cloud: bool,
    #[command(flatten)]
    credentials: CredentialFlags,
}

fn image(text: &str) -> Result<String, &'static str> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "._-/:@[]".contains(c);
    let is_a_reference = !text.is_empty() && !text.contains("://") && text.chars().all(is_allowed);
    is_a_reference.then(|| text.into()).ok_or("write it as REGISTRY/NAME:TAG or REGISTRY/NAME@DIGEST")
}

impl Install {
    pub async fn run(self, kube: &Kube) -> Result<ExitCode, Failure> {
        if let Some(format) = self.output {
            let chosen =
                [(self.standby == Some(true), Component::Standby), (self.status_job, Component::StatusJob)];
            let components: Vec<_> =
                chosen.into_iter().filter_map(|(is_on, each)| is_on.then_some(each)).collect();
            output::objects(Installer::new(kube, &self.image).await?.objects(&components)?, format)?;
            return Ok(ExitCode::SUCCESS);
        }
        let deadline = self.wait.map(|patience| Instant::now() + patience);
        let report = self.look(kube, Scope::Prerequisites, deadline, "Checking what the manager needs").await;
        if report.trial || !report.well {
            output::print(&checklist(&report))?;
            let why = if report.trial {
                "TechPreview is off"
            } else {
                "the cluster does not have all that the manager needs"
            };
            return Err(format!("Nothing was installed, because {why}.").into());
        }

        let (kube, tell): (_, fn(&str)) =
            if self.dry_run { (kube.dry_run(), output::dry_result) } else { (kube.clone(), output::result) };
        let mut diagnostics = Diagnostics::default();
        Installer::new(&kube, &self.image).await?.apply(self.standby, tell, &mut diagnostics).await?;
        output::warnings(&diagnostics);
        if deadline.is_none() {
            if !self.dry_run {
                output::note(&format!("To follow the manager, run `{NAME} status --wait 10m`."));
            }
            return Ok(ExitCode::SUCCESS);
        }
        let report = self.look(&kube, Scope::All, deadline, "Waiting until all is well").await;
        output::print(&format!("\n{}", checklist(&report)))?;
        Ok(if report.well { ExitCode::SUCCESS } else { ExitCode::FAILURE })
    }

    async fn look(&self, kube: &Kube, scope: Scope, deadline: Option<Instant>, what: &str) -> Report {
        let wait = deadline.map(|deadline| deadline - Instant::now());
        let options =
            Options { credentials: self.credentials.own(), skip_cloud: self.skip_cloud, wait, scope };
        let mut report = Box::pin(output::slowly(what, options.report(Reader::Live(kube))));
        if let Ok(report) = timeout(SILENCE, &mut report).await {
            return report;
        }
        if !io::stderr().is_terminal() {
            output::note(&format!("{what}. Just after TechPreview is turned on, this can take an hour."));
        }
        report.await
    }
}
