//! The way to the cloud that the cluster's credentials name.

use super::{
    clouds::Cloud,
    keystone::{self, Session},
    service::{Service, ServiceType},
    transport::Transport,
};
use crate::{
    platform::Inputs,
    report::{diagnostics::Diagnostics, problem::Problem},
};

pub struct Connection {
    cloud: Cloud,
    transport: Transport,
}

impl Connection {
    /// Reads the credentials, the CA and the proxy. Nothing is sent yet.
    pub fn new(inputs: &Inputs, diagnostics: &mut Diagnostics) -> Result<Self, Problem> {
        let cloud = Cloud::from_inputs(inputs, diagnostics)?;
        let transport = Transport::new(inputs, &cloud, diagnostics)?;
        let Cloud { name, origin, login, auth_url, .. } = &cloud;
        diagnostics.credentials(format!("cloud {name:?} of {origin}, {} at {auth_url}", login.method()));
        transport.note_the_way_to(auth_url, diagnostics);
        Ok(Self { cloud, transport })
    }

    /// The entry of clouds.yaml for an identityRef to name.
    pub fn cloud_name(&self) -> &str {
        &self.cloud.name_in_cluster
    }

    pub async fn log_in(&self) -> Result<Session<'_>, Problem> {
        keystone::log_in(&self.transport, &self.cloud).await
    }

    /// Of a service that the provider needs, and that is not asked here.
    pub fn note_the_way_to(&self, kind: &ServiceType, session: &Session<'_>, diagnostics: &mut Diagnostics) {
        if let Ok(endpoint) = session.endpoint(kind.in_catalog, &mut Diagnostics::default()) {
            self.transport.note_the_way_to(&endpoint.url, diagnostics);
        }
    }

    pub fn service(
        &self,
        kind: &ServiceType,
        session: &Session<'_>,
        diagnostics: &mut Diagnostics,
    ) -> Result<Service<'_>, Problem> {
        Service::new(kind, &self.transport, session, diagnostics)
    }
}
