//! The Machine API MachineSet to copy, from the cluster or from a file.

use std::path::Path;

use serde_json::Value;

use crate::{
    api::machine,
    commands::manifests,
    k8s::{Query, Reader},
    report::error::Error,
    text::message,
};

pub struct Source {
    pub name: String,
    pub object: Value,
}

pub async fn in_the_cluster(reader: Reader<'_>) -> Result<Vec<Source>, Error> {
    let listed = reader.list(&Query::all(machine::MACHINE_SET).within(machine::NAMESPACE)).await?;
    Ok(listed
        .iter()
        .map(|raw| Source { name: raw.name().to_owned(), object: raw.parse().unwrap_or_default() })
        .collect())
}

fn in_a_file(path: &Path) -> Result<Vec<Source>, Error> {
    let is_source = |manifest: &manifests::Manifest| {
        manifest.kind == machine::MACHINE_SET.name
            && manifest.api_version == machine::MACHINE_SET.api_version()
    };
    let sources = manifests::load(&[path])?.into_iter().filter(is_source);
    Ok(sources.map(|manifest| Source { object: manifest.fields().into(), name: manifest.name }).collect())
}

/// The one with that name, or the only one. A `file` takes the place of `sources`.
pub fn choose(name: Option<&str>, file: Option<&Path>, mut sources: Vec<Source>) -> Result<Source, Error> {
    let mut place = machine::NAMESPACE.to_owned();
    if let Some(path) = file {
        sources = in_a_file(path)?;
        place = path.display().to_string();
    }
    let names = message::list(sources.iter().map(|source| &source.name));
    sources.retain(|source| name.is_none_or(|name| name == source.name));
    match (sources.pop(), name) {
        (Some(source), _) if sources.is_empty() => Ok(source),
        (Some(_), _) => Err(Error::new(format!("{place} has several MachineSets: {names}. Name just one."))),
        (None, Some(name)) => Err(Error::new(format!(
            "{place} has no Machine API MachineSet {name}. It has: {names}. Name the source, and not its copy."
        ))),
        (None, None) => Err(Error::new(format!("{place} has no Machine API MachineSet."))),
    }
}
