//! Deployments and their pods.

use super::{Kind, Object, Unused, config::Condition};

pub const DEPLOYMENT: Kind = Kind::new("apps", "v1", "Deployment", "deployments");
pub const POD: Kind = Kind::new("", "v1", "Pod", "pods");

pub type Deployment = Object<DeploymentSpec, DeploymentStatus>;
pub type Pod = Object<Unused, PodStatus>;

lenient! {
    pub struct DeploymentSpec {
        pub replicas: u32,
    }

    pub struct DeploymentStatus {
        pub ready_replicas: u32,
        pub conditions: Vec<Condition>,
    }

    pub struct PodStatus {
        pub phase: String,
        pub conditions: Vec<Condition>,
        pub container_statuses: Vec<ContainerStatus>,
    }

    pub struct ContainerStatus {
        pub state: ContainerState,
    }

    pub struct ContainerState {
        pub waiting: Option<Explanation>,
        pub terminated: Option<Explanation>,
    }

    pub struct Explanation {
        pub reason: String,
        pub message: String,
    }
}
