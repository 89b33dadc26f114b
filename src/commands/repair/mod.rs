//! How to replace a wrong InfraCluster. This only reads: a person runs the steps.
//!
//! `fix` says what must change, `hazards` what stands in the way, `creators` who would undo it, and `steps` and
//! `script` write it down.

mod creators;
pub mod fix;
mod hazards;
mod script;
mod steps;

use serde_json::Value;

use crate::{
    cluster::{
        assess::{Assessment, Coverage, Remedy},
        desired, health,
        snapshot::Snapshot,
    },
    commands::{
        Failure,
        credentials::{self, OwnCredentials},
    },
    k8s::Reader,
    platform::Choice,
    report::{diagnostics::Diagnostics, problem::Problem},
};
use fix::Fix;
use steps::Replacement;

pub enum Advice {
    /// With why.
    NothingToDo(String),
    /// Shell commands, with comments.
    Steps(String),
}

/// What the flags say.
pub struct Options {
    pub credentials: OwnCredentials,
    pub choice: Choice,
    /// This very command, for `sh`.
    pub invocation: String,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("There are no steps until this is settled:\n{}", lines(.0))]
    Undecided(Vec<Problem>),
    #[error("There are no steps, since what the deletion would meet is not known.\n{0}")]
    Unreadable(#[from] crate::k8s::Error),
    /// The obstacles, and then the faults.
    #[error("There is no safe way to replace the object now, so there are no steps.\n{}", lines(.0))]
    Unsafe(Vec<String>),
    #[error(transparent)]
    Unwritable(#[from] crate::yaml::WriteError),
}

fn lines(items: &[impl ToString]) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n")
}

pub async fn advise(
    reader: Reader<'_>,
    options: Options,
    diagnostics: &mut Diagnostics,
) -> Result<Advice, Failure> {
    let mut snapshot = Snapshot::take(reader).await?;
    credentials::choose(&options.credentials, reader, &mut snapshot, diagnostics).await?;
    credentials::use_the_objects_identity(reader, &mut snapshot).await?;
    snapshot.use_choice(options.choice);
    Ok(advice_on(reader, &snapshot, &options.invocation, diagnostics).await?)
}

async fn advice_on(
    reader: Reader<'_>,
    snapshot: &Snapshot,
    invocation: &str,
    diagnostics: &mut Diagnostics,
) -> Result<Advice, Error> {
    let target = &snapshot.pair.infra_cluster;
    let creators = creators::find(reader, snapshot.platform).await?;
    for leftover in hazards::leftovers(snapshot, &creators) {
        diagnostics.warn(leftover);
    }
    if target.object.is_none() {
        return Ok(Advice::NothingToDo(format!(
            "{} does not exist, so there is nothing to replace. `infracluster-controller status` says why.",
            target.query
        )));
    }
    let compared = snapshot.compare(diagnostics).await;
    let assessment = snapshot.assess(reader, Some(&compared)).await;
    let Some(Fix { causes, replacement, cluster_fields }) =
        fix::of(&assessment, &compared).map_err(Error::Undecided)?
    else {
        if let Some(unready) = health::infra_cluster_problem(snapshot.platform, target) {
            diagnostics.warn(unready.message);
        }
        if let Coverage::Settled(problem) = &assessment.coverage {
            diagnostics.warn(&problem.message);
        }
        return Ok(Advice::NothingToDo(format!(
            "No wrong value was found in {}, so there is nothing to repair.",
            target.query
        )));
    };
    let mut header = causes;
    let Some(spec) = replacement else {
        return Ok(Advice::Steps(script::write(&header, &steps::edit(snapshot, &cluster_fields))));
    };
    let obstacles = hazards::obstacles(reader, snapshot).await?;
    if !obstacles.is_empty() {
        return Err(Error::Unsafe([obstacles, header].concat()));
    }
    header.extend(side_effects(snapshot, &assessment));
    let object =
        desired::infra_cluster(snapshot.platform, &snapshot.pair, &with_the_old_identity(snapshot, spec));
    let replacement = Replacement {
        snapshot,
        object: &object,
        cluster_fields: &cluster_fields,
        creators: &creators,
        invocation,
    };
    Ok(Advice::Steps(script::write(&header, &replacement.steps()?)))
}

/// Whose credentials the provider uses is the administrator's choice, and no fault.
fn with_the_old_identity(snapshot: &Snapshot, mut spec: Value) -> Value {
    let old =
        snapshot.pair.existing_spec().get("identityRef").filter(|_| snapshot.platform.keeps_its_identity);
    if let Some((old, new)) = old.zip(spec.get_mut("identityRef")) {
        new.clone_from(old);
    }
    spec
}

fn side_effects(snapshot: &Snapshot, assessment: &Assessment) -> Vec<String> {
    let kind = snapshot.pair.infra_cluster.query.kind.name;
    let mut effects = vec![
        "Every worker keeps its server and its ports. One that took a wrong value from the old object keeps that too, \
         until you replace that worker."
            .into(),
    ];
    let is_kept = |field: &str| snapshot.platform.keeps_its_identity && field.starts_with("spec.identityRef");
    let others = assessment
        .differences
        .iter()
        .flatten()
        .filter(|found| found.kind == kind && !found.is_harmful && !is_kept(&found.field));
    effects.extend(others.map(|found| format!("This changes too: {}.", found.text)));
    let left = assessment.faults.iter().filter(|fault| fault.remedy == Remedy::InTheMessage);
    effects.extend(left.map(|fault| format!("These steps do not mend this: {}", fault.problem.message)));
    effects
}
