//! OpenShift 4.15's CAPO deletes the server named like its bastion, with its floating IPs, on every reconcile
//! of an OpenStackCluster that has no bastion.

use serde::Deserialize;

use super::{
    looks::{self, Basis, Question},
    service::{self, Get, ListError},
};
use crate::{
    report::{
        diagnostics::Diagnostics,
        problem::{Problem, Reason},
    },
    text::shell,
};

#[derive(PartialEq, Deserialize)]
struct Server {
    id: String,
}

struct Search<'a, S> {
    nova: &'a S,
    name: &'a str,
}

pub async fn check(nova: &impl Get, cluster: &str, diagnostics: &mut Diagnostics) -> Result<(), Problem> {
    let name = format!("{cluster}-bastion");
    let Some(server) = looks::confirmed(&Search { nova, name: &name }, diagnostics).await? else {
        diagnostics.evidence(format!("no server is named {name}, which this release's CAPO would delete"));
        return Ok(());
    };
    Err(Reason::ServerWouldBeDeleted.because(format!(
        "This release's CAPO deletes the server {name} and its floating IPs once it has an OpenStackCluster that \
         works. Rename that server first: `openstack server set --name {} {}`.",
        shell::quote(&format!("{cluster}-jump-host")),
        shell::quote(&server.id)
    )))
}

impl<S: Get> Question for Search<'_, S> {
    const ASKS: &'static str = "Nova";
    type Output = Option<Server>;

    /// Nova takes the name as a regular expression, and whatever matches CAPO's is at risk.
    async fn ask(&self, _: &mut Diagnostics) -> Result<(Option<Server>, Basis), Problem> {
        let query = form_urlencoded::Serializer::new(String::new())
            .append_pair("name", &format!("^{}$", self.name))
            .finish();
        let found: Vec<Server> =
            match service::list(self.nova, "servers", &[format!("servers?{query}")]).await {
                Ok(found) => found,
                Err(ListError::Refused(reply)) => return Err(reply.unexpected()),
                Err(ListError::Failed(problem)) => return Err(problem),
            };
        let basis = if found.is_empty() { Basis::Absence } else { Basis::Presence };
        Ok((found.into_iter().next(), basis))
    }
}
