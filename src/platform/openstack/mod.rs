//! OpenStack. Nothing in the cluster records its network, so it is found from the servers' ports.
//!
//! `clouds` reads clouds.yaml, `keystone` logs in, `neutron` fetches, and `choose` and `spec`
//! decide without any I/O.

mod choose;
mod clouds;
mod hints;
mod keystone;
mod neutron;
mod servers;
mod service;
mod spec;
mod transport;

use std::time::Duration;

use futures_util::future::{try_join, try_join3};
use serde_json::Value;

use super::{Inputs, Needs, Notes, Platform, SecretName, Spec};
use crate::{
    api::{self, openstack::OPENSTACK_CLUSTER},
    problem::{Problem, Reason},
    text,
};
use choose::Fetched;
use clouds::Cloud;
use hints::Hints;
use neutron::{NEUTRON, Neutron, Port};
use servers::Server;
use service::{Get, Service};
use transport::Transport;

pub static PLATFORM: Platform = Platform {
    name: "OpenStack",
    infra_cluster: &OPENSTACK_CLUSTER,
    needs: Needs { secrets: &[CREDENTIALS], hosts: true, cloud_access: true, ..Needs::NOTHING },
    spec: Spec::AsksTheCloud(|inputs, version, notes| Box::pin(plan(inputs, version, notes))),
    // Machines need the network that CAPO puts into the status.
    externally_managed: false,
    companions: &[],
    dangers: spec::dangers,
};

const CREDENTIALS: SecretName = SecretName { namespace: api::NAMESPACE, name: "openstack-cloud-credentials" };
/// Each call has its own deadline. This one bounds a cloud that is slow on every page.
const DEADLINE: Duration = Duration::from_mins(2);

async fn plan(inputs: &Inputs, version: &str, notes: &mut Notes) -> Result<Value, Problem> {
    let hints = Hints::new(inputs, notes)?;
    let cloud = Cloud::from_inputs(inputs, notes)?;
    let transport = Transport::new(inputs, &cloud, notes)?;
    notes.credentials(format!("cloud {:?}, {} at {}", cloud.name, cloud.login.method(), cloud.auth_url));
    let sources = servers::find(inputs, notes)?;

    let fetching = async {
        let mut may_log_in_again = true;
        loop {
            let session = keystone::log_in(&transport, &cloud).await?;
            let service = Service::new(&NEUTRON, &transport, &session, notes)?;
            let neutron =
                Neutron { service: &service, project_id: &session.project_id, region: &service.region };
            match fetch(&neutron, &sources, notes).await {
                // The token may have expired midway. A second refusal has another cause.
                Err(_) if service.refused_the_token() && may_log_in_again => may_log_in_again = false,
                result => return result,
            }
        }
    };
    let (servers, fetched) = tokio::time::timeout(DEADLINE, fetching).await.map_err(|_| {
        Reason::CloudTimeout
            .because(format!("Reading the network took more than {DEADLINE:?}. Check Neutron."))
    })??;

    let layout = choose::layout(servers, &fetched, &hints, notes)?;
    spec::render(version, &inputs.infrastructure.infrastructure_name, &cloud.name, &hints, layout, notes)
}

async fn fetch<'a>(
    neutron: &Neutron<'_, impl Get>,
    sources: &'a [Vec<Server>],
    notes: &mut Notes,
) -> Result<(&'a [Server], Fetched), Problem> {
    let from_servers = async {
        let (servers, ports) = server_ports(neutron, sources, notes).await?;
        let (subnets, interfaces) =
            try_join(neutron.subnets(&ports), neutron.router_interfaces(&ports)).await?;
        Ok((servers, ports, subnets, interfaces))
    };
    // The router is nearly always the project's own, so asking for those early saves a round trip.
    let ((servers, ports, subnets, interfaces), mut routers, external_networks) =
        try_join3(from_servers, neutron.own_routers(), neutron.external_networks()).await?;
    routers.extend(neutron.other_routers(&interfaces, &routers).await?);
    Ok((servers, Fetched { ports, subnets, interfaces, routers, external_networks }))
}

/// Uses the first source of servers that Neutron knows: Machines can be stale, or absent.
async fn server_ports<'a>(
    neutron: &Neutron<'_, impl Get>,
    sources: &'a [Vec<Server>],
    notes: &mut Notes,
) -> Result<(&'a [Server], Vec<Port>), Problem> {
    for servers in sources {
        servers::check_region(servers, neutron.region, notes);
        let ports = neutron.server_ports(servers).await?;
        if ports.iter().any(|port| !port.fixed_ips.is_empty()) {
            return Ok((servers, ports));
        }
    }
    Err(Reason::ServerPortsNotFound.because(format!(
        "Neutron in region {:?} shows no port with an address for {}. Check that the project and region in \
         clouds.yaml are the cluster's.",
        neutron.region,
        text::list(sources.iter().flatten()),
    )))
}
