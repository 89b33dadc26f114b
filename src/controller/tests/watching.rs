//! InfraClusterReady and InfraClusterVerified.

use super::*;

const HOUR: Duration = Duration::from_hours(1);

async fn verifying() -> Site {
    let mut site = Site::new(On::Cloud);
    site.verify_interval = Some(HOUR);
    site.run(seconds(60)).await;
    assert_eq!((site.condition("Verified").as_str(), logins().len()), ("True/AsExpected", 1));
    site
}

#[tokio::test(start_paused = true)]
async fn ready_follows_both_objects_and_quotes_the_provider() {
    let mut site = Site::running(On::Cloud).await;
    let failed = json!([{"type": "Ready", "status": "False", "message": "No such subnet."}]);
    for (plural, status, expected) in [
        ("clusters", json!({}), "False/WaitingForProvider"),
        (site.infra(), json!({"ready": true}), "False/WaitingForProvider"),
        ("clusters", json!({"infrastructureReady": true, "failureMessage": "of old"}), "True/AsExpected"),
        (
            site.infra(),
            json!({"conditions": [{"type": "Paused", "status": "False", "message": "No"}]}),
            "True/AsExpected",
        ),
        (site.infra(), json!({"conditions": failed}), "False/ProviderFailed"),
        (site.infra(), json!({"conditions": [], "failureMessage": "No such subnet"}), "False/ProviderFailed"),
    ] {
        site.server.put(plural, NAME, &json!({"status": status}));
        site.run(seconds(1)).await;
        assert_eq!(
            (site.condition("Ready").as_str(), site.conditions().as_str()),
            (expected, WELL),
            "{status}"
        );
    }
    assert!(site.stored_conditions()[3]["message"].as_str().unwrap().contains("No such subnet"));
    assert_eq!(
        (site.events("ProviderFailed"), logins().len(), site.condition("Verified")),
        (1, 1, String::new())
    );
}

#[tokio::test(start_paused = true)]
async fn the_cloud_is_asked_on_leading_on_a_change_and_at_the_interval() {
    type Change = fn(&mut Site);
    let mut site = verifying().await;
    let changes: [(Change, u64, usize); 6] = [
        (|site| drop(site.server.put(site.infra(), NAME, &json!({"status": {"ready": true}}))), 3500, 1),
        (|_| {}, 100, 2),
        (Site::crash, 10, 3),
        (|site| drop(site.server.put(site.infra(), NAME, &json!({"spec": {"defaulted": true}}))), 10, 4),
        (|site| drop(site.server.put("secrets", "credentials", &json!({"data": {"more": ""}}))), 10, 5),
        (|_| {}, 3 * 3600, 8),
    ];
    for (change, wait, expected) in changes {
        change(&mut site);
        site.run(seconds(wait)).await;
        assert_eq!((logins().len(), site.condition("Verified").as_str()), (expected, "True/AsExpected"));
    }
    assert_eq!(
        (site.server.count(Verb::Patch, site.infra()), site.server.count(Verb::Patch, "clusteroperators")),
        (0, 2)
    );
}

#[tokio::test(start_paused = true)]
async fn what_is_wrong_is_false_and_leaves_the_other_conditions_alone() {
    type Change = fn(&Site);
    let cases: [(Change, &str); 6] = [
        (|site| site.set_user("other"), "False/SpecDiffers"),
        (|site| site.set_user("wrong"), "False/LoginRefused"),
        (|site| site.server.delete("secrets", "credentials"), "False/CredentialsMissing"),
        (|site| site.set_host("moved"), "False/WrongEndpoint"),
        (
            |site| {
                set_cloud_down(true);
                site.set_host("moved");
            },
            "False/WrongEndpoint",
        ),
        (
            |site| {
                set_cloud_down(true);
                site.set_user("other");
            },
            "Unknown/CloudError",
        ),
    ];
    for (change, expected) in cases {
        let mut site = verifying().await;
        change(&site);
        site.run(seconds(600)).await;
        assert_eq!((site.condition("Verified").as_str(), site.conditions().as_str()), (expected, WELL));
        let (status, reason) = expected.split_once('/').unwrap();
        assert_eq!(site.events(reason), usize::from(status == "False"), "{expected}");
        assert!(logins().len() < 12, "{expected}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_refused_login_waits_for_the_interval_or_another_secret() {
    let mut site = verifying().await;
    site.set_user("wrong");
    for n in 0..59 {
        site.server.put(site.infra(), NAME, &json!({"spec": {"noise": n}}));
        site.server.put(
            "infrastructures",
            "cluster",
            &json!({"status": {"apiServerURL": format!("https://h{n}")}}),
        );
        site.run(seconds(60)).await;
    }
    assert_eq!(logins().len(), 2);
    site.run(seconds(120)).await;
    assert_eq!(logins().len(), 3);
    site.set_user("first");
    site.run(seconds(2)).await;
    assert_eq!(site.condition("Verified"), "True/AsExpected");
}

#[tokio::test(start_paused = true)]
async fn a_true_that_is_no_longer_known_becomes_unknown() {
    type Change = fn(&mut Site);
    let cases: [(Change, &str); 5] = [
        (
            |site| {
                CLOUD.with_borrow_mut(|cloud| cloud.latency = HOUR);
                site.set_user("other");
            },
            "StillWorking",
        ),
        (
            |site| {
                site.crash();
                site.verify_interval = None;
            },
            "NotVerifying",
        ),
        (|site| site.start_deleting(site.infra()), "ObjectMissing"),
        (
            |site| {
                site.fail(Verb::List, "secrets", Fault::Status(500));
                site.server.end_watches();
            },
            "APIServerUnavailable",
        ),
        (
            |site| {
                site.fail(Verb::List, "featuregates", Fault::Status(403));
                site.server.end_watches();
            },
            "AccessDenied",
        ),
    ];
    for (change, reason) in cases {
        let mut site = verifying().await;
        change(&mut site);
        site.run(seconds(20)).await;
        assert_eq!(site.condition("Verified"), format!("Unknown/{reason}"));
    }
}

#[tokio::test(start_paused = true)]
async fn a_known_fault_outlasts_every_outage_and_a_restart_until_evidence_clears_it() {
    for (user, expected) in [("other", "False/SpecDiffers"), ("wrong", "False/LoginRefused")] {
        let mut site = verifying().await;
        site.set_user(user);
        site.run(seconds(10)).await;
        let known =
            site.stored_conditions().into_iter().find(|found| found["type"] == "InfraClusterVerified");
        set_cloud_down(true);
        site.set_user("first");
        site.run(2 * HOUR).await;
        site.crash();
        site.run(seconds(60)).await;
        assert_eq!(site.condition("Verified"), expected);
        assert!(site.stored_conditions().contains(&known.unwrap()));
        set_cloud_down(false);
        site.run(HOUR).await;
        assert_eq!(site.condition("Verified"), "True/AsExpected");

        site.set_user(user);
        site.run(seconds(10)).await;
        for plural in ["secrets", "featuregates"] {
            site.fail(Verb::List, plural, Fault::Status(500));
            site.server.end_watches();
            site.run(seconds(60)).await;
            assert_eq!(site.condition("Verified"), expected, "{plural}");
        }
    }
}

#[tokio::test(start_paused = true)]
async fn a_cluster_that_names_another_infra_cluster_is_neither_ready_nor_verified() {
    let mut site = verifying().await;
    site.server.put(site.infra(), NAME, &json!({"status": {"ready": true}}));
    let elsewhere =
        json!({"spec": {"infrastructureRef": {"name": "another"}}, "status": {"infrastructureReady": true}});
    site.server.put("clusters", NAME, &elsewhere);
    site.run(seconds(1)).await;
    assert_eq!([site.condition("Ready"), site.condition("Verified")], ["False/WrongReference"; 2]);
}
