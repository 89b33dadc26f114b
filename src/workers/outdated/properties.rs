//! Seeded properties over the recorded sets. They state for themselves what a provider ignores, and do not ask the rules.

use fastrand::Rng;
use serde_json::{Map, Value, json};

use super::{
    BootImages,
    Freshness::{Outdated, Unknown, UpToDate},
    cases::{ALL, Case},
};

const SEEDS: u64 = 40;
const MAPS: [&str; 5] = ["tags", "labels", "matchLabels", "serverMetadata", "profile"];
const SETS: [&str; 9] = [
    "tags",
    "securityGroups",
    "applicationSecurityGroups",
    "loadBalancers",
    "gcpMetadata",
    "tagIDs",
    "portTags",
    "allowedAddressPairs",
    "matchExpressions",
];

/// Writes a spec as another administrator might, and as Go would still read it.
fn respelled(rng: &mut Rng, key: &str, value: &Value) -> Value {
    match value {
        Value::Object(_) if MAPS.contains(&key) => value.clone(),
        Value::Object(fields) => {
            let mut fields: Map<_, _> = fields
                .iter()
                .map(|(key, inner)| {
                    let spelled = if rng.u8(..4) == 0 { key.to_uppercase() } else { key.clone() };
                    (spelled, respelled(rng, key, inner))
                })
                .collect();
            let blank = rng.choice([Value::Null, json!(""), json!([]), json!({}), json!(false), json!(0)]);
            fields.extend(blank.filter(|_| rng.bool()).map(|blank| ("unused".into(), blank)));
            fields.into()
        }
        Value::Array(items) => {
            let mut items: Vec<_> = items.iter().map(|item| respelled(rng, "", item)).collect();
            if SETS.contains(&key) {
                rng.shuffle(&mut items);
            }
            items.into()
        }
        _ => value.clone(),
    }
}

/// The JSON pointer of each value that says something about the server.
fn shaping(pointer: &str, value: &Value) -> Vec<String> {
    match value {
        _ if ["/apiVersion", "/kind", "/metadata"].contains(&pointer) => Vec::new(),
        Value::Null => Vec::new(),
        Value::Object(fields) => fields
            .iter()
            .flat_map(|(key, inner)| shaping(&format!("{pointer}/{}", key.replace('/', "~1")), inner))
            .collect(),
        Value::Array(items) => {
            items.iter().enumerate().flat_map(|(n, item)| shaping(&format!("{pointer}/{n}"), item)).collect()
        }
        _ => vec![pointer.into()],
    }
}

fn changed(rng: &mut Rng, spec: &Value, pointer: &str) -> Value {
    let mut spec = spec.clone();
    let value = spec.pointer_mut(pointer).unwrap();
    *value = match &*value {
        Value::Bool(is_on) => json!(!is_on),
        Value::Number(number) => json!(number.as_i64().unwrap() + rng.i64(1..100)),
        text => json!(format!("{}{}", rng.digit(9).max('1'), text.as_str().unwrap())),
    };
    spec
}

/// `None` unless that takes a value away.
fn without(spec: &Value, pointer: &str) -> Option<Value> {
    let (holder, key) = pointer.rsplit_once('/')?;
    let mut spec = spec.clone();
    let removed = match spec.pointer_mut(holder)? {
        Value::Array(items) => items.remove(key.parse().ok()?),
        fields => fields.as_object_mut()?.remove(key)?,
    };
    (![json!(""), json!(0), json!(false)].contains(&removed)).then_some(spec)
}

fn assert_shows(case: &Case, pointer: &str) {
    let about = format!("{} {pointer}: {} becomes {}", case.title(), case.machine, case.template);
    assert_eq!(case.compared().freshness(), Outdated, "{about}");
    assert!([Outdated, Unknown].contains(&case.without_a_dry_run().compared().freshness()), "{about}");
}

#[test]
fn a_machine_just_made_from_a_template_is_never_outdated() {
    for (case, seed) in ALL.iter().flat_map(|case| (0..SEEDS).map(move |seed| (case, seed))) {
        let mut rng = Rng::with_seed(seed);
        let mut case = case.clone();
        case.template = respelled(&mut rng, "", &case.template);
        case.boot_images =
            rng.choice([BootImages::Managed, BootImages::NotManaged, BootImages::Unknown]).unwrap();
        if case.platform == "Azure" && case.name != "installer" && rng.bool() {
            case = case.with_machine(
                &json!({"location": "westus", "resourceGroup": "a", "networkResourceGroup": "a"}),
            );
        }
        let about = format!("{} with seed {seed}: {}", case.title(), case.template);
        assert_eq!(case.compared().freshness(), UpToDate, "{about}");
        assert_eq!(case.without_a_dry_run().compared().differences, [], "{about}");
    }
}

#[test]
fn a_change_to_any_field_of_a_template_shows() {
    let mut rng = Rng::with_seed(1);
    for case in ALL.iter() {
        let pointers = shaping("", &case.machine);
        assert!(pointers.len() > 3, "{}", case.title());
        for pointer in pointers {
            // The webhook has nothing to add to a spec that it has filled in.
            let new = changed(&mut rng, &case.machine, &pointer);
            let template = respelled(&mut rng, "", &new);
            assert_shows(&Case { template, dry_run: Ok(new), ..case.clone() }, &pointer);
        }
    }
}

#[test]
fn a_field_that_a_template_gains_or_loses_shows() {
    for case in ALL.iter() {
        let whole = &case.machine;
        for pointer in shaping("", whole) {
            let Some(less) = without(whole, &pointer) else { continue };
            assert_shows(&Case { template: whole.clone(), machine: less.clone(), ..case.clone() }, &pointer);
            let is_written_back = case.platform == "Azure"
                && ["/location", "/resourceGroup", "/networkResourceGroup"].contains(&pointer.as_str());
            let is_a_default_image =
                ["/disks/0/image", "/disks/1/image", "/ami/id", "/template", "/image/resourceID"]
                    .contains(&pointer.as_str());
            let lost = Case { template: less.clone(), dry_run: Ok(less), ..case.clone() };
            if is_a_default_image {
                assert_ne!(lost.compared().freshness(), UpToDate, "{} {pointer}", case.title());
            } else if !is_written_back {
                assert_shows(&lost, &pointer);
            }
        }
    }
}

#[test]
fn a_machine_that_differs_from_the_recorded_defaults_is_never_up_to_date() {
    let mut rng = Rng::with_seed(2);
    for case in ALL.iter() {
        for pointer in shaping("", &case.machine) {
            let older = Case { machine: changed(&mut rng, &case.machine, &pointer), ..case.clone() };
            if older.compared().doubt == Some(super::Doubt::DefaultImage) {
                assert!(pointer.contains("image") && case.name != "installer", "{} {pointer}", case.title());
            } else {
                assert_shows(&older, &pointer);
            }
        }
    }
}
