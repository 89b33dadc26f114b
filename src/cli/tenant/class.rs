//! `class`

use std::process::ExitCode;

use clap::{Args, Subcommand, ValueEnum};

use super::Delivery;
use crate::{
    cli::{Connection, plugin},
    commands::Failure,
    report::diagnostics::Diagnostics,
    tenant::{class::ClassRequest, designs::Design, names, parts::Setting},
};

fn examples() -> String {
    let program = plugin::program();
    format!(
        "\
Stock OpenShift cannot run a class: it has ClusterTopology off, and no kubeadm or Kamaji provider.

Examples:
  {program} class openstack-kamaji --discover --set data_store=default
  {program} class metal3 --control-plane kamaji -n tenants --create
  {program} class openstack-kamaji --update --set ssh_key=admin | oc replace -f -"
    )
}

/// Print, create or change a ClusterClass with its templates
#[derive(Args)]
#[command(after_help = examples())]
pub struct Class {
    #[command(subcommand)]
    choice: Choice,
}

#[derive(Subcommand)]
enum Choice {
    /// Workers on OpenStack, under a control plane that Kamaji hosts
    OpenstackKamaji {
        /// Take the defaults for the external network, flavor and root disk from this OpenShift cluster
        #[arg(long, conflicts_with = "offline")]
        discover: bool,
        #[command(flatten)]
        common: Common,
    },
    /// Bare-metal hosts, through Metal3
    Metal3 {
        /// What runs the control plane
        #[arg(long, value_name = "PROVIDER", default_value = "kubeadm")]
        control_plane: ControlPlane,
        #[command(flatten)]
        common: Common,
    },
}

#[derive(Clone, Copy, ValueEnum)]
enum ControlPlane {
    /// Hosts of its own
    Kubeadm,
    /// Pods of the management cluster
    Kamaji,
}

#[derive(Args)]
struct Common {
    /// The class's name [default: openstack-kamaji, metal3 or metal3-kamaji]
    #[arg(long, value_parser = names::name)]
    name: Option<String>,
    /// Give a variable this default; may be repeated
    #[arg(long, value_name = "NAME=VALUE")]
    set: Vec<Setting>,
    /// Whether Cluster API replaces the machines that do not start or stay unready [default: true]
    #[arg(long, value_name = "BOOL")]
    health_checks: Option<bool>,
    /// Print the class that exists with only what the flags name changed, for `oc replace -f -`. Nothing is written
    #[arg(long, conflicts_with_all = ["create", "offline"])]
    update: bool,
    /// Give a variable its built-in default again, or none; may be repeated
    #[arg(long, value_name = "NAME", requires = "update")]
    unset: Vec<String>,
    /// Do not look in the clouds for what the Clusters' new machines would need
    #[arg(long, requires = "update")]
    skip_cloud: bool,
    #[command(flatten)]
    delivery: Delivery,
}

impl Choice {
    fn design(&self) -> Design {
        match self {
            Self::OpenstackKamaji { .. } => Design::OpenStackKamaji,
            Self::Metal3 { control_plane: ControlPlane::Kubeadm, .. } => Design::Metal3,
            Self::Metal3 { control_plane: ControlPlane::Kamaji, .. } => Design::Metal3Kamaji,
        }
    }
}

impl Class {
    pub async fn run(self, connection: &Connection) -> Result<ExitCode, Failure> {
        let design = self.choice.design();
        let discovers = matches!(self.choice, Choice::OpenstackKamaji { discover: true, .. });
        let (Choice::OpenstackKamaji { common, .. } | Choice::Metal3 { common, .. }) = self.choice;
        let Common { name, set, health_checks, update, unset, skip_cloud, delivery } = common;
        let management = delivery.management(connection).await?;
        let mut diagnostics = Diagnostics::default();
        let request = ClassRequest {
            design,
            name,
            defaults: set,
            unset,
            discovers,
            health_checks,
            skips_cloud: skip_cloud,
        };
        if update {
            let update = request.propose_update(&management, &mut diagnostics).await?;
            return delivery.show_update(update, diagnostics);
        }
        let proposal = request.propose(&management, &mut diagnostics).await?;
        delivery.deliver(&management, proposal, diagnostics).await
    }
}
