//! How the objects that an InfraCluster refers to stand against what they should hold.

use futures_util::future::join_all;
use k8s_openapi::ByteString;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::controller::{decide, desired, observe::Pair};
use crate::{
    api::{self, Metadata, core::SECRET},
    k8s::{
        Error, Query, Reader,
        crd::{self, Served},
    },
    notes::Notes,
    platform::{Companion, Inputs, Platform},
    problem::{Problem, Reason},
};

// Nothing here is `Debug`, because of the Secrets.

pub struct Found {
    companion: &'static Companion,
    pub query: Query,
    pub served: Served,
    pub object: Option<Stored>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Stored {
    pub metadata: Metadata,
    spec: Value,
    data: Value,
}

pub enum Standing {
    /// It is as it should be, or absent and not needed.
    Well,
    Missing,
    /// It does not match the credentials.
    Stale,
}

pub async fn find(
    crds: Reader<'_>,
    objects: Reader<'_>,
    platform: &'static Platform,
    pair: &Pair,
) -> Result<Vec<Found>, Error> {
    let found = platform.companions.iter().map(async |companion| {
        let (query, served) = match companion {
            Companion::Secret { name, .. } => (Query::named(SECRET, name), Served::Writable),
            Companion::Identity { kind, .. } => {
                let crd: Option<crate::api::core::Crd> = crds.get(&crd::query(&kind.kind)).await?;
                let (kind, served) = crd::choose_version(kind, crd.as_ref());
                (Query { kind, ..pair.infra_cluster.query.clone() }, served)
            }
        };
        let query = query.within(api::NAMESPACE);
        let object = if served == Served::No { None } else { objects.get(&query).await? };
        Ok(Found { companion, query, served, object })
    });
    join_all(found).await.into_iter().collect()
}

impl Found {
    pub fn is_secret(&self) -> bool {
        matches!(self.companion, Companion::Secret { .. })
    }

    pub fn is_ours(&self) -> bool {
        self.object.as_ref().is_some_and(|object| desired::is_ours(&object.metadata))
    }

    /// The object as it would be created now. `None` if these credentials need none.
    pub fn desired(&self, inputs: &Inputs, pair: &Pair, notes: &mut Notes) -> Result<Option<Value>, Problem> {
        let object = |field, content| desired::object(pair, &self.query, field, &content);
        Ok(match self.companion {
            Companion::Secret { data, .. } => data(inputs, pair.standing_spec(), notes)?.map(|data| {
                object("data", data.into_iter().map(|(key, value)| (key, json!(ByteString(value)))).collect())
            }),
            Companion::Identity { spec, .. } => Some(object("spec", spec(inputs, notes)?)),
        })
    }

    pub fn standing(&self, desired: Option<&Value>) -> Standing {
        let Some(desired) = desired else { return Standing::Well };
        let Some(stored) = &self.object else { return Standing::Missing };
        let matches = match self.companion {
            Companion::Secret { .. } => {
                let mut entries = desired.get("data").and_then(Value::as_object).into_iter().flatten();
                entries.all(|(key, value)| stored.data.get(key) == Some(value))
            }
            Companion::Identity { from_credentials, .. } => from_credentials
                .iter()
                .all(|field| stored.spec.get(field) == desired.get("spec").and_then(|spec| spec.get(field))),
        };
        if matches { Standing::Well } else { Standing::Stale }
    }

    pub fn creatable(&self) -> Result<(), Problem> {
        decide::writable(&self.query, &self.served)
    }

    pub fn outdated(&self) -> Problem {
        Reason::IdentityOutdated.because(format!(
            "{} is not for the account that the cluster's credentials now name, and is never changed. Delete it, \
             and it is created again.",
            self.query
        ))
    }
}
