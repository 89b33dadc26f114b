//! `addons`

use std::{
    io::{self, IsTerminal},
    path::PathBuf,
    process::ExitCode,
};

use clap::Args;

use super::Delivery;
use crate::{
    cli::{Connection, output, plugin},
    commands::{Failure, manifests},
    report::diagnostics::Diagnostics,
    tenant::{
        Intent,
        addons::{self, Mode, ProposedSet, apply::Change},
        names,
    },
};

fn examples() -> String {
    let program = plugin::program();
    format!(
        "\
Examples:
  {program} addons --name calico --selector cni=calico calico.yaml --apply
  helm template cilium ./cilium | {program} addons --name cilium --selector cni=cilium - --apply"
    )
}

/// Print, create or change a ClusterResourceSet, which installs manifests into tenant clusters
#[derive(Args)]
#[command(after_help = examples())]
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
    /// What happens when a source changes. It cannot be changed later [default: the existing set's, or Reconcile]
    #[arg(long, ignore_case = true)]
    strategy: Option<addons::Strategy>,
    /// The namespace of the manifests that name none, in the clusters that get them [default: default]
    #[arg(long, value_name = "NAME", value_parser = names::namespace)]
    default_namespace: Option<String>,
    /// Create the set, or bring the one that exists to these files. It names what changes, and shows no value
    #[arg(long, conflicts_with_all = ["create", "offline", "output"])]
    apply: bool,
    /// Show what --apply would change, and change nothing
    #[arg(long, requires = "apply")]
    dry_run: bool,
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
        let mode = match (self.apply, self.delivery.create) {
            (true, _) => Mode::Apply,
            (_, true) => Mode::Create,
            _ => Mode::Print,
        };
        let proposed = set.propose(all, mode, &management, &mut diagnostics).await?;
        if mode == Mode::Print && io::stdout().is_terminal() && proposed.holds_a_secret() {
            return Err("The set holds a Secret, which is not printed to a terminal. Add --apply.".into());
        }
        let ProposedSet { proposal, existing } = proposed;
        if mode != Mode::Apply {
            return self.delivery.deliver(&management, proposal, diagnostics).await;
        }
        super::judge(Intent::Create { allows_bad_pairing: false }, proposal.findings, diagnostics)?;
        let mut change = Change::plan(&set, &proposal.objects, existing.as_ref(), &management).await?;
        let show = if self.dry_run { output::dry_result } else { output::result };
        change.manifests.iter().for_each(|line| output::result(line));
        change.make(self.dry_run, |query, outcome| show(&format!("{query} {outcome}"))).await?;
        output::result(&change.reach);
        Ok(ExitCode::SUCCESS)
    }
}
