//! The platforms that ask no cloud. `tests/test_platforms.py` has their usual specs.

use futures_util::FutureExt;
use serde_json::json;

use super::*;

/// Changes to a well-formed cluster, as JSON pointers into `{"status": …, "machine": …, "vcenters": …}`.
type Changes<'a> = &'a [(&'a str, Value)];

fn site() -> Value {
    json!({
        "status": {
            "aws": {"region": "r", "ipFamily": "IPv4"},
            "azure": {"cloudName": "", "resourceGroupName": "status-rg", "networkResourceGroupName": "status-net"},
            "gcp": {"projectID": "p", "region": "r"},
            "powervs": {"zone": "z"},
        },
        "vcenters": [],
        "machine": {
            "loadBalancers": [{"name": "c-ext", "type": "network"}, {"name": "c-int", "type": "network"}],
            "placement": {"region": "machine-r"},
            "location": "l", "resourceGroup": "rg", "vnet": "v", "networkResourceGroup": "net",
            "publicLoadBalancer": "out",
            "projectID": "machine-p", "networkInterfaces": [{"network": "n", "projectID": ""}],
            "workspace": {"server": "b"},
            "serviceInstance": {"type": "ID", "id": "i"}, "network": {"type": "Name", "name": "n", "regex": "^n"},
        },
    })
}

fn machine(name: &str, site: &Value) -> ProviderSpec {
    ProviderSpec { source: SpecHolder::Machine(name.into()), value: site["machine"].clone() }
}

fn spec(platform: &str, site: &Value) -> Result<Value, Problem> {
    spec_from(platform, site, vec![machine("m", site)], &mut Diagnostics::default())
}

fn spec_from(
    platform: &str,
    site: &Value,
    provider_specs: Vec<ProviderSpec>,
    diagnostics: &mut Diagnostics,
) -> Result<Value, Problem> {
    let (name, version) = platform.split_once(' ').unwrap_or((platform, ""));
    let platform = ALL.iter().find(|platform| platform.name == name).unwrap();
    let version = if version.is_empty() { &platform.infra_cluster.kind.version } else { version };
    let status = json!({"infrastructureName": "c", "apiServerInternalURI": "https://h", "platformStatus": site["status"]});
    let data: SecretData = [("azure_subscription_id".into(), b"s\n".into())].into();
    let inputs = Inputs {
        infrastructure: serde_json::from_value(status).unwrap(),
        platform_spec: serde_json::from_value(json!({"vsphere": {"vcenters": site["vcenters"]}})).unwrap(),
        provider_specs,
        cloud_config: "[Global]\ninsecure-flag = 1".into(),
        secrets: platform.needs.secrets.iter().map(|&name| (name, data.clone())).collect(),
        ..Inputs::default()
    };
    platform.spec(&inputs, version, diagnostics).now_or_never().unwrap()
}

fn changed(changes: Changes<'_>) -> Value {
    let mut site = site();
    for (pointer, value) in changes {
        *site.pointer_mut(pointer).unwrap() = value.clone();
    }
    site
}

fn balancers(names: &str) -> (&'static str, Value) {
    (
        "/machine/loadBalancers",
        names.split_whitespace().map(|name| json!({"name": name, "type": "classic"})).collect(),
    )
}

fn vcenters(names: &str) -> (&'static str, Value) {
    ("/vcenters", names.split(' ').map(|server| json!({"server": server})).collect())
}

#[test]
fn each_value_comes_from_the_right_place() {
    let (primary, secondary) = ("/controlPlaneLoadBalancer/name", "/secondaryControlPlaneLoadBalancer/name");
    let cases: &[(&str, Changes<'_>, &str, Value)] = &[
        ("AWS", &[balancers("mine c-int")], secondary, Value::Null),
        ("AWS", &[balancers("my-int c-ext mine c-int")], primary, json!("c-int")),
        ("AWS", &[balancers("my-ext c-int c-ext")], secondary, json!("c-ext")),
        ("AWS", &[balancers("c-int shop-ext")], secondary, Value::Null),
        ("AWS", &[balancers("a-ext c-int b-ext")], secondary, Value::Null),
        ("AWS", &[balancers("old-int c-ext old-ext")], secondary, json!("old-ext")),
        ("AWS", &[balancers("old-int old-int")], primary, json!("old-int")),
        ("AWS", &[balancers("c-int")], "/controlPlaneLoadBalancer/loadBalancerType", json!("classic")),
        (
            "AWS",
            &[("/machine/loadBalancers/0", json!({"name": "mine", "type": "odd"}))],
            primary,
            json!("c-int"),
        ),
        ("AWS", &[("/status/aws", Value::Null)], "/region", json!("machine-r")),
        ("AWS", &[], "/network", Value::Null),
        ("AWS", &[("/status/aws/ipFamily", json!("DualStackIPv6Primary"))], "/network/vpc/ipv6", json!({})),
        ("Azure", &[], "/azureEnvironment", json!("AzurePublicCloud")),
        ("Azure", &[], "/subscriptionID", json!("s")),
        (
            "Azure",
            &[("/status/azure/cloudName", json!("AzureChinaCloud"))],
            "/azureEnvironment",
            json!("AzureChinaCloud"),
        ),
        (
            "Azure",
            &[("/status/azure/cloudName", json!("AzureUSSecCloud"))],
            "/azureEnvironment",
            json!("AzureUSSecCloud"),
        ),
        ("Azure", &[], "/resourceGroup", json!("rg")),
        ("Azure", &[], "/networkSpec/nodeOutboundLB", json!({"name": "out", "backendPool": {"name": "c"}})),
        ("Azure", &[("/machine/publicLoadBalancer", json!(""))], "/networkSpec/nodeOutboundLB", Value::Null),
        (
            "Azure",
            &[("/machine/networkResourceGroup", json!(""))],
            "/networkSpec/vnet/resourceGroup",
            json!("status-net"),
        ),
        (
            "Azure",
            &[
                ("/machine/networkResourceGroup", json!("")),
                ("/status/azure/networkResourceGroupName", json!("")),
            ],
            "/networkSpec/vnet/resourceGroup",
            json!("status-rg"),
        ),
        ("GCP", &[], "/network", json!({"name": "n"})),
        ("GCP", &[("/machine/networkInterfaces/0/projectID", json!("p"))], "/network", json!({"name": "n"})),
        ("GCP", &[("/status/gcp/projectID", json!(""))], "/project", json!("machine-p")),
        ("VSphere", &[], "/server", json!("b")),
        ("VSphere", &[vcenters("a b")], "/server", json!("b")),
        ("VSphere", &[vcenters("a"), ("/machine", Value::Null)], "/server", json!("a")),
        ("PowerVS", &[("/machine/network/type", json!("RegEx"))], "/network", json!({"regex": "^n"})),
    ];
    for (platform, changes, field, expected) in cases {
        let spec = spec(platform, &changed(changes)).unwrap();
        assert_eq!(spec.pointer(field).unwrap_or(&Value::Null), expected, "{platform} {changes:?}");
    }
}

#[test]
fn what_is_missing_or_odd_is_named() {
    let cases: &[(&str, Changes<'_>, &str)] = &[
        ("AWS", &[balancers("")], "loadBalancers has none whose name ends in -int"),
        ("AWS", &[balancers("mine c-ext")], "loadBalancers has none whose name ends in -int"),
        ("AWS", &[balancers("a-int b-int")], "several that end in -int: a-int, b-int"),
        (
            "AWS",
            &[("/machine/loadBalancers/1/type", json!("gateway"))],
            "loadBalancers.1.type is \"gateway\"",
        ),
        ("AWS", &[("/machine/loadBalancers", json!({}))], "loadBalancers is not a list"),
        ("Azure", &[("/status/azure/cloudName", json!("AzureStackCloud"))], "CloudUnsupported"),
        ("Azure", &[("/machine/location", json!(5))], "Machine m, location is not a string"),
        ("GCP", &[("/machine/networkInterfaces", json!([]))], "networkInterfaces.0.network is missing"),
        ("VSphere", &[("/machine/workspace", Value::Null)], "workspace.server is missing"),
        ("VSphere", &[vcenters("a c")], "not among Infrastructure's vCenters a, c"),
        ("PowerVS", &[("/machine/serviceInstance/type", json!("Name"))], "serviceInstance.name is missing"),
        ("PowerVS", &[("/machine/network/type", json!("CRN"))], "network.type is \"CRN\""),
        ("PowerVS", &[("/status/powervs", Value::Null)], "powervs.zone"),
        (
            "PowerVS v1beta3",
            &[("/machine/network/type", json!("RegEx"))],
            "v1beta3 takes only an ID or a Name",
        ),
    ];
    for (platform, changes, expected) in cases {
        let problem = spec(platform, &changed(changes)).unwrap_err();
        assert!(problem.to_string().contains(expected) && problem.reason.needs_a_person(), "{problem}");
    }
}

#[test]
fn machines_that_disagree_give_no_spec_unless_the_machine_set_decides() {
    for (platform, change, field) in [
        ("AWS", balancers("c-int"), "secondaryControlPlaneLoadBalancer"),
        ("Azure", ("/machine/vnet", json!("other")), "networkSpec"),
        ("GCP", ("/machine/networkInterfaces/0/network", json!("other")), "network"),
        ("PowerVS", ("/machine/serviceInstance/id", json!("other")), "serviceInstance"),
        ("VSphere", ("/machine/workspace/server", json!("other")), "vCenters b, other"),
    ] {
        let other = changed(&[change]);
        let mut machines = vec![machine("m0", &site()), machine("m1", &site()), machine("m2", &other)];
        for _ in 0..machines.len() {
            machines.rotate_left(1);
            let problem =
                spec_from(platform, &site(), machines.clone(), &mut Diagnostics::default()).unwrap_err();
            assert!(
                problem.reason == Reason::MachinesDisagree && problem.message.contains(field),
                "{problem}"
            );
        }
        machines
            .insert(0, ProviderSpec { source: SpecHolder::ControlPlaneMachineSet, ..machine("", &other) });
        assert_eq!(
            spec_from(platform, &site(), machines, &mut Diagnostics::default()),
            spec(platform, &other)
        );
    }
}

#[test]
fn an_unusable_machine_is_ignored_with_a_warning() {
    let machines = vec![machine("broken", &changed(&[("/machine", Value::Null)])), machine("m", &site())];
    let mut diagnostics = Diagnostics::default();
    assert_eq!(spec_from("GCP", &site(), machines, &mut diagnostics), spec("GCP", &site()));
    assert!(diagnostics.warnings().any(|warning| warning.starts_with("Machine broken is ignored")));
}

#[test]
fn of_the_control_planes_vcenters_the_first_listed_is_used_with_a_warning() {
    for servers in [["a", "a", "b"], ["b", "a", "a"], ["b", "b", "a"]] {
        let on = |server| machine("m", &changed(&[("/machine/workspace/server", json!(server))]));
        let mut diagnostics = Diagnostics::default();
        let spec =
            spec_from("VSphere", &changed(&[vcenters("c a b")]), servers.map(on).into(), &mut diagnostics);
        assert_eq!(spec.unwrap()["server"], "a");
        assert!(diagnostics.warnings().any(|warning| warning.contains("vCenters a, b")));
    }
}

#[test]
fn a_placeholder_is_no_vcenter() {
    for change in [vcenters("vcenterplaceholder"), ("/machine/workspace/server", json!("vcenterplaceholder"))]
    {
        let problem = spec("VSphere", &changed(&[change])).unwrap_err();
        assert!(problem.to_string().starts_with("WaitingForPlatform: No vCenter is configured"), "{problem}");
    }
}

#[test]
fn any_value_anywhere_in_a_provider_spec_gives_a_spec_or_names_the_machine() {
    fn pointers(value: &Value, at: String, all: &mut Vec<String>) {
        match value {
            Value::Object(fields) => {
                fields.iter().for_each(|(key, inner)| pointers(inner, format!("{at}/{key}"), all));
            }
            Value::Array(items) => {
                (0..).zip(items).for_each(|(n, inner)| pointers(inner, format!("{at}/{n}"), all));
            }
            _ => {}
        }
        all.push(at);
    }
    let mut all = Vec::new();
    pointers(&site()["machine"], "/machine".into(), &mut all);
    for pointer in &all {
        for odd in [Value::Null, json!(""), json!(1), json!(true), json!([]), json!([null]), json!({})] {
            for platform in ["AWS", "Azure", "GCP", "VSphere", "PowerVS", "PowerVS v1beta3"] {
                match spec(platform, &changed(&[(pointer, odd.clone())])) {
                    Ok(spec) => {
                        assert!(!spec.to_string().replace("ID\":\"\"", "").contains("\"\""), "{spec}");
                    }
                    Err(problem) => assert!(problem.message.contains("of Machine m"), "{problem}"),
                }
            }
        }
    }
}
