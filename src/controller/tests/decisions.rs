use super::*;
use crate::{
    api::core::SECRET,
    cluster::{
        observe::observe,
        world::{Read, Role, World},
    },
    controller::{
        decide::decide,
        decision::{Action, Decision, Now},
        memory::Memory,
        report,
    },
    k8s::{Cause, Error, Query, Reader},
};

async fn world(site: &Site, role: Role) -> World {
    observe(Reader::Live(&site.server.kube()), &Site::settings(), role).await
}

/// The outcome, the problems' reasons, the actions and the metric's result.
fn brief(decision: &Decision) -> String {
    let outcome = format!("{:?}", decision.report.outcome);
    let mut words = vec![outcome.split('(').next().unwrap().to_owned()];
    words.extend(decision.report.problems.iter().map(|problem| problem.reason.to_string()));
    words.extend(decision.actions.iter().map(|action| match action {
        Action::Discover(_) => "+Discover".into(),
        Action::Verify(_) => "+Verify".into(),
        Action::Write(write) => format!("+{:?}", write.step),
    }));
    format!("{} = {}", words.join(" "), report::result(decision))
}

fn later(start: Now, elapsed: u64) -> Now {
    Now { instant: start.instant + seconds(elapsed), wall: start.wall + seconds(elapsed) }
}

fn refused() -> Error {
    let cause = Cause::Status { code: 403, reason: "Forbidden".into(), resource: None, message: "No".into() };
    Error::reading(&Query::all(SECRET), cause)
}

#[tokio::test(start_paused = true)]
async fn each_change_to_a_finished_cluster_gets_its_decision() {
    type Change = fn(&Site);
    #[rustfmt::skip]
    let cases: [(On, Change, &str); 18] = [
        (On::Cloud, |_| {}, "Done = success"),
        (On::Cloud, |s| s.set_user("wrong"), "Done = success"),
        (On::Cloud, |s| s.set_conditions(&json!([])), "Done +WriteConditions = requeue"),
        (On::Cloud, |s| s.server.delete("clusters", NAME), "Working +CreateCluster = requeue"),
        (On::Cloud, |s| s.server.delete(s.infra(), NAME), "Working +Discover = requeue"),
        (On::Cloud, |s| { s.set_gate(false); s.server.delete("clusters", NAME) }, "GateOff = success"),
        (On::Cloud, |s| { s.set_paused(true); s.server.delete("clusters", NAME) }, "Paused +WriteConditions = requeue"),
        (On::Cloud, |s| s.server.delete("featuregates", "cluster"), "Waiting WaitingForPlatform = requeue_after"),
        (On::Cloud, |s| drop(s.server.put("infrastructures", "cluster", &json!({"status": {"platformStatus": {"type": "Nutanix"}}}))),
            "NotServed = success"),
        (On::Cloud, |s| drop(s.server.put("infrastructures", "cluster", &json!({"status": {"infrastructureName": "A B"}}))),
            "Degraded InfrastructureInvalid +WriteConditions = error"),
        (On::Cloud, |s| s.server.delete("customresourcedefinitions", "clusters.cluster.x-k8s.io"),
            "Blocked WaitingForCRD +WriteConditions = error"),
        (On::Cloud, |s| { s.start_deleting("clusters"); s.server.delete(s.infra(), NAME) },
            "Blocked ObjectTerminating +WriteConditions = error"),
        (On::Cloud, |s| {
            let deleted = json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}});
            s.server.put("customresourcedefinitions", "clusters.cluster.x-k8s.io", &deleted);
            s.start_deleting("clusters");
            s.server.delete(s.infra(), NAME);
        }, "Blocked ObjectTerminating +WriteConditions = error"),
        (On::VSphere, |s| s.set_user("second"), "Working +RotateSecret = requeue"),
        (On::VSphere, |s| { s.set_paused(true); s.set_user("second") }, "Paused +WriteConditions = requeue"),
        (On::VSphere, |s| { s.server.delete("secrets", VSPHERE_COPY); s.server.delete(s.infra(), NAME) },
            "Working +CreateCompanion = requeue"),
        (On::VSphere, |s| { s.start_deleting("clusters"); s.set_user("second") },
            "Blocked ObjectTerminating +RotateSecret +WriteConditions = error"),
        (On::VSphere, |s| { s.start_deleting("clusters"); s.set_user("") },
            "Degraded ObjectTerminating CredentialsIncomplete +WriteConditions = error"),
    ];
    for (on, change, expected) in cases {
        let mut site = Site::running(on).await;
        site.crash();
        change(&site);
        let decision = decide(&world(&site, Role::Leader).await, &Memory::default(), Now::read());
        assert_eq!(brief(&decision), expected);
        let standby = decide(&world(&site, Role::Standby).await, &Memory::default(), Now::read());
        assert!(standby.actions.is_empty(), "{expected}");
    }
}

#[tokio::test(start_paused = true)]
async fn time_alone_turns_an_error_into_a_problem_and_a_problem_into_degraded() {
    type Change = fn(&mut World);
    type Timeline = &'static [(u64, &'static str)];
    #[rustfmt::skip]
    let cases: [(Change, Timeline); 4] = [
        (|world| world.pair = Read::Failed(refused()),
            &[(0, "Retrying = error"), (10, "Degraded AccessDenied +WriteConditions = error")]),
        (|world| world.pair = Read::Failed(Error::reading(&Query::all(SECRET), Cause::Timeout(std::time::Duration::from_secs(10)))), &[
            (0, "Retrying = error"),
            (10, "Blocked APIServerUnavailable +WriteConditions = error"),
            (130, "Degraded APIServerUnavailable +WriteConditions = error"),
        ]),
        (|world| world.config = Err(refused()),
            &[(0, "Retrying = error"), (10, "Waiting AccessDenied +WriteConditions = error")]),
        (|world| world.operator = Err(refused()), &[(0, "Retrying = error"), (10, "Waiting AccessDenied = error")]),
    ];
    let site = Site::running(On::Cloud).await;
    for (change, timeline) in cases {
        let mut world = world(&site, Role::Leader).await;
        change(&mut world);
        let (mut memory, start) = (Memory::default(), Now::read());
        for (n, &(elapsed, expected)) in timeline.iter().enumerate() {
            let decision = decide(&world, &memory, later(start, elapsed));
            assert_eq!(brief(&decision), expected);
            memory.record_decision(&decision, later(start, elapsed).instant);
            if let Some(&(next, _)) = timeline.get(n + 1) {
                assert_eq!(decision.requeue, Some(later(start, next).instant), "{expected}");
                assert_eq!(brief(&decide(&world, &memory, later(start, next - 1))), expected);
            }
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_new_leader_takes_over_how_long_a_problem_has_lasted() {
    let mut site = Site::running(On::Cloud).await;
    site.start_deleting("clusters");
    site.run(seconds(1)).await;
    site.crash();
    let world = world(&site, Role::Leader).await;
    let since = site.stored_conditions()[1]["lastTransitionTime"].as_str().unwrap().parse().unwrap();
    let start = Now { instant: Instant::now(), wall: since };

    let early = decide(&world, &Memory::default(), later(start, 119));
    assert_eq!(brief(&early), "Blocked ObjectTerminating = error");
    assert_eq!(early.requeue, Some(later(start, 120).instant));
    let due = decide(&world, &Memory::default(), later(start, 120));
    assert_eq!(brief(&due), "Degraded ObjectTerminating +WriteConditions = error");
}

#[tokio::test(start_paused = true)]
async fn only_what_both_decisions_want_is_applied() {
    let mut site = Site::running(On::Cloud).await;
    site.crash();
    site.server.delete("clusters", NAME);
    let look = async || decide(&world(&site, Role::Leader).await, &Memory::default(), Now::read());
    let proposed = look().await;
    assert_eq!(look().await.confirming(&proposed).actions.len(), 1);
    site.server.put(site.infra(), NAME, &json!({"spec": {"controlPlaneEndpoint": {"host": "other"}}}));
    assert_eq!(look().await.actions.len(), 1);
    assert_eq!(look().await.confirming(&proposed).actions.len(), 0);
}

#[tokio::test(start_paused = true)]
async fn the_credentials_are_read_only_while_they_are_needed() {
    let mut site = Site::running(On::Cloud).await;
    site.crash();
    assert!(matches!(world(&site, Role::Leader).await.inputs, Read::Skipped));
    site.server.delete(site.infra(), NAME);
    assert!(matches!(world(&site, Role::Leader).await.inputs, Read::Done(_)));
    assert!(matches!(world(&site, Role::Standby).await.pair, Read::Skipped));
    site.set_paused(true);
    assert!(matches!(world(&site, Role::Leader).await.inputs, Read::Skipped));
}
