//! The machine-config operator's kinds.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::Deserialize;

use super::{
    Kind,
    workers::{Listed, Named},
};

pub const CONFIGURATION: Kind =
    Kind::new("operator.openshift.io", "v1", "MachineConfiguration", "machineconfigurations");
pub const POOL: Kind =
    Kind::new("machineconfiguration.openshift.io", "v1", "MachineConfigPool", "machineconfigpools");

pub type Configuration = Listed<BootImageSettings, BootImageSettings>;
pub type Pool = Listed<PoolState, PoolState>;

listed! {
    pub struct BootImageSettings {
        /// In the spec. Before 4.19 nothing else tells.
        pub managed_boot_images: ManagedBootImages,
        /// In the status, with the release's default filled in.
        pub managed_boot_images_status: ManagedBootImages,
    }

    pub struct ManagedBootImages {
        pub machine_managers: Vec<MachineManager>,
    }

    pub struct MachineManager {
        pub resource: String,
        pub selection: Selection,
    }

    pub struct Selection {
        pub mode: String,
        pub partial: PartialSelection,
    }

    pub struct PartialSelection {
        pub machine_resource_selector: LabelSelector,
    }

    /// The spec has what the pool's Nodes should run, and the status what they all do.
    pub struct PoolState {
        pub configuration: Named,
        pub paused: bool,
        pub node_selector: Option<LabelSelector>,
    }
}
