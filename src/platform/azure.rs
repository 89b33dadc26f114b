//! Azure. The AzureCluster names an identity, which names a Secret unless it is a workload identity.

use serde_json::{Value, json};

use super::machines::{Rules, provider_kind};
use super::{
    Companion, Compare, Diagnostics, Inputs, Needs, Platform, ProviderSpec, Render, SecretData, SecretName,
    comparison::{Dependency, Specs, at, text_at},
};
use crate::{
    api::{
        NAMESPACE, Reference,
        azure::{
            AZURE_CLUSTER, AZURE_CLUSTER_IDENTITY, BackendPool, IdentitySpec, LoadBalancer, Namespaces,
            Network, SecretReference, Spec, Version, Vnet,
        },
        machine,
        release::Release,
        to_json,
    },
    report::problem::{Problem, Reason},
};

pub static PLATFORM: Platform = Platform {
    machines: &MACHINES,
    first_release: Release::new(4, 18),
    stand_ins: &[
        SecretName { namespace: machine::NAMESPACE, name: "azure-cloud-credentials" },
        SecretName { namespace: "kube-system", name: "azure-credentials" },
    ],
    companions: &[
        Companion::Secret { name: COPY, data: secret },
        Companion::Identity {
            kind: &AZURE_CLUSTER_IDENTITY,
            spec: identity,
            from_credentials: &["type", "clientID", "tenantID"],
        },
    ],
    webhook_defaults,
    compare: Compare::Fields(DEPENDENCIES),
    ..Platform::external(
        "Azure",
        "capz-controller-manager",
        &AZURE_CLUSTER,
        Needs { secrets: &[SOURCE], ..Needs::PROVIDER_SPEC },
        Render::FromProviderSpec(spec),
    )
};

static MACHINES: Rules = Rules {
    spec_kind: "AzureMachineProviderSpec",
    kinds: Some([
        provider_kind("AzureMachine", "azuremachines"),
        provider_kind("AzureMachineTemplate", "azuremachinetemplates"),
    ]),
    running: &["Running"],
    dead: &["Failed"],
    size: &[("vmSize", "")],
    zone: &["zone"],
    written_back: &["location", "resourceGroup", "networkResourceGroup", "internalLoadBalancer"],
    boot_image: &["image"],
    // Those come from the marketplace.
    is_stock_image: |spec| text_at(spec, "image.resourceID").is_none(),
    set_by_presence: &["spotVMOptions", "natRule"],
    maps: &["tags"],
    unordered: &["applicationSecurityGroups"],
    respelled: &["spotVMOptions.maxPrice"],
    caseless: &["vmSize", "location", "resourceGroup", "networkResourceGroup", "vnet", "subnet"],
    ..Rules::USUAL
};

const SOURCE: SecretName = SecretName { namespace: NAMESPACE, name: "capz-manager-bootstrap-credentials" };
const COPY: &str = "capz-manager-cluster-credential";

const DEPENDENCIES: &[Dependency] = &[
    name("location", "the region of each worker"),
    name("resourceGroup", "the resource group of each worker"),
    name("networkSpec.vnet.name", "the network of each worker"),
    name("networkSpec.nodeOutboundLB.name", "the load balancer that each worker joins"),
    Dependency {
        path: "networkSpec.nodeOutboundLB.backendPool.name",
        used_for: "the pool that each worker joins",
        // A load balancer that only one side has is told once.
        is_right: |specs, path| {
            let has_one = |spec| at(spec, "networkSpec.nodeOutboundLB").is_some();
            !(has_one(specs.existing) && has_one(specs.desired)) || is_same(specs, path, None)
        },
    },
    Dependency {
        path: "networkSpec.vnet.resourceGroup",
        used_for: "the resource group in which it looks for the network",
        is_right: |specs, path| is_same(specs, path, text_at(specs.existing, "resourceGroup")),
    },
    Dependency {
        path: "azureEnvironment",
        used_for: "the cloud that it calls",
        is_right: |specs, path| is_same(specs, path, Some("AzurePublicCloud")),
    },
    Dependency {
        path: "subscriptionID",
        used_for: "the subscription of each worker",
        // Without one, the provider takes that of the credentials, as we do.
        is_right: |specs, path| {
            let desired = text_at(specs.desired, path);
            desired.is_none() || is_same(specs, path, desired)
        },
    },
];

const fn name(path: &'static str, used_for: &'static str) -> Dependency {
    Dependency { path, used_for, is_right: |specs, path| is_same(specs, path, None) }
}

/// Azure's names ignore case. `default` is what the provider takes where the field is missing.
fn is_same(specs: &Specs<'_>, path: &str, default: Option<&str>) -> bool {
    let existing = text_at(specs.existing, path).or(default);
    existing.map(str::to_lowercase) == text_at(specs.desired, path).map(str::to_lowercase)
}

/// They describe a network that the provider would build, were the cluster its own.
fn webhook_defaults() -> Value {
    json!({"bastionSpec": {}, "networkSpec": {
        "apiServerLB": null,
        "subnets": null,
        "vnet": {"cidrBlocks": ["10.0.0.0/8"]},
        "nodeOutboundLB": {
            "frontendIPs": null,
            "frontendIPsCount": 1,
            "idleTimeoutInMinutes": 4,
            "sku": "Standard",
            "type": "Public",
        },
    }})
}

fn spec(
    inputs: &Inputs,
    machine: &ProviderSpec,
    version: &str,
    diagnostics: &mut Diagnostics,
) -> Result<Value, Problem> {
    let Version::V1Beta1 = version.parse()?;
    let azure_environment = environment(inputs)?.to_owned();
    diagnostics.evidence(format!("environment {azure_environment}: Infrastructure's cloudName"));
    let status = inputs.infrastructure.platform_status.azure.clone().unwrap_or_default();
    let cluster = &inputs.infrastructure.infrastructure_name;
    // Machines can live in a group of their own, so their word comes first.
    let mut group = |path: &str, otherwise: &str| match machine.optional(path)? {
        Some(_) => machine.take(path, diagnostics),
        None => machine.status_or(otherwise, path, diagnostics),
    };
    let resource_group = group("resourceGroup", &status.resource_group_name)?;
    // With no group of its own, the network is in the cluster's.
    let usual = [&status.network_resource_group_name, &status.resource_group_name]
        .into_iter()
        .find(|name| !name.is_empty());
    let network_group = group("networkResourceGroup", usual.map_or("", String::as_str))?;
    let source =
        inputs.identity.as_ref().map_or_else(|| SOURCE.to_string(), |other| other.origin.to_string());
    let subscription_id = identifier(inputs, "azure_subscription_id").ok();
    if subscription_id.is_some() {
        diagnostics.evidence(format!("subscription: {source}"));
    } else {
        diagnostics
            .warn(format!("{source} has no azure_subscription_id, so the provider uses its own default."));
    }
    Ok(to_json(Spec {
        control_plane_endpoint: inputs.endpoint(diagnostics)?,
        location: machine.take("location", diagnostics)?,
        resource_group,
        subscription_id,
        azure_environment,
        identity_ref: Reference {
            namespace: Some(NAMESPACE),
            ..Reference::new(AZURE_CLUSTER_IDENTITY.kind.name, cluster)
        },
        network_spec: Network {
            vnet: Vnet { name: machine.take("vnet", diagnostics)?, resource_group: network_group },
            node_outbound_lb: outbound_load_balancer(machine, cluster, diagnostics)?,
        },
    }))
}

/// Under `UserDefinedRouting` there is none, and a worker that names one cannot be created.
fn outbound_load_balancer(
    machine: &ProviderSpec,
    cluster: &str,
    diagnostics: &mut Diagnostics,
) -> Result<Option<LoadBalancer>, Problem> {
    const FIELD: &str = "publicLoadBalancer";
    if machine.optional(FIELD)?.is_none() {
        diagnostics.evidence(format!("no outbound load balancer: {} has no {FIELD}", machine.source));
        return Ok(None);
    }
    Ok(Some(LoadBalancer {
        name: machine.take(FIELD, diagnostics)?,
        backend_pool: BackendPool { name: cluster.into() },
    }))
}

/// OpenShift and the provider spell the clouds alike.
fn environment(inputs: &Inputs) -> Result<&str, Problem> {
    match inputs.infrastructure.platform_status.azure.as_ref().map_or("", |status| &status.cloud_name) {
        "" => Ok("AzurePublicCloud"),
        known @ ("AzurePublicCloud" | "AzureUSGovernmentCloud" | "AzureUSSecCloud" | "AzureChinaCloud" | "AzureGermanCloud") => {
            Ok(known)
        }
        other => Err(Reason::CloudUnsupported.because(format!(
            "Infrastructure cluster names the cloud {other}, which the Azure provider does not support. Uninstall \
             infracluster-controller from this cluster."
        ))),
    }
}

struct Login<'a> {
    client_id: String,
    tenant_id: String,
    /// `None` for a workload identity.
    client_secret: Option<&'a [u8]>,
}

/// Read whole, so that neither companion is made from credentials that could not make the other.
fn login<'a>(inputs: &'a Inputs, diagnostics: &mut Diagnostics) -> Result<Login<'a>, Problem> {
    environment(inputs)?;
    let client_id = identifier(inputs, "azure_client_id")?;
    let tenant_id = identifier(inputs, "azure_tenant_id")?;
    let credentials = inputs.credentials(SOURCE)?;
    let client_secret = match credentials.value("azure_client_secret") {
        Err(_) if credentials.value("azure_federated_token_file").is_ok() => None,
        value => Some(value?),
    };
    let method = if client_secret.is_some() { "service principal" } else { "workload identity" };
    diagnostics.credentials(format!("the {method} in {}", credentials.origin));
    Ok(Login { client_id, tenant_id, client_secret })
}

fn identifier(inputs: &Inputs, key: &str) -> Result<String, Problem> {
    Ok(String::from_utf8_lossy(inputs.credentials(SOURCE)?.value(key)?).trim().into())
}

fn secret(
    inputs: &Inputs,
    _standing: &Value,
    diagnostics: &mut Diagnostics,
) -> Result<Option<SecretData>, Problem> {
    Ok(login(inputs, diagnostics)?.client_secret.map(|value| [("clientSecret".into(), value.into())].into()))
}

fn identity(inputs: &Inputs, diagnostics: &mut Diagnostics) -> Result<Value, Problem> {
    let Login { client_id, tenant_id, client_secret } = login(inputs, diagnostics)?;
    if let Some(other) = &inputs.identity {
        diagnostics.warn(format!(
            "The identity has the client of {}. The manager will take that of {SOURCE}, which may differ, so \
             leave creating it to the manager.",
            other.origin
        ));
    }
    Ok(to_json(IdentitySpec {
        r#type: if client_secret.is_some() { "ServicePrincipal" } else { "WorkloadIdentity" },
        client_id,
        tenant_id,
        client_secret: client_secret.map(|_| SecretReference { name: COPY, namespace: NAMESPACE }),
        allowed_namespaces: Namespaces { list: vec![NAMESPACE] },
    }))
}
