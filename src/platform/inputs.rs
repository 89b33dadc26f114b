//! What a platform may know about the cluster.

use std::collections::BTreeMap;

use crate::{
    api::{
        Endpoint,
        config::{InfrastructureStatus, ProxyStatus},
    },
    net,
    problem::{Problem, Reason},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SecretName {
    pub namespace: &'static str,
    pub name: &'static str,
}

impl std::fmt::Display for SecretName {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Secret {}/{}", self.namespace, self.name)
    }
}

/// Each need is a read, and so a rule in the platform's RBAC.
pub struct Needs {
    pub secrets: &'static [SecretName],
    /// The control plane's Machines and Nodes.
    pub hosts: bool,
    /// The cluster's proxy and the cloud's CA.
    pub cloud_access: bool,
}

/// Holds only what can change the answer: a failed attempt is repeated early when its hash changes.
/// Not `Debug`, because of the Secrets.
#[derive(Clone, Default, Hash)]
pub struct Inputs {
    pub infrastructure: InfrastructureStatus,
    pub secrets: BTreeMap<SecretName, BTreeMap<String, Vec<u8>>>,
    pub machines: Vec<Host>,
    pub nodes: Vec<Host>,
    pub cloud_ca: String,
    pub proxy: ProxyStatus,
    pub choice: Choice,
}

/// A control-plane Machine or Node that is not being deleted.
#[derive(Clone, Debug, Default, Hash)]
pub struct Host {
    pub name: String,
    pub provider_id: String,
}

/// What an administrator settled by hand, for `plan`.
#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub struct Choice {
    pub network: Option<String>,
    pub subnets: Vec<String>,
    pub external_network: Option<String>,
}

impl Inputs {
    pub fn secret(&self, name: SecretName) -> Result<&BTreeMap<String, Vec<u8>>, Problem> {
        self.secrets.get(&name).ok_or_else(|| {
            Reason::CredentialsMissing.because(format!(
                "{name} does not exist. Check its CredentialsRequest and the cloud credential operator."
            ))
        })
    }

    /// The host and port of `apiServerInternalURI`.
    pub fn internal_endpoint(&self) -> Result<Endpoint, Problem> {
        let text = &self.infrastructure.api_server_internal_uri;
        if text.is_empty() {
            return Err(Reason::WaitingForPlatform
                .because("Infrastructure cluster has no status.apiServerInternalURI yet."));
        }
        let uri = net::parse_url(text).ok_or_else(|| {
            Reason::InfrastructureInvalid
                .because("The status.apiServerInternalURI of Infrastructure cluster is not an http(s) URL. Correct it.")
        })?;
        Ok(Endpoint { host: net::host(&uri).into(), port: net::port(&uri) })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_internal_uri_gives_a_bare_host_and_a_port() {
        for (uri, expected) in [
            ("https://api-int.example:6443", Ok(("api-int.example", 6443))),
            ("https://api-int.example/", Ok(("api-int.example", 443))),
            ("https://[fd00::5]:6443", Ok(("fd00::5", 6443))),
            ("", Err(Reason::WaitingForPlatform)),
            ("api-int.example:6443", Err(Reason::InfrastructureInvalid)),
            ("https://api-int.example:99999", Err(Reason::InfrastructureInvalid)),
            ("https://:6443", Err(Reason::InfrastructureInvalid)),
        ] {
            let mut inputs = Inputs::default();
            inputs.infrastructure.api_server_internal_uri = uri.into();
            let expected = expected.map(|(host, port)| Endpoint { host: host.into(), port });
            assert_eq!(inputs.internal_endpoint().map_err(|problem| problem.reason), expected, "{uri}");
        }
    }
}
