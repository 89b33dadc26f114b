//! Where objects are read from. Whoever reads through this does not know which source it is.

use k8s_openapi::api::core::v1::Secret;
use serde::de::DeserializeOwned;

use super::{Cache, Cause, Dump, Error, Kube, Query, Raw};
use crate::api::core::SecretData;

#[derive(Clone, Copy)]
pub enum Reader<'a> {
    Live(&'a Kube),
    /// From watches, which may lag.
    Cached(&'a Cache),
    /// Live, and the cache is corrected by what is read.
    Refreshing(&'a Cache),
    Dump(&'a Dump),
}

impl Reader<'_> {
    /// The cheapest source, for what is large and changes rarely.
    pub fn or_cached(self) -> Self {
        match self {
            Self::Refreshing(cache) => Self::Cached(cache),
            Self::Live(_) | Self::Cached(_) | Self::Dump(_) => self,
        }
    }

    /// Whether the source does not know about `query`. Its empty answer then proves nothing.
    pub fn lacks(self, query: &Query) -> bool {
        matches!(self, Self::Dump(dump) if dump.lacks(query))
    }

    /// A kind whose CRD is not installed has no objects.
    pub async fn list(self, query: &Query) -> Result<Vec<Raw>, Error> {
        match self {
            Self::Live(kube) => Box::pin(kube.list(query)).await,
            Self::Cached(_) | Self::Refreshing(_) | Self::Dump(_) => {
                none_if_not_served(self.list_served(query).await)
            }
        }
    }

    /// For long lists: of each page, only the fields of `T` are kept.
    pub async fn list_as<T: DeserializeOwned>(self, query: &Query) -> Result<Vec<T>, Error> {
        match self {
            Self::Live(kube) => Box::pin(kube.list_as(query)).await,
            Self::Dump(dump) => dump.list(query),
            Self::Cached(_) | Self::Refreshing(_) => {
                let parse = |raw: &Raw| raw.parse().map_err(|cause| Error::reading(query, cause));
                self.list(query).await?.iter().map(parse).collect()
            }
        }
    }

    pub async fn get<T: DeserializeOwned>(self, query: &Query) -> Result<Option<T>, Error> {
        first(query, &self.list(query).await?)
    }

    /// Only the data, since a `Secret` could be logged.
    pub async fn secret(self, query: &Query) -> Result<Option<SecretData>, Error> {
        let secret: Option<Secret> = self.get(query).await?;
        Ok(secret
            .map(|secret| secret.data.into_iter().flatten().map(|(key, value)| (key, value.0)).collect()))
    }

    /// For a kind that its CRD says is served. If the API server then denies that, nothing is known.
    pub async fn get_served<T: DeserializeOwned>(self, query: &Query) -> Result<Option<T>, Error> {
        first(query, &self.list_served(query).await?)
    }

    async fn list_served(self, query: &Query) -> Result<Vec<Raw>, Error> {
        // Boxed, or every future that reads would have room for a whole request.
        match self {
            Self::Live(kube) => Ok(Box::pin(kube.list_versioned(query)).await?.items),
            Self::Cached(cache) => cache.list(query).await,
            Self::Refreshing(cache) => Box::pin(cache.refresh(query)).await,
            Self::Dump(dump) => dump.list(query),
        }
    }
}

pub(super) fn first<T: DeserializeOwned>(query: &Query, objects: &[Raw]) -> Result<Option<T>, Error> {
    objects.first().map(Raw::parse).transpose().map_err(|cause| Error::reading(query, cause))
}

pub(super) fn none_if_not_served<T>(listed: Result<Vec<T>, Error>) -> Result<Vec<T>, Error> {
    match listed {
        Err(error) if error.cause == Cause::NotServed => Ok(Vec::new()),
        listed => listed,
    }
}
