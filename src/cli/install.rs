//! `install`

use std::{
    io::{self, IsTerminal},
    process::ExitCode,
    time::Duration,
};

use clap::Args;
use tokio::time::timeout;

use super::{credentials::CredentialFlags, go, output, plugin, status::print_checklist};
use crate::{
    NAME,
    commands::{
        Failure,
        checklist::Report,
        install::{
            Component, Downgrade, Image, Installer, Target,
            sequence::{Console, Options, Outcome, Wait},
        },
        status,
    },
    k8s::{Kube, Reader},
    report::diagnostics::Diagnostics,
};

/// A log shows no progress line, so after this long it is told why nothing happens.
const SILENCE: Duration = Duration::from_secs(20);

fn examples() -> String {
    let program = plugin::program();
    format!(
        "\
Examples:
  {program} install --image registry.example.com/infracluster-controller:0.4.0 --wait 10m
  {program} install --image IMAGE --status-job -o yaml    For a GitOps tool"
    )
}

/// Install or upgrade the manager, with what this platform and release need
#[derive(Args)]
#[command(after_help = examples())]
#[expect(clippy::struct_excessive_bools, reason = "each is a flag")]
pub struct Install {
    /// The manager's image, of the same release as this command
    #[arg(long, value_name = "REF")]
    image: Image,
    /// Replace a newer release, or take the image of an older one
    #[arg(long)]
    allow_downgrade: bool,
    /// Run a second replica [default: as installed, or false]
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    standby: Option<bool>,
    /// Wait this long for TechPreview to arrive, and then until `status` is well but for workers that come and go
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

impl Install {
    pub async fn run(self, kube: &Kube) -> Result<ExitCode, Failure> {
        let downgrade = if self.allow_downgrade { Downgrade::Allow } else { Downgrade::Refuse };
        let target = Target::new(self.image.clone(), downgrade)?;
        if let Some(format) = self.output {
            let chosen =
                [(self.standby == Some(true), Component::Standby), (self.status_job, Component::StatusJob)];
            let components: Vec<_> =
                chosen.into_iter().filter_map(|(is_on, each)| is_on.then_some(each)).collect();
            output::objects(Installer::new(kube, &target).await?.objects(&components)?, format)?;
            return Ok(ExitCode::SUCCESS);
        }
        let Self { standby, wait, dry_run, skip_cloud, .. } = self;
        let options = Options { target, standby, wait, dry_run, skip_cloud };
        let check = async |request| {
            status::Options { credentials: self.credentials.own(), request }.report(Reader::Live(kube)).await
        };
        match Box::pin(options.install(kube, check, &self)).await? {
            Outcome::Refused(report) => {
                print_checklist(&report)?;
                let why = if report.trial {
                    "TechPreview is off"
                } else {
                    "the cluster does not have all that the manager needs"
                };
                Err(format!("Nothing was installed, because {why}.").into())
            }
            Outcome::Applied => {
                if !dry_run {
                    output::note(&format!("To follow the manager, run `{NAME} status --wait 10m`."));
                }
                Ok(ExitCode::SUCCESS)
            }
            Outcome::Awaited(report) => {
                output::print("\n")?;
                print_checklist(&report)?;
                Ok(if report.well { ExitCode::SUCCESS } else { ExitCode::FAILURE })
            }
        }
    }
}

impl Console for Install {
    async fn during(&self, wait: Wait, is_an_upgrade: bool, work: impl Future<Output = Report>) -> Report {
        let what = match wait {
            Wait::ForPrerequisites => "Checking what the manager needs",
            Wait::UntilWell => "Waiting until all is well",
        };
        let mut work = Box::pin(output::slowly(what, work));
        if let Ok(report) = timeout(SILENCE, &mut work).await {
            return report;
        }
        if !io::stderr().is_terminal() {
            let hour = if is_an_upgrade {
                ""
            } else {
                " Just after TechPreview is turned on, this can take an hour."
            };
            output::note(&format!("{what}.{hour}"));
        }
        work.await
    }

    fn teller(&self) -> fn(&str) {
        if self.dry_run { output::dry_result } else { output::result }
    }

    fn warn(&self, diagnostics: &Diagnostics) {
        output::warnings(diagnostics);
    }
}
