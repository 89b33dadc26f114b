use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{
    drain::{Drain, PLACEHOLDER},
    machine::Machine,
    needs::{Needs, Stage, Unmet},
    progress::{Judge, Progress, State, grouped},
    set::Set,
    survey::{NodeView, Worker},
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
    Judge { platform: platform::ALL[0], needs, now }.worker(&worker)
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
        assert!(progress.state == state && progress.cause.contains(words), "{words}: {progress:?}");
    }
}

#[test]
fn a_need_is_the_cause_only_at_its_stage() {
    let needs = Needs::lacking(Unmet::new(&[Stage::Node], "the need".into()));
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
    let lines = grouped([worker("pool-x", json!({})), worker("pool-y", json!({}))].into_iter().chain(dead));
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
        (vec![machine(&json!({}))], Drain::Missing),
        (vec![of_the_control_plane("real", Some(NOW))], Drain::Missing),
        (vec![of_the_control_plane(PLACEHOLDER, None)], Drain::Enabled),
        (vec![of_the_control_plane(PLACEHOLDER, Some(NOW))], Drain::Terminating),
        (
            vec![of_the_control_plane(PLACEHOLDER, Some(NOW)), of_the_control_plane("real", None)],
            Drain::Enabled,
        ),
    ] {
        assert_eq!(Drain::among(&machines), expected);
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
