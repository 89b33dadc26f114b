//! The steps of a repair, in an order that loses nothing.
//!
//! The provider's deletion never runs: one patch pauses the InfraCluster and removes its finalizer, so the
//! provider can see no version that is to be deleted and is not paused.

use serde_json::{Map, Value, json};

use super::{creators::Creators, script::Step};
use crate::{
    NAME,
    api::{Metadata, cluster::PAUSED},
    cluster::{
        eligibility::{self, PAUSE_ANNOTATION},
        snapshot::Snapshot,
    },
    commands::oc::{self, merge, named},
    text::shell,
    yaml,
};

pub struct Replacement<'a> {
    pub snapshot: &'a Snapshot,
    pub object: &'a Value,
    pub cluster_fields: &'a Map<String, Value>,
    pub creators: &'a Creators,
    /// The command that wrote these steps.
    pub invocation: &'a str,
}

/// Where only the Cluster is wrong.
pub fn edit(snapshot: &Snapshot, cluster_fields: &Map<String, Value>) -> Vec<Step> {
    correct_the_cluster(snapshot, cluster_fields).into_iter().chain([verify()]).collect()
}

fn correct_the_cluster(snapshot: &Snapshot, fields: &Map<String, Value>) -> Option<Step> {
    let cluster = &snapshot.pair.cluster;
    let uid = cluster.object.as_ref().filter(|_| !fields.is_empty())?.metadata.uid();
    let patch = json!({"metadata": {"uid": uid}, "spec": fields});
    Some(Step::new("Correct the Cluster. Never delete it.", [merge(&named(cluster), &patch)]))
}

fn verify() -> Step {
    Step::new("Verify.", [format!("{NAME} status --wait 10m")])
}

impl Replacement<'_> {
    /// A webhook of cluster-capi-operator guards the Cluster, so the Cluster is changed only while that runs.
    pub fn steps(&self) -> Result<Vec<Step>, yaml::WriteError> {
        let pair = &self.snapshot.pair;
        let file = format!("{}-new.yaml", pair.infra_cluster.query.object_name());
        let mut steps = self.preparations(&file)?;
        let disown = oc::disown(&pair.cluster, &["ClusterOperator", pair.infra_cluster.query.kind.name]);
        steps.extend(disown.map(|command| {
            Step::new(
                "Remove the Cluster's ownerReference, through which it and its workers could be deleted.",
                [command],
            )
        }));
        // What is stopped first is started last.
        let pauses = [self.pause_the_manager(), self.pause_the_cluster(), self.stop_the_creators()];
        let (before, mut after): (Vec<_>, Vec<_>) = pauses.into_iter().flatten().unzip();
        after.reverse();
        steps.extend(before);
        steps.push(self.replace(&file));
        steps.extend(after);
        steps.extend(edit(self.snapshot, self.cluster_fields));
        Ok(steps)
    }

    fn uid(&self) -> &str {
        self.snapshot.pair.infra_cluster.object.as_ref().map_or("", |object| object.metadata.uid())
    }

    fn preparations(&self, file: &str) -> Result<Vec<Step>, yaml::WriteError> {
        let target = &self.snapshot.pair.infra_cluster;
        let (it, kind, old) =
            (named(target), &target.query.kind, format!("{}-old.yaml", target.query.object_name()));
        let mut steps = vec![
            Step::new(
                format!(
                    "Check that this is still the {} that was judged, and that nothing refuses its deletion.",
                    kind.name
                ),
                [
                    format!("uid=$(oc get {it} -o jsonpath='{{.metadata.uid}}')"),
                    format!(
                        "[ \"$uid\" = {} ] || fail 'This is another object. Run {NAME} repair again.'",
                        shell::quote(self.uid())
                    ),
                    format!("oc delete {it} --dry-run=server"),
                ],
            ),
            Step::new(
                "Save it, and write its replacement.",
                [
                    format!("oc get {it} -o yaml > {old}"),
                    format!("cat > {file} <<'EOF'\n{}EOF", yaml::document(self.object)?),
                ],
            ),
        ];
        steps.push(Step::new(
            "Check that nothing but the old object stands in the way of the replacement.",
            [format!("said=$(oc create -f {file} --dry-run=server 2>&1) || echo \"$said\" | grep -q AlreadyExists || fail \"$said\"")],
        ));
        if let Some(names) = self.creators.override_names() {
            steps.push(Step::new(
                "Check that ClusterVersion has the same overrides as when these steps were written.",
                [
                    "names=$(oc get clusterversion version -o jsonpath='{.spec.overrides[*].name}')".into(),
                    format!(
                        "[ \"$names\" = {} ] || fail 'The overrides have changed. Run {NAME} repair again.'",
                        shell::quote(&names)
                    ),
                ],
            ));
        }
        if (self.snapshot.platform.creating_can_harm)(&kind.version) {
            let purpose = "Check again that the provider would delete nothing because of the replacement.";
            steps.push(Step::new(purpose, [format!("{} > /dev/null", self.invocation)]));
        }
        Ok(steps)
    }

    fn replace(&self, file: &str) -> Step {
        let target = &self.snapshot.pair.infra_cluster;
        let it = named(target);
        let release =
            json!({"metadata": {"uid": self.uid(), "annotations": {PAUSED: "true"}, "finalizers": null}});
        // PowerVS's provider, for one, makes it the owner of images, and deletes those from the cloud with it.
        let cascade = if self.snapshot.platform.externally_managed { "orphan" } else { "background" };
        let mut undo = vec![format!("{{ oc get {it} -o name || oc create -f {file}; }}")];
        if target.object.as_ref().is_some_and(|object| object.metadata.annotation(PAUSED).is_none()) {
            undo.push(format!("oc annotate {it} {PAUSED}-"));
        }
        Step::new(
            format!("Replace the {}, without letting its provider delete anything.", target.query.kind.name),
            [
                merge(&it, &release),
                format!("oc delete {it} --ignore-not-found --timeout=50s --cascade={cascade}"),
                format!("oc create -f {file}"),
            ],
        )
        .undone_by(undo)
    }

    /// A pause that is there already is the administrator's, and stays.
    fn pause_the_manager(&self) -> Option<(Step, Step)> {
        self.snapshot.operator.as_ref().filter(|operator| !eligibility::is_paused(operator))?;
        let annotate = format!("oc annotate clusteroperator cluster-api --overwrite {PAUSE_ANNOTATION}");
        let resume = [format!("{annotate}-")];
        Some((
            Step::new("Pause the manager.", [format!("{annotate}=true")]).undone_by(resume.clone()),
            Step::new("Resume the manager.", resume).undoing(),
        ))
    }

    /// Cluster API would else take the missing InfraCluster for a failure, and never forget it.
    fn pause_the_cluster(&self) -> Option<(Step, Step)> {
        let cluster =
            Some(&self.snapshot.pair.cluster).filter(|cluster| cluster.is_live() && !cluster.is_paused())?;
        let set = |paused: Value| merge(&named(cluster), &json!({"spec": {"paused": paused}}));
        let pause = [set(true.into()), "sleep 5".into()];
        Some((
            Step::new("Pause the Cluster, and give its controllers time to notice.", pause).undone_by([
                format!("(for try in $(seq 150); do {} && exit; sleep 2; done; exit 1)", set(Value::Null)),
            ]),
            Step::new(
                "Resume the Cluster, once the webhook that guards it answers.",
                [format!("patiently {}", set(Value::Null))],
            )
            .undoing(),
        ))
    }

    fn stop_the_creators(&self) -> Option<(Step, Step)> {
        let (add, remove) = self.creators.overriding().unzip();
        let mut stop = Vec::from_iter(add);
        for (creator, _) in self.creators.running() {
            stop.extend([
                creator.scale(0),
                format!("patiently has_no_pod {} {}", creator.namespace, creator.name),
            ]);
        }
        let start: Vec<_> = self
            .creators
            .running()
            .rev()
            .map(|(creator, replicas)| creator.scale(replicas))
            .chain(remove)
            .collect();
        (!stop.is_empty()).then(|| {
            (
                Step::new("Stop OpenShift's controllers that would create the wrong object again.", stop)
                    .undone_by(start.clone()),
                Step::new("Start those controllers again.", start).undoing(),
            )
        })
    }
}
