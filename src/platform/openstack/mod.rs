//! OpenStack. Nothing in the cluster records its network, so it is found from the servers' ports.
//!
//! `clouds` reads clouds.yaml, `keystone` logs in, `discover` asks `neutron`, and `choose` and `spec`
//! decide without any I/O.

mod choose;
pub mod class;
mod client;
mod clouds;
mod connection;
mod discover;
mod first_nic;
mod hints;
mod identity;
mod keystone;
mod looks;
mod neutron;
mod origin;
mod servers;
mod service;
mod spec;
#[cfg(test)]
mod tests;
mod transport;
mod trust;
mod verify;
mod workers;

use std::time::Duration;

use serde_json::{Value, json};

use super::{Diagnostics, Identities, Inputs, Needs, Platform, Precaution, Render, SecretName};
use crate::{
    api::{
        self,
        config::PlatformStatus,
        openstack::{OPENSTACK_CLUSTER, Version},
    },
    problem::{Problem, Reason},
};
use clouds::cloud_name;
use connection::Connection;
use discover::{Discovery, Layout};
use hints::Hints;
use keystone::Session;
use neutron::NEUTRON;
use neutron::Neutron;
use servers::Server;
use service::Service;

pub static PLATFORM: Platform = Platform {
    name: "OpenStack",
    infra_cluster: &OPENSTACK_CLUSTER,
    first_release: super::OLDEST_RELEASE,
    needs: Needs { secrets: &[CREDENTIALS], hosts: true, cloud_access: true, ..Needs::NOTHING },
    stand_ins: &[MACHINE_API_CREDENTIALS, ROOT_CREDENTIALS],
    render: Render::AsksTheCloud(|inputs, version, diagnostics| Box::pin(plan(inputs, version, diagnostics))),
    // Machines need the network that CAPO puts into the status.
    externally_managed: false,
    companions: &[],
    dangers: spec::dangers,
    webhook_defaults: || json!({}),
    verify: Some(|inputs, spec, version, diagnostics| {
        Box::pin(verify::verify(inputs, spec, version, diagnostics))
    }),
    ready_by: "capo-controller-manager",
    api_vips,
    identities: Some(Identities { own: identity::own, named_by: identity::named_by }),
    // The Go original.
    other_creator: Some("capo-infracluster-controller"),
    before_deletion: spare_the_bastion,
    workers: Some(&workers::SUPPORT),
};

pub const CREDENTIALS: SecretName =
    SecretName { namespace: api::NAMESPACE, name: "openstack-cloud-credentials" };
const MACHINE_API_CREDENTIALS: SecretName = SecretName { namespace: api::machine::NAMESPACE, ..CREDENTIALS };
const ROOT_CREDENTIALS: SecretName = SecretName { namespace: "kube-system", name: "openstack-credentials" };
/// Each call has its own deadline. This one bounds a cloud that is slow on every page.
const DEADLINE: Duration = Duration::from_mins(2);

fn api_vips(status: &PlatformStatus) -> Vec<String> {
    let all = status
        .openstack
        .iter()
        .flat_map(|status| status.api_server_internal_ips.iter().chain([&status.api_server_internal_ip]));
    all.cloned().collect()
}

fn spare_the_bastion(name: &str, version: &str) -> Option<Precaution> {
    (version.parse() == Ok(Version::V1Alpha7)).then(|| Precaution {
        purpose: format!(
            "Check that no server is named {name}-bastion. This release's CAPO would delete it."
        ),
        commands: vec![
            format!("bastion=$(openstack server list --name '^{name}-bastion$' -f value -c ID)"),
            "test -z \"$bastion\"".into(),
        ],
    })
}

async fn plan(inputs: &Inputs, version: &str, diagnostics: &mut Diagnostics) -> Result<Value, Problem> {
    let hints = Hints::new(inputs, diagnostics)?;
    let connection = Connection::new(inputs, diagnostics)?;
    let servers = servers::find(inputs, diagnostics)?;

    let (layout, _) = within_deadline(ask(&connection, &servers, &hints, diagnostics)).await?;
    spec::render(
        version,
        &inputs.infrastructure.infrastructure_name,
        connection.cloud_name(),
        &hints,
        layout,
        diagnostics,
    )
}

async fn within_deadline<T>(asking: impl Future<Output = Result<T, Problem>>) -> Result<T, Problem> {
    tokio::time::timeout(DEADLINE, asking).await.map_err(|_| {
        Reason::CloudTimeout
            .because(format!("Reading the network took more than {DEADLINE:?}. Check Neutron."))
    })?
}

/// Returns Neutron too, for further questions on the same login.
async fn ask<'a>(
    connection: &'a Connection,
    servers: &[Server],
    hints: &Hints,
    diagnostics: &mut Diagnostics,
) -> Result<(Layout, Service<'a>), Problem> {
    let mut may_log_in_again = true;
    loop {
        let session = connection.log_in().await?;
        let service = connection.service(&NEUTRON, &session, diagnostics)?;
        servers::check_region(servers, &service.region, diagnostics);
        let neutron = Neutron { service: &service, project_id: &session.project_id, region: &service.region };
        let discovery = Discovery { neutron, servers, hints };
        match looks::confirmed(&discovery, diagnostics).await {
            // The token may have expired midway. A second refusal has another cause.
            Err(_) if service.refused_the_token() && may_log_in_again => may_log_in_again = false,
            result => return Ok((result?, service)),
        }
    }
}
