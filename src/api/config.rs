//! config.openshift.io

use serde::{Deserialize, Serialize};

use super::{Kind, Object, Unused};

/// OpenShift's API servers listen on no other.
pub const API_PORT: u16 = 6443;

const GROUP: &str = "config.openshift.io";
pub const INFRASTRUCTURE: Kind = Kind::new(GROUP, "v1", "Infrastructure", "infrastructures");
pub const CLUSTER_OPERATOR: Kind = Kind::new(GROUP, "v1", "ClusterOperator", "clusteroperators");
pub const FEATURE_GATE: Kind = Kind::new(GROUP, "v1", "FeatureGate", "featuregates");
pub const CLUSTER_VERSION: Kind = Kind::new(GROUP, "v1", "ClusterVersion", "clusterversions");
pub const PROXY: Kind = Kind::new(GROUP, "v1", "Proxy", "proxies");
pub const API_SERVER: Kind = Kind::new(GROUP, "v1", "APIServer", "apiservers");

pub type Infrastructure = Object<InfrastructureSpec, InfrastructureStatus>;
pub type ClusterOperator = Object<Unused, ClusterOperatorStatus>;
pub type FeatureGate = Object<FeatureGateSpec, FeatureGateStatus>;
pub type ClusterVersion = Object<ClusterVersionSpec, ClusterVersionStatus>;
pub type Proxy = Object<Unused, ProxyStatus>;
pub type ApiServer = Object<ApiServerSpec, Unused>;

lenient! {
    pub struct InfrastructureSpec {
        pub platform_spec: PlatformSpec,
    }

    pub struct PlatformSpec {
        pub vsphere: Option<VSphereSpec>,
    }

    pub struct VSphereSpec {
        pub vcenters: Vec<VCenter>,
    }

    pub struct VCenter {
        pub server: String,
    }

    pub struct InfrastructureStatus {
        pub infrastructure_name: String,
        #[serde(rename = "apiServerInternalURI")]
        pub api_server_internal_uri: String,
        #[serde(rename = "apiServerURL")]
        pub api_server_url: String,
        pub control_plane_topology: String,
        pub platform_status: PlatformStatus,
    }

    pub struct PlatformStatus {
        pub r#type: String,
        pub aws: Option<AwsStatus>,
        pub azure: Option<AzureStatus>,
        pub baremetal: Option<OnPremisesStatus>,
        pub gcp: Option<GcpStatus>,
        pub openstack: Option<OpenStackStatus>,
        pub powervs: Option<PowerVsStatus>,
        pub vsphere: Option<OnPremisesStatus>,
    }

    pub struct OnPremisesStatus {
        #[serde(rename = "apiServerInternalIPs")]
        pub api_server_internal_ips: Vec<String>,
        #[serde(rename = "apiServerInternalIP")]
        pub api_server_internal_ip: String,
    }

    pub struct CloudLoadBalancerConfig {
        pub cluster_hosted: Option<CloudLoadBalancerIps>,
    }

    pub struct CloudLoadBalancerIps {
        #[serde(rename = "apiIntLoadBalancerIPs")]
        pub internal: Vec<String>,
        #[serde(rename = "apiLoadBalancerIPs")]
        pub public: Vec<String>,
    }

    pub struct AwsStatus {
        pub cloud_load_balancer_config: Option<CloudLoadBalancerConfig>,
        pub region: String,
        pub ip_family: String,
    }

    pub struct AzureStatus {
        pub cloud_load_balancer_config: Option<CloudLoadBalancerConfig>,
        pub cloud_name: String,
        pub resource_group_name: String,
        pub network_resource_group_name: String,
    }

    pub struct GcpStatus {
        pub cloud_load_balancer_config: Option<CloudLoadBalancerConfig>,
        #[serde(rename = "projectID")]
        pub project_id: String,
        pub region: String,
    }

    pub struct PowerVsStatus {
        pub zone: String,
    }

    pub struct OpenStackStatus {
        #[serde(rename = "apiServerInternalIPs")]
        pub api_server_internal_ips: Vec<String>,
        #[serde(rename = "apiServerInternalIP")]
        pub api_server_internal_ip: String,
        pub load_balancer: Option<LoadBalancer>,
        #[serde(rename = "ingressIPs")]
        pub ingress_ips: Vec<String>,
        pub machine_networks: Vec<String>,
        pub cloud_name: String,
    }

    pub struct LoadBalancer {
        pub r#type: String,
    }

    pub struct ClusterOperatorStatus {
        pub conditions: Vec<Condition>,
    }

    pub struct FeatureGateSpec {
        pub feature_set: String,
        pub custom_no_upgrade: Option<CustomGates>,
    }

    pub struct CustomGates {
        pub enabled: Vec<String>,
        pub disabled: Vec<String>,
    }

    pub struct FeatureGateStatus {
        pub feature_gates: Vec<VersionGates>,
    }

    pub struct VersionGates {
        pub version: String,
        pub enabled: Vec<Gate>,
        pub disabled: Vec<Gate>,
    }

    pub struct Gate {
        pub name: String,
    }

    pub struct ClusterVersionSpec {
        pub capabilities: CapabilitiesSpec,
    }

    pub struct CapabilitiesSpec {
        pub baseline_capability_set: String,
        pub additional_enabled_capabilities: Vec<String>,
    }

    pub struct CapabilitiesStatus {
        pub known_capabilities: Vec<String>,
        pub enabled_capabilities: Vec<String>,
    }

    pub struct ClusterVersionStatus {
        pub capabilities: CapabilitiesStatus,
        pub desired: Release,
        pub history: Vec<Release>,
    }

    pub struct Release {
        pub version: String,
    }

    pub struct ProxyStatus {
        pub http_proxy: String,
        pub https_proxy: String,
        pub no_proxy: String,
    }

    pub struct ApiServerSpec {
        pub tls_security_profile: Option<TlsProfile>,
    }

    pub struct TlsProfile {
        pub r#type: String,
        pub custom: Option<CustomTlsProfile>,
    }

    pub struct CustomTlsProfile {
        #[serde(rename = "minTLSVersion")]
        pub min_tls_version: String,
        pub ciphers: Vec<String>,
    }
}

impl PlatformStatus {
    /// The API's addresses, which are endpoints as good as its names.
    pub fn api_addresses(&self) -> impl Iterator<Item = &str> {
        let on_premises = [&self.baremetal, &self.vsphere].into_iter().flatten();
        let vips = on_premises
            .map(|status| (&status.api_server_internal_ips, &status.api_server_internal_ip))
            .chain(
                self.openstack
                    .iter()
                    .map(|status| (&status.api_server_internal_ips, &status.api_server_internal_ip)),
            )
            .flat_map(|(all, first)| all.iter().chain([first]));
        let configs = [
            self.aws.as_ref().map(|status| &status.cloud_load_balancer_config),
            self.azure.as_ref().map(|status| &status.cloud_load_balancer_config),
            self.gcp.as_ref().map(|status| &status.cloud_load_balancer_config),
        ];
        let balancers = configs.into_iter().filter_map(|config| config?.as_ref()?.cluster_hosted.as_ref());
        let all = vips.chain(balancers.flat_map(|ips| ips.internal.iter().chain(&ips.public)));
        all.map(|address| address.trim()).filter(|address| !address.is_empty())
    }
}

/// Other writers' conditions pass through this type, so it keeps fields that it does not know.
#[derive(Clone, Debug, Default, PartialEq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(default, rename_all = "camelCase")]
pub struct Condition {
    pub r#type: String,
    pub status: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub last_transition_time: Option<String>,
    #[serde(flatten)]
    pub rest: serde_json::Map<String, serde_json::Value>,
}
