//! `addons`

use std::{path::PathBuf, process::ExitCode};

use clap::Args;

use super::Delivery;
use crate::{
    cli::Connection,
    commands::{
        Failure, manifests,
        tenant::{Proposal, addons},
    },
    diagnostics::Diagnostics,
    names,
};

const EXAMPLES: &str = "\
Examples:
  infracluster-controller addons --name calico --selector cni=calico calico.yaml --create
  helm template cilium ./cilium | infracluster-controller addons --name cilium --selector cni=cilium -";

/// Print or create a ClusterResourceSet that installs manifests into clusters as they come up
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Addons {
    /// Manifests in YAML or JSON, applied in this order; - is standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// The set's name. Its sources are NAME-1, NAME-2 and so on
    #[arg(long, value_parser = names::name)]
    name: String,
    /// The labels that a Cluster in the same namespace must have; may be repeated
    #[arg(long, required = true, value_name = "KEY=VALUE", value_delimiter = ',', value_parser = names::label)]
    selector: Vec<(String, String)>,
    /// What happens when a source changes. It cannot be changed later
    #[arg(long, default_value = "ApplyOnce", ignore_case = true)]
    strategy: addons::Strategy,
    /// The namespace of the manifests that name none, in the clusters that get them [default: default]
    #[arg(long, value_name = "NAME", value_parser = names::namespace)]
    default_namespace: Option<String>,
    #[command(flatten)]
    delivery: Delivery,
}

impl Addons {
    pub async fn run(self, connection: &Connection) -> Result<ExitCode, Failure> {
        let all = manifests::load(&self.files)?;
        let set = addons::Addons {
            name: self.name,
            selector: names::labels(self.selector)?,
            strategy: self.strategy,
            default_namespace: self.default_namespace,
        };
        let management = self.delivery.management(connection).await?;
        let mut diagnostics = Diagnostics::default();
        let objects = set.render(all, &management.installed, &mut diagnostics)?;
        self.delivery
            .deliver(&management, Proposal::checked(objects, &[], &management.installed), diagnostics)
            .await
    }
}
