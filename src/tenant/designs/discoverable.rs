//! What `class --discover` may take from a cluster.

use serde_json::Value;

use crate::platform::Platform;

/// The variables whose defaults can be taken from an OpenShift cluster on `platform`.
pub struct Discoverable {
    pub platform: &'static Platform,
    pub network_variable: &'static str,
    /// The external network in an InfraCluster's spec.
    pub network_in: fn(&Value) -> Option<&str>,
    pub flavor_variable: &'static str,
    pub disk_variable: &'static str,
    /// Is given a Machine's providerSpec.
    pub size_in: fn(&Value) -> Option<MachineSize>,
}

/// A flavor, and the GiB of a root volume.
pub type MachineSize = (String, Option<u64>);
