//! Reads what [`drain::obstacles`] must know, for a command that is about to remove workers.

use jiff::Timestamp;

use crate::{
    api::{
        self,
        cluster::{CLUSTER, CONTROL_PLANE_LABEL, MACHINE},
    },
    cluster::targets::Target,
    k8s::{Error, Kube, Query, Reader, crd},
    platform::Platform,
    report::error::Error as Failure,
    workers::{
        api::Api,
        drain::{self, Facts, Obstacle},
        inventory,
        machine::Machine,
        needs::{Cluster, Needs},
        placeholder::{self, PLACEHOLDER, Standing},
        rights::{self, Rights, Unchecked},
        set::Set,
        worker::Worker,
    },
};

pub async fn read_the_cluster(reader: Reader<'_>, name: &str) -> Result<Cluster, Error> {
    let (kind, served, crd) = crd::locate(reader, &CLUSTER).await?;
    let query = Query::named(kind, name).within(api::NAMESPACE);
    let object = reader.get(&query).await?;
    Ok(Target { query, served, crd, object }.for_workers())
}

/// To the drain of these workers of `set`. With none, only those that every worker would meet.
pub async fn obstacles(
    kube: &Kube,
    platform: Option<&Platform>,
    set: &Set,
    workers: &[&Worker],
) -> Result<Vec<Obstacle>, Error> {
    let (reader, now) = (Reader::Live(kube), Timestamp::now());
    let sets = Vec::from_iter((!workers.is_empty()).then_some(set));
    let (Api::Cluster, Some(platform)) = (set.api, platform) else {
        // The Machine API drains as its own account, and needs nothing else for it.
        let facts = Facts {
            placeholder: Standing::InPlace,
            rights: &Rights::Granted,
            needs: &Needs::default(),
            skip_rules: &[],
            now,
        };
        return Ok(drain::obstacles(&facts, &sets, workers));
    };
    let cluster = read_the_cluster(reader, &set.cluster).await?;
    let (needs, rights) = match rights::of_the_kubeconfig(reader, cluster.name()).await {
        Rights::NotChecked(Unchecked::SecretWithheld(_)) => (
            Needs::without_the_secrets(reader, platform, &cluster).await?,
            rights::of_the_usual_accounts(kube).await,
        ),
        rights => (Needs::read(reader, platform, &cluster, []).await?, rights),
    };
    let skip_rules = inventory::skip_rules(reader, &cluster).await?;
    let facts = Facts {
        placeholder: standing(reader, &cluster).await?,
        rights: &rights,
        needs: &needs,
        skip_rules: &skip_rules,
        now,
    };
    Ok(drain::obstacles(&facts, &sets, workers))
}

/// Fails for each obstacle that will not pass by itself, and returns the others.
pub fn those_that_may_pass(obstacles: Vec<Obstacle>) -> Result<Vec<Obstacle>, Failure> {
    let (passing, lasting): (Vec<_>, Vec<_>) = obstacles.into_iter().partition(Obstacle::may_pass);
    Failure::unless_none(lasting.iter().map(ToString::to_string))?;
    Ok(passing)
}

/// Returns the line that says so, unless the manager was quicker.
pub async fn create_the_placeholder(
    kube: &Kube,
    platform: &Platform,
    cluster: &str,
) -> Result<Option<String>, Failure> {
    let reader = Reader::Live(kube);
    let (kind, ..) = crd::locate(reader, &MACHINE).await?;
    let (infra_cluster, ..) = crd::locate(reader, platform.infra_cluster).await?;
    let machine = placeholder::render(kind, &infra_cluster, cluster)?;
    let query = Query::of(&machine, api::NAMESPACE);
    if kube.create_if_absent(&query, &machine.json(Some(api::NAMESPACE))).await?.is_some() {
        return Ok(Some(format!("{query} created, so that Cluster API drains")));
    }
    match reader.get::<Machine>(&query).await?.filter(|found| found.cluster != cluster) {
        Some(Machine { cluster: other, .. }) => Err(Failure::new(format!(
            "{query} belongs to the Cluster {other}, so this Cluster's workers would not be drained. Delete it."
        ))),
        None => Ok(None),
    }
}

async fn standing(reader: Reader<'_>, cluster: &Cluster) -> Result<Standing, Error> {
    let kind = MACHINE.kind.at(&cluster.query.kind.version);
    let mut machines: Vec<Machine> = Vec::new();
    for query in [Query::labelled(kind.clone(), CONTROL_PLANE_LABEL), Query::named(kind, PLACEHOLDER)] {
        machines.extend(reader.list_as(&query.within(api::NAMESPACE)).await?);
    }
    machines.retain(|machine| machine.cluster == cluster.name());
    Ok(Standing::among(&machines))
}
