//! vSphere. The VSphereCluster names one vCenter, and a Secret with that one's login.

mod certificate;

use std::{collections::BTreeSet, future::ready};

use serde_json::Value;

use super::machines::{Rules, provider_kind};
use super::{
    CloudNeed, Companion, Compare, Comparison, Diagnostics, Inputs, Needs, Platform, Render, SecretData,
    SecretName, SpecHolder,
    comparison::{WrongField, text_at},
    provider_spec,
};
use crate::{
    api::{
        NAMESPACE, Reference, machine,
        release::Release,
        to_json,
        vsphere::{Spec, VSPHERE_CLUSTER, Version},
    },
    report::problem::{Problem, Reason},
    text::message,
};

pub static PLATFORM: Platform = Platform {
    machines: &MACHINES,
    first_release: Release::new(4, 16),
    stand_ins: &[
        SecretName { namespace: machine::NAMESPACE, name: "vsphere-cloud-credentials" },
        SecretName { namespace: "kube-system", name: "vsphere-creds" },
    ],
    companions: &[Companion::Secret { name: COPY, data: secret }],
    compare: Compare::Own(|inputs, existing, version, diagnostics| {
        Box::pin(ready(compare(inputs, existing, version, diagnostics)))
    }),
    // Its Secret has the login of one vCenter.
    keeps_its_identity: false,
    ..Platform::external(
        "VSphere",
        "capv-controller-manager",
        &VSPHERE_CLUSTER,
        Needs { secrets: &[SCOPED], cloud: CloudNeed::Config, ..Needs::PROVIDER_SPEC },
        Render::Pure(spec),
    )
};

static MACHINES: Rules = Rules {
    spec_kind: "VSphereMachineProviderSpec",
    kinds: Some([
        provider_kind("VSphereMachine", "vspheremachines"),
        provider_kind("VSphereMachineTemplate", "vspheremachinetemplates"),
    ]),
    running: &["poweredOn"],
    size: &[("numCPUs", " CPUs"), ("memoryMiB", " MiB")],
    boot_image: &["template"],
    unordered: &["tagIDs"],
    ..Rules::USUAL
};

const SCOPED: SecretName = SecretName { namespace: NAMESPACE, name: "capv-manager-bootstrap-credentials" };
/// Not the infrastructure's name, as cluster-capi-operator has it: RBAC can grant only a fixed one.
const COPY: &str = "infracluster-controller-vsphere";
const WORKSPACE: &str = "workspace.server";
/// What the Assisted Installer writes until an administrator configures the connection.
const PLACEHOLDER: &str = "vcenterplaceholder";

fn spec(inputs: &Inputs, version: &str, diagnostics: &mut Diagnostics) -> Result<Value, Problem> {
    let server = server(inputs, diagnostics)?;
    let thumbprint = thumbprint(inputs, &server)?;
    render(inputs, version, server, thumbprint, diagnostics)
}

fn render(
    inputs: &Inputs,
    version: &str,
    server: String,
    thumbprint: Option<&str>,
    diagnostics: &mut Diagnostics,
) -> Result<Value, Problem> {
    let (Version::V1Beta1 | Version::V1Beta2) = version.parse()?;
    Ok(to_json(Spec {
        control_plane_endpoint: inputs.endpoint(diagnostics)?,
        server,
        thumbprint: thumbprint.map(Into::into),
        identity_ref: Reference::new("Secret", COPY),
    }))
}

/// Nothing in the cluster records one, and we create no object that is weaker than the cluster.
fn thumbprint<'a>(inputs: &'a Inputs, server: &str) -> Result<Option<&'a str>, Problem> {
    let chosen = inputs.choice.thumbprint.as_deref();
    if chosen.is_some() || !certificate::is_verified(&inputs.cloud_config, server, inputs.release) {
        return Ok(chosen);
    }
    let lead = format!(
        "This cluster verifies the certificate of {server}, and the provider does that only with a thumbprint. On a \
         machine that trusts that vCenter's CA, run"
    );
    let flag = format!("--thumbprint \"$({})\"", certificate::thumbprint_command(server));
    Err(Reason::ThumbprintRequired.settled_by(lead, flag))
}

/// A worker can be on any of the cluster's vCenters, whichever the control plane is on.
fn compare(
    inputs: &Inputs,
    existing: &Value,
    version: &str,
    diagnostics: &mut Diagnostics,
) -> Result<Comparison, Problem> {
    let of_machines = inputs.provider_specs.iter().filter_map(|machine| machine.optional(WORKSPACE).ok()?);
    let mut known: BTreeSet<_> = listed_servers(inputs).into_iter().chain(of_machines).collect();
    known.remove(PLACEHOLDER);
    if known.is_empty()
        && let Err(problem) = server(inputs, diagnostics)
    {
        return Comparison::undecided(problem);
    }
    let named = text_at(existing, "server");
    let Some(server) = named.filter(|server| known.iter().any(|known| known.eq_ignore_ascii_case(server)))
    else {
        let problem = Reason::SpecDiffers.because(format!(
            "The VSphereCluster has {} in spec.server, and this cluster's vCenters are {}. The provider uses it for \
             the vCenter of each worker.",
            named.unwrap_or("no value"),
            message::list(known)
        ));
        let wrong = vec![WrongField { path: "server", problem }];
        return Ok(Comparison { wrong, ..Comparison::with(spec(inputs, version, diagnostics)) });
    };
    let pinned = inputs.choice.thumbprint.as_deref().or(text_at(existing, "thumbprint"));
    let obstacle = thumbprint(inputs, server).err().filter(|_| pinned.is_none());
    if obstacle.is_some() {
        diagnostics.warn(format!(
            "This cluster verifies the certificate of {server}, and the provider does not, since the VSphereCluster has \
             no thumbprint. On a machine that trusts that vCenter's CA, run `oc patch -n {NAMESPACE} vspherecluster {} \
             --type=merge -p \"spec: {{thumbprint: '$({})'}}\"`.",
            inputs.infrastructure.infrastructure_name,
            certificate::thumbprint_command(server)
        ));
    }
    Ok(Comparison {
        obstacle,
        ..Comparison::with(render(inputs, version, server.into(), pinned, diagnostics))
    })
}

fn listed_servers(inputs: &Inputs) -> Vec<&str> {
    let vcenters = inputs.platform_spec.vsphere.iter().flat_map(|vsphere| &vsphere.vcenters);
    vcenters.map(|vcenter| vcenter.server.as_str()).filter(|server| !server.is_empty()).collect()
}

fn server(inputs: &Inputs, diagnostics: &mut Diagnostics) -> Result<String, Problem> {
    let server = named_server(inputs, diagnostics)?;
    if server == PLACEHOLDER {
        return Err(Reason::WaitingForPlatform.because(format!(
            "No vCenter is configured: the cluster still names the installer's {PLACEHOLDER}. Configure the \
             vSphere connection, so that Infrastructure cluster lists the real vCenter."
        )));
    }
    Ok(server)
}

/// The only vCenter, else the control plane's. Of several, the first that Infrastructure lists.
fn named_server(inputs: &Inputs, diagnostics: &mut Diagnostics) -> Result<String, Problem> {
    let listed = listed_servers(inputs);
    if let [only] = *listed {
        diagnostics.evidence(format!("server {only}: Infrastructure's only vCenter"));
        return Ok(only.into());
    }
    let used = used_servers(inputs, &listed, diagnostics)?;
    if let Some(&only) = used.first().filter(|_| used.len() == 1) {
        return Ok(only.into());
    }
    if used.is_empty() {
        let machine = inputs.provider_specs.first().ok_or_else(provider_spec::none)?;
        let fault =
            format!("is missing, and Infrastructure's vCenters ({}) do not settle it", message::list(listed));
        return Err(machine.invalid(WORKSPACE, &fault));
    }
    let spread = format!("The control plane's Machines are on the vCenters {}", message::list(&used));
    let Some(first) = listed.into_iter().find(|server| used.contains(server)) else {
        return Err(provider_spec::disagreement(&format!("{spread}, and Infrastructure lists none.")));
    };
    diagnostics.warn(format!(
        "{spread}. A VSphereCluster takes one, so {first} is used, which Infrastructure lists first."
    ));
    Ok(first.into())
}

fn used_servers<'a>(
    inputs: &'a Inputs,
    listed: &[&str],
    diagnostics: &mut Diagnostics,
) -> Result<BTreeSet<&'a str>, Problem> {
    let mut used = BTreeSet::new();
    for machine in &inputs.provider_specs {
        // A ControlPlaneMachineSet with failure domains leaves the workspace to its Machines.
        let Some(server) = machine.optional(WORKSPACE)? else { continue };
        if !listed.is_empty() && !listed.contains(&server) {
            let fault = format!(
                "is {server}, which is not among Infrastructure's vCenters {}",
                message::list(listed)
            );
            return Err(machine.invalid(WORKSPACE, &fault));
        }
        diagnostics.evidence(format!("server {server}: {WORKSPACE} of {}", machine.source));
        used.insert(server);
        if machine.source == SpecHolder::ControlPlaneMachineSet {
            break;
        }
    }
    Ok(used)
}

fn secret(
    inputs: &Inputs,
    standing: &Value,
    diagnostics: &mut Diagnostics,
) -> Result<Option<SecretData>, Problem> {
    // The control plane can move, but the VSphereCluster stays with its vCenter.
    let server = match standing.get("server").and_then(Value::as_str) {
        Some(PLACEHOLDER) => {
            return Err(Reason::WaitingForPlatform.because(format!(
                "The VSphereCluster names {PLACEHOLDER}, which is no vCenter. Configure the vSphere connection, \
                 and then delete the VSphereCluster so that it is created again."
            )));
        }
        Some(server) => server.to_owned(),
        None => {
            let server = server(inputs, diagnostics)?;
            // No login is copied for an object that cannot be created.
            thumbprint(inputs, &server)?;
            server
        }
    };
    let credentials = inputs.credentials(SCOPED)?;
    let entry = |key: &str| Ok((key.into(), credentials.value(&format!("{server}.{key}"))?.into()));
    let data = ["username", "password"].into_iter().map(entry).collect::<Result<_, Problem>>()?;
    diagnostics.credentials(format!("the login for {server} in {}", credentials.origin));
    Ok(Some(data))
}
