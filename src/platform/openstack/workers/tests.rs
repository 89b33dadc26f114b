//! `UPDATE_GOLDEN=1 cargo test golden` rewrites the golden files. Read the difference before you commit it.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::SUPPORT;
use crate::{
    api::{
        NAMESPACE, cluster::MACHINE_SET, config::InfrastructureStatus, openstack::OPENSTACK_MACHINE_TEMPLATE,
        release::Release,
    },
    platform::workers::ClusterFacts,
    report::diagnostics::Diagnostics,
    workers::copy::{self, Conversion, SetRequest},
    yaml,
};

const PROVIDER: &str = "/spec/template/spec/providerSpec/value";

fn path(file: &str) -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "src/platform/openstack/workers/golden", file].iter().collect()
}

fn source(name: &str) -> Value {
    let text = std::fs::read_to_string(path(&format!("{name}.source.yaml"))).unwrap();
    yaml::documents(&text, &mut yaml::Meter::new(yaml::Limits { depth: 32, nodes: 10_000, bytes: 1 << 20 }))
        .unwrap()
        .remove(0)
        .value
}

fn convert(source: &Value, release: &str, load_balancer: &str) -> Conversion {
    let openstack = json!({"apiServerInternalIPs": ["10.0.0.5"], "ingressIPs": ["10.0.0.7"], "loadBalancer": {"type": load_balancer}});
    let status = json!({"infrastructureName": "demo", "platformStatus": {"openstack": openstack}});
    let infrastructure: InfrastructureStatus = serde_json::from_value(status).unwrap();
    let cluster =
        ClusterFacts { infrastructure: &infrastructure, spec: &Value::Null, release: Release::of(release) };
    copy::convert(source, &SUPPORT, &cluster)
}

fn usual(source: &Value) -> Conversion {
    convert(source, "4.20.0", "OpenShiftManagedDefault")
}

fn server(conversion: &Conversion) -> Value {
    conversion.blueprint.server.template_spec("v1alpha7", &mut Diagnostics::default()).unwrap()
}

fn objects(conversion: &Conversion, template_version: &str, set_version: &str) -> [Value; 2] {
    let request = SetRequest {
        name: "demo-capi".into(),
        replicas: 1,
        cluster_name: "demo".into(),
        template_kind: OPENSTACK_MACHINE_TEMPLATE.kind.at(template_version),
        set_kind: MACHINE_SET.kind.at(set_version),
    };
    conversion
        .blueprint
        .render(&request, &mut Diagnostics::default())
        .unwrap()
        .map(|object| object.json(Some(NAMESPACE)))
}

fn lost(conversion: &Conversion) -> Vec<&str> {
    conversion.losses.iter().map(|loss| loss.field.as_str()).collect()
}

/// The pointers of the values that hold nothing further.
fn leaves(value: &Value, at: &str) -> Vec<String> {
    match value {
        Value::Object(fields) => fields
            .iter()
            .flat_map(|(key, inner)| leaves(inner, &format!("{at}/{}", key.replace('/', "~1"))))
            .collect(),
        Value::Array(items) => {
            (0..).zip(items).flat_map(|(n, inner)| leaves(inner, &format!("{at}/{n}"))).collect()
        }
        _ => vec![at.into()],
    }
}

#[test]
fn each_source_gives_its_golden_files() {
    for (name, template_version, set_version) in [
        ("installer", "v1beta1", "v1beta1"),
        ("everything", "v1alpha7", "v1beta1"),
        ("everything", "v1beta1", "v1beta1"),
        ("everything", "v1beta2", "v1beta2"),
    ] {
        let conversion = usual(&source(name));
        assert!(conversion.faults.is_empty() && conversion.losses.is_empty(), "{name}");
        let text = objects(&conversion, template_version, set_version)
            .map(|object| yaml::document(&object).unwrap())
            .join("---\n");
        let golden = path(&format!("{name}.{template_version}.yaml"));
        if std::env::var_os("UPDATE_GOLDEN").is_some() {
            std::fs::write(&golden, &text).unwrap();
        }
        assert_eq!(text, std::fs::read_to_string(golden).unwrap(), "{name} {template_version}");
    }
}

#[test]
fn a_change_to_any_field_shows_in_the_objects_or_is_refused() {
    let original = source("everything");
    let before = objects(&usual(&original), "v1beta1", "v1beta1");
    for pointer in leaves(&original["spec"], "/spec") {
        let mut changed = original.clone();
        let value = changed.pointer_mut(&pointer).unwrap();
        *value = match value {
            Value::Bool(on) => json!(!*on),
            Value::Number(_) => json!(4),
            _ => json!("changed"),
        };
        let conversion = usual(&changed);
        let is_overridden = pointer.ends_with("securityGroups/0/filter/name");
        let shows = !conversion.faults.is_empty() || objects(&conversion, "v1beta1", "v1beta1") != before;
        assert_eq!(shows, !is_overridden, "{pointer}");
    }
}

#[test]
fn a_value_of_the_wrong_type_anywhere_is_named_and_never_dropped() {
    let original = source("everything");
    for leaf in leaves(&original["spec"], "/spec") {
        for (end, _) in leaf.match_indices('/').skip(1).chain([(leaf.len(), "")]) {
            let mut changed = original.clone();
            *changed.pointer_mut(&leaf[..end]).unwrap() = json!(-1.5e9);
            let faults = usual(&changed).faults;
            assert!(faults.iter().any(|fault| fault.contains(" is not ")), "{}: {faults:?}", &leaf[..end]);
        }
    }
}

#[test]
fn what_has_no_equivalent_is_named_all_at_once() {
    let mut source = source("installer");
    source["spec"]["template"]["spec"]["taints"] = json!([{"key": "k", "effect": "NoSchedule"}]);
    source["spec"]["novel"] = json!(false);
    let provider = source.pointer_mut(PROVIDER).unwrap();
    provider["floatingIP"] = json!("203.0.113.9");
    provider["cloudsSecret"]["name"] = json!("other");
    provider["rootVolume.diskSize"] = json!(25);
    provider["networks"][0]["subnets"][0]["filter"]["colour"] = json!("red");
    provider["blank"] = json!([]);
    let conversion = usual(&source);
    assert_eq!(
        lost(&conversion),
        [
            "spec.template.spec.taints",
            "providerSpec.cloudsSecret",
            "providerSpec.floatingIP",
            "spec.novel",
            "providerSpec.networks[0].subnets[0].filter.colour",
            "providerSpec.rootVolume.diskSize",
        ]
    );
    let floating = &conversion.losses[2];
    assert!(floating.is_named_by("floatingIP") && floating.is_named_by("providerSpec.floatingIP"));
    assert!(
        !floating.is_named_by("IP") && !floating.is_named_by("providerSpec") && !floating.is_named_by("")
    );
}

#[test]
fn what_the_machine_api_ignores_is_told_and_changes_nothing() {
    let mut source = source("everything");
    let before = objects(&usual(&source), "v1beta1", "v1beta1");
    let provider = source.pointer_mut(PROVIDER).unwrap();
    provider["image"] = json!("beside-a-root-volume");
    provider["sshUserName"] = json!("core");
    provider["networks"][2]["profile"]["other"] = json!("x");
    provider["networks"][2]["subnets"][0]["portSecurity"] = json!(true);
    let conversion = usual(&source);
    assert_eq!((objects(&conversion, "v1beta1", "v1beta1"), lost(&conversion)), (before, vec![]));
    assert_eq!(format!("{:?}", conversion.diagnostics).matches("ignores it too").count(), 4);
}

#[test]
fn a_user_managed_load_balancer_means_no_address_pairs_at_all() {
    let conversion = convert(&source("everything"), "4.20.0", "UserManaged");
    let has_pairs = |conversion: &Conversion| server(conversion).to_string().contains("allowedAddressPairs");
    assert!(!has_pairs(&conversion) && has_pairs(&usual(&source("everything"))));
}

#[test]
fn node_labels_outside_cluster_apis_domains_need_a_release_that_copies_them() {
    for (release, expected) in [("4.18.9", 1), ("4.9.0", 1), ("unknown", 1), ("4.19.0", 0), ("5.0.0", 0)] {
        let conversion = convert(&source("everything"), release, "");
        assert_eq!(conversion.losses.len(), expected, "{release}");
        assert!(conversion.losses.iter().all(|loss| loss.why.ends_with(": example.com/sriov")));
    }
}

#[test]
fn a_source_that_boots_nothing_or_anything_is_a_fault() {
    for (field, value, expected) in [
        ("/image", json!(""), "providerSpec.image is missing."),
        ("/networks", json!([]), "give the server no NIC"),
        ("/networks/0/subnets/0/filter", json!({}), "would match any subnet"),
        ("/securityGroups/0/name", json!(""), "would match every security group"),
        ("/kind", json!("AWSMachineProviderConfig"), "is not OpenstackProviderSpec"),
    ] {
        let mut source = source("installer");
        *source.pointer_mut(&format!("{PROVIDER}{field}")).unwrap() = value;
        let faults = usual(&source).faults;
        assert!(faults.iter().any(|fault| fault.contains(expected)), "{faults:?}");
    }
}

#[test]
fn a_provider_spec_is_read_as_loosely_as_the_machine_api_reads_it() {
    let mut source = source("installer");
    let provider = source.pointer_mut(PROVIDER).unwrap();
    provider["networks"] = json!([{"subnets": [{"UUID": "a"}]}, {"UUID": "b"}]);
    provider["serverMetadata"] = json!({"tier": 2, "Tier": true, "load": 0.1});
    provider["serverGroupName"] = json!("");
    provider["FLAVOR"] = json!("loses to the other spelling");
    let conversion = usual(&source);
    assert_eq!((conversion.faults.len(), lost(&conversion)), (0, vec!["providerSpec.FLAVOR"]));
    let server = server(&conversion);
    assert_eq!(server["ports"].as_array().unwrap().len(), 2);
    assert_eq!(server["serverMetadata"], json!({"tier": "2", "Tier": "true", "load": "0.1"}));

    source["spec"]["DeletePolicy"] = json!("Oldest");
    assert!(lost(&usual(&source)).contains(&"spec.DeletePolicy"));
}

#[test]
fn the_node_gets_what_the_machine_api_would_give_it_and_no_more() {
    let mut source = source("installer");
    let template = &mut source["spec"]["template"];
    template["metadata"] = json!({
        "labels": {"node-role.kubernetes.io/realtime": "", "team": "a"}, "annotations": {"owner": "a"},
    });
    template["spec"]["metadata"] = json!({"annotations": {"rack": "7"}});
    template["spec"]["taints"] = json!([{"key": "gpu", "effect": "NoSchedule"}]);
    let taints = json!([{"key": "gpu", "effect": "NoSchedule", "propagation": "Always"}]);
    for (release, labels, annotations, losses, taints) in [
        ("4.18.0", json!({"team": "a"}), json!({"owner": "a"}), 2, &Value::Null),
        ("4.19.0", json!({}), json!({"rack": "7"}), 1, &Value::Null),
        ("4.23.0", json!({}), json!({"rack": "7"}), 0, &taints),
        ("5.0.0", json!({}), json!({"rack": "7"}), 0, &taints),
    ] {
        let conversion = convert(&source, release, "");
        let worker = &conversion.blueprint;
        assert_eq!((json!(worker.labels), json!(worker.annotations)), (labels, annotations), "{release}");
        assert_eq!(conversion.losses.len(), losses, "{release}");
        assert!(conversion.diagnostics.warnings().any(|warning| warning.contains("realtime is left out")));
        assert_eq!(
            &objects(&conversion, "v1beta2", "v1beta2")[1]["spec"]["template"]["spec"]["taints"],
            taints
        );
    }
}
