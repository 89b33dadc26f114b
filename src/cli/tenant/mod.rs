//! `class`, `cluster` and `addons`: the flags that they share, and printing or creating what they render.

mod addons;
mod class;
mod cluster;

use std::{collections::HashSet, process::ExitCode};

use clap::Args;

use super::{Connection, output};
use crate::{
    commands::Failure,
    k8s::{ConnectError, Kube},
    report::{diagnostics::Diagnostics, error::Error},
    tenant::{
        Intent, Management, Proposal, create_missing, names, parts::Pin, preflight::Finding, update::Update,
    },
};
pub use addons::Addons;
pub use class::Class;
pub use cluster::Cluster;

#[derive(Args)]
#[command(next_help_heading = "Where the objects go")]
struct Delivery {
    /// The namespace of the objects [default: the kubeconfig context's]
    #[arg(short, long, value_parser = names::namespace)]
    namespace: Option<String>,
    /// Check the cluster, then create what is missing. Nothing that exists is changed
    #[arg(long, conflicts_with_all = ["offline", "output"])]
    create: bool,
    /// Create even though the providers' versions are known not to work together
    #[arg(long, requires = "create")]
    allow_bad_pairing: bool,
    /// Ask no cluster, even if there is a kubeconfig
    #[arg(long)]
    offline: bool,
    /// Write this version, for cluster-api, kubeadm, kamaji, openstack or metal3 [default: the stored one, or the newest that works]
    #[arg(long, value_name = "PROVIDER=VERSION", value_delimiter = ',')]
    api_version: Vec<Pin>,
    /// The format of the objects
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: output::Format,
}

impl Delivery {
    /// `None` with `--offline`, or where there is no cluster and printing needs none.
    async fn connect(&self, connection: &Connection) -> Result<Option<Kube>, ConnectError> {
        if self.offline {
            return Ok(None);
        }
        match connection.connect().await {
            Err(ConnectError::NoCluster) if !self.create => Ok(None),
            connected => connected.map(Some),
        }
    }

    async fn management(&self, connection: &Connection) -> Result<Management, Failure> {
        let namespace = self.namespace.clone();
        let pins = self.api_version.clone();
        let mut named = HashSet::new();
        if let Some(Pin { provider, .. }) = pins.iter().find(|pin| !named.insert(pin.provider)) {
            output::note(&format!(
                "warning: --api-version names {provider} more than once, and only the last version counts."
            ));
        }
        let kube = self.connect(connection).await?;
        let hint = if self.create { "" } else { " Add --offline to print without the cluster." };
        Ok(Management::read(kube, namespace, pins).await.map_err(|error| format!("{error}{hint}"))?)
    }

    fn show_update(&self, update: Update, diagnostics: Diagnostics) -> Result<ExitCode, Failure> {
        judge(Intent::Print, update.findings, diagnostics)?;
        update.changes.iter().for_each(|change| output::note(&change.to_string()));
        update.effects.iter().for_each(|effect| output::note(effect));
        output::note(if update.changes.is_empty() {
            "Nothing would change."
        } else {
            "This command writes nothing itself. Its output is for `oc replace -f -`."
        });
        output::objects([update.object], self.output)?;
        Ok(ExitCode::SUCCESS)
    }

    async fn deliver(
        &self,
        management: &Management,
        proposal: Proposal,
        diagnostics: Diagnostics,
    ) -> Result<ExitCode, Failure> {
        let Proposal { objects, findings } = proposal;
        let intent = if self.create {
            Intent::Create { allows_bad_pairing: self.allow_bad_pairing }
        } else {
            Intent::Print
        };
        judge(intent, findings, diagnostics)?;
        if self.create
            && let Some((kube, namespace)) = management.place()
        {
            create_missing(kube, namespace, &objects, |query, outcome| {
                output::result(&format!("{query} {outcome}"));
            })
            .await?;
        } else {
            let objects = objects.iter().map(|object| object.json(management.namespace.as_deref()));
            output::objects(objects, self.output)?;
        }
        Ok(ExitCode::SUCCESS)
    }
}

/// Prints the diagnostics, and as warnings the findings that do not stop `intent`.
fn judge(intent: Intent, findings: Vec<Finding>, mut diagnostics: Diagnostics) -> Result<(), Error> {
    let judged = intent.judge(findings, &mut diagnostics);
    output::diagnostics(&diagnostics);
    judged
}
