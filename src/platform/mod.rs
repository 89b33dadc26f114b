//! What differs between platforms. Each is one module and one line in [`ALL`].
//!
//! A platform says what it [`Needs`] from the cluster, gets that as plain [`Inputs`], and returns
//! the InfraCluster's spec. It never talks to the API server.

mod inputs;
mod notes;
pub mod openstack;

use futures_util::future::BoxFuture;
use serde_json::Value;

use crate::{api::Versioned, problem::Problem};
pub use inputs::{Choice, Host, Inputs, Needs, SecretName};
pub use notes::{Note, Notes};

pub static ALL: &[&Platform] = &[&openstack::PLATFORM];

pub struct Platform {
    /// As in Infrastructure's `status.platformStatus.type`.
    pub name: &'static str,
    pub infra_cluster: &'static Versioned,
    pub needs: Needs,
    /// The InfraCluster's spec at one of `infra_cluster`'s versions.
    pub spec: for<'a> fn(&'a Inputs, &'a str, &'a mut Notes) -> BoxFuture<'a, Result<Value, Problem>>,
    /// What is dangerous in the spec of an InfraCluster that someone else wrote.
    pub dangers: fn(&Value) -> Vec<String>,
}

impl Platform {
    pub fn feature_gate(&self) -> String {
        format!("ClusterAPIMachineManagement{}", self.name)
    }
}
