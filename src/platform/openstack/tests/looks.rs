//! When an answer is believed, and what that costs.

use std::ops::Range;

use super::{
    OTHER,
    layouts::plain,
    neutron::{Fault, LATENCY, Trouble},
    world::World,
};
use crate::platform::openstack::looks::BETWEEN_LOOKS;

const ABSENCES: [Fault; 3] = [Fault::CutTo(0), Fault::Refused(403), Fault::Refused(404)];
const ALWAYS: Range<usize> = 0..usize::MAX;

fn standard() -> World {
    plain().router("r", "a/4", Some("ext")).nodes(&["a/4"])
}

#[tokio::test(start_paused = true)]
async fn the_usual_layout_takes_five_lists_in_two_rounds_and_no_wait() {
    for world in [standard(), standard().nic("b/4", OTHER, &[])] {
        let outcome = world.run(&[]).await;
        assert_eq!(
            (outcome.answer().as_str(), outcome.calls.len(), outcome.took),
            ("a/4 r ext", 5, 2 * LATENCY)
        );
    }
}

#[tokio::test(start_paused = true)]
async fn no_router_is_believed_after_a_second_look() {
    let outcome = plain().run(&[]).await;
    assert_eq!((outcome.answer().as_str(), outcome.took), ("a/4 - -", BETWEEN_LOOKS + 4 * LATENCY));
    assert!(outcome.has_evidence("a second look") && outcome.warnings().is_empty());
}

#[tokio::test(start_paused = true)]
async fn a_router_that_is_missing_for_one_look_is_found() {
    for (part, calls) in [("device_owner=", 0..1), ("routers?", 0..2), ("networks?", 0..2)] {
        for fault in ABSENCES {
            let outcome = standard().run(&[Trouble { part, calls: calls.clone(), fault }]).await;
            assert_eq!(outcome.answer(), "a/4 r ext", "{part} {fault:?}");
            assert!(
                !outcome.has_evidence("no router") && outcome.warnings().is_empty(),
                "{:?}",
                outcome.diagnostics
            );
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_list_that_is_refused_for_good_is_in_the_evidence_and_a_warning() {
    for (part, answer, expected) in [
        ("device_owner=", "a/4 - -", "refuses to list the ports of routers"),
        ("routers?", "a/4 - -", "refuses to list routers"),
        ("networks?", "a/4 r -", "refuses to list networks"),
    ] {
        let outcome = standard().run(&[Trouble { part, calls: ALWAYS, fault: Fault::Refused(403) }]).await;
        assert_eq!(outcome.answer(), answer);
        assert!(
            outcome.has_evidence(expected) && outcome.warnings().contains(expected),
            "{:?}",
            outcome.diagnostics
        );
    }
}

#[tokio::test(start_paused = true)]
async fn looks_that_keep_changing_give_no_answer() {
    let flapping = [0..1, 2..3].map(|calls| Trouble { part: "device_owner=", calls, fault: Fault::CutTo(0) });
    let outcome = plain().router("r", "a/4", None).run(&flapping).await;
    assert_eq!(outcome.answer(), "CloudRepliesDisagree");
}

#[tokio::test(start_paused = true)]
async fn a_steady_outage_has_one_message_whichever_list_fails_first() {
    // From the first round on, and from the second.
    for parts in [&["?"][..], &["subnets?", "device_owner="]] {
        let outage: Vec<_> =
            parts.iter().map(|part| Trouble { part, calls: ALWAYS, fault: Fault::Refused(503) }).collect();
        let expected = standard().run(&outage).await;
        for slow in ["ports?", "subnets?", "routers?", "networks?"] {
            let outcome = World { slow: Some(slow), ..standard() }.run(&outage).await;
            assert_eq!(outcome.message(), expected.message());
        }
    }
}

#[tokio::test(start_paused = true)]
async fn many_ids_are_asked_for_in_requests_that_web_servers_take() {
    let crowded = (0..250).fold(standard(), |world, n| world.nic(&format!("{n:034}/4"), OTHER, &[]));
    let outcome = crowded.run(&[]).await;
    assert_eq!(outcome.answer(), "a/4 r ext");
    assert!(outcome.calls.iter().all(|call| call.path.len() < 8000));
}
