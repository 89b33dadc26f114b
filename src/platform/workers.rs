//! What a platform provides so that a Machine API MachineSet can be copied, and its workers be followed.

use futures_util::future::BoxFuture;
use serde_json::Value;

use super::Inputs;
use crate::{
    api::{Kind, Versioned, config::InfrastructureStatus},
    diagnostics::Diagnostics,
    error::Error,
    problem::Problem,
    rendered::Rendered,
};

/// The one that cluster-capi-operator copies into Cluster API's namespace.
pub const USUAL_USER_DATA: &str = "worker-user-data";

pub struct Support {
    pub template: &'static Versioned,
    /// The provider's objects that are named like a Machine's infrastructureRef. The first knows the most.
    pub machine_kinds: &'static [&'static Versioned],
    /// The command that shows the console of the server with that id.
    pub console_command: fn(&str) -> String,
    /// The command that shows its state and its fault.
    pub show_command: fn(&str) -> String,
    /// What the cloud says is wrong with each of these servers.
    pub server_faults: AskForFaults,
    pub convert: fn(&Value, &ClusterFacts<'_>) -> Conversion,
}

type AskForFaults =
    for<'a> fn(&'a Inputs, &'a [String], &'a mut Diagnostics) -> BoxFuture<'a, Result<Faults, Problem>>;
pub type Faults = Vec<Option<String>>;

/// What a conversion may know of the cluster.
pub struct ClusterFacts<'a> {
    pub infrastructure: &'a InfrastructureStatus,
    /// Of the InfraCluster that exists, or null.
    pub spec: &'a Value,
    pub release: Option<&'a str>,
}

/// What a MachineSet asks for.
pub trait Worker {
    fn user_data_secret(&self) -> &str;
    /// Returns everything that the cloud lacks, a sentence each. A call that fails is an error.
    fn check<'a>(
        &'a mut self,
        inputs: &'a Inputs,
        diagnostics: &'a mut Diagnostics,
    ) -> BoxFuture<'a, Result<Vec<String>, Problem>>;
    /// In place of `check`.
    fn warn_of_unchecked(&self, diagnostics: &mut Diagnostics);
    /// The template, and then the MachineSet.
    fn render(&self, set: &SetRequest, diagnostics: &mut Diagnostics) -> Result<[Rendered; 2], Error>;
}

pub struct SetRequest {
    pub name: String,
    pub replicas: usize,
    pub cluster_name: String,
    /// Both at the versions to write.
    pub template_kind: Kind,
    pub set_kind: Kind,
}

pub struct Conversion<W = Box<dyn Worker>> {
    pub worker: W,
    /// What is wrong in the source, a sentence each. With any, `worker` is of no use.
    pub faults: Vec<String>,
    pub losses: Vec<Loss>,
    pub diagnostics: Diagnostics,
}

/// A field that has no equivalent.
#[derive(Debug, PartialEq)]
pub struct Loss {
    pub field: String,
    /// Follows the field's name.
    pub why: String,
}

impl Loss {
    /// The whole name of the field will do, or its end.
    pub fn is_named_by(&self, name: &str) -> bool {
        self.field.strip_suffix(name).is_some_and(|before| before.is_empty() || before.ends_with('.'))
    }
}
