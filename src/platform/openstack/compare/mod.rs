//! Judges an OpenStackCluster by what CAPO would make of it.
//!
//! `resolve` asks Neutron what the spec's references match, and `judge` decides without any I/O.

mod judge;
mod resolve;

use std::collections::BTreeMap;

use serde_json::Value;

use super::{
    choose::Undecided,
    discover::{Discovery, Layout},
    hints::Hints,
    looks::{self, Basis, Question},
    neutron::Neutron,
    servers::Server,
    service::Get,
    spec,
};
use crate::{
    api::{openstack::Version, release::Release},
    platform::Comparison,
    report::{
        diagnostics::Diagnostics,
        problem::{Problem, Reason},
    },
};
use resolve::{Resolved, Resolver};

pub struct Inspection<'a, S> {
    pub neutron: Neutron<'a, S>,
    /// Or why the cluster names none.
    pub servers: &'a Result<Vec<Server>, Problem>,
    pub hints: &'a Hints,
    pub spec: &'a Value,
    pub version: Version,
    pub release: Option<Release>,
}

/// One look at the cloud.
#[derive(PartialEq)]
pub struct Inspected {
    /// Where the control plane is.
    layout: Result<Layout, Undecided>,
    resolved: Resolved,
}

impl<S: Get> Question for Inspection<'_, S> {
    const ASKS: &'static str = "Neutron";
    type Output = Inspected;

    async fn ask(&self, diagnostics: &mut Diagnostics) -> Result<(Inspected, Basis), Problem> {
        let located = match self.servers {
            Ok(servers) => {
                Discovery { neutron: self.neutron, servers, hints: self.hints }.locate(diagnostics).await
            }
            Err(problem) => Err(problem.clone().into()),
        };
        let (layout, basis) = match located {
            Ok((layout, basis)) => (Ok(layout), basis),
            Err(undecided) if leaves_it_open(undecided.problem.reason) => (Err(undecided), Basis::Absence),
            Err(undecided) => return Err(undecided.problem),
        };
        let resolver = Resolver { neutron: self.neutron.service, layout: layout.as_ref().ok() };
        let answers =
            Inspected { resolved: resolver.resolve(self.spec, self.version, self.release).await?, layout };
        // Whatever it rests on, "wrong" leads to a deletion, and so always takes a second look.
        let is_sure = answers.resolved.basis == Basis::Presence
            && judge::wrong_fields(&answers, self.version, &BTreeMap::new()).is_empty();
        Ok((answers, if is_sure { basis } else { Basis::Absence }))
    }
}

impl<S: Get> Inspection<'_, S> {
    pub async fn compare(
        &self,
        names: spec::Names<'_>,
        diagnostics: &mut Diagnostics,
    ) -> Result<Comparison, Problem> {
        let answers = looks::confirmed(self, diagnostics).await?;
        let open = answers.layout.as_ref().err().map(|undecided| undecided.problem.clone());
        // These credentials may be for another project or region, where no reference would match.
        if let Some(problem) =
            open.clone().filter(|problem| !problem.reason.is_settled_by_an_existing_object())
        {
            return Err(problem);
        }
        let mut labels = BTreeMap::new();
        if !judge::wrong_fields(&answers, self.version, &labels).is_empty() {
            let resolver = Resolver { neutron: self.neutron.service, layout: answers.layout.as_ref().ok() };
            labels = resolver.labels(&answers.resolved).await;
        }
        let wrong = judge::wrong_fields(&answers, self.version, &labels);
        let layout = answers.layout.map_err(|undecided| undecided.problem);
        let desired =
            layout.and_then(|layout| spec::render(self.version, names, self.hints, layout, diagnostics));
        Ok(Comparison { wrong, open, desired, obstacle: None, names: labels })
    }
}

/// Whether discovery got its replies, and they did not decide.
fn leaves_it_open(reason: Reason) -> bool {
    reason.is_settled_by_an_existing_object()
        || matches!(reason, Reason::ServerPortsNotFound | Reason::SubnetUnreadable)
}
