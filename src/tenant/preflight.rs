//! Whether the installed providers can take these objects and make a cluster of them.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::{
    api::{Kind, cluster::CLUSTER},
    object::rendered::Rendered,
    tenant::{
        api::providers::{CLUSTER_API, CONTRACT_LABEL, KAMAJI_TEMPLATE, MACHINE_DEPLOYMENT, kamaji},
        designs,
        parts::{Installed, installed::find},
    },
    text::message,
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// The API server would refuse the object or a template of its class, or drop a field.
    Unwritable,
    /// The providers' source says that no cluster would come up. A later release may mend it.
    BadPairing,
    /// An object that the Cluster names does not exist.
    Missing,
    /// Can be seen to afterwards, or may be meant.
    Warning,
}

#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding {
    pub severity: Severity,
    pub message: String,
}

impl Severity {
    pub fn of(self, message: impl Into<String>) -> Finding {
        Finding { severity: self, message: message.into() }
    }
}

/// `templates` are the kinds of those in the class, if it is not among the `objects`.
pub fn check(objects: &[Rendered], templates: &[&str], installed: &Installed) -> BTreeSet<Finding> {
    let names = objects.iter().map(|object| object.kind.name).chain(templates.iter().copied());
    let templates: Vec<_> = names.filter(|name| name.ends_with("Template")).filter_map(known_kind).collect();
    let mut findings = BTreeSet::new();
    let mut add = |severity, message| {
        findings.insert(Finding { severity, message });
    };
    for message in pairings(&templates, installed) {
        add(Severity::BadPairing, message);
    }
    if installed.is_offline() {
        return findings;
    }
    for message in objects.iter().filter_map(|object| unwritable(object, installed)) {
        add(Severity::Unwritable, message);
    }
    let mut needed_later = BTreeSet::new();
    for template in templates {
        if installed.crd(template.name).is_some() {
            let made_from_it = [template.name.trim_end_matches("Template"), MACHINE_DEPLOYMENT.name];
            let missing = made_from_it.into_iter().filter(|name| installed.crd(name).is_none());
            needed_later.extend(missing.filter_map(known_kind).map(Kind::crd_name));
        } else if let Some(message) = not_installed(template) {
            add(Severity::Unwritable, message);
        }
    }
    if !needed_later.is_empty() {
        let crds = message::list(needed_later);
        add(Severity::Warning, format!("No cluster comes up until these CRDs are installed: {crds}."));
    }
    findings
}

fn known_kind(name: &str) -> Option<&'static Kind> {
    find(name).map(|(_, kind)| kind)
}

fn not_installed(kind: &Kind) -> Option<String> {
    let (provider, _) = find(kind.name)?;
    Some(format!("The CRD {} is not installed. Install {}.", kind.crd_name(), provider.release))
}

fn unwritable(object: &Rendered, installed: &Installed) -> Option<String> {
    let (provider, _) = find(object.kind.name)?;
    let crd = object.kind.crd_name();
    let release = provider.release;
    let Some(schema) = installed.schema(&object.kind) else {
        return Some(match installed.served(object.kind.name).as_slice() {
            [] => not_installed(&object.kind)?,
            served => format!(
                "The CRD {crd} serves {} and not {}. Install {release}, at a release that serves {}.",
                message::list(served),
                object.kind.version,
                provider.versions.join(" or ")
            ),
        });
    };
    let mut unknown = BTreeSet::new();
    find_unknown(Some(schema), "", &object.content, &mut unknown);
    // No dry run sees these: they are written when a Cluster is made.
    for (pointer, value) in &object.patched {
        find_unknown(Some(schema), "", &nest(pointer, value.clone()), &mut unknown);
    }
    (!unknown.is_empty()).then(|| {
        format!(
            "The CRD {crd} is stale: {} lacks {}. Install {release}, and apply its CRDs too, since Helm never \
             upgrades them.",
            object.kind.version,
            message::list(unknown)
        )
    })
}

/// The smallest document that has `value` at the JSON pointer.
fn nest(pointer: &str, mut value: Value) -> Value {
    for step in pointer.rsplit('/').filter(|step| !step.is_empty()) {
        value = if matches!(step, "0" | "-") { json!([value]) } else { json!({step: value}) };
    }
    value
}

fn find_unknown(schema: Option<&Value>, path: &str, value: &Value, unknown: &mut BTreeSet<String>) {
    let Some(schema) = schema else {
        unknown.insert(path.trim_start_matches('.').into());
        return;
    };
    let keeps_all = schema.get("x-kubernetes-preserve-unknown-fields").is_some_and(|keeps| keeps == true);
    match value {
        _ if keeps_all || schema.is_boolean() => {}
        Value::Array(items) => {
            for item in items {
                find_unknown(schema.get("items"), path, item, unknown);
            }
        }
        Value::Object(fields) => {
            for (name, field) in fields {
                let declared = schema.get("properties").and_then(|properties| properties.get(name));
                let inner = declared.or_else(|| schema.get("additionalProperties"));
                find_unknown(inner, &format!("{path}.{name}"), field, unknown);
            }
        }
        _ => {}
    }
}

fn pairings(templates: &[&Kind], installed: &Installed) -> Vec<String> {
    let has = |kind: &Kind| templates.iter().any(|template| template.name == kind.name);
    let mut faults = designs::bad_pairings(&has, installed);
    let core = installed.versions(&CLUSTER.kind);
    for template in templates {
        let contracts = contracts(template, installed);
        let has_one_in_common = core.iter().any(|served| contracts.contains(&served.as_str()));
        if !contracts.is_empty() && !has_one_in_common {
            faults.push(format!(
                "The provider of {} keeps Cluster API's contract {}, but Cluster API has {}. Install a Cluster API \
                 that has both (v1.11 does), or another release of that provider.",
                template.name,
                message::list(contracts),
                message::list(&core)
            ));
        }
    }
    faults
}

/// The versions of Cluster API's contract that the template's provider keeps. Empty if nothing says.
fn contracts<'a>(template: &Kind, installed: &'a Installed) -> Vec<&'a str> {
    let labels = installed
        .crd(template.name)
        .into_iter()
        .flat_map(|crd| crd.metadata.labels.iter().flatten().map(|(key, _)| key));
    let mut labelled: Vec<_> = labels.filter_map(|label| label.strip_prefix(CONTRACT_LABEL)).collect();
    labelled.retain(|contract| CLUSTER_API.versions.contains(contract));
    if !labelled.is_empty() || template.name != KAMAJI_TEMPLATE.name {
        return labelled;
    }
    let [only] = &installed.versions(template)[..] else { return Vec::new() };
    match only.parse() {
        Ok(kamaji::Version::V1Alpha2) => vec!["v1beta2"],
        Ok(kamaji::Version::V1Alpha1) | Err(_) => Vec::new(),
    }
}
