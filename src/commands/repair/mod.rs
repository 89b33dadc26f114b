//! How to replace a wrong InfraCluster. This only reads: a person runs the steps.
//!
//! `fault` says what is wrong, `hazards` what stands in the way, and `script` writes the steps.

mod fault;
mod hazards;
mod oc;
mod script;

use crate::{
    cluster::{health, snapshot::Snapshot},
    commands::{Failure, credentials},
    diagnostics::Diagnostics,
    k8s::Reader,
    platform::Choice,
    problem::Problem,
};

pub enum Advice {
    /// With why.
    NothingToDo(String),
    /// Shell commands, with comments.
    Steps(String),
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}\nThere are no steps, since the right object is not known.")]
    Undecided(#[from] Problem),
    #[error("{0}\nThere are no steps, since what the deletion would meet is not known.")]
    Unreadable(#[from] crate::k8s::Error),
    /// A line for each obstacle.
    #[error("{}\nThere is no safe way to replace the object now, so there are no steps.", .0.join("\n"))]
    Unsafe(Vec<String>),
    #[error(transparent)]
    Unwritable(#[from] crate::yaml::WriteError),
}

pub async fn advise(
    reader: Reader<'_>,
    choice: Choice,
    diagnostics: &mut Diagnostics,
) -> Result<Advice, Failure> {
    let mut snapshot = Snapshot::take(reader).await?;
    // The provider lets go of the object only if it can log in with these.
    credentials::use_the_objects_identity(reader, &mut snapshot).await?;
    Ok(advice_on(reader, &snapshot, choice, diagnostics).await?)
}

async fn advice_on(
    reader: Reader<'_>,
    snapshot: &Snapshot,
    choice: Choice,
    diagnostics: &mut Diagnostics,
) -> Result<Advice, Error> {
    let query = &snapshot.pair.infra_cluster.query;
    hazards::leftovers(reader, snapshot).await?.iter().for_each(|leftover| diagnostics.warn(leftover));
    if snapshot.pair.infra_cluster.object.is_none() {
        return Ok(Advice::NothingToDo(format!(
            "{query} does not exist, so there is nothing to replace. `infracluster-controller status` says why."
        )));
    }
    let fault = fault::find(snapshot, choice, diagnostics).await?;
    if fault.causes.is_empty() {
        if let Some(unready) = health::infra_cluster_problem(snapshot.platform, &snapshot.pair.infra_cluster)
        {
            diagnostics.warn(unready.message);
        }
        return Ok(Advice::NothingToDo(format!(
            "No wrong value was found in {query}, so there is nothing to repair."
        )));
    }
    let mut creator = None;
    if fault.replacement.is_some() {
        let obstacles = hazards::obstacles(reader, snapshot).await?;
        if !obstacles.is_empty() {
            fault.causes.iter().for_each(|cause| diagnostics.warn(cause));
            return Err(Error::Unsafe(obstacles));
        }
        creator = hazards::competing_creator(reader, snapshot).await?;
    }
    Ok(Advice::Steps(script::write(snapshot, &fault, creator.as_ref())?))
}
