//! What a set leaves behind. Each step can be repeated.

use serde::Deserialize;

use super::{Copier, Follower};
use crate::{
    NAME,
    api::{MANAGED_BY, Versioned, cluster::MACHINE_SET, workers::Head},
    cluster::workers::{set::Set, survey},
    error::Error,
    k8s::Query,
};

#[derive(Deserialize)]
struct Template {
    metadata: Head,
}

impl Copier<'_> {
    /// Those that `machineset` made for `set`, but for `kept` and those that another set uses.
    pub(super) async fn delete_templates(
        &self,
        set: &str,
        kept: Option<&str>,
        follower: &Follower,
    ) -> Result<(), Error> {
        let templates: Vec<Template> = survey::list(self.reader(), self.support.template).await?;
        let sets: Vec<Set> = survey::list(self.reader(), &MACHINE_SET).await?;
        let is_used = |name: &str| {
            kept == Some(name) || sets.iter().any(|other| other.name != set && other.template == name)
        };
        for Template { metadata } in templates {
            let is_ours = metadata.labels.get(MANAGED_BY).is_some_and(|manager| manager == NAME);
            if is_ours && is_named_for(&metadata.name, set) && !is_used(&metadata.name) {
                self.delete_one(self.support.template, &metadata.name, &metadata.uid, follower).await?;
            }
        }
        Ok(())
    }

    pub(super) async fn delete_one(
        &self,
        kind: &Versioned,
        name: &str,
        uid: &str,
        follower: &Follower,
    ) -> Result<(), Error> {
        self.delete_found(&self.query(kind, name).await?, uid, follower).await
    }

    pub(super) async fn delete_found(
        &self,
        query: &Query,
        uid: &str,
        follower: &Follower,
    ) -> Result<(), Error> {
        self.kube.delete(query, uid).await?;
        follower.say(&format!("{query} deleted"));
        Ok(())
    }
}

fn is_named_for(template: &str, set: &str) -> bool {
    let hash = template.strip_prefix(set).and_then(|rest| rest.strip_prefix('-'));
    hash.is_some_and(|hash| hash.len() == 8 && hash.chars().all(|c| c.is_ascii_hexdigit()))
}
