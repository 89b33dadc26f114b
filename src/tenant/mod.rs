//! `class`, `cluster` and `addons`: tenant clusters, made from a management cluster.
//!
//! Each proposes objects, and `preflight` judges those against the CRDs.

pub mod addons;
mod api;
mod change;
pub mod class;
pub mod cluster;
pub mod designs;
pub mod names;
pub mod parts;
pub mod preflight;
mod refusals;
mod rules;
pub mod update;

use crate::{
    commands::{create::create, writes::Outcome},
    k8s::{self, Kube, Query},
    object::rendered::Rendered,
    report::{diagnostics::Diagnostics, error::Error},
    tenant::parts::{Installed, Pin},
};
use preflight::{Finding, Severity};

/// The management cluster, if there is one at hand.
pub struct Management {
    pub kube: Option<Kube>,
    pub namespace: Option<String>,
    pub installed: Installed,
}

impl Management {
    pub async fn read(
        kube: Option<Kube>,
        namespace: Option<String>,
        pins: Vec<Pin>,
    ) -> Result<Self, k8s::Error> {
        let Some(kube) = kube else {
            return Ok(Self { kube: None, namespace, installed: Installed::offline(pins) });
        };
        let installed = Installed::read(&kube, pins).await?;
        let namespace = namespace.or_else(|| Some(kube.default_namespace().into()));
        Ok(Self { kube: Some(kube), namespace, installed })
    }

    /// The management cluster, and the namespace of the objects in it.
    pub fn place(&self) -> Option<(&Kube, &str)> {
        self.kube.as_ref().zip(self.namespace.as_deref())
    }
}

/// Objects to print or create, and what speaks against them.
pub struct Proposal {
    pub objects: Vec<Rendered>,
    pub findings: Vec<Finding>,
}

impl Proposal {
    /// `templates` are the kinds of those in the class, if it is not among the `objects`.
    pub fn checked(objects: Vec<Rendered>, templates: &[&str], installed: &Installed) -> Self {
        let findings = preflight::check(&objects, templates, installed).into_iter().collect();
        Self { objects, findings }
    }
}

/// Creates those that are missing, and calls `done` after each object.
pub async fn create_missing(
    kube: &Kube,
    namespace: &str,
    objects: &[Rendered],
    done: impl FnMut(&Query, Outcome),
) -> Result<(), Error> {
    create(kube, namespace, objects, &rules::RULES, done).await
}

#[derive(Clone, Copy)]
pub enum Intent {
    Print,
    Create { allows_bad_pairing: bool },
}

impl Intent {
    /// Fails with the findings that stop it. The others become warnings.
    pub fn judge(self, findings: Vec<Finding>, diagnostics: &mut Diagnostics) -> Result<(), Error> {
        let mut faults = Vec::new();
        for Finding { severity, message } in findings {
            match (severity, self) {
                (Severity::Unwritable | Severity::Missing, Self::Create { .. }) => faults.push(message),
                (Severity::BadPairing, Self::Create { allows_bad_pairing: false }) => {
                    faults.push(format!(
                        "{message} If your releases have mended this, add --allow-bad-pairing."
                    ));
                }
                _ => diagnostics.warn(message),
            }
        }
        Error::unless_none(faults)
    }
}
