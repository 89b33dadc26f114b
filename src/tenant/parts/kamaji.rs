//! A control plane that Kamaji hosts as pods of the management cluster.

use serde_json::json;

use super::{
    ClassBuilder, Installed,
    builder::{PatchValue, Template},
    schema::{address, host, list, map, matching, object, string},
};
use crate::{
    report::error::Error,
    tenant::api::providers::{KAMAJI_TEMPLATE, kamaji::Version},
};

pub const DATA_STORE: &str = "data_store";
pub const SERVICE_ANNOTATIONS: &str = "serviceAnnotations";
pub const DNS_SERVICE_IPS: &str = "dns_service_ips";

const OIDC_FLAGS: [(&str, &str); 6] = [
    ("--oidc-issuer-url=", "oidc_config.issuer_url"),
    ("--oidc-client-id=", "oidc_config.client_id"),
    ("--oidc-username-claim=", "oidc_config.username_claim"),
    ("--oidc-username-prefix=", "oidc_config.username_prefix"),
    ("--oidc-groups-claim=", "oidc_config.groups_claim"),
    ("--oidc-groups-prefix=", "oidc_config.groups_prefix"),
];

/// Declares its variables too. It has no endpoint, since Kamaji writes its Service's.
pub fn control_plane(
    class: &mut ClassBuilder,
    installed: &Installed,
    has_cloud_provider: bool,
) -> Result<Template, Error> {
    class.required(DATA_STORE, string().about("The Kamaji DataStore that holds the cluster's state."));
    class.optional(
        DNS_SERVICE_IPS,
        list(address()).about(
            "The DNS Service's IP address: the tenth of the service range. Kamaji derives it if unset.",
        ),
    );
    class.optional(
        "certSANs",
        list(host()).about("More names and addresses for the API server's certificate, without ports."),
    );
    class.optional(
        SERVICE_ANNOTATIONS,
        map(string())
            .about("Annotations for the API's LoadBalancer Service, such as one that names an address pool."),
    );
    let oidc = [
        ("issuer_url", matching("^https://.").about("The issuer's https URL.")),
        ("client_id", string().about("The client that tokens must be issued for.")),
        ("username_claim", string().about("The claim with the user's name.").or("preferred_username")),
        ("username_prefix", string().about("Goes before each user's name; - for none.").or("oidc:")),
        ("groups_claim", string().about("The claim with the user's groups.").or("groups")),
        ("groups_prefix", string().about("Goes before each group's name.").or("oidc:")),
    ];
    class.optional(
        "oidc_config",
        object(&["issuer_url", "client_id"], oidc).about("Lets users log in with OpenID Connect."),
    );

    let kind = installed.kind(&KAMAJI_TEMPLATE);
    let (Version::V1Alpha1 | Version::V1Alpha2) = kind.version.parse()?;
    let mut spec = json!({
        // The port is the default. Naming it exposes a CRD that is older than its controller.
        "addons": {"coreDNS": {}, "kubeProxy": {}, "konnectivity": {"server": {"port": 8132}}},
        "kubelet": {"cgroupfs": "systemd", "preferredAddressTypes": ["InternalIP", "ExternalIP", "Hostname"]},
        "network": {"serviceType": "LoadBalancer"},
    });
    if has_cloud_provider && let Some(spec) = spec.as_object_mut() {
        // Never for the API server, which does not start with it from Kubernetes 1.33.
        spec.insert("controllerManager".into(), json!({"extraArgs": ["--cloud-provider=external"]}));
    }
    let mut template = Template::new(kind, spec)
        .always("dataStoreName", DATA_STORE)
        .if_set("addons/coreDNS/dnsServiceIPs", DNS_SERVICE_IPS)
        .if_set("network/serviceAnnotations", SERVICE_ANNOTATIONS)
        .if_set("network/certSANs", "certSANs");
    for (flag, variable) in OIDC_FLAGS {
        template = template.patch(
            Some("oidc_config"),
            "apiServer/extraArgs/-",
            PatchValue::Prefixed(flag, variable),
        );
    }
    Ok(template)
}
