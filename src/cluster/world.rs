//! Everything that a decision may know about the cluster, as plain data.
//!
//! Nothing here that can hold a Secret is `Debug`.

use std::time::Duration;

use super::{
    summary::Summary,
    targets::{CompanionTarget, Pair},
};
use crate::{
    api::config::{ClusterOperator, FeatureGate, Infrastructure},
    k8s::Error,
    platform::{self, Inputs, Platform},
};

#[derive(Clone)]
pub struct World {
    pub settings: Settings,
    pub role: Role,
    /// Apart from `config`, so that it can carry the news that the rest is unreadable.
    pub operator: Result<Option<ClusterOperator>, Error>,
    pub config: Result<Config, Error>,
    pub pair: Read<Pair>,
    pub companions: Read<Vec<CompanionTarget>>,
    pub inputs: Read<Inputs>,
    /// Only a leader takes it, once there is a Cluster.
    pub summary: Read<Summary>,
}

/// What the flags and the environment say.
#[derive(Clone)]
pub struct Settings {
    pub platforms: Vec<&'static Platform>,
    /// `None` means the one in ClusterVersion.
    pub release_version: Option<String>,
    pub mark_control_plane_initialized: bool,
    /// `None` never checks an existing InfraCluster.
    pub verify_interval: Option<Duration>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Role {
    Leader,
    Standby,
    /// A command that writes nothing. It decides as a leader would with the gate on and no pause.
    DryRun,
    /// Like `DryRun`, but it works no spec out, and so needs no inputs.
    ReadOnly,
}

/// Something that is read only when a decision needs it.
#[derive(Clone)]
pub enum Read<T> {
    Skipped,
    Failed(Error),
    Done(T),
}

/// What OpenShift says about itself.
#[derive(Clone, Debug, Default)]
pub struct Config {
    pub infrastructure: Option<Infrastructure>,
    pub feature_gate: Option<FeatureGate>,
    pub release_version: Option<String>,
}

impl World {
    /// The first read that failed. One is enough: an outage fails them all. The summary is left out, since
    /// only the placeholder and the metrics depend on it.
    pub fn error(&self) -> Option<&Error> {
        let errors = [
            self.config.as_ref().err(),
            self.operator.as_ref().err(),
            self.pair.error(),
            self.companions.error(),
            self.inputs.error(),
        ];
        errors.into_iter().flatten().next()
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self {
            platforms: platform::ALL.to_vec(),
            release_version: None,
            mark_control_plane_initialized: false,
            verify_interval: None,
        }
    }
}

impl Settings {
    /// Only for the manager. In a person's shell, `RELEASE_VERSION` may mean anything.
    pub fn from_env() -> Self {
        // A payload replaces the placeholder with its version. Elsewhere it stays.
        let is_real = |version: &String| !matches!(version.as_str(), "" | "0.0.1-snapshot");
        Self { release_version: std::env::var("RELEASE_VERSION").ok().filter(is_real), ..Self::default() }
    }
}

impl<T> Read<T> {
    pub fn value(&self) -> Option<&T> {
        match self {
            Self::Done(value) => Some(value),
            Self::Skipped | Self::Failed(_) => None,
        }
    }

    pub fn error(&self) -> Option<&Error> {
        match self {
            Self::Failed(error) => Some(error),
            Self::Skipped | Self::Done(_) => None,
        }
    }
}

impl<T> From<Result<T, Error>> for Read<T> {
    fn from(result: Result<T, Error>) -> Self {
        result.map_or_else(Self::Failed, Self::Done)
    }
}
