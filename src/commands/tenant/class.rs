//! `class`: a ClusterClass with its templates.

use super::{Management, Proposal, discover};
use crate::{
    api::{
        class::{ClusterClass, Variable},
        providers::CLUSTER_CLASS,
    },
    class::Setting,
    commands::Failure,
    diagnostics::Diagnostics,
    k8s::{ConnectError, Query, Reader},
    platform::classes::Design,
};

/// What the flags say.
pub struct ClassRequest {
    pub design: Design,
    pub name: Option<String>,
    pub defaults: Vec<Setting>,
    /// Takes further defaults from the OpenShift cluster at hand.
    pub discovers: bool,
    pub health_checks: bool,
}

impl ClassRequest {
    pub async fn propose(
        self,
        management: &Management,
        diagnostics: &mut Diagnostics,
    ) -> Result<Proposal, Failure> {
        let (design, mut set) = (self.design, self.defaults);
        if let Some(wanted) = design.discoverable().filter(|_| self.discovers) {
            let kube = management.kube.as_ref().ok_or(ConnectError::NoCluster)?;
            set.extend(Box::pin(discover::defaults(wanted, kube, &set, diagnostics)).await?);
        }
        let mut class = design.builder(&management.installed)?;
        class.set_defaults(&set, diagnostics)?;
        class.health_check = class.health_check.filter(|_| self.health_checks);
        let name = self.name.as_deref().unwrap_or(design.name());
        let objects = class.render(name, &management.installed)?;
        let existing = existing_variables(management, name).await;
        let is_named = |variable: &str| set.iter().any(|setting| setting.path == variable);
        for variable in class.lost_defaults(&existing).filter(|variable| !is_named(variable)) {
            diagnostics.warn(format!(
                "The class in the cluster has another default for {variable}. To keep that, add --set {variable}=VALUE."
            ));
        }
        Ok(Proposal::checked(objects, &[], &management.installed))
    }
}

/// None if the class cannot be read, since they only serve a warning.
async fn existing_variables(management: &Management, name: &str) -> Vec<Variable> {
    let Some((kube, namespace)) = management.place() else {
        return Vec::new();
    };
    let query = Query::named(management.installed.kind(&CLUSTER_CLASS), name).within(namespace);
    let class = Reader::Live(kube).get::<ClusterClass>(&query).await;
    class.ok().flatten().unwrap_or_default().spec.variables
}
