use super::*;

const NEVER: Fault = Fault::Lag(Duration::from_secs(10_000));

#[tokio::test(start_paused = true)]
async fn once_done_it_writes_nothing_and_asks_no_cloud() {
    for on in [On::Cloud, On::VSphere] {
        let mut site = Site::running(on).await;
        assert_eq!(site.server.count(Verb::Patch, "clusteroperators"), 1);
        let before = (site.writes(), logins());
        site.server.put("clusteroperators", "cluster-api", &json!({"metadata": {"labels": {"poke": "1"}}}));
        site.run(seconds(3600)).await;
        site.crash();
        site.run(seconds(60)).await;
        assert_eq!((site.writes(), logins()), before);
    }
}

#[tokio::test(start_paused = true)]
async fn health_that_can_no_longer_be_seen_is_taken_back() {
    for plural in
        ["openstackclusters", "clusters", "customresourcedefinitions", "infrastructures", "featuregates"]
    {
        for fault in [Fault::Status(500), Fault::Status(401), Fault::Html(404), Fault::Hang] {
            let mut site = Site::running(On::Cloud).await;
            site.server.inject(move |call| (call.plural == plural).then_some(fault));
            site.server.end_watches();
            site.run(seconds(45)).await;
            let shown = |site: &Site| site.conditions().replace("/APIServerUnavailable", "");
            // Without the configuration, the manager does not know whether there is a job to be Degraded in.
            let (soon, later) = if matches!(plural, "infrastructures" | "featuregates") {
                ("Unknown Unknown Unknown", "Unknown Unknown Unknown")
            } else {
                ("Unknown True False/AsExpected", "Unknown True True")
            };
            assert_eq!(shown(&site), soon, "{plural} {fault:?}");
            site.run(seconds(120)).await;
            assert_eq!(shown(&site), later, "{plural} {fault:?}");
            site.heal();
            site.run(seconds(30)).await;
            assert_eq!(site.conditions(), WELL, "{plural} {fault:?}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_cluster_whose_gate_was_never_seen_gets_no_conditions() {
    let mut site = Site::new(On::Cloud);
    site.fail(Verb::List, "featuregates", Fault::Status(403));
    site.run(seconds(600)).await;
    assert_eq!(site.writes(), 0);
}

#[tokio::test(start_paused = true)]
async fn an_outage_of_the_whole_api_server_changes_no_condition() {
    for seed in 0..20 {
        let mut site = Site::running(On::Cloud).await;
        fastrand::seed(seed);
        site.server.inject(|_| Some(Fault::Status(503)));
        site.server.end_watches();
        site.server.delete("clusters", NAME);
        site.run(seconds(1 + seed * 10)).await;
        site.heal();
        site.run(seconds(10)).await;
        assert!(site.has("clusters"), "seed {seed}");
        assert_eq!(site.server.count(Verb::Patch, "clusteroperators"), 1, "seed {seed}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_refusal_counts_only_once_it_lasts_whichever_call_meets_it() {
    for (verb, plural, ends_watches, reason) in [
        (Verb::List, "vsphereclusters", true, "AccessDenied"),
        (Verb::List, "clusters", false, "AccessDenied"),
        (Verb::List, "secrets", false, "AccessDenied"),
        (Verb::Create, "vsphereclusters", false, "WriteRejected"),
        (Verb::Patch, "vsphereclusters", false, "WriteRejected"),
    ] {
        for lasts in [false, true] {
            let mut site = Site::running(On::VSphere).await;
            site.fail(verb, plural, Fault::Status(403));
            if ends_watches {
                site.server.end_watches();
            }
            site.server.delete(site.infra(), NAME);
            site.run(seconds(if lasts { 15 } else { 2 })).await;
            assert_eq!(site.conditions().ends_with(&format!("True/{reason}")), lasts, "{verb:?} {plural}");
            site.heal();
            site.run(seconds(30)).await;
            assert_eq!(site.conditions(), WELL);
            assert_eq!(site.events(reason), usize::from(lasts), "{verb:?} {plural}");
            assert_eq!(site.server.count(Verb::Patch, "clusteroperators"), if lasts { 3 } else { 1 });
        }
    }
}

#[tokio::test(start_paused = true)]
async fn errors_from_the_start_are_retried_without_a_storm() {
    for code in [429, 410, 500] {
        let mut site = Site::new(On::Cloud);
        site.server.inject(move |_| Some(Fault::Status(code)));
        site.run(seconds(6)).await;
        assert!((2..=8).contains(&site.server.count(Verb::List, "featuregates")));
        site.heal();
        site.run(seconds(10)).await;
        assert_eq!(site.conditions(), WELL);
    }
}

#[tokio::test(start_paused = true)]
async fn failing_live_reads_back_off_and_the_spec_is_kept() {
    // Every other list: the watch gets through each time, and the live read never does.
    for period in [1, 2] {
        let mut site = Site::new(On::Cloud);
        site.run(Duration::from_millis(100)).await;
        let mut lists = 0;
        site.server.inject(move |call| {
            let is_target = call.verb == Verb::List && call.plural == "clusters";
            lists += usize::from(is_target);
            (is_target && (lists + 1) % period == 0).then_some(Fault::Status(429))
        });
        site.run(seconds(60)).await;
        assert!(site.server.count(Verb::List, "clusters") <= 55, "{period}");
        assert!(site.conditions().contains("True/APIServerUnavailable"), "{period}: {}", site.conditions());
        site.heal();
        site.run(seconds(10)).await;
        assert_eq!((site.conditions().as_str(), logins().len()), (WELL, 1));
    }
}

#[tokio::test(start_paused = true)]
async fn a_change_that_no_watch_tells_of_still_counts_before_the_create() {
    type Change = fn(&Site);
    let cases: [(Change, Value); 5] = [
        (|site| site.set_host("second"), json!(["second", "first"])),
        (|site| site.set_user("second"), json!(["first", "second"])),
        (|site| site.set_paused(true), Value::Null),
        (|site| site.set_gate(false), Value::Null),
        (|site| site.start_deleting("clusters"), Value::Null),
    ];
    for (change, expected) in cases {
        let mut site = Site::new(On::Cloud);
        site.server.inject(|call| (call.verb == Verb::Watch).then_some(NEVER));
        site.run(Duration::from_millis(100)).await;
        assert_eq!(logins().len(), 1);
        change(&site);
        site.run(seconds(20)).await;
        let created = site.server.get(site.infra(), NAME);
        let inputs = created.map(|o| json!([o["spec"]["controlPlaneEndpoint"]["host"], o["spec"]["user"]]));
        assert_eq!(json!(inputs), expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_pause_that_arrives_during_the_live_reads_stops_the_create() {
    let mut site = Site::running(On::Cloud).await;
    site.fail(Verb::List, "clusters", Fault::Lag(seconds(1)));
    site.server.delete("clusters", NAME);
    site.run(Duration::from_millis(500)).await;
    site.set_paused(true);
    site.run(seconds(20)).await;
    assert!(!site.has("clusters"));
}

#[tokio::test(start_paused = true)]
async fn a_404_is_not_taken_for_an_object_that_is_gone() {
    for fault in [Fault::Html(404), Fault::Status(404)] {
        let mut site = Site::new(On::Cloud);
        site.start_deleting("clusters");
        site.fail(Verb::List, "clusters", fault);
        site.run(seconds(60)).await;
        assert!(!site.has(site.infra()) && site.conditions().starts_with("Unknown"), "{fault:?}");

        let mut site = Site::new(On::VSphere);
        site.server.put(
            "secrets",
            "vsphere-creds",
            &json!({"data": {"vc.username": "cm9vdA==", "vc.password": "cm9vdA=="}}),
        );
        site.server.inject(move |call| (call.name.as_deref() == Some(VSPHERE_SOURCE)).then_some(fault));
        site.run(seconds(60)).await;
        assert_eq!(site.server.get("secrets", VSPHERE_COPY), None, "{fault:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_failed_rotation_is_told_beside_a_cluster_that_is_stuck_deleting() {
    let mut site = Site::running(On::VSphere).await;
    site.start_deleting("clusters");
    site.server.delete(site.infra(), NAME);
    site.fail(Verb::Patch, "secrets", Fault::Status(403));
    site.set_user("second");
    site.run(seconds(600)).await;
    assert_eq!(site.conditions(), "False/ObjectTerminating True/ObjectTerminating True/WriteRejected");
    for condition in &site.stored_conditions()[..3] {
        let message = condition["message"].as_str().unwrap();
        assert!(message.contains("is being deleted") && message.contains(VSPHERE_COPY), "{message}");
    }
    assert_eq!((site.events("ObjectTerminating"), site.events("WriteRejected")), (1, 1));
    assert!(!site.has(site.infra()));
}

#[tokio::test(start_paused = true)]
async fn a_patch_that_is_accepted_and_not_kept_is_a_failure() {
    for (fault, most_events) in [(Fault::Ignore, 0), (Fault::Pretend, 1)] {
        let mut site = Site::new(On::VSphere);
        site.fail(Verb::Patch, "vsphereclusters", fault);
        site.run(seconds(150)).await;
        assert_eq!(site.conditions(), "False/WriteFailed True/WriteFailed True/WriteFailed", "{fault:?}");
        assert!(site.stored_conditions()[0]["message"].as_str().unwrap().contains("was not kept"));
        assert!(site.events("Updated") <= most_events, "{fault:?}");
        assert!(site.server.count(Verb::Patch, "vsphereclusters") <= 12, "{fault:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn whoever_undoes_a_write_gets_ever_slower_answers() {
    type Undo = fn(&Site);
    let cases: [(&str, Undo); 2] = [
        ("clusteroperators", |site| site.set_conditions(&json!([]))),
        ("vsphereclusters", |site| {
            drop(site.server.put(site.infra(), NAME, &json!({"status": {"ready": false}})));
        }),
    ];
    for (plural, undo) in cases {
        let mut site = Site::running(On::VSphere).await;
        site.run(seconds(60)).await;
        for (tenths, expected) in [(80, 3..=8), (3000, 10..=16)] {
            for _ in 0..tenths {
                undo(&site);
                site.run(Duration::from_millis(100)).await;
            }
            let patches = site.server.count(Verb::Patch, plural);
            assert!(expected.contains(&patches), "{plural}: {patches}");
        }
        site.run(seconds(80)).await;
        assert_eq!(site.conditions(), WELL);
        assert_eq!(site.server.get(site.infra(), NAME).unwrap()["status"]["ready"], true);
    }
}

#[tokio::test(start_paused = true)]
async fn discovery_backs_off_whatever_else_happens_until_an_input_changes() {
    let mut site = Site::new(On::Cloud);
    set_cloud_down(true);
    for n in 0..900 {
        let labels = json!({"metadata": {"labels": {"noise": n.to_string()}}});
        for (plural, name) in
            [("clusteroperators", "cluster-api"), ("infrastructures", "cluster"), ("secrets", "credentials")]
        {
            site.server.put(plural, name, &labels);
        }
        site.run(seconds(1)).await;
        if n == 100 {
            assert_eq!(site.conditions(), "False/CloudError True/CloudError False/AsExpected");
        }
    }
    for (n, pair) in (0..).zip(logins().windows(2)) {
        let floor = seconds(2u64.pow(n).min(180));
        assert!((floor..floor * 2).contains(&(pair[1] - pair[0])), "try {n}");
    }
    assert!(logins().len() > 10);
    assert_eq!(site.conditions(), "False/CloudError True/CloudError True/CloudError");
    assert_eq!((site.events("CloudError"), site.server.count(Verb::Patch, "clusteroperators")), (1, 2));

    set_cloud_down(false);
    site.set_host("second");
    site.run(seconds(1)).await;
    assert_eq!(site.conditions(), WELL);
}

#[tokio::test(start_paused = true)]
async fn only_new_credentials_cut_the_minute_after_a_refused_login_short() {
    let mut site = Site::new(On::Cloud);
    site.set_user("wrong");
    for n in 0..59 {
        site.set_host(&format!("host-{n}"));
        site.set_paused(n == 20);
        site.set_gate(n != 30);
        site.run(seconds(1)).await;
    }
    assert_eq!(site.conditions(), "False/LoginRefused False/LoginRefused True/LoginRefused");
    assert_eq!(logins().len(), 1);
    site.run(seconds(20)).await;
    assert_eq!(logins().len(), 2);
    site.set_user("right");
    site.run(seconds(1)).await;
    assert_eq!(site.conditions(), WELL);
}

#[tokio::test(start_paused = true)]
async fn a_slow_cloud_does_not_keep_a_deleted_object_available() {
    let mut site = Site::running(On::Cloud).await;
    CLOUD.with_borrow_mut(|cloud| cloud.latency = seconds(100));
    site.server.delete(site.infra(), NAME);
    site.run(seconds(11)).await;
    assert_eq!(site.conditions(), "False/StillWorking True/StillWorking False/AsExpected");
    site.run(seconds(90)).await;
    assert_eq!(site.conditions(), WELL);
}

#[tokio::test(start_paused = true)]
async fn a_spec_that_could_not_be_created_for_minutes_is_worked_out_again() {
    let mut site = Site::new(On::Cloud);
    site.fail(Verb::Create, "openstackclusters", Fault::Status(422));
    site.run(seconds(290)).await;
    assert_eq!(logins().len(), 1);
    site.run(seconds(60)).await;
    assert_eq!(logins().len(), 2);
    assert_eq!((site.events("WriteRejected"), site.server.count(Verb::Patch, "clusteroperators")), (1, 1));
}

#[tokio::test(start_paused = true)]
async fn one_refused_write_does_not_ripen_while_reads_fail() {
    let mut site = Site::running(On::Cloud).await;
    site.fail(Verb::Create, "clusters", Fault::Status(403));
    site.server.delete("clusters", NAME);
    site.run(Duration::from_millis(500)).await;
    site.server.inject(|_| Some(Fault::Status(503)));
    site.run(seconds(30)).await;
    site.heal();
    site.run(seconds(30)).await;
    assert_eq!((site.conditions().as_str(), site.events("WriteRejected")), (WELL, 0));
}

#[tokio::test(start_paused = true)]
async fn whoever_keeps_deleting_the_infra_cluster_causes_no_flood_of_logins() {
    let mut site = Site::running(On::Cloud).await;
    for _ in 0..300 {
        site.server.delete(site.infra(), NAME);
        site.run(seconds(1)).await;
    }
    assert!((10..=16).contains(&logins().len()), "{}", logins().len());
    assert!(site.events("WriteFailed") > 0);
}

#[tokio::test(start_paused = true)]
async fn the_live_read_before_a_create_is_one_round_trip() {
    const TRIP: Duration = Duration::from_millis(100);
    let mut site = Site::new(On::Cloud);
    site.verify_interval = Some(seconds(3600));
    site.server.inject(|call| (call.verb != Verb::Watch).then_some(Fault::Lag(TRIP)));
    site.run(seconds(10)).await;
    let calls = site.server.calls();
    let sent =
        |plural| calls.iter().find(|call| call.verb == Verb::Create && call.plural == plural).unwrap().at;
    let cloud_answered = logins()[0] + CLOUD.with_borrow(|cloud| cloud.latency);
    assert_eq!(sent(site.infra()) - cloud_answered, TRIP);
    // The first create's own, and the live read.
    assert_eq!(sent("clusters") - sent(site.infra()), 2 * TRIP);
}
