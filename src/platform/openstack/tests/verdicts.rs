//! Existing objects on generated clouds, from Neutron's replies to the condition, the checklist and `repair`.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::{
    FAR_VIP, NODES, NODES6, OTHER, VIP,
    layouts::plain,
    neutron::{Fault, Trouble},
    properties::{Recipe, generated},
    world::{World, world},
};
use crate::{
    api::{Kind, NAMESPACE, Object, cluster::CLUSTER, crd::Crd, release::Release},
    cluster::{
        assess::{CloudComparison, Coverage, Facts, assess},
        operator::ConditionState,
        targets::{Pair, Target},
    },
    commands::{
        checklist::{Report, Verdict},
        repair::fix,
        status::verdict,
    },
    k8s::{Query, crd::Served},
    platform::{Comparison, openstack::PLATFORM},
    report::problem::Problem,
};

#[derive(Clone, Debug, PartialEq)]
enum Told {
    Right,
    /// The object is among the candidates of a tie.
    Settled,
    Wrong,
    Unknown,
}

/// What all three renderings say, and the spec that `repair` would replace the object with.
fn tell(world: &World, spec: &Value, compared: &Result<Comparison, Problem>) -> (Told, Option<Value>) {
    let target = |kind: &Kind, object| Target {
        query: Query::named(kind.clone(), "c").within(NAMESPACE),
        served: Served::Writable,
        crd: Crd::default(),
        object,
    };
    let object = Object { spec: spec.clone(), ..Object::default() };
    let pair = Pair {
        infra_cluster: target(&PLATFORM.infra_cluster.kind, Some(object)),
        cluster: target(&CLUSTER.kind, None),
    };
    let infrastructure = &world.inputs.infrastructure;
    let facts =
        Facts { platform: &PLATFORM, infrastructure, pair: &pair, reported: None, schemas: [None, None] };
    let assessment = assess(&facts, CloudComparison::Given(compared));

    let stand_in = verdict::StandIn { reported: None, is_maintained: true, is_by_choice: false };
    let mut checks = verdict::drift(&assessment);
    checks.push(verdict::verified(&assessment, &pair, stand_in));
    let checklist = Report::new(checks, Timestamp::UNIX_EPOCH, false).verdict;
    let repair = fix::of(&assessment, compared).map(|fix| fix.map(|fix| fix.replacement.unwrap()));
    let is_a_tie = matches!(&assessment.coverage, Coverage::Settled(problem) if problem.reason.is_a_tie());
    match (assessment.state(), checklist, repair) {
        (ConditionState::True, Verdict::Well, Ok(None)) => (Told::Right, None),
        (ConditionState::Unknown(_), Verdict::Well, Ok(None)) if is_a_tie => (Told::Settled, None),
        (ConditionState::Unknown(_), Verdict::Unknown, Err(_)) => (Told::Unknown, None),
        (ConditionState::False(_), Verdict::Unhealthy, Ok(Some(spec))) => (Told::Wrong, Some(spec)),
        (ConditionState::False(_), Verdict::Unhealthy, Err(_)) => (Told::Wrong, None),
        disagreement => panic!("{disagreement:?}"),
    }
}

fn by_id(ids: &[&str]) -> Value {
    ids.iter().map(|id| json!({"id": id})).collect()
}

/// As we, OpenShift's creators and people write them.
fn working(recipe: Recipe) -> Vec<Value> {
    let subnets = by_id(recipe.subnets);
    vec![
        json!({"network": {"id": "a"}, "subnets": subnets, "disableExternalNetwork": true}),
        json!({"network": {"id": "a"}, "externalNetwork": {"id": "spare"}}),
        json!({"network": {"filter": {"name": "name of a"}}, "subnets": subnets, "externalNetwork": {"id": "ext"}}),
    ]
}

fn broken(recipe: Recipe) -> Vec<Value> {
    let subnets = by_id(recipe.subnets);
    vec![
        json!({"network": {"id": "far"}, "subnets": by_id(&["far/4"]), "disableExternalNetwork": true}),
        json!({"network": {"id": "a"}, "subnets": by_id(&["far/4"]), "disableExternalNetwork": true}),
        json!({"network": {"id": "a"}, "subnets": subnets}),
        json!({"network": {"id": "a"}, "subnets": subnets, "router": {"id": "gone"}, "disableExternalNetwork": true}),
    ]
}

#[tokio::test(start_paused = true)]
async fn with_any_one_reply_emptied_cut_or_refused_no_verdict_is_false() {
    let mut seen = Vec::new();
    for (seed, recipe, world) in generated(24).filter(|(_, recipe, _)| recipe.right_answer().is_some()) {
        let world = world.subnet("far/4", "192.168.0.0/24").with_networks();
        let objects = [(true, working(recipe)), (false, broken(recipe))];
        for (works, specs) in objects {
            let spec = &specs[usize::try_from(seed).unwrap() % specs.len()];
            let (_, calls) = world.compare(spec, &[]).await;
            let mut troubles = vec![vec![]];
            for (n, call) in calls.iter().enumerate() {
                let faults = (0..call.items).map(Fault::CutTo).chain([403, 503].map(Fault::Refused));
                troubles.extend(faults.map(|fault| vec![Trouble { part: "", calls: n..n + 1, fault }]));
            }
            for troubles in troubles {
                let (told, replacement) = tell(&world, spec, &world.compare(spec, &troubles).await.0);
                let context = format!("seed {seed}: {recipe:?}, {spec}, {troubles:?}");
                let allowed = if works { [Told::Right, Told::Settled] } else { [Told::Wrong, Told::Wrong] };
                assert!(told == Told::Unknown || allowed.contains(&told), "{told:?}, {context}");
                if let Some(right) = replacement {
                    assert_eq!(
                        (&right["network"]["id"], &right["subnets"]),
                        (&json!("a"), &by_id(recipe.subnets)),
                        "{context}"
                    );
                }
                seen.push(told);
            }
        }
    }
    // Answering "unknown" to everything would pass too.
    let count = |told: Told| seen.iter().filter(|&each| *each == told).count();
    let counts = [Told::Right, Told::Wrong, Told::Settled, Told::Unknown].map(count);
    assert!(counts[0] > 400 && counts[1] > 400 && counts[2] > 0, "{counts:?}");
}

#[tokio::test(start_paused = true)]
async fn each_known_case_gets_its_verdict() {
    let routed = || plain().router("r", "a/4", Some("ext")).network("spare", true);
    let tie = || world(&[]).nic("a/4", NODES, &[]).nic("b/4", OTHER, &[]).subnet("c/4", NODES);
    let storage_first = || tie().own_balancer().nodes(&["b/4", "a/4"]);
    let on = |network: &str| json!({"network": {"id": network}, "disableExternalNetwork": true});
    let theirs =
        |external: Value| json!({"network": {"id": "a"}, "router": {"id": "r"}, "externalNetwork": external});
    let on_4_18 = |mut world: World| {
        world.inputs.release = Some(Release::new(4, 18));
        world
    };
    let cases = vec![
        ("the router is gone", plain(), theirs(json!({"id": "ext"})), Told::Wrong),
        ("the same, before CAPO read it", on_4_18(plain()), theirs(json!({"id": "ext"})), Told::Right),
        ("OpenShift's own", routed(), theirs(json!({"id": "ext"})), Told::Right),
        ("the gateway has moved", routed(), theirs(json!({"id": "spare"})), Told::Right),
        (
            "a filter with one external match",
            routed(),
            theirs(json!({"filter": {"name": "name of spare"}})),
            Told::Right,
        ),
        ("a filter with several", routed(), theirs(json!({"filter": {}})), Told::Wrong),
        ("no external network, and several exist", routed(), theirs(Value::Null), Told::Wrong),
        ("no external network, and one exists", plain(), json!({"network": {"id": "a"}}), Told::Right),
        ("a second subnet of the family", plain().subnet("a/more", OTHER), on("a"), Told::Wrong),
        ("a subnet of the other family", plain().subnet("a/6", NODES6), on("a"), Told::Right),
        ("no network", plain(), json!({}), Told::Wrong),
        ("a candidate of a tie", tie(), on("b"), Told::Settled),
        ("no candidate of a tie", tie(), on("c"), Told::Wrong),
        (
            "settled against the Nodes' order",
            storage_first().router("r", "a/4", None),
            on("a"),
            Told::Settled,
        ),
        ("the same, with a providerSpec", storage_first().first_nic("a"), on("a"), Told::Right),
        ("on storage, by the Nodes' order", storage_first().first_nic("a"), on("b"), Told::Wrong),
        ("another creator's guess", world(&[FAR_VIP]).nic("a/4", NODES, &[VIP]), on("a"), Told::Unknown),
    ];
    for (name, world, spec, expected) in cases {
        let world = world.with_networks();
        assert_eq!(tell(&world, &spec, &world.compare(&spec, &[]).await.0).0, expected, "{name}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_usual_objects_take_one_look_and_an_emptied_list_of_subnets_takes_more() {
    let world = plain().router("r", "a/4", Some("ext")).with_networks();
    let theirs = json!({"network": {"id": "a"}, "router": {"id": "r"}, "externalNetwork": {"id": "ext"}});
    let (compared, calls) = world.compare(&theirs, &[]).await;
    assert_eq!((calls.len(), world.compare(&compared.unwrap().desired.unwrap(), &[]).await.1.len()), (7, 5));
    let emptied = Trouble { part: "subnets?network_id", calls: 0..1, fault: Fault::CutTo(0) };
    let (compared, calls) = world.compare(&theirs, &[emptied]).await;
    assert_eq!((tell(&world, &theirs, &compared).0, calls.len()), (Told::Right, 14));
}
