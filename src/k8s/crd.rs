//! What a CRD says about the kind that it defines.

use serde::de::DeserializeOwned;

use super::{Error, Query, Reader};
use crate::api::{
    Kind, Versioned, conditions,
    crd::{CRD, Crd},
};

/// What the cluster serves of a kind whose version is chosen at run time.
#[derive(Clone, Debug, PartialEq, Hash)]
pub enum Served {
    /// The CRD is missing or not established.
    No,
    /// The CRD is being deleted. Its objects can be read until they are gone.
    Terminating,
    Writable,
    /// Only at versions that we do not know: we can see an object, but not create one.
    Unknown(Vec<String>),
}

pub fn query(kind: &Kind) -> Query {
    Query::named(CRD, &kind.crd_name())
}

/// Asks the kind's CRD at which version to read and write it. The CRD is empty if there is none.
pub async fn locate(reader: Reader<'_>, versioned: &Versioned) -> Result<(Kind, Served, Crd), Error> {
    if reader.lacks(&query(&versioned.kind)) {
        // A dump may have the objects without their CRD.
        return Ok((versioned.kind.clone(), Served::Writable, Crd::default()));
    }
    let crd: Option<Crd> = reader.or_cached().get(&query(&versioned.kind)).await?;
    let (kind, served) = choose_version(versioned, crd.as_ref());
    Ok((kind, served, crd.unwrap_or_default()))
}

/// Every object of the kind in that namespace, at the version that the cluster stores.
pub async fn list_in<T: DeserializeOwned>(
    reader: Reader<'_>,
    versioned: &Versioned,
    namespace: &str,
) -> Result<Vec<T>, Error> {
    let (kind, served, _) = locate(reader, versioned).await?;
    if served == Served::No {
        return Ok(Vec::new());
    }
    reader.list_as(&Query::all(kind).within(namespace)).await
}

/// The schema of `version`, if that is served.
pub fn schema<'a, Root: Default>(crd: &'a Crd<Root>, version: &str) -> Option<&'a Root> {
    let found = crd.spec.versions.iter().find(|known| known.served && known.name == version)?;
    Some(&found.schema.root)
}

/// The storage version if we know it, since any other needs a conversion webhook to be up.
pub fn choose_version<Root: Default>(versioned: &Versioned, crd: Option<&Crd<Root>>) -> (Kind, Served) {
    let Some(crd) = crd.filter(|crd| is_established(crd)) else {
        return (versioned.kind.clone(), Served::No);
    };
    let served: Vec<_> = crd.spec.versions.iter().filter(|version| version.served).collect();
    let rank = |name: &str| versioned.versions.iter().position(|known| *known == name);
    let best = served
        .iter()
        .max_by_key(|version| (rank(&version.name).is_some(), version.storage, rank(&version.name)));
    let Some(best) = best else { return (versioned.kind.clone(), Served::No) };
    let how = if crd.metadata.deletion_timestamp.is_some() {
        Served::Terminating
    } else if rank(&best.name).is_some() {
        Served::Writable
    } else {
        Served::Unknown(served.iter().map(|version| version.name.clone()).collect())
    };
    (versioned.kind.at(&best.name), how)
}

pub(super) fn serves(crd: &Crd, version: &str) -> bool {
    is_established(crd) && schema(crd, version).is_some()
}

fn is_established<Root: Default>(crd: &Crd<Root>) -> bool {
    conditions::with_status(crd.status.conditions.iter().flatten(), "Established", "True").is_some()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::api::openstack::OPENSTACK_CLUSTER;

    #[test]
    fn the_storage_version_wins_then_the_newest_that_we_know() {
        // "*" marks the storage version and "-" one that is not served.
        for (versions, chosen, served) in [
            ("v1alpha6 v1alpha7*", "v1alpha7", Served::Writable),
            ("v1beta1* v1beta2", "v1beta1", Served::Writable),
            ("v1beta2 v1beta1 v1*", "v1beta2", Served::Writable),
            ("v1beta1 v1beta2*-", "v1beta1", Served::Writable),
            ("v1beta2- v1* v2", "v1", Served::Unknown(vec!["v1".into(), "v2".into()])),
            ("v1beta2*-", "v1beta1", Served::No),
        ] {
            let version = |v: &str| json!({"name": v.trim_end_matches(['*', '-']), "storage": v.contains('*'), "served": !v.contains('-')});
            let crd = serde_json::from_value::<Crd>(json!({
                "spec": {"versions": versions.split(' ').map(version).collect::<Vec<_>>()},
                "status": {"conditions": [{"type": "Established", "status": "True"}]},
            }));
            let expected = (OPENSTACK_CLUSTER.kind.at(chosen), served);
            assert_eq!(choose_version(&OPENSTACK_CLUSTER, Some(&crd.unwrap())), expected, "{versions}");
        }
    }
}
