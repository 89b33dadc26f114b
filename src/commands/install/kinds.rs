//! Every kind that a release has shipped.

use k8s_openapi::api::{
    batch::v1::Job,
    core::v1::{Service, ServiceAccount},
    networking::v1::NetworkPolicy,
    rbac::v1::{ClusterRole, ClusterRoleBinding, Role, RoleBinding},
};

use crate::api::{
    Kind,
    core::{CONFIG_MAP, DEPLOYMENT, POLICY, POLICY_BINDING},
    release::Release,
};

const MONITORING: &str = "monitoring.coreos.com";
pub const BETA: &str = "v1beta1";
const FIRST_WITH_BETA_POLICIES: Release = Release::new(4, 16);
pub const FIRST_WITH_POLICIES: Release = Release::new(4, 17);
pub const SERVICE_ACCOUNT: Kind = Kind::of::<ServiceAccount>();

/// In the order of their creation, and so a policy before the right that it limits. They are deleted in reverse.
pub fn served_by(release: Release) -> Vec<Kind> {
    let policies = if release >= FIRST_WITH_POLICIES {
        vec![POLICY, POLICY_BINDING]
    } else if release == FIRST_WITH_BETA_POLICIES {
        vec![POLICY.at(BETA), POLICY_BINDING.at(BETA)]
    } else {
        Vec::new()
    };
    let others = [
        SERVICE_ACCOUNT,
        Kind::of::<ClusterRole>(),
        Kind::of::<Role>(),
        Kind::of::<ClusterRoleBinding>(),
        Kind::of::<RoleBinding>(),
        CONFIG_MAP,
        Kind::of::<Service>(),
        Kind::of::<NetworkPolicy>(),
        DEPLOYMENT,
        Kind::of::<Job>(),
        Kind::new(MONITORING, "v1", "ServiceMonitor", "servicemonitors"),
        Kind::new(MONITORING, "v1", "PrometheusRule", "prometheusrules"),
    ];
    policies.into_iter().chain(others).collect()
}
