//! What a platform may know about the cluster.

use std::{collections::BTreeMap, fmt, net::IpAddr};

use serde_json::Value;

use super::{Diagnostics, ProviderSpec};
use crate::{
    api::{
        Endpoint, Unused,
        config::{InfrastructureStatus, PlatformSpec, ProxyStatus},
        core::SecretData,
        crd::SpecFields,
        release::Release,
    },
    net,
    report::problem::{Problem, Reason},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SecretName {
    pub namespace: &'static str,
    pub name: &'static str,
}

impl fmt::Display for SecretName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        CredentialSource::from(*self).fmt(f)
    }
}

/// Each need is a read, and so a rule in the platform's RBAC.
pub struct Needs {
    pub secrets: &'static [SecretName],
    /// The control plane's Machines and Nodes.
    pub hosts: bool,
    pub cloud: CloudNeed,
    /// The ControlPlaneMachineSet and the control plane's Machines.
    pub provider_spec: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum CloudNeed {
    Nothing,
    /// The cluster's proxy and the cloud's CA.
    Access,
    /// The cloud provider's config.
    Config,
}

impl Needs {
    pub const NOTHING: Self =
        Self { secrets: &[], hosts: false, cloud: CloudNeed::Nothing, provider_spec: false };
    pub const PROVIDER_SPEC: Self = Self { provider_spec: true, ..Self::NOTHING };
}

/// Holds only what can change the answer: a failed attempt is repeated early when its hash changes.
/// Not `Debug`, because of the Secrets.
#[derive(Clone, Default, Hash)]
pub struct Inputs {
    pub infrastructure: InfrastructureStatus,
    pub platform_spec: PlatformSpec,
    pub release: Option<Release>,
    pub secrets: BTreeMap<SecretName, SecretData>,
    /// The active ControlPlaneMachineSet's, and then the live Machines' by name.
    pub provider_specs: Vec<ProviderSpec>,
    pub machines: Vec<Host>,
    pub nodes: Vec<Host>,
    pub cloud_ca: String,
    /// It may hold a password.
    pub cloud_config: String,
    pub proxy: ProxyStatus,
    pub way: Way,
    /// Of the InfraCluster, at the version to be written.
    pub schema: SpecFields,
    pub choice: Choice,
    /// In place of the platform's usual credentials.
    pub identity: Option<Identity>,
}

/// How the cloud is reached.
#[derive(Clone, Copy, Default, PartialEq, Hash)]
pub enum Way {
    /// Through the proxy of the environment or of the cluster, if there is one.
    #[default]
    Any,
    /// Without a proxy. Only from inside the cluster does that show what the provider meets.
    OfTheProvider,
}

/// Credentials that an existing InfraCluster names, or that an administrator brings.
#[derive(Clone, Hash)]
pub struct Identity {
    pub origin: CredentialSource,
    /// Shaped like the usual Secret's. `None` if there is no such Secret.
    pub data: Option<SecretData>,
    /// The entry of clouds.yaml, with no other to fall back on.
    pub cloud_name: Option<String>,
    pub region: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Hash)]
pub enum CredentialSource {
    Secret {
        namespace: String,
        name: String,
    },
    /// An administrator's own, which the provider never sees.
    File(String),
}

impl Identity {
    pub fn new(origin: CredentialSource, data: Option<SecretData>) -> Self {
        Self { origin, data, cloud_name: None, region: None }
    }

    pub fn is_file(&self) -> bool {
        matches!(self.origin, CredentialSource::File(_))
    }
}

impl CredentialSource {
    pub fn secret(namespace: &str, name: &str) -> Self {
        Self::Secret { namespace: namespace.into(), name: name.into() }
    }
}

impl From<SecretName> for CredentialSource {
    fn from(SecretName { namespace, name }: SecretName) -> Self {
        Self::secret(namespace, name)
    }
}

impl fmt::Display for CredentialSource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Secret { namespace, name } => write!(f, "Secret {namespace}/{name}"),
            Self::File(path) => f.write_str(path),
        }
    }
}

/// A control-plane Machine or Node that is not being deleted.
#[derive(Clone, Debug, Default, Hash)]
pub struct Host {
    pub name: String,
    pub provider_id: String,
    /// A Node's, in its own order.
    pub internal_ips: Vec<IpAddr>,
    /// A Machine's.
    pub provider_spec: Value,
}

/// What an administrator settled by hand, for `plan` and `repair`.
#[derive(Clone, Debug, Default, PartialEq, Hash)]
pub struct Choice {
    pub network: Option<String>,
    pub subnets: Vec<String>,
    pub external_network: Option<String>,
    /// Of the certificate of the cloud.
    pub thumbprint: Option<String>,
}

impl Choice {
    pub fn names_a_network(&self) -> bool {
        self.network.is_some() || !self.subnets.is_empty()
    }
}

/// The credentials in use.
pub struct Credentials<'a> {
    pub origin: CredentialSource,
    pub data: &'a SecretData,
}

impl<'a> Credentials<'a> {
    /// A value that is blank counts as missing.
    pub fn value(&self, key: &str) -> Result<&'a [u8], Problem> {
        let value = self.data.get(key).filter(|value| !value.trim_ascii().is_empty());
        value.map(Vec::as_slice).ok_or_else(|| {
            Reason::CredentialsIncomplete
                .because(format!("{} has no value for the key {key}. Add it.", self.origin))
        })
    }
}

impl Inputs {
    /// Whether the provider is known not to have this field of `schema`. With no CRD, it is taken to have all.
    pub fn schema_lacks(&self, field: impl Fn(&SpecFields) -> &Option<Unused>) -> bool {
        self.schema.control_plane_endpoint.is_some() && field(&self.schema).is_none()
    }

    /// The identity if there is one, and else the Secret `usual`.
    pub fn credentials(&self, usual: SecretName) -> Result<Credentials<'_>, Problem> {
        let (origin, data) = match &self.identity {
            Some(identity) => (identity.origin.clone(), identity.data.as_ref()),
            None => (usual.into(), self.secrets.get(&usual)),
        };
        let Some(data) = data else {
            let advice = if origin == usual.into() {
                "Check its CredentialsRequest and the cloud credential operator."
            } else {
                "Create it, or correct the identityRef that names it."
            };
            return Err(Reason::CredentialsMissing.because(format!("{origin} does not exist. {advice}")));
        };
        Ok(Credentials { origin, data })
    }

    /// [`internal_endpoint`], with its evidence.
    pub fn endpoint(&self, diagnostics: &mut Diagnostics) -> Result<Endpoint, Problem> {
        let endpoint = internal_endpoint(&self.infrastructure)?;
        diagnostics
            .evidence(format!("endpoint {} port {}: apiServerInternalURI", endpoint.host, endpoint.port));
        Ok(endpoint)
    }
}

/// The host and port of `apiServerInternalURI`.
pub fn internal_endpoint(infrastructure: &InfrastructureStatus) -> Result<Endpoint, Problem> {
    let text = &infrastructure.api_server_internal_uri;
    if text.is_empty() {
        return Err(Reason::WaitingForPlatform
            .because("Infrastructure cluster has no status.apiServerInternalURI yet."));
    }
    let uri = net::parse_url(text).ok_or_else(|| {
        Reason::InfrastructureInvalid.because(
            "The status.apiServerInternalURI of Infrastructure cluster is not an http(s) URL. Correct it.",
        )
    })?;
    Ok(Endpoint { host: net::host(&uri).into(), port: net::port(&uri) })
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
            let status = InfrastructureStatus { api_server_internal_uri: uri.into(), ..Default::default() };
            let expected = expected.map(|(host, port)| Endpoint { host: host.into(), port });
            assert_eq!(internal_endpoint(&status).map_err(|problem| problem.reason), expected, "{uri}");
        }
    }
}
