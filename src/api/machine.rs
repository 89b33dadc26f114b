//! machine.openshift.io

use super::{Kind, Object, Unused};

pub const NAMESPACE: &str = "openshift-machine-api";
pub const MACHINE: Kind = Kind::new("machine.openshift.io", "v1beta1", "Machine", "machines");

/// A Node reads as this too.
pub type Machine = Object<MachineSpec, Unused>;

lenient! {
    pub struct MachineSpec {
        #[serde(rename = "providerID")]
        pub provider_id: String,
    }
}
