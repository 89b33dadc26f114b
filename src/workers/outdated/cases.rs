//! The tests' sets, each with a Machine as the Machine API's real webhook has filled it in.

use std::{collections::HashMap, fs, sync::LazyLock};

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::{Baseline, BootImages, Comparison, Doubt, compare};
use crate::{
    api::machine::NAMESPACE,
    platform::{self, machines::Rules},
    workers::worker::Worker,
};

#[derive(Clone)]
pub struct Case {
    pub platform: String,
    pub name: String,
    pub rules: &'static Rules,
    pub boot_images: BootImages,
    pub template: Value,
    pub dry_run: Result<Value, Doubt>,
    pub machine: Value,
}

#[derive(Deserialize)]
struct Recorded {
    platform: String,
    case: String,
    spec: Value,
}

/// Read when the tests run, since the crate's package leaves the fixtures out.
pub static ALL: LazyLock<Vec<Case>> = LazyLock::new(|| {
    let read = |name| {
        fs::read_to_string(format!("{}/tests/fixtures/machine-api/{name}", env!("CARGO_MANIFEST_DIR")))
            .unwrap()
    };
    let templates: HashMap<String, HashMap<String, Value>> =
        serde_saphyr::from_str(&read("templates.yaml")).unwrap();
    let case = |line| {
        let Recorded { platform, case, spec } = serde_json::from_str(line).unwrap();
        Case {
            rules: rules_of(&platform),
            boot_images: BootImages::NotManaged,
            template: templates[&platform][&case].clone(),
            dry_run: Ok(spec.clone()),
            machine: spec,
            platform,
            name: case,
        }
    };
    let recorded = read("defaulted.jsonl");
    let all: Vec<_> = recorded.lines().map(case).collect();
    assert_eq!(all.len(), templates.values().map(HashMap::len).sum::<usize>());
    all
});

pub fn rules_of(name: &str) -> &'static Rules {
    platform::ALL.iter().find(|platform| platform.name == name).unwrap().machines
}

/// Such as "AWS sparse".
pub fn case(title: &str) -> Case {
    ALL.iter().find(|case| case.title() == title).unwrap().clone()
}

pub fn parsed<T: DeserializeOwned>(mut object: Value, patch: &Value) -> T {
    json_patch::merge(&mut object, patch);
    serde_json::from_value(object).unwrap()
}

impl Case {
    pub fn title(&self) -> String {
        format!("{} {}", self.platform, self.name)
    }

    /// For a change that the webhook passes on as it is.
    pub fn with_template(mut self, patch: &Value) -> Self {
        json_patch::merge(&mut self.template, patch);
        json_patch::merge(self.dry_run.as_mut().unwrap(), patch);
        self
    }

    pub fn with_machine(mut self, patch: &Value) -> Self {
        json_patch::merge(&mut self.machine, patch);
        self
    }

    pub fn without_a_dry_run(&self) -> Self {
        Self { dry_run: Err(Doubt::NoDryRun), ..self.clone() }
    }

    pub fn compared(&self) -> Comparison {
        self.compared_with(&json!({}), &json!({}))
    }

    /// The patches are laid over the set's template and the Machine.
    pub fn compared_with(&self, of_template: &Value, of_machine: &Value) -> Comparison {
        let machine =
            |value| json!({"metadata": {"namespace": NAMESPACE}, "spec": {"providerSpec": {"value": value}}});
        let selector = json!({"matchLabels": {"set": "pool"}});
        let set = parsed(
            json!({"metadata": {"namespace": NAMESPACE}, "spec": {"selector": selector, "template": machine(&self.template)}}),
            &json!({"spec": {"template": of_template}}),
        );
        let baseline = Baseline {
            set: &set,
            rules: self.rules,
            boot_images: self.boot_images,
            defaulted: self.dry_run.as_ref().map_err(Clone::clone),
            templates: &HashMap::new(),
        };
        compare(&baseline, &[&Worker::new(parsed(machine(&self.machine), of_machine))]).remove(0)
    }
}
