//! The OpenStackCluster spec at each API version. It names what exists, so CAPO creates nothing.

use serde_json::Value;

use super::{CREDENTIALS, discover::Layout, hints::Hints};
use crate::{
    api::{
        Reference,
        openstack::{ApiServer, ById, Common, IdentityRef, V1Alpha7, V1Beta1, V1Beta2, Version},
        to_json,
    },
    platform::{Danger, DangerKind, Diagnostics},
    report::problem::{Problem, Reason},
    text::message,
};

#[derive(Clone, Copy)]
pub struct Names<'a> {
    pub infrastructure: &'a str,
    /// The entry of clouds.yaml.
    pub cloud: &'a str,
}

pub fn render(
    version: Version,
    names: Names<'_>,
    hints: &Hints,
    layout: Layout,
    diagnostics: &mut Diagnostics,
) -> Result<Value, Problem> {
    let by_id = |id| ById { id };
    let common = Common {
        control_plane_endpoint: hints.endpoint.clone(),
        network: by_id(layout.network.clone()),
        router: layout.route.router.clone().map(by_id),
        tags: vec![format!("openshiftClusterID={}", names.infrastructure)],
    };
    let identity_ref = IdentityRef { name: CREDENTIALS.name.into(), cloud_name: names.cloud.into() };
    let isolated = layout.route.external_network.is_none();
    Ok(match version {
        Version::V1Alpha7 => {
            check_v1alpha7(&layout, diagnostics)?;
            to_json(V1Alpha7 {
                common,
                cloud_name: identity_ref.cloud_name,
                identity_ref: Reference::new("Secret", CREDENTIALS.name),
                subnet: layout.subnets.into_iter().next().map(by_id),
                external_network_id: layout.route.external_network,
                disable_api_server_floating_ip: true,
            })
        }
        Version::V1Beta1 => to_json(V1Beta1 {
            common,
            identity_ref,
            subnets: layout.subnets.into_iter().map(by_id).collect(),
            external_network: layout.route.external_network.map(by_id),
            disable_external_network: isolated.then_some(true),
            disable_api_server_floating_ip: true,
        }),
        Version::V1Beta2 => to_json(V1Beta2 {
            common,
            identity_ref,
            subnets: layout.subnets.into_iter().map(by_id).collect(),
            external_network: layout.route.external_network.map(by_id),
            enable_external_network: isolated.then_some(false),
            api_server: ApiServer { enable_floating_ip: false },
        }),
    })
}

fn check_v1alpha7(layout: &Layout, diagnostics: &mut Diagnostics) -> Result<(), Problem> {
    const LIMIT: &str = "OpenStackCluster v1alpha7 cannot disable the external network, and CAPO fails if none is \
                         named and the cloud has several.";
    if layout.subnets.len() > 1 {
        diagnostics
            .warn("OpenStackCluster v1alpha7 takes one subnet, so only the primary family's is pinned.");
    }
    if layout.route.external_network.is_none() {
        if layout.external_networks.len() > 1 {
            return Err(Reason::ExternalNetworkRequired.settled_by(
                format!(
                    "{LIMIT} No router leads to any of {}. Name one with",
                    message::list(&layout.external_networks)
                ),
                "--external-network ID",
            ));
        }
        diagnostics.warn(format!("{LIMIT} It has at most one today."));
    }
    Ok(())
}

pub fn dangers(spec: &Value) -> Vec<Danger> {
    const SHOW: &str = "oc get -n openshift-cluster-api openstackclusters";
    const NETWORK: &str = "deleting it makes CAPO delete the network and the nodes' ports on it";
    const BALANCER: &str = "CAPO manages a load balancer, and deletes that with it";
    const OWNING: [(&str, &str); 8] = [
        ("managedSubnets", NETWORK),
        ("nodeCidr", NETWORK),
        ("managedNetwork", NETWORK),
        ("managedRouter", NETWORK),
        ("managedSecurityGroups", "CAPO creates security groups of its own"),
        ("apiServerLoadBalancer.enabled", BALANCER),
        ("apiServer.managedLoadBalancer.enabled", BALANCER),
        ("bastion.enabled", "CAPO manages a bastion server, and deletes that with it"),
    ];
    let is_set = |field: &str| match spec.pointer(&format!("/{}", field.replace('.', "/"))) {
        None | Some(Value::Null | Value::Bool(false)) => false,
        Some(Value::Array(items)) => !items.is_empty(),
        Some(value) => value != "",
    };
    let owning = OWNING.into_iter().filter(|(field, _)| is_set(field));
    let mut dangers: Vec<_> = owning
        .map(|(field, effect)| Danger {
            kind: if effect == NETWORK { DangerKind::OwningTheNetwork } else { DangerKind::Owning },
            text: format!(
                "spec.{field} is set, so {effect}. Keep the object. This shows what it owns: `{SHOW} -o yaml`"
            ),
        })
        .collect();
    if !["subnets", "subnet", "managedSubnets", "nodeCidr"].into_iter().any(is_set) {
        dangers.push(Danger {
            kind: DangerKind::Limit,
 text: "no subnet is pinned. That works while its network has one subnet of each IP family, so add no second one".into(),
        });
    }
    dangers
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn dangers_are_the_fields_that_make_capo_own_things() {
        let pinned = json!([{"id": "s"}]);
        for (spec, expected) in [
            (
                json!({"subnets": pinned, "managedSubnets": [], "managedSecurityGroups": false, "nodeCidr": ""}),
                vec![],
            ),
            (json!({"managedSubnets": [{"cidr": "10.0.0.0/24"}]}), vec!["spec.managedSubnets"]),
            (
                json!({"subnets": pinned, "bastion": {"enabled": true}, "apiServerLoadBalancer": {}}),
                vec!["spec.bastion.enabled"],
            ),
            (json!({"nodeCidr": "10.0.0.0/24"}), vec!["spec.nodeCidr"]),
            (json!({"managedSecurityGroups": {}}), vec!["spec.managedSecurityGroups", "no"]),
        ] {
            let found: Vec<_> = dangers(&spec).into_iter().map(|danger| danger.text).collect();
            assert_eq!(
                found.iter().map(|text| text.split(' ').next().unwrap()).collect::<Vec<_>>(),
                expected
            );
        }
    }
}
