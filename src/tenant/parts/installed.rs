//! The providers' CRDs, and so the API version to write each kind at.

use std::{collections::BTreeMap, str::FromStr};

use futures_util::future::try_join_all;
use serde_json::Value;

use crate::{
    api::{
        Kind, Versioned,
        cluster::{CLUSTER, Version},
        crd::Crd,
    },
    k8s::{
        self, Kube, Reader,
        crd::{self, Served},
    },
    tenant::api::providers::{self, Provider},
    text::message,
};

/// A provider's API version, named by a flag.
#[derive(Clone)]
pub struct Pin {
    pub provider: &'static str,
    pub version: &'static str,
}

impl Pin {
    /// That of the kind's provider. `None` if we cannot write that kind at that API version.
    pub fn of(kind: &str, api_version: &str) -> Option<Self> {
        let (provider, _) = find(kind)?;
        let version = provider.versions.iter().find(|known| api_version.rsplit('/').next() == Some(known))?;
        Some(Self { provider: provider.name, version })
    }
}

impl FromStr for Pin {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, version) = text.split_once('=').ok_or("expected PROVIDER=VERSION")?;
        let provider = providers::ALL.iter().find(|provider| provider.name == name).ok_or_else(|| {
            format!(
                "the providers are {}",
                message::list(providers::ALL.iter().map(|provider| provider.name))
            )
        })?;
        let version = provider.versions.iter().find(|known| **known == version);
        let version = version.ok_or_else(|| format!("{name} has {}", message::list(provider.versions)))?;
        Ok(Self { provider: provider.name, version })
    }
}

#[derive(Default)]
pub struct Installed {
    pins: Vec<Pin>,
    /// By kind. `None` with no cluster at hand.
    crds: Option<BTreeMap<&'static str, Crd<Value>>>,
}

impl Installed {
    pub fn offline(pins: Vec<Pin>) -> Self {
        Self { pins, crds: None }
    }

    pub async fn read(kube: &Kube, pins: Vec<Pin>) -> Result<Self, k8s::Error> {
        let read = async |kind: &'static Kind| {
            let crd = Reader::Live(kube).get(&crd::query(kind)).await?;
            Ok::<_, k8s::Error>(crd.map(|crd| (kind.name, crd)))
        };
        let crds = try_join_all(providers::ALL.iter().flat_map(|provider| provider.kinds).map(read)).await?;
        Ok(Self { pins, crds: Some(crds.into_iter().flatten().collect()) })
    }

    /// At the flag's version, else the one that the cluster stores, else the usual one that suits Cluster API's.
    pub fn kind(&self, kind: &Kind) -> Kind {
        let Some((provider, kind)) = find(kind.name) else { return kind.clone() };
        if let Some(pin) = self.pins.iter().rfind(|pin| pin.provider == provider.name) {
            return kind.at(pin.version);
        }
        let versioned = Versioned { kind: kind.clone(), versions: provider.versions };
        if let (stored, Served::Writable) = crd::choose_version(&versioned, self.crd(kind.name)) {
            return stored;
        }
        match provider.versions.first() {
            Some(oldest) if kind.name != CLUSTER.kind.name && self.has_old_cluster_api() => kind.at(oldest),
            _ => kind.clone(),
        }
    }

    fn has_old_cluster_api(&self) -> bool {
        match self.kind(&CLUSTER.kind).version.parse() {
            Ok(Version::V1Beta1) => true,
            Ok(Version::V1Beta2) | Err(_) => false,
        }
    }

    pub fn is_offline(&self) -> bool {
        self.crds.is_none()
    }

    pub fn crd(&self, kind: &str) -> Option<&Crd<Value>> {
        self.crds.as_ref()?.get(kind)
    }

    pub fn served(&self, kind: &str) -> Vec<&str> {
        let versions = self.crd(kind).into_iter().flat_map(|crd| &crd.spec.versions);
        versions.filter(|version| version.served).map(|version| version.name.as_str()).collect()
    }

    /// What is served, or with no CRD what we assume.
    pub fn versions(&self, kind: &Kind) -> Vec<String> {
        match self.served(kind.name).as_slice() {
            [] => vec![self.kind(kind).version.into_owned()],
            served => served.iter().map(ToString::to_string).collect(),
        }
    }

    pub fn schema(&self, kind: &Kind) -> Option<&Value> {
        crd::schema(self.crd(kind.name)?, &kind.version)
    }

    /// The schema of a template's `spec.template.spec`.
    pub fn template_spec(&self, kind: &Kind) -> Option<&Value> {
        self.schema(&self.kind(kind))?.pointer("/properties/spec/properties/template/properties/spec")
    }
}

pub fn find(name: &str) -> Option<(&'static Provider, &'static Kind)> {
    providers::ALL
        .iter()
        .find_map(|&provider| Some((provider, provider.kinds.iter().find(|kind| kind.name == name)?)))
}
