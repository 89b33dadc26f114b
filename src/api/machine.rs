//! machine.openshift.io

use serde_json::Value;

use super::{Kind, Object, Unused};

const GROUP: &str = "machine.openshift.io";
pub const NAMESPACE: &str = "openshift-machine-api";
/// Label selectors for Machines.
pub const CONTROL_PLANE: &str = "machine.openshift.io/cluster-api-machine-role=master";
#[cfg(feature = "tenant")]
pub const WORKERS: &str = "machine.openshift.io/cluster-api-machine-role=worker";
pub const SET_LABEL: &str = "machine.openshift.io/cluster-api-machineset";
pub const MACHINE: Kind = Kind::new(GROUP, "v1beta1", "Machine", "machines");
pub const MACHINE_SET: Kind = Kind::new(GROUP, "v1beta1", "MachineSet", "machinesets");
pub const HEALTH_CHECK: Kind = Kind::new(GROUP, "v1beta1", "MachineHealthCheck", "machinehealthchecks");
pub const ROLE_LABEL: &str = "machine.openshift.io/cluster-api-machine-role";
pub const CONTROL_PLANE_MACHINE_SET: Kind =
    Kind::new(GROUP, "v1", "ControlPlaneMachineSet", "controlplanemachinesets");

pub type Machine = Object<MachineSpec, Unused>;
pub type ControlPlaneMachineSet = Object<MachineSetSpec, Unused>;

lenient! {
    pub struct MachineSpec {
        #[serde(rename = "providerID")]
        pub provider_id: String,
        pub provider_spec: ProviderSpec,
    }

    pub struct ProviderSpec {
        /// No schema checks this, so it can hold anything.
        pub value: Value,
    }

    pub struct MachineSetSpec {
        pub state: String,
        pub template: MachineSetTemplate,
    }

    pub struct MachineSetTemplate {
        #[serde(rename = "machines_v1beta1_machine_openshift_io")]
        pub machine: MachineTemplate,
    }

    pub struct MachineTemplate {
        pub spec: MachineSpec,
    }
}
