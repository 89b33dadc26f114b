//! What is wrong with the two objects, and what would be right.

use serde_json::Value;

use crate::{
    cluster::{drift, health, snapshot::Snapshot},
    diagnostics::Diagnostics,
    platform::{Choice, REPAIR_ADVICE},
    problem::Problem,
};

pub struct Fault {
    /// Sentences. Empty if nothing is wrong.
    pub causes: Vec<String>,
    /// The right InfraCluster, if the existing one must go.
    pub replacement: Option<Value>,
    /// The right endpoint for the Cluster, if it has a wrong one. That field may be changed.
    pub cluster_endpoint: Option<Value>,
}

pub async fn find(
    snapshot: &Snapshot,
    choice: Choice,
    diagnostics: &mut Diagnostics,
) -> Result<Fault, Problem> {
    let (pair, infrastructure) = (&snapshot.pair, &snapshot.infrastructure.status);
    let mut right = snapshot.desired(choice.clone(), diagnostics).await?.infra_cluster;
    // These have just logged in, and the usual ones may not.
    if let Some((existing, new)) =
        pair.existing_spec().get("identityRef").zip(right.pointer_mut("/spec/identityRef"))
    {
        new.clone_from(existing);
    }
    let right_spec = right.get("spec").unwrap_or(&Value::Null);

    let findings = snapshot.verify(choice, diagnostics).await?;
    let mut problems = findings.problems.clone();
    problems.extend(health::wrong_endpoint(snapshot.platform, &pair.infra_cluster, infrastructure));
    problems.extend(health::owning_dangers(snapshot.platform, &pair.infra_cluster));
    let mut causes: Vec<_> = problems.iter().map(cause).collect();
    if causes.is_empty() {
        let kind = pair.infra_cluster.query.kind.name;
        let differences = drift::compare(kind, pair.existing_spec(), right_spec, drift::Defaults::default());
        let conflicts =
            differences.iter().filter(|difference| difference.is_a_conflict(snapshot, Some(&findings)));
        causes.extend(conflicts.map(|difference| format!("{}.", difference.describe(Some(&findings)))));
    }
    let must_go = !causes.is_empty();

    let cluster_problem = health::wrong_endpoint(snapshot.platform, &pair.cluster, infrastructure);
    causes.extend(cluster_problem.iter().map(cause));
    let cluster_endpoint = cluster_problem.and(right_spec.get("controlPlaneEndpoint").cloned());
    Ok(Fault { causes, replacement: must_go.then_some(right), cluster_endpoint })
}

fn cause(problem: &Problem) -> String {
    problem.message.trim_end_matches(REPAIR_ADVICE).trim_end().into()
}
