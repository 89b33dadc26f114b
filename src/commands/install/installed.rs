//! The objects of any release that a cluster holds, however they were applied.

use futures_util::future::try_join_all;

use super::kinds;
use crate::{
    NAME,
    api::{
        self, Unused,
        config::CLUSTER_VERSION,
        machine,
        workers::{Head, Listed},
    },
    error::Error,
    k8s::{Query, Reader},
    release::Release,
};

pub const SELECTOR: &str = concat!("app.kubernetes.io/name=", env!("CARGO_PKG_NAME"));
/// Elsewhere, an object with our label is someone else's.
const NAMESPACES: [&str; 4] = [api::NAMESPACE, machine::NAMESPACE, "kube-system", "openshift-config"];

pub struct Installed {
    pub query: Query,
    pub uid: String,
}

/// In the order in which to delete them.
pub async fn find(reader: Reader<'_>, release: Release) -> Result<Vec<Installed>, Error> {
    let all = kinds::served_by(release).into_iter().rev().map(|kind| Query::labelled(kind, SELECTOR));
    let mut found = try_join_all(all.map(|query| matching(reader, query)))
        .await?
        .into_iter()
        .flatten()
        .collect::<Vec<_>>();
    found.retain(|Installed { query, .. }| {
        query.object_name().starts_with(NAME)
            && query.namespace.as_deref().is_none_or(|own| NAMESPACES.contains(&own))
    });
    Ok(found)
}

pub async fn matching(reader: Reader<'_>, query: Query) -> Result<Vec<Installed>, Error> {
    let listed: Vec<Listed<Unused, Unused>> = match reader.list_as(&query).await {
        // A policy in beta is served only with TechPreview.
        Err(error) if error.code() == Some(404) => Vec::new(),
        listed => listed?,
    };
    let installed = |Listed { metadata, .. }| {
        let Head { name, namespace, uid, owner_references, .. } = metadata;
        let query = Query { name: Some(name), namespace, ..Query::all(query.kind.clone()) };
        if owner_references.iter().any(|owner| owner.kind == CLUSTER_VERSION.name) {
            return Err(Error::new(format!(
                "{query} is part of this cluster's release, and the cluster-version operator would undo any change."
            )));
        }
        Ok(Installed { query, uid })
    };
    listed.into_iter().map(installed).collect()
}
