//! The two errands to the cloud, each with one login: work a spec out, and judge one that exists.

use std::time::Duration;

use serde_json::Value;

use super::{
    bastion,
    compare::Inspection,
    connection::Connection,
    discover::{Discovery, Layout},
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
    api::{openstack::Version, release::Release},
    platform::{Comparison, Inputs},
    report::{
        diagnostics::Diagnostics,
        problem::{Problem, Reason},
    },
};

/// Each call has its own deadline. This one bounds a cloud that is slow on every page.
const DEADLINE: Duration = Duration::from_mins(2);

pub async fn plan(inputs: &Inputs, version: &str, diagnostics: &mut Diagnostics) -> Result<Value, Problem> {
    let task = Task::new(inputs, version, diagnostics)?;
    let servers = servers::find(inputs, diagnostics)?;
    within_deadline(async {
        let (layout, session) = task.run(&Locate { servers: &servers }, diagnostics).await?;
        let spec = spec::render(task.version, task.names(), &task.hints, layout, diagnostics)?;
        task.check_that_creating_is_safe(&session, diagnostics).await.map(|()| spec)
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
        let errand = Inspect { servers: &servers, spec, release: inputs.release };
        let (mut comparison, session) = task.run(&errand, diagnostics).await?;
        if let Err(problem) = task.check_that_creating_is_safe(&session, diagnostics).await {
            diagnostics.warn(&problem.message);
            comparison.obstacle = Some(problem);
        }
        Ok(comparison)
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

    /// The token may expire midway, so it logs in again once. A second refusal has another cause.
    async fn run<E: Errand>(
        &self,
        errand: &E,
        diagnostics: &mut Diagnostics,
    ) -> Result<(E::Output, Session<'_>), Problem> {
        let mut is_the_first_login = true;
        loop {
            let session = self.connection.log_in().await?;
            let service = self.connection.service(&NEUTRON, &session, diagnostics)?;
            self.connection.note_the_way_to(&NOVA, &session, diagnostics);
            servers::check_region(errand.servers(), &service.region, diagnostics);
            let result = errand.ask(self, Neutron::new(&service, &session), diagnostics).await;
            match result {
                Err(_) if is_the_first_login && service.refused_the_token() => is_the_first_login = false,
                result => return Ok((result?, session)),
            }
        }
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

/// What is asked of Neutron with one token.
trait Errand {
    type Output;

    fn servers(&self) -> &[Server];

    async fn ask(
        &self,
        task: &Task<'_>,
        neutron: Neutron<'_, Service<'_>>,
        diagnostics: &mut Diagnostics,
    ) -> Result<Self::Output, Problem>;
}

struct Locate<'a> {
    servers: &'a [Server],
}

impl Errand for Locate<'_> {
    type Output = Layout;

    fn servers(&self) -> &[Server] {
        self.servers
    }

    async fn ask(
        &self,
        task: &Task<'_>,
        neutron: Neutron<'_, Service<'_>>,
        diagnostics: &mut Diagnostics,
    ) -> Result<Layout, Problem> {
        looks::confirmed(&Discovery { neutron, servers: self.servers, hints: &task.hints }, diagnostics).await
    }
}

struct Inspect<'a> {
    servers: &'a Result<Vec<Server>, Problem>,
    spec: &'a Value,
    release: Option<Release>,
}

impl Errand for Inspect<'_> {
    type Output = Comparison;

    fn servers(&self) -> &[Server] {
        self.servers.as_deref().unwrap_or_default()
    }

    async fn ask(
        &self,
        task: &Task<'_>,
        neutron: Neutron<'_, Service<'_>>,
        diagnostics: &mut Diagnostics,
    ) -> Result<Comparison, Problem> {
        let Self { servers, spec, release } = *self;
        let inspection =
            Inspection { neutron, servers, hints: &task.hints, spec, version: task.version, release };
        Box::pin(inspection.compare(task.names(), diagnostics)).await
    }
}

async fn within_deadline<T>(asking: impl Future<Output = Result<T, Problem>>) -> Result<T, Problem> {
    tokio::time::timeout(DEADLINE, asking).await.map_err(|_| {
        Reason::CloudTimeout
            .because(format!("Reading the network took more than {DEADLINE:?}. Check Neutron."))
    })?
}
