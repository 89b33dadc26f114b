use std::collections::{BTreeSet, HashMap};

use serde_json::{Value, json};

use super::{
    Baseline, BootImages, Comparison, Doubt,
    Freshness::{self, DiffersInPlace, Outdated, Unknown, UpToDate},
    Template,
    cases::{ALL, Case, case, parsed, rules_of},
    compare,
    node::INTERRUPTIBLE,
};
use crate::{
    api::{self, cluster::CLONED_FROM, machine::NAMESPACE},
    object::json::at,
    platform::{self, machines::OF_ANOTHER_PLATFORM},
    workers::{
        api::Api,
        baseline::Surroundings,
        worker::{NodeView, Worker},
    },
};

/// With the dry run, and without it.
fn verdicts(case: &Case) -> [Freshness; 2] {
    [case.compared().freshness(), case.without_a_dry_run().compared().freshness()]
}

fn fields(comparison: &Comparison) -> Vec<&str> {
    comparison.differences.iter().map(|difference| difference.field.as_str()).collect()
}

fn gcp_disk(image: &str) -> Value {
    json!({"autoDelete": true, "boot": true, "sizeGb": 128, "type": "pd-ssd", "image": image})
}

#[test]
fn the_webhooks_defaults_are_no_difference_and_only_a_dry_run_tells_them() {
    for case in ALL.iter() {
        assert_eq!(case.compared(), Comparison::default(), "{}", case.title());
        let blind = case.without_a_dry_run().compared();
        let is_filled_in = case.name != "installer" && !["BareMetal", "OpenStack"].contains(&&*case.platform);
        assert_eq!(blind.differences, [], "{}", case.title());
        assert_eq!(blind.doubt, is_filled_in.then_some(Doubt::NoDryRun), "{}", case.title());
        assert_eq!(blind.uncertain.is_empty(), !is_filled_in, "{}", case.title());
    }
    let covered: BTreeSet<_> = ALL.iter().map(|case| case.platform.as_str()).collect();
    assert_eq!(covered, platform::ALL.iter().map(|platform| platform.name).collect());
}

#[test]
fn a_machine_that_the_webhook_has_missed_is_up_to_date() {
    for case in ALL.iter() {
        // A provider writes the kind back, so the two are not the same text.
        let missed = Case { machine: case.template.clone(), ..case.clone() };
        assert_eq!(
            verdicts(&missed.with_machine(&json!({"kind": "Other"}))),
            [UpToDate; 2],
            "{}",
            case.title()
        );
    }
}

#[test]
fn each_platform_names_the_kind_size_and_zone_of_the_installers_set() {
    for (platform, size, zone) in [
        ("AWS", json!(["m6i.xlarge"]), json!(["eu-west-1b"])),
        ("Azure", json!(["Standard_D4s_v3"]), json!(["2"])),
        ("GCP", json!(["n2-standard-4"]), json!(["europe-west4-b"])),
        ("VSphere", json!([4, 16384]), json!([])),
        ("PowerVS", json!(["0.5", 32]), json!([])),
        ("BareMetal", json!([]), json!([])),
        ("OpenStack", json!(["m1.xlarge"]), json!(["az-2"])),
    ] {
        let mut case = case(&format!("{platform} installer"));
        case = case.with_template(&json!({"availabilityZone": (platform == "OpenStack").then_some("az-2")}));
        let found = |paths: Vec<&str>| -> Value {
            paths
                .into_iter()
                .map(|path| at(&case.template, path).clone())
                .filter(|it| !it.is_null())
                .collect()
        };
        assert_eq!(at(&case.template, "kind"), case.rules.spec_kind);
        assert_eq!(found(case.rules.size.iter().map(|(path, _)| *path).collect()), size);
        assert_eq!(found(case.rules.zone.to_vec()), zone);
    }
}

#[test]
fn a_difference_has_its_field_and_both_values() {
    let disks = json!([{"ebs": {"encrypted": true, "volumeSize": 200, "volumeType": "gp3"}}]);
    let changed = case("AWS installer").with_template(&json!({"blockDevices": disks, "keyName": "night"}));
    let told: Vec<_> = changed.compared().differences.iter().map(ToString::to_string).collect();
    assert_eq!(
        told,
        ["blockDevices[0].ebs.volumeSize: 120 becomes 200", "keyName: nothing becomes \"night\""]
    );
}

#[test]
fn a_providers_write_back_is_no_difference_and_hides_none() {
    let off = json!({"shieldedInstanceConfig":
        {"secureBoot": "Disabled", "virtualizedTrustedPlatformModule": "Disabled", "integrityMonitoring": "Disabled"}});
    let secure = json!({"shieldedInstanceConfig": {"secureBoot": "Enabled"}});
    let filled = json!({"location": "westus", "resourceGroup": "a", "networkResourceGroup": "a", "internalLoadBalancer": "b"});
    let none = json!({});
    for (title, of_template, of_machine, expected) in [
        ("Azure sparse", &none, &filled, [UpToDate, Unknown]),
        ("Azure installer", &none, &json!({"internalLoadBalancer": "b"}), [UpToDate; 2]),
        ("Azure installer", &none, &json!({"resourceGroup": "a"}), [Outdated; 2]),
        ("GCP installer", &none, &off, [UpToDate; 2]),
        ("GCP installer", &off, &off, [UpToDate; 2]),
        // The provider writes this into a template too, and so might an administrator.
        ("GCP installer", &off, &none, [Unknown; 2]),
        ("GCP installer", &none, &secure, [Outdated, Unknown]),
        ("GCP installer", &secure, &off, [Outdated; 2]),
    ] {
        let case = case(title).with_template(of_template).with_machine(of_machine);
        assert_eq!(verdicts(&case), expected, "{title}: {of_machine} becomes {of_template}");
    }
}

#[test]
fn a_platform_that_we_do_not_know_may_fill_in_anything() {
    let other = Case { rules: &OF_ANOTHER_PLATFORM, ..case("VSphere installer") };
    let added = other.clone().with_machine(&json!({"uuid": "1"})).compared();
    assert_eq!((added.freshness(), added.doubt), (Unknown, Some(Doubt::ProviderMayFillIn)));
    assert_eq!(verdicts(&other.with_template(&json!({"numCPUs": 8}))), [Outdated; 2]);
}

#[test]
fn a_new_image_counts_unless_openshift_can_have_written_it() {
    let (stock, own) = ([UpToDate, Outdated, Unknown], [Outdated; 3]);
    let gallery =
        json!({"resourceID": "/own", "publisher": "", "offer": "", "sku": "", "version": "", "type": null});
    for (platform, change, expected) in [
        ("AWS", json!({"ami": {"id": "ami-2"}}), stock),
        ("AWS", json!({"userDataSecret": {"name": "worker-user-data-managed"}}), stock),
        ("AWS", json!({"userDataSecret": {"name": "own"}}), own),
        ("AWS", json!({"ami": {"id": "ami-2"}, "instanceType": "m7i.large"}), own),
        ("Azure", json!({"image": {"version": "9.8.1"}}), stock),
        ("Azure", json!({"image": {"type": null}}), stock),
        ("Azure", json!({"image": gallery}), own),
        ("GCP", json!({"disks": [gcp_disk("projects/rhcos-cloud/global/images/next")]}), stock),
        ("GCP", json!({"disks": [gcp_disk("projects/own/global/images/next")]}), own),
        ("VSphere", json!({"template": "next"}), stock),
        ("PowerVS", json!({"image": {"name": "next"}}), own),
        ("BareMetal", json!({"image": {"url": "next"}}), own),
        ("OpenStack", json!({"image": "next"}), own),
        ("OpenStack", json!({"userDataSecret": {"name": "worker-user-data-managed"}}), own),
    ] {
        let changed = case(&format!("{platform} installer")).with_template(&change);
        let found = [BootImages::Managed, BootImages::NotManaged, BootImages::Unknown]
            .map(|boot_images| Case { boot_images, ..changed.clone() }.compared().freshness());
        assert_eq!(found, expected, "{platform}: {change}");
    }
}

#[test]
fn a_data_disks_image_is_never_openshifts() {
    let disks = |version| {
        let image = format!("projects/rhcos-cloud/global/images/{version}");
        json!({"disks": [gcp_disk(&image), {"sizeGb": 500, "type": "pd-ssd", "image": image}]})
    };
    let managed = Case { boot_images: BootImages::Managed, ..case("GCP installer") };
    let found = managed.with_machine(&disks("old")).with_template(&disks("new")).compared();
    assert_eq!(fields(&found), ["disks[1].image"]);
}

#[test]
fn an_image_that_the_set_leaves_to_the_webhook_is_in_doubt() {
    let earlier = case("Azure sparse").with_machine(&json!({"image": {"version": "9.4.1"}}));
    assert_eq!(earlier.compared().doubt, Some(Doubt::DefaultImage));
    assert_eq!(verdicts(&earlier), [Unknown; 2]);
    // This doubt is what asks for the dry run.
    let unread = Case { boot_images: BootImages::Unknown, ..case("Azure sparse") };
    assert_eq!(unread.without_a_dry_run().compared().doubt, Some(Doubt::NoDryRun));
    assert_eq!(Case { boot_images: BootImages::Managed, ..earlier }.compared().freshness(), UpToDate);
}

#[test]
fn openshift_manages_the_boot_images_of_only_the_sets_that_it_selects_and_does_not_skip() {
    use BootImages::{Managed, NotManaged};
    let manager = |resource, selection| json!([{"resource": resource, "selection": selection}]);
    let all = manager("machinesets", json!({"mode": "All"}));
    let partial =
        json!({"mode": "Partial", "partial": {"machineResourceSelector": {"matchLabels": {"a": "b"}}}});
    let partial = manager("machinesets", partial);
    let labelled = |key: &str, value| json!({"metadata": {"labels": {key: value}}});
    let stream = |name| labelled("machineconfiguration.openshift.io/osstream", name);
    let under_cluster_api =
        |held: &[&str]| json!({"metadata": {"namespace": api::NAMESPACE, "finalizers": held}});
    for (managers, of_set, expected) in [
        (&all, json!({}), Managed),
        (&json!([]), json!({}), NotManaged),
        (&Value::Null, json!({}), BootImages::Unknown),
        (&manager("machinesets", json!({"mode": "None"})), json!({}), NotManaged),
        (&manager("controlplanemachinesets", json!({"mode": "All"})), json!({}), NotManaged),
        (&partial, labelled("a", "b"), Managed),
        (&partial, labelled("a", "c"), NotManaged),
        (&all, json!({"metadata": {"ownerReferences": [{"kind": "Pool", "name": "a"}]}}), NotManaged),
        (&all, json!({"spec": {"template": labelled("machine.openshift.io/os-id", "Windows")}}), NotManaged),
        (&all, stream("rhel-9"), Managed),
        (&all, stream("rhel-10"), BootImages::Unknown),
        (&all, under_cluster_api(&["sync.machine.openshift.io/finalizer"]), Managed),
        (&all, under_cluster_api(&[]), NotManaged),
        (&Value::Null, under_cluster_api(&[]), NotManaged),
    ] {
        let boot_image_managers = serde_json::from_value(managers.clone()).unwrap();
        let surroundings = Surroundings { boot_image_managers, ..Surroundings::default() };
        let set = parsed(json!({"metadata": {"namespace": NAMESPACE}}), &of_set);
        assert_eq!(surroundings.boot_images(&set), expected, "{managers} {of_set}");
    }
}

#[test]
fn spelling_is_no_difference_unless_the_provider_reads_it_otherwise() {
    let price = |price| json!({"spotVMOptions": {"maxPrice": price}});
    let port = |more| json!({"ports": [parsed::<Value>(json!({"networkID": "a"}), &more)]});
    let (same, differs, shows) = ([UpToDate; 2], [Outdated; 2], [Outdated, Unknown]);
    for (platform, old, new, expected) in [
        ("AWS", json!({}), json!({"instanceType": null, "InstanceType": "m6i.xlarge"}), same),
        ("AWS", json!({}), json!({"deviceIndex": null, "metadata": null, "loadBalancers": []}), same),
        ("AWS", json!({}), json!({"apiVersion": "awsproviderconfig.openshift.io/v1beta1"}), same),
        ("AWS", json!({}), json!({"spotMarketOptions": {}}), shows),
        ("AWS", json!({"spotMarketOptions": {}}), json!({}), shows),
        ("AWS", json!({}), json!({"publicIp": false}), shows),
        ("AWS", json!({"keyName": "night"}), json!({"keyName": "Night"}), differs),
        ("Azure", json!({}), json!({"zone": 2, "vmSize": "Standard_D4s_V3"}), same),
        ("Azure", price("50m"), price("0.050"), same),
        ("Azure", price("50m"), price("0.5"), differs),
        ("Azure", json!({}), json!({"natRule": 0}), shows),
        ("Azure", json!({}), json!({"acceleratedNetworking": false}), differs),
        ("Azure", json!({}), json!({"tags": {"reviewed": ""}}), shows),
        ("GCP", json!({"tags": ["a", "b"]}), json!({"tags": ["b", "a"]}), same),
        ("GCP", json!({"tags": ["a", "b"]}), json!({"tags": ["a"]}), shows),
        ("PowerVS", json!({}), json!({"processors": "0.50"}), same),
        ("PowerVS", json!({"processors": 1}), json!({"processors": "1.0"}), same),
        ("BareMetal", json!({}), json!({"hostSelector": {"matchLabels": {"gpu": ""}}}), differs),
        ("OpenStack", json!({}), json!({"trunk": false, "configDrive": false}), same),
        ("OpenStack", json!({"serverMetadata": {"a": "1"}}), json!({"serverMetadata": {"A": "1"}}), differs),
        ("OpenStack", port(json!({})), port(json!({"securityGroups": []})), same),
        ("OpenStack", port(json!({})), port(json!({"portSecurity": false})), differs),
        // The first network is the Node's own.
        (
            "OpenStack",
            json!({"networks": [{"uuid": "a"}, {"uuid": "b"}]}),
            json!({"networks": [{"uuid": "b"}, {"uuid": "a"}]}),
            differs,
        ),
    ] {
        let case = case(&format!("{platform} installer")).with_machine(&old).with_template(&new);
        assert_eq!(verdicts(&case), expected, "{platform}: {old} becomes {new}");
    }
}

#[test]
fn the_order_of_keys_is_no_difference() {
    let [template, machine] = [
        r#"{"flavor": "a", "rootVolume": {"diskSize": 1, "volumeType": "b"}}"#,
        r#"{"rootVolume": {"volumeType": "b", "diskSize": 1}, "flavor": "a"}"#,
    ]
    .map(|text| serde_json::from_str(text).unwrap());
    assert_eq!(verdicts(&Case { template, machine, ..case("OpenStack installer") }), [UpToDate; 2]);
}

#[test]
fn labels_annotations_and_taints_need_no_new_server_unless_they_would_evict() {
    let of_node = |kind: &str, key: &str, value| json!({"spec": {"metadata": {kind: {key: value}}}});
    let own = |kind: &str, key: &str| json!({"metadata": {kind: {key: "1"}}});
    let taints = |list: &[(&str, &str)]| {
        let list: Vec<_> = list
            .iter()
            .map(|(value, effect)| json!({"key": "a", "value": value, "effect": effect}))
            .collect();
        json!({"spec": {"taints": list}})
    };
    let (none, soft, evicting) = (|| json!({}), ("1", "NoSchedule"), ("1", "NoExecute"));
    for (old, new, expected, field) in [
        (none(), of_node("labels", "a", ""), DiffersInPlace, "Node label a"),
        (of_node("labels", "a", "1"), of_node("labels", "a", "2"), DiffersInPlace, "Node label a"),
        (of_node("labels", "a", "1"), none(), DiffersInPlace, "Node label a"),
        (of_node("labels", INTERRUPTIBLE, ""), none(), UpToDate, ""),
        (none(), of_node("annotations", "a", "1"), DiffersInPlace, "Node annotation a"),
        (none(), own("labels", "a"), DiffersInPlace, "Machine label a"),
        (none(), own("annotations", "a"), DiffersInPlace, "Machine annotation a"),
        (own("labels", "a"), none(), UpToDate, ""),
        (own("annotations", "a"), none(), UpToDate, ""),
        // A roll takes the selector's label off a Machine.
        (none(), own("labels", "set"), UpToDate, ""),
        (none(), taints(&[soft]), DiffersInPlace, "taint a:NoSchedule"),
        (taints(&[soft]), taints(&[("2", "NoSchedule")]), DiffersInPlace, "taint a:NoSchedule"),
        (taints(&[soft, evicting]), taints(&[evicting, soft]), UpToDate, ""),
        (taints(&[evicting]), none(), DiffersInPlace, "taint a:NoExecute"),
        (none(), taints(&[("", "NoExecute")]), Outdated, "taint a:NoExecute"),
        (taints(&[evicting]), taints(&[("2", "NoExecute")]), Outdated, "taint a:NoExecute"),
    ] {
        let found = case("AWS installer").compared_with(&new, &old);
        assert_eq!((found.freshness(), &*fields(&found).concat()), (expected, field), "{old} becomes {new}");
    }
}

#[test]
fn a_doubt_outweighs_a_label_and_not_a_certain_change() {
    let blind = case("AWS sparse").without_a_dry_run();
    let label = json!({"spec": {"metadata": {"labels": {"a": "1"}}}});
    assert_eq!(blind.compared_with(&label, &json!({})).freshness(), Unknown);
    let moved = blind.with_machine(&json!({"placement": {"availabilityZone": "eu-west-1a"}})).compared();
    assert_eq!((moved.freshness(), fields(&moved)), (Outdated, vec!["placement.availabilityZone"]));
}

/// The set names the template `new`. The patches are under the keys set, machine, server and node.
fn under_cluster_api(platform: &str, patches: &Value) -> Comparison {
    let patch = |key| patches.get(key).cloned().unwrap_or(json!({}));
    let spec = json!({"infrastructureRef": {"name": "new"}, "bootstrap": {"dataSecretName": "worker"}});
    let metadata = json!({"namespace": api::NAMESPACE});
    let set = parsed(json!({"metadata": metadata, "spec": {"template": {"spec": spec}}}), &patch("set"));
    let mut worker = Worker::new(parsed(json!({"metadata": metadata, "spec": spec}), &patch("machine")));
    let origin = json!({"creationTimestamp": "2030-01-02T00:00:00Z", "annotations": {CLONED_FROM: "new"}});
    let spec = json!({"flavor": "large", "providerID": "p:///1"});
    worker.server = parsed(json!({"metadata": origin, "spec": spec}), &patch("server"));
    worker.node = NodeView::Found(parsed(json!({}), &patch("node")));
    let templates: HashMap<_, _> =
        [("new", "large", 1), ("twin", "large", 1), ("old", "small", 1), ("reused", "small", 3)]
            .into_iter()
            .map(|(name, flavor, day)| {
                let created = format!("2030-01-0{day}T00:00:00Z").parse().ok();
                (name.to_owned(), Template { spec: json!({"flavor": flavor}), created })
            })
            .collect();
    let (rules, boot_images) = (rules_of(platform), BootImages::NotManaged);
    compare(
        &Baseline { set: &set, rules, boot_images, defaulted: Err(Doubt::NoDryRun), templates: &templates },
        &[&worker],
    )
    .remove(0)
}

#[test]
fn a_cluster_api_worker_is_judged_by_its_template_or_else_by_its_own_spec() {
    let from =
        |name, spec| json!({"server": {"metadata": {"annotations": {CLONED_FROM: name}}, "spec": spec}});
    let wants = |spec| json!({"set": {"spec": {"template": {"spec": spec}}}});
    let (same, added) = (|| json!({}), || json!({"sshKeyName": "a"}));
    for (platform, patches, expected, field, doubt) in [
        ("OpenStack", same(), UpToDate, "", None),
        ("AWS", from("new", added()), UpToDate, "", None),
        ("OpenStack", from("twin", same()), UpToDate, "", None),
        ("OpenStack", from("old", json!({"flavor": "small"})), Outdated, "flavor", None),
        // A younger template has taken the name of the one that it was made from.
        ("OpenStack", from("reused", same()), UpToDate, "", None),
        ("OpenStack", from("gone", same()), UpToDate, "", None),
        ("OpenStack", from("gone", added()), Outdated, "sshKeyName", None),
        ("AWS", from("gone", added()), Unknown, "", Some(Doubt::ProviderMayFillIn)),
        ("AWS", from("gone", json!({"flavor": "small"})), Outdated, "flavor", None),
        ("OpenStack", from("gone", Value::Null), Unknown, "", Some(Doubt::NoServer)),
        (
            "OpenStack",
            wants(json!({"infrastructureRef": {"name": "gone"}})),
            Unknown,
            "",
            Some(Doubt::NoTemplate("gone".into())),
        ),
        ("OpenStack", wants(json!({"failureDomain": "b"})), Outdated, "failureDomain", None),
        ("OpenStack", json!({"machine": {"spec": {"failureDomain": "a"}}}), UpToDate, "", None),
        (
            "OpenStack",
            wants(json!({"bootstrap": {"dataSecretName": "b"}})),
            Outdated,
            "bootstrap.dataSecretName",
            None,
        ),
        (
            "OpenStack",
            json!({"machine": {"metadata": {"namespace": NAMESPACE}}}),
            Unknown,
            "",
            Some(Doubt::DrivenBy(Api::Machine)),
        ),
    ] {
        let found = under_cluster_api(platform, &patches);
        assert_eq!((found.freshness(), &*fields(&found).concat()), (expected, field), "{patches}");
        assert_eq!(found.doubt, doubt, "{patches}");
    }
}

#[test]
fn a_copys_worker_from_an_earlier_template_must_have_its_zone_and_first_taints() {
    let taints = json!([{"key": "a", "effect": "NoExecute", "propagation": "OnInitialization"}]);
    let metadata = json!({"labels": {api::MANAGED_BY: crate::NAME}});
    let set = json!({"metadata": metadata, "spec": {"template": {"spec": {"taints": taints}}}});
    for (template, zone, of_node, field) in [
        ("twin", "", &taints, ""),
        ("twin", "", &json!([]), "taint a"),
        ("twin", "b", &taints, "failureDomain"),
        ("new", "b", &json!([]), ""),
    ] {
        let patches = json!({
            "set": set,
            "machine": {"spec": {"failureDomain": zone}},
            "server": {"metadata": {"annotations": {CLONED_FROM: template}}},
            "node": {"spec": {"taints": of_node}},
        });
        assert_eq!(fields(&under_cluster_api("OpenStack", &patches)).concat(), field, "{patches}");
    }
}
