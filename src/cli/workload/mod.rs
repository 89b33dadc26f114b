//! `class`, `cluster` and `addons`: the flags that they share, and printing or creating what they render.

mod addons;
mod class;
mod cluster;
mod find_class;

use std::{collections::HashSet, process::ExitCode};

use clap::Args;

use super::{Connection, Failure, output};
use crate::{
    class::{Installed, Pin},
    commands::{
        create::{advice, create},
        tenant::preflight::{Finding, Severity},
    },
    error::Error,
    k8s::{ConnectError, Kube},
    names,
    notes::Notes,
    rendered::Rendered,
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
    /// Write this version, for cluster-api, kubeadm, kamaji, openstack or metal3 [default: the stored one, or the newest]
    #[arg(long, value_name = "PROVIDER=VERSION", value_delimiter = ',')]
    api_version: Vec<Pin>,
    /// The format of the objects
    #[arg(short, long, value_name = "FORMAT", default_value = "yaml")]
    output: output::Format,
}

/// The management cluster, if there is one at hand.
struct Target {
    kube: Option<Kube>,
    namespace: Option<String>,
    installed: Installed,
}

impl Target {
    /// The management cluster, and the namespace of the objects in it.
    fn place(&self) -> Option<(&Kube, &str)> {
        self.kube.as_ref().zip(self.namespace.as_deref())
    }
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

    async fn target(&self, connection: &Connection) -> Result<Target, Failure> {
        let namespace = self.namespace.clone();
        let pins = self.api_version.clone();
        let mut named = HashSet::new();
        if let Some(Pin { provider, .. }) = pins.iter().find(|pin| !named.insert(pin.provider)) {
            output::note(&format!(
                "warning: --api-version names {provider} more than once, and only the last version counts."
            ));
        }
        let Some(kube) = self.connect(connection).await? else {
            return Ok(Target { kube: None, namespace, installed: Installed::offline(pins) });
        };
        let hint = if self.create { "" } else { " Add --offline to print without the cluster." };
        let installed = Installed::read(&kube, pins).await.map_err(|error| format!("{error}{hint}"))?;
        let namespace = namespace.or_else(|| Some(kube.default_namespace().into()));
        Ok(Target { kube: Some(kube), namespace, installed })
    }

    /// Prints the notes, and the findings as warnings. Some of those stop `--create`.
    fn judge(&self, findings: impl IntoIterator<Item = Finding>, mut notes: Notes) -> Result<(), Error> {
        let mut faults = Vec::new();
        for Finding { severity, message } in findings {
            match severity {
                Severity::Unwritable | Severity::Missing if self.create => faults.push(message),
                Severity::BadPairing if self.create && !self.allow_bad_pairing => {
                    faults.push(format!(
                        "{message} If your releases have mended this, add --allow-bad-pairing."
                    ));
                }
                _ => notes.warn(message),
            }
        }
        output::notes(&notes);
        Error::unless_none(faults)
    }

    async fn deliver(&self, target: &Target, objects: &[Rendered]) -> Result<ExitCode, Failure> {
        if self.create
            && let Some((kube, namespace)) = target.place()
        {
            create(kube, namespace, objects, advice, output::outcome).await?;
        } else {
            let objects = objects.iter().map(|object| object.json(target.namespace.as_deref()));
            output::objects(objects, self.output)?;
        }
        Ok(ExitCode::SUCCESS)
    }
}
