//! The two errands to the cloud, each with one login: work a spec out, and judge one that exists.

use std::time::Duration;

use serde_json::Value;

use super::{
    bastion,
    compare::Inspection,
    connection::Connection,
    discover::Discovery,
    hints::Hints,
    identity::IdentityRef,
    keystone::Session,
    looks,
    neutron::{NEUTRON, Neutron},
    servers::{self, Server},
    service::{NOVA, Service},
    spec::{self, Names},
};
use crate::{
    api::openstack::Version,
    diagnostics::Diagnostics,
    platform::{Comparison, Inputs},
    problem::{Problem, Reason},
};

/// Each call has its own deadline. This one bounds a cloud that is slow on every page.
const DEADLINE: Duration = Duration::from_mins(2);

pub async fn plan(inputs: &Inputs, version: &str, diagnostics: &mut Diagnostics) -> Result<Value, Problem> {
    let task = Task::new(inputs, version, diagnostics)?;
    let servers = servers::find(inputs, diagnostics)?;
    within_deadline(async {
        let mut logins = Logins::default();
        loop {
            let session = task.connection.log_in().await?;
            let service = task.neutron(&session, &servers, diagnostics)?;
            let discovery = Discovery {
                neutron: Neutron::new(&service, &session),
                servers: &servers,
                hints: &task.hints,
            };
            let layout = looks::confirmed(&discovery, diagnostics).await;
            if layout.is_ok() || !logins.is_another_due(&service) {
                let spec = spec::render(task.version, task.names(), &task.hints, layout?, diagnostics)?;
                return task.check_that_creating_is_safe(&session, diagnostics).await.map(|()| spec);
            }
        }
    })
    .await
}

/// With the credentials that the spec names, since those are what CAPO uses.
pub async fn compare(
    inputs: &Inputs,
    spec: &Value,
    version: &str,
    diagnostics: &mut Diagnostics,
) -> Result<Comparison, Problem> {
    let mut inputs = inputs.clone();
    if inputs.identity.is_none()
        && let Some(named) = IdentityRef::of(spec, &inputs)
    {
        inputs.identity = Some(named.in_the_usual_secret(&inputs)?);
    }
    let task = Task::new(&inputs, version, diagnostics)?;
    let servers = servers::find(&inputs, diagnostics);
    within_deadline(async {
        let mut logins = Logins::default();
        loop {
            let session = task.connection.log_in().await?;
            let service = task.neutron(&session, servers.as_deref().unwrap_or_default(), diagnostics)?;
            let neutron = Neutron::new(&service, &session);
            let inspection = Inspection {
                neutron,
                servers: &servers,
                hints: &task.hints,
                spec,
                version: task.version,
                release: inputs.release,
            };
            let compared = Box::pin(inspection.compare(task.names(), diagnostics)).await;
            if compared.is_ok() || !logins.is_another_due(&service) {
                let mut comparison = compared?;
                if let Err(problem) = task.check_that_creating_is_safe(&session, diagnostics).await {
                    diagnostics.warn(&problem.message);
                    comparison.obstacle = Some(problem);
                }
                return Ok(comparison);
            }
        }
    })
    .await
}

/// What `plan` and `compare` both start from.
struct Task<'a> {
    cluster: &'a str,
    version: Version,
    hints: Hints,
    connection: Connection,
}

impl<'a> Task<'a> {
    fn new(inputs: &'a Inputs, version: &str, diagnostics: &mut Diagnostics) -> Result<Self, Problem> {
        Ok(Self {
            cluster: &inputs.infrastructure.infrastructure_name,
            version: version.parse()?,
            hints: Hints::new(inputs, diagnostics)?,
            connection: Connection::new(inputs, diagnostics)?,
        })
    }

    fn names(&self) -> Names<'_> {
        Names { infrastructure: self.cluster, cloud: self.connection.cloud_name() }
    }

    fn neutron(
        &self,
        session: &Session<'_>,
        servers: &[Server],
        diagnostics: &mut Diagnostics,
    ) -> Result<Service<'_>, Problem> {
        let service = self.connection.service(&NEUTRON, session, diagnostics)?;
        servers::check_region(servers, &service.region, diagnostics);
        Ok(service)
    }

    async fn check_that_creating_is_safe(
        &self,
        session: &Session<'_>,
        diagnostics: &mut Diagnostics,
    ) -> Result<(), Problem> {
        // A catalog without Nova lets CAPO delete no server either.
        if self.version != Version::V1Alpha7 || !session.has_service(NOVA.in_catalog) {
            return Ok(());
        }
        let nova = self.connection.service(&NOVA, session, diagnostics)?;
        bastion::check(&nova, self.cluster, diagnostics).await
    }
}

#[derive(Default)]
struct Logins {
    has_repeated: bool,
}

impl Logins {
    /// The token may have expired midway. A second refusal has another cause.
    fn is_another_due(&mut self, service: &Service<'_>) -> bool {
        service.refused_the_token() && !std::mem::replace(&mut self.has_repeated, true)
    }
}

async fn within_deadline<T>(asking: impl Future<Output = Result<T, Problem>>) -> Result<T, Problem> {
    tokio::time::timeout(DEADLINE, asking).await.map_err(|_| {
        Reason::CloudTimeout
            .because(format!("Reading the network took more than {DEADLINE:?}. Check Neutron."))
    })?
}
