//! `class`: a new ClusterClass with its templates, or a change to one that exists.

mod discover;
mod edit;
mod effects;

use serde_json::Value;

use super::{Management, Proposal, cluster::Class, update::Update};
use crate::{
    commands::Failure,
    k8s::{ConnectError, Query, Reader},
    report::diagnostics::Diagnostics,
    tenant::{api::providers::CLUSTER_CLASS, designs::Design, parts::Setting},
};

/// What the flags say.
pub struct ClassRequest {
    pub design: Design,
    pub name: Option<String>,
    pub defaults: Vec<Setting>,
    /// The variables that get their built-in default again, or none.
    pub unset: Vec<String>,
    /// Takes further defaults from the OpenShift cluster at hand.
    pub discovers: bool,
    pub health_checks: Option<bool>,
    pub skips_cloud: bool,
}

impl ClassRequest {
    pub async fn propose(
        mut self,
        management: &Management,
        diagnostics: &mut Diagnostics,
    ) -> Result<Proposal, Failure> {
        self.discover(management, diagnostics).await?;
        let mut class = self.design.builder(&management.installed)?;
        class.set_defaults(&self.defaults, diagnostics)?;
        class.health_check = class.health_check.filter(|_| self.health_checks != Some(false));
        let objects = class.render(self.name(), &management.installed)?;
        // It only serves a warning, so a class that cannot be read counts as none.
        if let Ok((_, Some(existing))) = self.existing(management).await
            && let Ok(existing) = Class::new(self.name(), None, &existing.to_string())
        {
            for variable in class.lost_defaults(&existing.variables) {
                diagnostics.warn(format!(
                    "The class in the cluster has another default for {variable}. To change only what your flags \
                     name, add --update."
                ));
            }
        }
        Ok(Proposal::checked(objects, &[], &management.installed))
    }

    /// Whatever the flags leave out stays as the class has it.
    pub async fn propose_update(
        mut self,
        management: &Management,
        diagnostics: &mut Diagnostics,
    ) -> Result<Update, Failure> {
        let (query, existing) = self.existing(management).await?;
        let existing = existing.ok_or_else(|| {
            format!("{query} does not exist. Check --namespace and --name, or use --create.")
        })?;
        let before = Class::new(self.name(), None, &existing.to_string())?;
        self.design =
            before.design().ok_or_else(|| format!("{query} was not made by `class`. Use `oc edit`."))?;
        self.discover(management, diagnostics).await?;
        let changed = self.edit(&existing, &before, &management.installed, diagnostics)?;
        let after = Class::new(&before.name, None, &changed.to_string())?;
        let effects =
            effects::on_clusters(management, &before, &after, self.skips_cloud, diagnostics).await?;
        let mut update = Update { effects, ..Update::new(&query, &existing, changed, true) };
        update.add_unknown_effects(&after.spec, self.health_checks);
        if update.effects.is_empty() {
            update.effects.push("No Cluster's machines would be replaced.".into());
        }
        Ok(update)
    }

    fn name(&self) -> &str {
        self.name.as_deref().unwrap_or(self.design.name())
    }

    async fn existing(&self, management: &Management) -> Result<(Query, Option<Value>), Failure> {
        let (kube, namespace) = management.place().ok_or(ConnectError::NoCluster)?;
        let query = Query::named(management.installed.kind(&CLUSTER_CLASS), self.name()).within(namespace);
        let existing = Reader::Live(kube).get(&query).await?;
        Ok((query, existing))
    }

    async fn discover(
        &mut self,
        management: &Management,
        diagnostics: &mut Diagnostics,
    ) -> Result<(), Failure> {
        if let Some(wanted) = self.design.discoverable().filter(|_| self.discovers) {
            let kube = management.kube.as_ref().ok_or(ConnectError::NoCluster)?;
            let found = Box::pin(discover::defaults(wanted, kube, &self.defaults, diagnostics)).await?;
            self.defaults.extend(found);
        }
        Ok(())
    }
}
