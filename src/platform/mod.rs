//! What differs between platforms. Each is one module and one line in [`ALL`].
//!
//! A platform says what it [`Needs`] from the cluster, gets that as plain [`Inputs`], and returns
//! the InfraCluster's spec and what its [`Companion`]s hold. It never talks to the API server.

mod aws;
mod azure;
mod baremetal;
mod comparison;
#[cfg(test)]
pub mod fake;
pub mod fields;
mod gcp;
mod inputs;
pub mod machines;
mod openstack;
mod powervs;
mod provider_spec;
#[cfg(test)]
mod tests;
mod vsphere;
pub mod workers;

use std::path::Path;

use futures_util::future::BoxFuture;
use serde_json::{Value, json};

pub use crate::api::core::SecretData;
use crate::{
    NAME,
    api::{UnknownVersion, Versioned, release::Release},
    report::{
        diagnostics::Diagnostics,
        problem::{Problem, Reason},
    },
    text::message,
};
use comparison::Compare;
pub use comparison::{Comparison, Danger, DangerKind};
pub use inputs::{
    Choice, CloudNeed, CredentialSource, Host, Identity, Inputs, Needs, SecretName, Way, internal_endpoint,
};
#[cfg(feature = "tenant")]
pub use openstack::tenant as tenant_cloud;
pub use provider_spec::{ProviderSpec, SpecHolder};

pub static ALL: &[&Platform] = &[
    &openstack::PLATFORM,
    &baremetal::PLATFORM,
    &aws::PLATFORM,
    &azure::PLATFORM,
    &gcp::PLATFORM,
    &vsphere::PLATFORM,
    &powervs::PLATFORM,
];

/// The oldest that we serve.
const OLDEST_RELEASE: Release = Release::new(4, 15);
/// It brings the provider its credentials.
const CLOUD_CREDENTIAL: &str = "CloudCredential";

pub struct Platform {
    /// As in Infrastructure's `status.platformStatus.type`.
    pub name: &'static str,
    pub infra_cluster: &'static Versioned,
    /// The first that ships its provider.
    pub first_release: Release,
    /// The optional part of OpenShift that its provider cannot do without.
    pub capability: &'static str,
    pub needs: Needs,
    /// Secrets that a cluster has before TechPreview brings the first of `needs`, the weakest first.
    /// Only commands read them, so the manager's RBAC has no rule for them.
    pub stand_ins: &'static [SecretName],
    render: Render,
    /// The provider ignores the InfraCluster, so it is for us to mark it ready.
    pub externally_managed: bool,
    /// In the order of their creation, which is before the InfraCluster's.
    pub companions: &'static [Companion],
    /// What is dangerous in the spec of an InfraCluster that someone else wrote.
    pub dangers: fn(&Value) -> Vec<Danger>,
    /// What the provider's webhook adds to a spec, shaped like one. A null stands for any value.
    pub webhook_defaults: fn() -> Value,
    compare: Compare,
    /// The Deployment of its Cluster API provider.
    pub provider: &'static str,
    /// `None` if only the usual credentials can be used.
    pub identities: Option<Identities>,
    /// A Deployment that creates the InfraCluster in cluster-capi-operator's place, on some releases.
    pub other_creator: Option<&'static str>,
    /// Whether, at that API version, the provider can delete something because a new InfraCluster exists.
    pub creating_can_harm: fn(&str) -> bool,
    /// Whether a replacement takes the identityRef over. It must not where that belongs to a wrong value.
    pub keeps_its_identity: bool,
    pub machines: &'static machines::Rules,
    /// `None` if `machineset` does not serve the platform.
    pub workers: Option<&'static workers::Support>,
}

/// Other credentials than the platform's usual Secret.
pub struct Identities {
    /// Reads an administrator's own: a file, and the name of an entry in it.
    pub own: fn(Option<&Path>, Option<&str>) -> Result<Identity, Problem>,
    /// The Secret that an existing spec names, unless that is the usual one used in the usual way. The identity
    /// is still without its origin and its data.
    pub named_by: fn(&Value, &Inputs) -> Option<(String, Identity)>,
}

/// "OpenStack, AWS", for a message on what only some platforms have.
pub fn names_of_those(that_have: impl Fn(&Platform) -> bool) -> String {
    message::list(ALL.iter().filter(|platform| that_have(platform)).map(|platform| platform.name))
}

/// How a platform comes by its InfraCluster's spec.
enum Render {
    Pure(fn(&Inputs, &str, &mut Diagnostics) -> Result<Value, Problem>),
    /// Is called for each providerSpec, so that no platform can overlook Machines that disagree.
    FromProviderSpec(fn(&Inputs, &ProviderSpec, &str, &mut Diagnostics) -> Result<Value, Problem>),
    AsksTheCloud(
        for<'a> fn(&'a Inputs, &'a str, &'a mut Diagnostics) -> BoxFuture<'a, Result<Value, Problem>>,
    ),
}

/// An object that the InfraCluster refers to.
pub enum Companion {
    /// A copy of credentials, in the provider's shape. It follows its source.
    Secret {
        name: &'static str,
        /// Is given the existing InfraCluster's spec, or null. `None` if these credentials need no copy.
        data: fn(&Inputs, &Value, &mut Diagnostics) -> Result<Option<SecretData>, Problem>,
    },
    /// Named like the InfraCluster, and like it never changed.
    Identity {
        kind: &'static Versioned,
        spec: fn(&Inputs, &mut Diagnostics) -> Result<Value, Problem>,
        /// The fields that a rotation can leave behind.
        from_credentials: &'static [&'static str],
    },
}

impl From<UnknownVersion> for Problem {
    fn from(error: UnknownVersion) -> Self {
        Reason::UnsupportedAPIVersion.because(error.to_string())
    }
}

impl Platform {
    const fn external(
        name: &'static str,
        provider: &'static str,
        infra_cluster: &'static Versioned,
        needs: Needs,
        render: Render,
    ) -> Self {
        Self {
            name,
            infra_cluster,
            first_release: OLDEST_RELEASE,
            capability: CLOUD_CREDENTIAL,
            needs,
            stand_ins: &[],
            render,
            externally_managed: true,
            companions: &[],
            dangers: |_| Vec::new(),
            webhook_defaults: || json!({}),
            compare: Compare::Fields(&[]),
            provider,
            identities: None,
            other_creator: None,
            creating_can_harm: |_| false,
            keeps_its_identity: true,
            machines: &machines::OF_ANOTHER_PLATFORM,
            workers: None,
        }
    }

    /// The Deployment that makes the InfraCluster ready.
    pub fn ready_by(&self) -> &'static str {
        if self.externally_managed { NAME } else { self.provider }
    }

    pub fn feature_gate(&self) -> String {
        format!("ClusterAPIMachineManagement{}", self.name)
    }

    fn check_choice(&self, choice: &Choice) -> Result<(), Problem> {
        let is_about_networks = choice.names_a_network() || choice.external_network.is_some();
        if is_about_networks && !matches!(self.render, Render::AsksTheCloud(_)) {
            return Err(Reason::InvalidChoice
                .because(format!("There is no network or subnet to choose on {}.", self.name)));
        }
        if choice.thumbprint.is_some() && self.needs.cloud != CloudNeed::Config {
            return Err(
                Reason::InvalidChoice.because(format!("There is no thumbprint to give on {}.", self.name))
            );
        }
        Ok(())
    }

    /// The InfraCluster's spec at one of `infra_cluster`'s versions.
    pub async fn spec(
        &self,
        inputs: &Inputs,
        version: &str,
        diagnostics: &mut Diagnostics,
    ) -> Result<Value, Problem> {
        self.check_choice(&inputs.choice)?;
        match self.render {
            Render::AsksTheCloud(spec) => spec(inputs, version, diagnostics).await,
            Render::Pure(spec) => spec(inputs, version, diagnostics),
            Render::FromProviderSpec(spec) => {
                provider_spec::agreed(&inputs.provider_specs, diagnostics, |machine, diagnostics| {
                    spec(inputs, machine, version, diagnostics)
                })
            }
        }
    }
}
