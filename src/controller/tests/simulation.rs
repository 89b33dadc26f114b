//! Seeded storms of lag, errors, crashes and changes, each followed by a calm with at most one lasting fault.

use fastrand::Rng;

use super::*;
use crate::k8s::fake::Call;

const SEEDS: u64 = 100;
/// The longest that the live reads before a write can take in a storm. Its watches lag far longer.
const LIVE: Duration = Duration::from_secs(2);

fn seeded(seed: u64) -> (Site, Rng) {
    let mut site = Site::new(if seed.is_multiple_of(2) { On::Cloud } else { On::VSphere });
    fastrand::seed(seed);
    site.verify_interval = (seed % 4 < 2).then_some(seconds(3600));
    (site, Rng::with_seed(seed))
}

fn stormy_faults(mut rng: Rng) -> impl FnMut(&Call) -> Option<Fault> {
    move |call| match (call.verb, rng.u8(..100)) {
        (Verb::Watch, 0..50) => Some(Fault::Lag(seconds(rng.u64(1..200)))),
        (_, 50..54) => Some(Fault::Status(rng.choice([401, 403, 404, 409, 429, 500]).unwrap())),
        (_, 54) => Some(Fault::Html(rng.choice([200, 404, 502]).unwrap())),
        (_, 55) => Some(Fault::Hang),
        (Verb::Create | Verb::Patch, 56..66) => Some(Fault::LoseReply),
        (Verb::Patch, 66..72) => rng.choice([Fault::Ignore, Fault::Pretend]),
        (_, 80..) => Some(Fault::Lag(Duration::from_millis(rng.u64(..300)))),
        _ => None,
    }
}

async fn storm(site: &mut Site, rng: &mut Rng) {
    site.server.inject(stormy_faults(rng.fork()));
    for n in 0..60 {
        match rng.u8(..16) {
            0 | 1 => site.set_host(&format!("host-{n}")),
            2 | 3 => site.set_user(&format!("user-{n}")),
            4..7 => site.server.delete(site.infra(), NAME),
            7 | 8 => site.server.delete("clusters", NAME),
            9 => site.set_paused(rng.u8(..3) == 0),
            10 => site.set_gate(rng.u8(..4) != 0),
            11 if rng.u8(..3) == 0 => site.start_deleting("clusters"),
            12 => site.crash(),
            13 => site.server.end_watches(),
            14 => site.server.delete("secrets", VSPHERE_COPY),
            _ => set_cloud_down(rng.u8(..4) == 0),
        }
        let longest = if rng.bool() { 600 } else { 8000 };
        site.run(Duration::from_millis(rng.u64(..longest))).await;
    }
}

/// Asserts that live reads had just shown what each create assumes. Returns the number of InfraClusters.
fn check_creates(site: &Site, seed: u64) -> usize {
    let calls = site.server.calls();
    let mut infra_clusters = 0;
    for (position, create) in calls.iter().enumerate() {
        if create.verb == Verb::Patch {
            assert_eq!(create.body.get("spec"), None, "seed {seed}");
        }
        if create.verb != Verb::Create || create.plural == "events" {
            continue;
        }
        let saw = |plural: &str, holds: &dyn Fn(&Value) -> bool| {
            let name = match plural {
                "secrets" if site.on == On::Cloud => Some("credentials"),
                "secrets" => Some(VSPHERE_SOURCE),
                _ => None,
            };
            let recent = calls[..position].iter().skip_while(|call| create.at - call.at > LIVE);
            let lists = recent
                .filter(|call| call.plural == plural && (name.is_none() || call.name.as_deref() == name));
            let answered =
                lists.filter_map(|call| call.listed.as_ref()).filter(|list| list.after_calls <= position);
            let newest = answered.max_by_key(|list| list.after_calls);
            let is_seen = newest.is_some_and(|list| holds(list.items.first().unwrap_or(&Value::Null)));
            assert!(is_seen, "seed {seed}: the last live read of {plural} does not bear {} out", create.body);
        };
        saw("clusteroperators", &|operator| operator["metadata"]["annotations"][PAUSE_ANNOTATION] == "false");
        saw("featuregates", &|gate| gate["spec"]["featureSet"] == "TechPreviewNoUpgrade");
        let spec = &create.body["spec"];
        let endpoint = &spec["controlPlaneEndpoint"];
        if create.plural == "clusters" {
            saw(site.infra(), &|infra| infra["spec"]["controlPlaneEndpoint"] == *endpoint);
        } else if create.plural == "secrets" {
            saw("secrets", &|source| source["data"]["vc.username"] == create.body["data"]["username"]);
        } else {
            infra_clusters += 1;
            let uri = format!("https://{}", endpoint["host"].as_str().unwrap());
            saw("infrastructures", &|infrastructure| infrastructure["status"]["apiServerInternalURI"] == uri);
            saw("clusters", &|cluster| cluster["metadata"]["deletionTimestamp"].is_null());
            if let Some(user) = spec["user"].as_str() {
                saw("secrets", &|secret| secret["data"]["user"] == json!(ByteString(user.into())));
            }
        }
    }
    infra_clusters
}

/// Leaves one fault or none, and returns the reason that Degraded must then have.
fn calm(site: &Site, rng: &mut Rng) -> Option<&'static str> {
    site.heal();
    site.set_gate(true);
    site.set_paused(false);
    site.set_user("last");
    set_cloud_down(false);
    site.server.delete("clusters", NAME);
    site.server.delete(site.infra(), NAME);
    let (fault, reason): (&dyn Fn(), _) = match (rng.u8(..8), site.on) {
        (0, _) => (&|| site.fail(Verb::List, "clusters", Fault::Status(500)), "APIServerUnavailable"),
        (1, _) => (&|| site.fail(Verb::List, "secrets", Fault::Status(403)), "AccessDenied"),
        (2, _) => (&|| site.fail(Verb::Create, "clusters", Fault::Status(422)), "WriteRejected"),
        (3, _) => (&|| site.start_deleting("clusters"), "ObjectTerminating"),
        (4, On::Cloud) => (&|| set_cloud_down(true), "CloudError"),
        (5, On::Cloud) => (&|| site.set_user("wrong"), "LoginRefused"),
        (4, On::VSphere) => (&|| site.fail(Verb::Patch, site.infra(), Fault::Pretend), "WriteFailed"),
        (5, On::VSphere) => (&|| site.set_user(""), "CredentialsIncomplete"),
        _ => return None,
    };
    fault();
    Some(reason)
}

#[tokio::test(start_paused = true)]
async fn no_create_goes_against_a_live_read_and_every_lasting_problem_is_reported() {
    let mut infra_clusters = 0;
    for seed in 0..SEEDS {
        let (mut site, mut rng) = seeded(seed);
        storm(&mut site, &mut rng).await;
        let reason = calm(&site, &mut rng);
        // A watch that went silent in the storm lasts five minutes, and Degraded takes two more.
        site.run(seconds(480)).await;
        infra_clusters += check_creates(&site, seed);

        let conditions = site.conditions();
        if let Some(reason) = reason {
            assert!(
                conditions.ends_with(&format!("True/{reason}")),
                "seed {seed}: {conditions}, not {reason}"
            );
            let is_whole = site.has("clusters") && site.has(site.infra());
            assert!(is_whole || !conditions.starts_with("True"), "seed {seed}: {conditions}");
        } else {
            assert!(
                site.has("clusters") && site.has(site.infra()) && conditions == WELL,
                "seed {seed}: {conditions}"
            );
            let before = (site.writes(), logins());
            site.run(seconds(120)).await;
            assert_eq!((site.writes(), logins()), before, "seed {seed}");
        }
    }
    assert!(infra_clusters as u64 > 3 * SEEDS, "the storms are too tame: {infra_clusters} creates");
}

/// Otherwise a failure could not be replayed.
#[tokio::test(start_paused = true)]
async fn a_seed_fixes_the_whole_run() {
    let trace = async |seed| {
        let began = Instant::now();
        let (mut site, mut rng) = seeded(seed);
        storm(&mut site, &mut rng).await;
        let calls = site.server.calls().into_iter();
        calls.map(|call| (call.at - began, call.verb, call.plural, call.name)).collect::<Vec<_>>()
    };
    for seed in 0..8 {
        assert!(trace(seed).await == trace(seed).await, "seed {seed}");
    }
}
