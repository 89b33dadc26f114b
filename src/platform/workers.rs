//! What a platform provides so that a Machine API MachineSet can be copied, and its workers be followed.

use futures_util::future::BoxFuture;
use serde_json::Value;

use super::{Inputs, fields::Field};
use crate::{
    api::{Versioned, config::InfrastructureStatus, release::Release},
    report::{diagnostics::Diagnostics, error::Error, problem::Problem},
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
    /// Is given the providerSpec, and the cluster that the source is labelled for.
    pub convert: fn(&Field<'_>, &str, &ClusterFacts<'_>, &mut Ledger) -> Box<dyn ServerPlan>,
}

type AskForFaults =
    for<'a> fn(&'a Inputs, &'a [String], &'a mut Diagnostics) -> BoxFuture<'a, Result<Faults, Problem>>;
pub type Faults = Vec<Option<String>>;

/// What a conversion may know of the cluster.
pub struct ClusterFacts<'a> {
    pub infrastructure: &'a InfrastructureStatus,
    /// Of the InfraCluster that exists, or null.
    pub spec: &'a Value,
    pub release: Option<Release>,
}

/// The server that a providerSpec asks for.
pub trait ServerPlan {
    fn zone(&self) -> Option<&str>;
    /// Returns everything that the cloud lacks, a sentence each. A call that fails is an error.
    fn check<'a>(
        &'a mut self,
        inputs: &'a Inputs,
        diagnostics: &'a mut Diagnostics,
    ) -> BoxFuture<'a, Result<Vec<String>, Problem>>;
    /// In place of `check`.
    fn warn_of_unchecked(&self, diagnostics: &mut Diagnostics);
    fn template_spec(&self, version: &str, diagnostics: &mut Diagnostics) -> Result<Value, Error>;
}

/// What a conversion loses, and what else it has to say.
#[derive(Default)]
pub struct Ledger {
    pub losses: Vec<Loss>,
    pub diagnostics: Diagnostics,
}

impl Ledger {
    pub fn lose(&mut self, field: &Field<'_>, why: &str) {
        field.skip();
        self.losses.push(Loss { field: field.name(), why: why.into() });
    }

    pub fn lose_if_set(&mut self, field: &Field<'_>, why: &str) {
        if field.skip() {
            self.lose(field, why);
        }
    }

    /// Fields that the Machine API accepts and ignores, so that the servers are the same without them.
    pub fn no_effect(&mut self, parent: &Field<'_>, keys: &[&str]) {
        for field in keys.iter().map(|key| parent.get(key)).filter(Field::skip) {
            self.diagnostics
                .evidence(format!("left out, as the Machine API ignores it too: {}", field.name()));
        }
    }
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
