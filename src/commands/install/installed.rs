//! The objects of any release that a cluster holds, however they were applied.

use futures_util::future::try_join_all;

use super::{kinds, shipped};
use crate::{
    api::{
        Unused,
        config::CLUSTER_VERSION,
        release::Release,
        workers::{Head, Listed},
    },
    k8s::{Query, Reader},
    report::error::Error,
};

pub const SELECTOR: &str = concat!("app.kubernetes.io/name=", env!("CARGO_PKG_NAME"));

pub struct Installed {
    pub query: Query,
    pub uid: String,
}

/// In the order in which to delete them. Our label and a name like ours prove nothing, since an administrator's
/// kustomization gives both to the objects that it adds.
pub async fn find(reader: Reader<'_>, release: Release) -> Result<Vec<Installed>, Error> {
    let shipped = shipped::by_any_release()?;
    let is_shipped = |query: &Query| shipped.iter().any(|identity| identity.is(query));
    let all = kinds::served_by(release).into_iter().rev().map(|kind| Query::labelled(kind, SELECTOR));
    let found = try_join_all(all.map(|query| among(reader, query, is_shipped))).await?;
    Ok(found.into_iter().flatten().collect())
}

pub async fn matching(reader: Reader<'_>, query: Query) -> Result<Vec<Installed>, Error> {
    among(reader, query, |_| true).await
}

async fn among(
    reader: Reader<'_>,
    query: Query,
    is_wanted: impl Fn(&Query) -> bool,
) -> Result<Vec<Installed>, Error> {
    let listed: Vec<Listed<Unused, Unused>> = match reader.list_as(&query).await {
        // A policy in beta is served only with TechPreview.
        Err(error) if error.code() == Some(404) && query.kind.version == kinds::BETA => Vec::new(),
        listed => listed?,
    };
    let mut found = Vec::new();
    for Listed { metadata, .. } in listed {
        let Head { name, namespace, uid, owner_references, .. } = metadata;
        let query = Query { name: Some(name), namespace, ..Query::all(query.kind.clone()) };
        if !is_wanted(&query) {
            continue;
        }
        if owner_references.iter().any(|owner| owner.kind == CLUSTER_VERSION.name) {
            return Err(Error::new(format!(
                "{query} is part of this cluster's release, and the cluster-version operator would undo any change."
            )));
        }
        found.push(Installed { query, uid });
    }
    Ok(found)
}
