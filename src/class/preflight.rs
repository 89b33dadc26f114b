//! Whether the installed providers can take these objects and make a cluster of them.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{Installed, Rendered, installed::find};
use crate::{
    api::{
        Kind,
        cluster::CLUSTER,
        providers::{
            CLUSTER_API, CONTRACT_LABEL, KAMAJI_TEMPLATE, MACHINE_DEPLOYMENT, OPENSTACK_CLUSTER_TEMPLATE,
        },
    },
    text,
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Severity {
    /// The API server would refuse the object or a template of its class, or drop a field.
    Unwritable,
    /// The providers' source says that no cluster would come up. A later release may mend it.
    BadPairing,
    /// Can be installed afterwards.
    NeededLater,
}

/// `templates` are the kinds of those in the class, if it is not among the `objects`.
pub fn check(
    objects: &[Rendered],
    templates: &[&str],
    installed: &Installed,
) -> BTreeSet<(Severity, String)> {
    let kinds = objects.iter().map(|object| object.kind.name).chain(templates.iter().copied());
    let templates: Vec<_> =
        kinds.filter(|kind| kind.ends_with("Template")).filter_map(find).map(|(_, k)| k).collect();
    let mut findings: BTreeSet<_> =
        pairings(&templates, installed).into_iter().map(|text| (Severity::BadPairing, text)).collect();
    if installed.is_offline() {
        return findings;
    }
    findings.extend(
        objects.iter().filter_map(|o| unwritable(o, installed)).map(|text| (Severity::Unwritable, text)),
    );
    let (present, absent): (Vec<&Kind>, _) =
        templates.iter().partition(|kind| installed.crd(kind.name).is_some());
    findings.extend(absent.into_iter().filter_map(not_installed).map(|text| (Severity::Unwritable, text)));
    let instances =
        present.iter().flat_map(|kind| [kind.name.trim_end_matches("Template"), MACHINE_DEPLOYMENT.name]);
    let missing: BTreeSet<_> = instances
        .filter(|kind| installed.crd(kind).is_none())
        .filter_map(find)
        .map(|(_, k)| k.crd_name())
        .collect();
    if !missing.is_empty() {
        let text = format!("No cluster comes up until these CRDs are installed: {}.", text::list(missing));
        findings.insert((Severity::NeededLater, text));
    }
    findings
}

fn not_installed(kind: &Kind) -> Option<String> {
    let (provider, _) = find(kind.name)?;
    Some(format!("The CRD {} is not installed. Install {}.", kind.crd_name(), provider.release))
}

fn unwritable(object: &Rendered, installed: &Installed) -> Option<String> {
    let (provider, _) = find(object.kind.name)?;
    let (crd, release) = (object.kind.crd_name(), provider.release);
    let Some(schema) = installed.schema(&object.kind) else {
        return Some(match installed.served(object.kind.name).as_slice() {
            [] => not_installed(&object.kind)?,
            served => format!(
                "The CRD {crd} serves {} and not {}. Install {release}, at a release that serves {}.",
                text::list(served),
                object.kind.version,
                provider.versions.join(" or ")
            ),
        });
    };
    let mut unknown = BTreeSet::new();
    find_unknown(Some(schema), "", &object.content, &mut unknown);
    // No dry run sees these: they are written when a Cluster is made.
    for (pointer, value) in &object.patched {
        let nested =
            pointer.rsplit('/').filter(|step| !step.is_empty()).fold(value.clone(), |inner, step| {
                if matches!(step, "0" | "-") {
                    vec![inner].into()
                } else {
                    [(step, inner)].into_iter().collect()
                }
            });
        find_unknown(Some(schema), "", &nested, &mut unknown);
    }
    (!unknown.is_empty()).then(|| {
        format!(
            "The CRD {crd} is stale: {} lacks {}. Install {release}, and apply its CRDs too, since Helm never \
             upgrades them.",
            object.kind.version,
            text::list(unknown)
        )
    })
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
    // What is served, or with no CRD what we assume.
    let versions = |kind: &Kind| match installed.served(kind.name).as_slice() {
        [] => vec![installed.kind(kind).version.into_owned()],
        served => served.iter().map(ToString::to_string).collect(),
    };
    let has = |kind: &Kind| templates.iter().any(|template| template.name == kind.name);
    let mut faults = Vec::new();
    if has(&KAMAJI_TEMPLATE)
        && has(&OPENSTACK_CLUSTER_TEMPLATE)
        && versions(&OPENSTACK_CLUSTER_TEMPLATE).contains(&"v1beta2".into())
    {
        faults.push(
            "Kamaji's provider, through v0.20, writes the API's address into fields that OpenStackCluster v1beta2 \
             lacks, so the cluster would get no endpoint. Install the OpenStack provider v0.14, which has v1beta1."
                .into(),
        );
    }
    let core = versions(&CLUSTER.kind);
    for template in templates {
        let labels = installed.crd(template.name).into_iter().flat_map(|crd| crd.metadata.labels.keys());
        let mut contracts: Vec<_> = labels.filter_map(|label| label.strip_prefix(CONTRACT_LABEL)).collect();
        contracts.retain(|contract| CLUSTER_API.versions.contains(contract));
        if contracts.is_empty() && template.name == KAMAJI_TEMPLATE.name && versions(template) == ["v1alpha2"]
        {
            contracts.push("v1beta2");
        }
        if !contracts.is_empty()
            && !contracts.iter().any(|contract| core.iter().any(|served| served == contract))
        {
            faults.push(format!(
                "The provider of {} keeps Cluster API's contract {}, but Cluster API has {}. Install a Cluster API \
                 that has both (v1.11 does), or another release of that provider.",
                template.name,
                text::list(contracts),
                text::list(&core)
            ));
        }
    }
    faults
}
