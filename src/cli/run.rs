//! The manager's flags, and its wiring to the controller.

use std::{path::PathBuf, process::ExitCode, time::Duration};

use clap::{ArgAction, Args, builder::PossibleValuesParser};
use tracing::{error, info};

use super::{Connection, go, logging::Logging};
use crate::{
    api::{self, config::Infrastructure},
    cluster::{observe, world::Settings},
    commands::Failure,
    controller::{self, Readiness},
    k8s::{Caller, Kube, Watch},
    manager::{self, election::Timings, tls},
    platform,
};

const METRICS_ADDRESS: &str = ":8443";

#[derive(Args)]
#[command(next_help_heading = "Manager, which runs when there is no command")]
pub struct Run {
    /// The platforms to serve, with commas [default: all]
    #[arg(long, value_name = "NAMES", value_delimiter = ',', ignore_case = true,
          value_parser = PossibleValuesParser::new(platform::ALL.iter().map(|platform| platform.name)))]
    platforms: Vec<String>,
    /// Set ControlPlaneInitialized on a Cluster that we created
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, value_parser = go::boolean,
          default_value = "false", default_missing_value = "true", action = ArgAction::Set)]
    mark_control_plane_initialized: bool,
    /// Check an existing InfraCluster against the cloud this often, and when anything changes; 0 for off
    #[arg(long, value_name = "DURATION", default_value = "0", value_parser = interval)]
    verify_interval: Duration,
    #[command(flatten)]
    serving: Serving,
    #[command(flatten)]
    election: Election,
    #[command(flatten)]
    logging: Logging,
}

#[derive(Args)]
#[command(next_help_heading = "Manager, probes and metrics")]
struct Serving {
    /// Where /healthz and /readyz listen; 0 for off
    #[arg(long, value_name = "ADDRESS", default_value = ":8081", value_parser = go::address)]
    health_probe_bind_address: String,
    /// Where /metrics listens; 0 for off
    #[arg(long, value_name = "ADDRESS", default_value = METRICS_ADDRESS, value_parser = go::address)]
    metrics_bind_address: String,
    /// Require TLS and authorization for /metrics; false serves plain HTTP to anyone
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, value_parser = go::boolean,
          default_value = "true", default_missing_value = "true", action = ArgAction::Set)]
    metrics_secure: bool,
    /// The folder with tls.crt and tls.key; self-signed while it has none
    #[arg(long, value_name = "DIR", default_value = "/tmp/k8s-metrics-server/serving-certs")]
    metrics_cert_dir: PathBuf,
    /// Override the oldest TLS version of the cluster's profile
    #[arg(long, value_name = "VERSION")]
    tls_min_version: Option<tls::Version>,
    /// Override the cipher suites of the cluster's profile: IANA names, with commas
    #[arg(long, value_name = "NAMES", value_delimiter = ',', value_parser = tls::cipher)]
    tls_cipher_suites: Vec<String>,
}

#[derive(Args)]
#[command(next_help_heading = "Manager, leader election")]
struct Election {
    /// Act only while holding the Lease
    #[arg(long = "leader-elect", value_name = "BOOL", num_args = 0..=1, require_equals = true,
          value_parser = go::boolean, default_value = "true", default_missing_value = "true", action = ArgAction::Set)]
    enabled: bool,
    /// The Lease's name
    #[arg(long = "leader-elect-resource-name", value_name = "NAME", value_parser = lease_name,
          default_value = "infracluster-leader-election-capo")]
    lease_name: String,
    /// How long standbys wait for a silent leader [default: 137s; 270s on a single node]
    #[arg(long = "leader-elect-lease-duration", value_name = "DURATION", value_parser = go::duration)]
    lease_duration: Option<Duration>,
    /// How long the leader goes on without a renewal [default: 107s; 240s on a single node]
    #[arg(long = "leader-elect-renew-deadline", value_name = "DURATION", value_parser = go::duration)]
    renew_deadline: Option<Duration>,
    /// The time between renewals [default: 26s; 60s on a single node]
    #[arg(long = "leader-elect-retry-period", value_name = "DURATION", value_parser = go::duration)]
    retry_period: Option<Duration>,
}

fn interval(text: &str) -> Result<Duration, String> {
    if matches!(text, "0" | "0s") { Ok(Duration::ZERO) } else { go::duration(text) }
}

fn lease_name(text: &str) -> Result<String, &'static str> {
    if api::is_name(text) { Ok(text.into()) } else { Err("expected lower-case letters, digits, - and .") }
}

impl Election {
    fn over(&self, defaults: Timings) -> Timings {
        Timings {
            lease: self.lease_duration.unwrap_or(defaults.lease),
            renew_deadline: self.renew_deadline.unwrap_or(defaults.renew_deadline),
            retry: self.retry_period.unwrap_or(defaults.retry),
        }
    }

    async fn timings(&self, kube: &Kube) -> Timings {
        let mut watch = Watch::start(kube, observe::infrastructure_query());
        let infrastructure = watch.next::<Infrastructure>().await.unwrap_or_default();
        let single = self.over(Timings::SINGLE_NODE);
        let is_single = infrastructure.status.control_plane_topology == "SingleReplica";
        // Flags that were checked against the usual defaults may not fit the single node's.
        if is_single && single.is_valid() { single } else { self.over(Timings::HIGHLY_AVAILABLE) }
    }
}

impl Run {
    pub fn validate(&self) -> Result<(), String> {
        let timings = self.election.over(Timings::HIGHLY_AVAILABLE);
        if timings.is_valid() || !self.election.enabled {
            return Ok(());
        }
        Err(format!(
            "--leader-elect-lease-duration ({:?}) must exceed --leader-elect-renew-deadline ({:?}), which must \
             exceed 1.2 times --leader-elect-retry-period ({:?})",
            timings.lease, timings.renew_deadline, timings.retry
        ))
    }

    fn settings(&self) -> Settings {
        let mut settings = Settings {
            mark_control_plane_initialized: self.mark_control_plane_initialized,
            verify_interval: Some(self.verify_interval).filter(|interval| !interval.is_zero()),
            ..Settings::from_env()
        };
        if !self.platforms.is_empty() {
            settings.platforms.retain(|platform| {
                self.platforms.iter().any(|name| name.eq_ignore_ascii_case(platform.name))
            });
        }
        settings
    }

    pub async fn run(self, connection: &Connection) -> Result<ExitCode, Failure> {
        let settings = self.settings();
        let kube = connection.connect_as(Caller::Manager).await?;
        self.logging.install(connection.verbosity);
        let on = |address: String| Some(address).filter(|address| !matches!(address.as_str(), "" | "0"));
        let metrics_address = Some(self.serving.metrics_bind_address).filter(|address| !address.is_empty());
        let overrides = tls::Overrides {
            min_version: self.serving.tls_min_version,
            ciphers: self.serving.tls_cipher_suites,
        };
        let options = manager::Options {
            probe_address: on(self.serving.health_probe_bind_address),
            metrics_address: on(metrics_address.unwrap_or_else(|| METRICS_ADDRESS.into())),
            metrics_tls: self.serving.metrics_secure.then_some((self.serving.metrics_cert_dir, overrides)),
            lease: self.election.enabled.then(|| manager::LeaseOptions {
                namespace: api::NAMESPACE,
                name: self.election.lease_name.clone(),
                timings: self.election.over(Timings::HIGHLY_AVAILABLE),
            }),
        };
        let work = |kube, health: std::sync::Arc<manager::Health>| {
            info!(version = env!("CARGO_PKG_VERSION"), "Starting the controller");
            controller::run(kube, settings, move |readiness| match readiness {
                Readiness::Denied => health.record_denial(),
                Readiness::Ready | Readiness::Failing => {
                    health.record_reconcile(readiness == Readiness::Ready);
                }
            })
        };
        match Box::pin(manager::run(kube.clone(), options, self.election.timings(&kube), work)).await {
            Ok(()) => Ok(ExitCode::SUCCESS),
            Err(error @ (manager::Error::Lost(_) | manager::Error::Forced)) => {
                error!("Exiting: {error}");
                Ok(ExitCode::FAILURE)
            }
            Err(error) => Err(error.into()),
        }
    }
}
