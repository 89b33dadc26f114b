//! `addons`: a ClusterResourceSet and its sources.

pub mod apply;
mod contents;
mod packing;
mod prepare;
mod stored;

use serde_json::json;

use crate::{
    api::{cluster::Version, core::SECRET},
    commands::{Failure, manifests::Manifest},
    object::rendered::Rendered,
    report::{diagnostics::Diagnostics, error::Error},
    tenant::{Management, Proposal, api::providers::RESOURCE_SET, names::Labels, parts::Installed},
};
use packing::{PackedSource, Packer, SOURCE_LIMIT};
use prepare::Preparation;
use stored::{Revisions, StoredSet};

#[derive(Clone, Copy, PartialEq, clap::ValueEnum, serde::Serialize)]
#[value(rename_all = "PascalCase")]
pub enum Strategy {
    /// A running cluster never gets a change
    ApplyOnce,
    /// A changed manifest reaches the running clusters
    Reconcile,
}

pub struct Addons {
    pub name: String,
    pub selector: Labels,
    /// `None` is that of the set which exists, since it cannot be changed.
    pub strategy: Option<Strategy>,
    /// For the objects that name none.
    pub default_namespace: Option<String>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Mode {
    Print,
    Create,
    Apply,
}

pub struct ProposedSet {
    pub proposal: Proposal,
    pub existing: Option<StoredSet>,
}

impl ProposedSet {
    pub fn holds_a_secret(&self) -> bool {
        self.proposal.objects.iter().any(|object| object.kind == SECRET)
    }
}

impl Addons {
    pub async fn propose(
        &self,
        manifests: Vec<Manifest>,
        mode: Mode,
        management: &Management,
        diagnostics: &mut Diagnostics,
    ) -> Result<ProposedSet, Failure> {
        let existing = match StoredSet::read(management, &self.name).await {
            Err(error) if mode == Mode::Print => {
                diagnostics.warn(format!("{error} So the set is printed as a new one."));
                None
            }
            read => read?,
        };
        let objects = self.render(manifests, existing.as_ref(), &management.installed, diagnostics)?;
        if mode != Mode::Apply
            && let Some(warning) = self.withholds_changes(existing.as_ref())
        {
            diagnostics.warn(warning);
        }
        Ok(ProposedSet { proposal: Proposal::checked(objects, &[], &management.installed), existing })
    }

    /// The set comes last: Cluster API skips a missing source and may still report success.
    fn render(
        &self,
        manifests: Vec<Manifest>,
        existing: Option<&StoredSet>,
        installed: &Installed,
        diagnostics: &mut Diagnostics,
    ) -> Result<Vec<Rendered>, Error> {
        let strategy = self.strategy.or(existing.map(StoredSet::strategy)).unwrap_or(Strategy::Reconcile);
        let mut sources = self.pack(manifests, strategy, diagnostics)?;
        let revisions = match existing {
            Some(existing) if strategy == Strategy::Reconcile => existing.stamp(&mut sources),
            _ => Revisions::default(),
        };
        let mut objects: Vec<_> = sources.into_iter().map(|source| source.render(&self.name)).collect();
        let resources: Vec<_> =
            objects.iter().map(|o| json!({"kind": o.kind.name, "name": o.name})).collect();
        let kind = installed.kind(&RESOURCE_SET);
        let (Version::V1Beta1 | Version::V1Beta2) = kind.version.parse()?;
        let content = json!({"spec": {
            "clusterSelector": {"matchLabels": self.selector},
            "strategy": strategy,
            "resources": resources,
        }});
        objects.push(Rendered {
            annotations: revisions.annotations(),
            ..Rendered::new(kind, &self.name, content)
        });
        Ok(objects)
    }

    fn pack(
        &self,
        manifests: Vec<Manifest>,
        strategy: Strategy,
        diagnostics: &mut Diagnostics,
    ) -> Result<Vec<PackedSource>, Error> {
        let default_namespace = self.default_namespace.as_deref();
        // Packing is slow, so an object that is too large is refused before it begins.
        for manifest in manifests.iter().filter(|manifest| manifest.json.len() > SOURCE_LIMIT) {
            if let Some(object) = Preparation::new(&[], default_namespace).prepare(manifest) {
                packing::compact(manifest, &object)?;
            }
        }
        let mut preparation = Preparation::new(&manifests, default_namespace);
        let mut packer = Packer::new(&self.name, strategy);
        for manifest in manifests {
            if let Some(object) = preparation.prepare(&manifest) {
                packer.add(&manifest, &object, diagnostics)?;
            }
        }
        preparation.report(diagnostics);
        if packer.sources.is_empty() {
            return Err(Error::new(
                "Every manifest is a hook that no install runs, so the set would be empty.",
            ));
        }
        Ok(packer.sources)
    }

    /// Why a change would reach no running cluster, unless the user has asked for that.
    fn withholds_changes(&self, existing: Option<&StoredSet>) -> Option<String> {
        let set = existing.filter(|set| self.strategy.is_none() && set.strategy() == Strategy::ApplyOnce)?;
        Some(format!(
            "{} has the strategy ApplyOnce, so no running cluster gets a change. {} To keep that strategy, \
             add --strategy ApplyOnce.",
            set.query,
            set.how_to_replace()
        ))
    }
}
