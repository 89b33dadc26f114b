//! How to replace a wrong InfraCluster. This only reads: a person runs the steps.
//!
//! `fault` says what is wrong, `hazards` what stands in the way, and `script` writes the steps.

mod fault;
mod hazards;
mod oc;
mod script;

use crate::{
    cluster::{health, survey::Survey},
    commands::{Failure, credentials},
    k8s::Reader,
    notes::Notes,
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

pub async fn advise(reader: Reader<'_>, choice: Choice, notes: &mut Notes) -> Result<Advice, Failure> {
    let mut survey = Survey::take(reader).await?;
    // The provider lets go of the object only if it can log in with these.
    credentials::use_the_objects_identity(reader, &mut survey).await?;
    Ok(advice_on(reader, &survey, choice, notes).await?)
}

async fn advice_on(
    reader: Reader<'_>,
    survey: &Survey,
    choice: Choice,
    notes: &mut Notes,
) -> Result<Advice, Error> {
    let query = &survey.pair.infra_cluster.query;
    hazards::leftovers(reader, survey).await?.iter().for_each(|leftover| notes.warn(leftover));
    if survey.pair.infra_cluster.object.is_none() {
        return Ok(Advice::NothingToDo(format!(
            "{query} does not exist, so there is nothing to replace. `infracluster-controller status` says why."
        )));
    }
    let fault = fault::find(survey, choice, notes).await?;
    if fault.causes.is_empty() {
        if let Some(unready) = health::infra_cluster_problem(survey.platform, &survey.pair.infra_cluster) {
            notes.warn(unready.message);
        }
        return Ok(Advice::NothingToDo(format!(
            "No wrong value was found in {query}, so there is nothing to repair."
        )));
    }
    let mut creator = None;
    if fault.replacement.is_some() {
        let obstacles = hazards::obstacles(reader, survey).await?;
        if !obstacles.is_empty() {
            fault.causes.iter().for_each(|cause| notes.warn(cause));
            return Err(Error::Unsafe(obstacles));
        }
        creator = hazards::competing_creator(reader, survey).await?;
    }
    Ok(Advice::Steps(script::write(survey, &fault, creator.as_ref())?))
}
