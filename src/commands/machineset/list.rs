//! The list of sources, with their copies. The cloud is not asked.

use serde::Serialize;
use serde_json::Value;

use super::{
    Copier, record, roll,
    source::{self, Source},
};
use crate::{
    cluster::workers::{set::Set, survey::Survey},
    error::Error,
    platform::workers::Conversion,
};

#[derive(Serialize)]
pub struct Listed {
    pub name: String,
    pub replicas: u64,
    converts: bool,
    pub obstacles: Vec<String>,
    pub copies: Vec<ListedCopy>,
}

#[derive(Serialize)]
pub struct ListedCopy {
    pub name: String,
    replicas: usize,
    pub state: Freshness,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Freshness {
    Current,
    /// `--roll` would change the set, or replace a worker.
    Stale,
    /// The set does not record what its source said.
    Unknown,
}

impl Copier<'_> {
    pub async fn list(&self) -> Result<Vec<Listed>, Error> {
        let mut survey = Survey::of_the_machines(self.reader(), &self.snapshot.pair.cluster).await?;
        if !survey.workers.is_empty() {
            survey.add_servers(self.reader(), self.snapshot.platform).await?;
        }
        let sources = source::in_the_cluster(self.reader()).await?;
        Ok(sources.into_iter().map(|source| self.listed(source, &survey)).collect())
    }

    fn listed(&self, source: Source, survey: &Survey) -> Listed {
        let copies: Vec<_> = survey.sets.iter().filter(|set| record::is_a_copy(set, &source.name)).collect();
        let Conversion { faults: mut obstacles, losses, .. } = self.convert(&source);
        let earlier = copies.iter().flat_map(|set| record::ignored(set));
        let ignore: Vec<_> = self.options.ignore.iter().cloned().chain(earlier).collect();
        let refused = losses.iter().filter(|loss| !ignore.iter().any(|name| loss.is_named_by(name)));
        obstacles.extend(refused.map(|loss| format!("{} {}.", loss.field, loss.why)));
        let listed = |set: &Set| ListedCopy {
            name: set.name.clone(),
            replicas: set.replicas,
            state: freshness(set, &source, survey),
        };
        Listed {
            copies: copies.into_iter().map(listed).collect(),
            replicas: source.object.pointer("/spec/replicas").and_then(Value::as_u64).unwrap_or(1),
            name: source.name,
            converts: obstacles.is_empty(),
            obstacles,
        }
    }
}

fn freshness(set: &Set, source: &Source, survey: &Survey) -> Freshness {
    let is_unfinished =
        set.is_surged() || survey.members(&set.name).any(|worker| roll::is_outdated(worker, &set.template));
    match record::has_source_changed(set, source) {
        _ if is_unfinished => Freshness::Stale,
        Some(true) => Freshness::Stale,
        Some(false) => Freshness::Current,
        None => Freshness::Unknown,
    }
}
