use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{
    drain::{self, Facts, Obstacle},
    machine::Machine,
    needs::{Need, Needs, kubeconfig_secret},
    opt_out::{OptOut, SkipRule},
    placeholder::{PLACEHOLDER, Standing},
    progress::{Judge, Progress, State, grouped},
    rights::{Rights, Unchecked},
    set::Set,
    worker::{NodeView, Worker},
};
use crate::platform;

const NOW: &str = "2030-01-01T12:00:00Z";
const EARLIER: &str = "2030-01-01T11:00:00Z";

fn parsed<T: DeserializeOwned>(mut object: Value, patch: &Value) -> T {
    json_patch::merge(&mut object, patch);
    serde_json::from_value(object).unwrap()
}

fn machine(patch: &Value) -> Machine {
    parsed(json!({"metadata": {"name": "pool-abcde", "creationTimestamp": NOW}}), patch)
}

fn conditions(kind: &str, status: &str, message: &str) -> Value {
    json!([{"type": kind, "status": status, "severity": "Error", "message": message}])
}

fn node(ready: &str, created: &str) -> NodeView {
    let metadata = json!({"name": "n", "creationTimestamp": created});
    let status = json!({"conditions": conditions("Ready", ready, "kubelet's words")});
    NodeView::Found(parsed(
        json!({"metadata": metadata, "spec": {"providerID": "p:///1"}}),
        &json!({"status": status}),
    ))
}

fn judged(of_machine: &Value, node: NodeView, of_server: &Value, needs: &Needs) -> Progress {
    let worker = Worker {
        machine: machine(of_machine),
        node,
        server: parsed(json!({}), &json!({"status": of_server})),
    };
    let now: Timestamp = NOW.parse().unwrap();
    Judge { rules: platform::ALL[0].machines, needs, now }.worker(&worker)
}

#[test]
fn a_machine_has_a_phase_before_its_controller_gives_it() {
    assert_eq!(machine(&json!({"status": {"phase": ""}})).phase, "Pending");
    let deleted = json!({"metadata": {"deletionTimestamp": NOW}, "status": {"phase": "Running"}});
    assert_eq!(machine(&deleted).phase, "Deleting");
}

#[test]
fn only_a_ready_node_makes_a_worker_well_and_each_cause_is_named() {
    let (none, booted) = (json!({}), json!({"spec": {"providerID": "p:///1"}}));
    let joined =
        json!({"spec": {"providerID": "p:///1"}, "status": {"nodeRef": {"name": "n"}, "phase": "Running"}});
    let says = |status| {
        let older = json!({"conditions": conditions("NodeHealthy", status, "Ready is False")});
        parsed::<Value>(
            joined.clone(),
            &json!({"metadata": {"creationTimestamp": EARLIER}, "status": {"deprecated": {"v1beta1": older}}}),
        )
    };
    let leaving = |since| {
        let newer = json!({"conditions": conditions("Deleting", "True", "Drain:\n* Pod a: budget b")});
        parsed::<Value>(
            joined.clone(),
            &json!({"metadata": {"deletionTimestamp": since}, "status": {"v1beta2": newer}}),
        )
    };
    let refused = json!({"conditions": conditions("InstanceReady", "False", "No such zone")});
    let old = json!({"metadata": {"creationTimestamp": EARLIER}});
    let in_a_region = json!({"spec": {"providerID": "p://region/1"}});
    for (of_machine, node, of_server, state, words) in [
        (&joined, node("True", EARLIER), &none, State::Ready, ""),
        (&says("False"), node("True", EARLIER), &none, State::Ready, ""),
        (&says("True"), NodeView::Unread, &none, State::Ready, ""),
        (&says("True"), node("False", EARLIER), &none, State::Stuck, "kubelet's words"),
        (&says("False"), NodeView::Unread, &none, State::Stuck, "Ready is False"),
        (&joined, NodeView::Unread, &none, State::UnderWay, "nothing says"),
        (&joined, node("False", NOW), &none, State::UnderWay, "is not Ready"),
        (&joined, node("Unknown", NOW), &json!({"instanceState": "SHUTOFF"}), State::Stuck, "SHUTOFF"),
        (&joined, NodeView::Absent, &none, State::Stuck, "Node n is gone"),
        (&none, NodeView::Absent, &none, State::UnderWay, "no server yet"),
        (&old, NodeView::Absent, &none, State::Stuck, "no server yet"),
        (&none, NodeView::Absent, &refused, State::Stuck, "No such zone"),
        (
            &none,
            NodeView::Absent,
            &json!({"instanceState": "BUILD", "instanceID": "1"}),
            State::UnderWay,
            "being built",
        ),
        (
            &none,
            NodeView::Absent,
            &json!({"instanceState": "ERROR", "instanceID": "1"}),
            State::Failed,
            "state ERROR",
        ),
        (&booted, NodeView::Absent, &none, State::UnderWay, "oc get csr"),
        (&booted, node("True", NOW), &none, State::UnderWay, "has not noticed"),
        (&in_a_region, node("True", NOW), &none, State::Stuck, "p:///1, and the Machine has p://region/1"),
        (&leaving(NOW), node("True", EARLIER), &none, State::UnderWay, "Drain: Pod a: budget b"),
        (&leaving(EARLIER), node("True", EARLIER), &refused, State::Stuck, "No such zone"),
    ] {
        let progress = judged(of_machine, node, of_server, &Needs::default());
        assert!(
            progress.state == state && progress.describe(Some(platform::ALL[0])).contains(words),
            "{words}: {progress:?}"
        );
    }
}

#[test]
fn a_need_is_the_cause_only_at_its_stage() {
    let needs = Needs::lacking(Need::Kubeconfig(kubeconfig_secret("a")));
    let state = |of_machine| judged(&of_machine, NodeView::Absent, &json!({}), &needs).state;
    assert_eq!(
        [json!({}), json!({"spec": {"providerID": "p:///1"}})].map(state),
        [State::UnderWay, State::Stuck]
    );
}

#[test]
fn like_causes_are_one_line_and_the_worst_comes_first() {
    let worker = |name: &str, of_server| {
        judged(&json!({"metadata": {"name": name}}), NodeView::Absent, &of_server, &Needs::default())
    };
    let dead = (0..5).map(|n| {
        worker(&format!("b{n}"), json!({"instanceState": "ERROR", "instanceID": format!("id-{n}")}))
    });
    let groups = grouped([worker("pool-x", json!({})), worker("pool-y", json!({}))].into_iter().chain(dead));
    let lines: Vec<_> =
        groups.iter().map(|group| (group.first.state, group.describe(Some(platform::ALL[0])))).collect();
    let [(State::Failed, dead), (State::UnderWay, young)] = lines.as_slice() else { panic!("{lines:?}") };
    assert!(dead.starts_with("Machine b0 ") && dead.ends_with("holds up b1, b2, b3 and 1 more"), "{dead}");
    assert!(young.ends_with("holds up pool-y"), "{young}");
}

#[test]
fn only_a_control_plane_machine_that_stays_enables_the_drain() {
    let of_the_control_plane = |name, deleted: Option<&str>| {
        let labels = json!({"cluster.x-k8s.io/control-plane": ""});
        machine(&json!({"metadata": {"name": name, "labels": labels, "deletionTimestamp": deleted}}))
    };
    for (machines, expected) in [
        (vec![machine(&json!({}))], Standing::Missing),
        (vec![machine(&json!({"metadata": {"name": PLACEHOLDER}}))], Standing::Unlabelled),
        (vec![of_the_control_plane("real", Some(NOW))], Standing::Missing),
        (vec![of_the_control_plane(PLACEHOLDER, None)], Standing::InPlace),
        (vec![of_the_control_plane(PLACEHOLDER, Some(NOW))], Standing::Terminating),
        (
            vec![of_the_control_plane(PLACEHOLDER, Some(NOW)), of_the_control_plane("real", None)],
            Standing::InPlace,
        ),
    ] {
        assert_eq!(Standing::among(&machines), expected);
    }
}

#[test]
fn ready_replicas_are_counted_by_the_nodes_at_both_versions() {
    for status in [
        json!({"readyReplicas": 2, "v1beta2": {"readyReplicas": 0}}),
        json!({"readyReplicas": 1, "deprecated": {"v1beta1": {"readyReplicas": 2}}}),
        json!({"readyReplicas": 2, "deprecated": {"v1beta1": {}}}),
    ] {
        assert_eq!(parsed::<Set>(json!({}), &json!({"status": status})).ready_replicas, 2);
    }
}

#[test]
fn words_are_alike_only_if_they_differ_in_the_workers_own_name() {
    let groups = |words: [&str; 2]| {
        let failed = |(name, words)| {
            let of_machine = json!({"metadata": {"name": name}, "status": {"failureMessage": words}});
            judged(&of_machine, NodeView::Absent, &json!({}), &Needs::default())
        };
        grouped(["pool-1", "pool-2"].into_iter().zip(words).map(failed)).len()
    };
    assert_eq!(groups(["No port for pool-1", "No port for pool-2"]), 1);
    assert_eq!(groups(["The budget pg15 refuses", "The budget k8s-broker refuses"]), 2);
}

fn drain_obstacles(of_machine: &Value, node: NodeView, rights: &Rights, rules: &[SkipRule]) -> Vec<Obstacle> {
    let needs = Needs::default();
    let facts = Facts {
        placeholder: Standing::InPlace,
        rights,
        needs: &needs,
        skip_rules: rules,
        now: NOW.parse().unwrap(),
    };
    drain::obstacles(&facts, &[], &[&Worker { node, ..Worker::new(machine(of_machine)) }])
}

#[test]
fn each_setting_that_ends_a_drain_early_is_an_obstacle_until_its_removal_is_applied() {
    let annotated = |key: &str| json!({"metadata": {"annotations": {format!("machine.cluster.x-k8s.io/{key}"): "false"}}});
    for (mut of_machine, is_an_obstacle) in [
        (annotated("exclude-node-draining"), true),
        (annotated("exclude-wait-for-node-volume-detach"), true),
        (json!({"spec": {"nodeDrainTimeout": "10m0s"}}), true),
        (json!({"spec": {"nodeVolumeDetachTimeout": "1s"}}), true),
        (json!({"spec": {"deletion": {"nodeDrainTimeoutSeconds": 1}}}), true),
        (json!({"spec": {"deletion": {"nodeVolumeDetachTimeoutSeconds": 600}}}), true),
        (json!({"spec": {"nodeDrainTimeout": "0s", "nodeDeletionTimeout": "10s"}}), false),
        (
            json!({"spec": {"deletion": {"nodeDrainTimeoutSeconds": 0, "nodeDeletionTimeoutSeconds": 10}}}),
            false,
        ),
    ] {
        let found = |of_machine: &Value, node| drain_obstacles(of_machine, node, &Rights::Granted, &[]);
        assert_eq!(found(&of_machine, NodeView::Absent), [], "{of_machine}");
        let settings: Vec<OptOut> = machine(&of_machine).opt_outs;
        assert_eq!(found(&of_machine, NodeView::Unread).len(), usize::from(is_an_obstacle), "{of_machine}");
        for setting in settings {
            json_patch::merge(&mut of_machine, &setting.removal());
        }
        assert_eq!(found(&of_machine, NodeView::Unread), [], "{of_machine}");
    }
}

#[test]
fn a_node_that_cluster_api_does_not_know_stops_a_removal_unless_that_will_pass() {
    let uninitialized =
        json!([{"key": "node.cloudprovider.kubernetes.io/uninitialized", "effect": "NoSchedule"}]);
    for (spec, created, may_pass) in [
        (json!({"providerID": "p:///1"}), EARLIER, true),
        (json!({"providerID": "p://region/1"}), NOW, false),
        (json!({}), NOW, false),
        (json!({"taints": uninitialized}), NOW, true),
        (json!({"taints": uninitialized}), EARLIER, false),
    ] {
        let node = NodeView::Found(parsed(
            json!({"metadata": {"creationTimestamp": created}}),
            &json!({"spec": spec}),
        ));
        let found = drain_obstacles(&json!({"spec": {"providerID": "p:///1"}}), node, &Rights::Granted, &[]);
        assert_eq!(found.iter().map(Obstacle::may_pass).collect::<Vec<_>>(), [may_pass], "{spec} {created}");
    }
}

#[test]
fn rights_that_were_not_checked_are_an_obstacle() {
    let found = drain_obstacles(&json!({}), NodeView::Unread, &Rights::NotChecked(Unchecked::InADump), &[]);
    assert_eq!(found, [Obstacle::RightsNotChecked(Unchecked::InADump)]);
}

#[test]
fn a_drain_rule_is_an_obstacle_only_where_it_skips_pods() {
    let labelled = |value| json!({"matchLabels": {"a": value}});
    for (behavior, machines, count) in [
        ("Skip", json!([]), 1),
        ("Drain", json!([]), 0),
        ("Skip", json!([{"selector": labelled("other")}, {"selector": labelled("b")}]), 1),
        ("Skip", json!([{"selector": labelled("other")}]), 0),
        ("Skip", json!([{"clusterSelector": labelled("tenant")}]), 0),
    ] {
        let rule =
            parsed(json!({"spec": {"drain": {"behavior": behavior}, "machines": machines}}), &json!({}));
        let rules = Vec::from_iter(SkipRule::new(rule, &[].into()));
        let of_machine = json!({"metadata": {"labels": {"a": "b"}}});
        assert_eq!(
            drain_obstacles(&of_machine, NodeView::Unread, &Rights::Granted, &rules).len(),
            count,
            "{machines}"
        );
    }
}
