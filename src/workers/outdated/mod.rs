//! Whether a worker is what its set would make now. A pure function.
//!
//! A false "outdated" costs a server, so what cannot be told for sure is kept apart, with the reason.

#[cfg(test)]
mod cases;
pub mod node;
#[cfg(test)]
mod properties;
mod spec;
#[cfg(test)]
mod tests;

use std::{collections::HashMap, fmt};

use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

use super::{api::Api, set::Set, shape::Compact, worker::Worker};
use crate::{
    k8s::Error,
    platform::machines::{Defaulting, Rules},
    text::message,
};
use spec::{Found, Knowledge, Specs, Uncertainty, Walk};

/// What the set would make now.
pub struct Baseline<'a> {
    pub set: &'a Set,
    pub rules: &'a Rules,
    pub boot_images: BootImages,
    /// The Machine API's providerSpec as its webhook would fill it in.
    pub defaulted: Result<&'a Value, Doubt>,
    /// Cluster API's, by name.
    pub templates: &'a HashMap<String, Template>,
}

pub struct Template {
    pub spec: Value,
    pub created: Option<Timestamp>,
}

/// Whether OpenShift itself keeps the set's boot image current. Running Nodes then have the new system already.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum BootImages {
    Managed,
    NotManaged,
    Unknown,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Comparison {
    pub differences: Vec<Difference>,
    /// What may be a difference.
    pub uncertain: Vec<Difference>,
    pub doubt: Option<Doubt>,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Difference {
    pub field: String,
    /// Null for a side that lacks the field.
    pub old: Value,
    pub new: Value,
    pub effect: Effect,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Effect {
    NewServer,
    InPlace,
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Doubt {
    #[error("only a dry run shows what the webhook fills in, and a dump allows none")]
    NoDryRun,
    #[error("only a dry run shows what the webhook fills in. {0}")]
    DryRunFailed(Error),
    #[error(
        "only the Machine API's webhook knows what it fills in, and the webhook did not answer the dry run"
    )]
    NoWebhook,
    #[error("the provider may have filled those fields in")]
    ProviderMayFillIn,
    #[error(
        "OpenShift may manage the boot image: MachineConfiguration cluster was not read, or the set has another OS stream"
    )]
    BootImages,
    #[error("the set names no boot image, and the webhook's default changes with the release")]
    DefaultImage,
    #[error("the set's template {0} was not found")]
    NoTemplate(String),
    #[error("the provider's object for the Machine was not found")]
    NoServer,
    #[error("{0} drives the Machine, and not its set")]
    DrivenBy(Api),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Freshness {
    UpToDate,
    /// It needs no new server.
    DiffersInPlace,
    Outdated,
    Unknown,
}

/// In the order of `workers`.
pub fn compare(baseline: &Baseline<'_>, workers: &[&Worker]) -> Vec<Comparison> {
    // A set's Machines mostly have one and the same.
    let mut by_provider_spec = HashMap::new();
    let all = workers.iter().map(|worker| match (baseline.set.api, worker.machine.api) {
        (Api::Machine, Api::Machine) => {
            let actual = &worker.machine.shape.provider_spec;
            let mut comparison =
                by_provider_spec.entry(actual).or_insert_with(|| provider_spec(baseline, actual)).clone();
            comparison.differences.extend(node::differences(baseline.set, &worker.machine));
            comparison
        }
        (Api::Cluster, Api::Cluster) => under_cluster_api(baseline, worker),
        (_, other) => Comparison::in_doubt(Doubt::DrivenBy(other)),
    });
    all.collect()
}

fn provider_spec(baseline: &Baseline<'_>, actual: &Compact) -> Comparison {
    if *actual == baseline.set.shape.provider_spec {
        return Comparison::default();
    }
    let written = baseline.set.shape.provider_spec.value();
    let (wanted, knowledge, doubt) = match (baseline.rules.defaults, &baseline.defaulted) {
        (Defaulting::None, _) => (&written, Knowledge::Complete, Doubt::ProviderMayFillIn),
        (Defaulting::ByAWebhook, Ok(defaulted)) => {
            (*defaulted, Knowledge::Complete, Doubt::ProviderMayFillIn)
        }
        (Defaulting::Unknown, Ok(defaulted)) => {
            (*defaulted, Knowledge::WithoutWriteBacks, Doubt::ProviderMayFillIn)
        }
        (_, Err(why)) => (&written, Knowledge::WithoutDefaults, why.clone()),
    };
    let walk = Walk { rules: baseline.rules, boot_images: baseline.boot_images, knowledge };
    Comparison::of(walk.compare(&Specs { written: &written, wanted, actual: &actual.value() }), doubt)
}

fn under_cluster_api(baseline: &Baseline<'_>, worker: &Worker) -> Comparison {
    let Baseline { set, rules, templates, boot_images, .. } = *baseline;
    let Worker { machine, server, .. } = worker;
    let Some(template) = templates.get(&set.template) else {
        return Comparison::in_doubt(Doubt::NoTemplate(set.template.clone()));
    };
    // A template cannot be changed, but a new one can take its name.
    let origin = server.template.as_ref().and_then(|name| templates.get(name));
    let origin = origin.filter(|origin| origin.created <= server.created);
    let wanted = &template.spec;
    let compared = |actual, knowledge| {
        let found =
            Walk { rules, boot_images, knowledge }.compare(&Specs { written: wanted, wanted, actual });
        Comparison::of(found, Doubt::ProviderMayFillIn)
    };
    let own = server.spec.value();
    let mut comparison = match origin {
        Some(origin) => compared(&origin.spec, Knowledge::Complete),
        None if own.is_null() => return Comparison::in_doubt(Doubt::NoServer),
        None if rules.defaults == Defaulting::None => compared(&own, Knowledge::Complete),
        None => compared(&own, Knowledge::WithoutDefaults),
    };

    let mut differs = |field: &str, old: &str, new: &str| {
        let text = |text: &str| json!(Some(text).filter(|text| !text.is_empty()));
        let difference =
            Difference { field: field.into(), old: text(old), new: text(new), effect: Effect::NewServer };
        comparison.differences.extend((old != new).then_some(difference));
    };
    let is_from_another_template = server.template.as_ref().is_some_and(|name| *name != set.template);
    // Some providers write the zone into a Machine whose set names none.
    if !set.shape.zone.is_empty() || (set.is_ours && is_from_another_template) {
        differs("failureDomain", &machine.shape.zone, &set.shape.zone);
    }
    if let (Some(old), Some(new)) = (&machine.user_data, &set.user_data) {
        differs("bootstrap.dataSecretName", old, new);
    }
    // A Node gets these only when it joins. One from the set's own template had them, whoever has removed them since.
    if let Some(node) = worker.found_node().filter(|_| set.is_ours && is_from_another_template) {
        for (key, _) in set.placement.first_taints.iter().filter(|(key, _)| !node.taint_keys.contains(key)) {
            differs(&format!("taint {key}"), "", "NoExecute");
        }
    }
    comparison
}

impl Comparison {
    pub fn in_doubt(doubt: Doubt) -> Self {
        Self { doubt: Some(doubt), ..Self::default() }
    }

    fn of(Found { certain, uncertain }: Found, of_what_is_filled_in: Doubt) -> Self {
        let doubt = uncertain.iter().map(|(why, _)| *why).min().map(|why| match why {
            Uncertainty::FilledIn => of_what_is_filled_in,
            Uncertainty::Fallback => Doubt::ProviderMayFillIn,
            Uncertainty::WhoChangedTheImage => Doubt::BootImages,
            Uncertainty::DefaultImage => Doubt::DefaultImage,
        });
        let uncertain = uncertain.into_iter().map(|(_, difference)| difference).collect();
        Self { differences: certain, uncertain, doubt }
    }

    pub fn freshness(&self) -> Freshness {
        if self.differences.iter().any(|difference| difference.effect == Effect::NewServer) {
            Freshness::Outdated
        } else if self.doubt.is_some() {
            Freshness::Unknown
        } else if self.differences.is_empty() {
            Freshness::UpToDate
        } else {
            Freshness::DiffersInPlace
        }
    }
}

impl fmt::Display for Difference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let shown = |value: &Value| {
            if value.is_null() { "nothing".into() } else { message::line(&value.to_string(), 400) }
        };
        write!(f, "{}: {} becomes {}", self.field, shown(&self.old), shown(&self.new))
    }
}
