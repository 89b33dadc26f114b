//! The steps of a repair, as shell commands.

use std::fmt::Write;

use serde_json::{Value, json};

use super::{
    fault::Fault,
    hazards::Creator,
    oc::{merge, named, quoted, trial_deletion},
};
use crate::{
    NAME,
    api::NAMESPACE,
    cluster::{
        eligibility::{self, PAUSE_ANNOTATION},
        snapshot::Snapshot,
        world::Target,
    },
    message, yaml,
};

struct Step {
    purpose: String,
    commands: Vec<String>,
}

fn step(purpose: impl Into<String>, commands: impl IntoIterator<Item = String>) -> Step {
    Step { purpose: purpose.into(), commands: commands.into_iter().collect() }
}

pub fn write(
    snapshot: &Snapshot,
    fault: &Fault,
    creator: Option<&Creator>,
) -> Result<String, yaml::WriteError> {
    let mut steps = match &fault.replacement {
        Some(object) => replace(snapshot, object, creator)?,
        None => Vec::new(),
    };
    steps.extend(fault.cluster_endpoint.iter().map(|endpoint| {
        let patch = json!({"spec": {"controlPlaneEndpoint": endpoint}});
        step(
            "Correct the Cluster's endpoint. Never delete the Cluster.",
            [merge(&named(&snapshot.pair.cluster), &patch)],
        )
    }));
    steps.push(step("Verify.", [format!("{NAME} status --wait 10m")]));

    let mut script = String::new();
    for cause in &fault.causes {
        let _ = writeln!(script, "# {}", message::line(cause, 2000));
    }
    script.push_str(
        "#\n# Nothing has been changed. Read the steps, then run them in order, and stop if one fails.\n",
    );
    for (number, Step { purpose, commands }) in (1..).zip(steps) {
        let _ = writeln!(script, "\n# {number}. {purpose}\n{}", commands.join("\n"));
    }
    Ok(script)
}

fn replace(
    snapshot: &Snapshot,
    object: &Value,
    creator: Option<&Creator>,
) -> Result<Vec<Step>, yaml::WriteError> {
    let target = &snapshot.pair.infra_cluster;
    let (kind, name) = (&target.query.kind, target.query.object_name());
    let (old, new) = (format!("{name}-old.yaml"), format!("{name}-new.yaml"));
    let it = named(target);

    let mut steps = vec![
        step(
            format!("Save the {}, and write its replacement.", kind.name),
            [
                // A second run must not empty the only copy.
                format!("oc get {it} -o yaml > {old}.part"),
                format!("mv {old}.part {old}"),
                format!("cat > {new} <<'EOF'\n{}EOF", yaml::document(object)?),
            ],
        ),
        step("Check that no webhook or policy refuses the deletion.", [trial_deletion(target)]),
    ];
    let precaution = (snapshot.platform.before_deletion)(name, &kind.version);
    steps.extend(precaution.map(|precaution| step(precaution.purpose, precaution.commands)));
    steps.extend(disown(&snapshot.pair.cluster, kind.name));

    // What is stopped first is started last.
    let (before, after): (Vec<_>, Vec<_>) =
        pause(snapshot).into_iter().chain(creator.map(stop_creator)).unzip();
    steps.extend(before);
    steps.push(step(
        format!(
            "Replace the {}. If the deletion hangs, run `{NAME} status`, and do not remove finalizers.",
            kind.name
        ),
        [format!("oc delete {it} --timeout=5m"), format!("oc create -f {new}")],
    ));
    steps.extend(after.into_iter().rev());
    Ok(steps)
}

/// The garbage collector deletes a Cluster with its owner, and Cluster API then deletes the workers.
fn disown(cluster: &Target, infra_kind: &str) -> Option<Step> {
    let owners = cluster.object.as_ref()?.metadata.owner_references.as_ref()?;
    let unwanted = owners
        .iter()
        .enumerate()
        .rev()
        .filter(|(_, owner)| owner.kind == infra_kind || owner.kind == "ClusterOperator");
    let operations: Vec<_> = unwanted
        .flat_map(|(index, owner)| {
            let path = format!("/metadata/ownerReferences/{index}");
            [
                json!({"op": "test", "path": format!("{path}/kind"), "value": owner.kind}),
                json!({"op": "remove", "path": path}),
            ]
        })
        .collect();
    (!operations.is_empty()).then(|| {
        step(
            "Remove the Cluster's ownerReference, through which it and its workers could be deleted.",
            [format!("oc patch {} --type=json -p {}", named(cluster), quoted(&json!(operations)))],
        )
    })
}

/// A pause that is there already is the administrator's, and stays.
fn pause(snapshot: &Snapshot) -> Option<(Step, Step)> {
    snapshot.operator.as_ref().filter(|operator| !eligibility::is_paused(operator))?;
    let annotate = format!("oc annotate clusteroperator cluster-api --overwrite {PAUSE_ANNOTATION}");
    Some((
        step("Pause the manager.", [format!("{annotate}=true")]),
        step("Resume the manager.", [format!("{annotate}-")]),
    ))
}

/// Without the override, the cluster-version-operator would scale it up again.
fn stop_creator(Creator { deployment, replicas, overrides }: &Creator) -> (Step, Step) {
    let ours = json!({"group": "apps", "kind": "Deployment", "namespace": NAMESPACE, "name": deployment, "unmanaged": true});
    let with_ours: Vec<_> = overrides.iter().flatten().chain([&ours]).collect();
    let set_overrides = |list: Value| merge("clusterversion version", &json!({"spec": {"overrides": list}}));
    let it = format!("-n {NAMESPACE} deployment {deployment}");
    let stop = step(
        format!("Stop {deployment}, which would create the wrong object again."),
        [
            set_overrides(json!(with_ours)),
            format!("oc scale {it} --replicas=0"),
            format!("while oc get -n {NAMESPACE} pods -o name | grep '^pod/{deployment}-'; do sleep 2; done"),
        ],
    );
    let start = step(
        format!("Start {deployment} again."),
        [format!("oc scale {it} --replicas={replicas}"), set_overrides(json!(overrides))],
    );
    (stop, start)
}
