//! `roll`: which sets are meant. The engine is `rolling`.

pub mod job;

use crate::{
    NAME,
    api::{cluster, machine},
    k8s::{Kube, Query, Reader},
    report::error::Error,
    text::message,
    workers::{
        api::{Api, Authority},
        fleet, inventory,
        set::Set,
    },
};

/// Each with the API that drives it. No `names` means every worker set.
pub async fn sets(kube: &Kube, names: &[String]) -> Result<Vec<(Api, String)>, Error> {
    let reader = Reader::Live(kube);
    let of_the_machine_api: Vec<Set> =
        reader.list_as(&Query::all(machine::MACHINE_SET).within(machine::NAMESPACE)).await?;
    let is_its_own = |name: &String| {
        of_the_machine_api.iter().any(|set| set.name == *name && set.authority == Authority::Itself)
    };
    // Whoever rolls only the Machine API's sets needs no right in Cluster API's namespace.
    let needs_cluster_api = names.is_empty() || !names.iter().all(is_its_own);
    let of_cluster_api =
        if needs_cluster_api { inventory::list(reader, &cluster::MACHINE_SET).await? } else { Vec::new() };
    let mut all: Vec<_> =
        fleet::sets(of_the_machine_api, of_cluster_api).into_iter().map(|driven| driven.set).collect();
    if names.is_empty() {
        all.retain(|set| set.deployment.is_none());
        return Ok(all.into_iter().map(|set| (set.api, set.name)).collect());
    }
    let mut chosen = Vec::new();
    for name in names {
        let Some(set) = all.iter().find(|set| set.name == *name) else {
            let known: Vec<_> = all.iter().map(|set| &set.name).collect();
            return Err(Error::new(format!(
                "There is no worker set {name}. `{NAME} workers` lists them: {}.",
                message::some_of(&known, 10)
            )));
        };
        if !chosen.contains(&(set.api, name.clone())) {
            chosen.push((set.api, name.clone()));
        }
    }
    Ok(chosen)
}
