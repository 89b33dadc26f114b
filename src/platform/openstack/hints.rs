//! What the cluster says about its own addresses.

use std::net::IpAddr;

use ipnet::IpNet;

use crate::{
    api::Endpoint,
    platform::{Choice, Inputs, Notes, internal_endpoint},
    problem::{Problem, Reason},
};

const API_PORT: u16 = 6443;

#[derive(Clone, Debug)]
pub struct Hints {
    pub endpoint: Endpoint,
    /// The primary family first.
    pub vips: Vec<IpAddr>,
    pub machine_networks: Vec<IpNet>,
    pub choice: Choice,
}

impl Hints {
    pub fn new(inputs: &Inputs, notes: &mut Notes) -> Result<Self, Problem> {
        let status = inputs.infrastructure.platform_status.openstack.clone().unwrap_or_default();
        let mut vips = parse::<IpAddr>("apiServerInternalIPs", &status.api_server_internal_ips)?;
        if vips.is_empty() {
            vips = parse("apiServerInternalIP", &[status.api_server_internal_ip])?;
        }
        let (endpoint, source) = match vips.first() {
            Some(vip) => (Endpoint { host: vip.to_string(), port: API_PORT }, "the first API VIP"),
            None => {
                (internal_endpoint(&inputs.infrastructure)?, "apiServerInternalURI, as there is no API VIP")
            }
        };
        notes.evidence(format!("endpoint {} port {}: {source}", endpoint.host, endpoint.port));
        let machine_networks = parse("machineNetworks", &status.machine_networks)?;
        Ok(Self { endpoint, vips, machine_networks, choice: inputs.choice.clone() })
    }
}

fn parse<T: std::str::FromStr>(field: &str, values: &[String]) -> Result<Vec<T>, Problem> {
    let invalid = |value| {
        Reason::InfrastructureInvalid.because(format!(
            "Infrastructure cluster has the invalid value {value:?} in status.platformStatus.openstack.{field}. \
             Correct it."
        ))
    };
    let values = values.iter().map(|value| value.trim()).filter(|value| !value.is_empty());
    values.map(|value| value.parse().map_err(|_| invalid(value))).collect()
}
