//! Reads the [`World`], in stages, and stops where the decision needs no more.
//!
//! Reads are joined, never try-joined: the cache would not count a cancelled one as wanted.

mod inputs;

use futures_util::future::join_all;
use serde::de::DeserializeOwned;
use tokio::join;

use super::{
    companions,
    eligibility::{self, Context, Eligibility},
    operator,
    steps::{self, Next},
    summary::Summary,
    targets::{CompanionTarget, Pair, Target},
    world::{Config, Read, Role, Settings, World},
};
use crate::{
    api::{
        self, Versioned,
        cluster::CLUSTER,
        config::{self, ClusterVersion},
        core::SECRET,
        crd::Crd,
    },
    k8s::{
        Error, Query, Reader,
        crd::{self, Served},
    },
    platform::{Companion, Inputs, Platform},
};

pub async fn observe(reader: Reader<'_>, settings: &Settings, role: Role) -> World {
    let operator_query = operator::query();
    let (operator, config) = join!(reader.get(&operator_query), config(reader, settings));
    let mut world = World {
        settings: settings.clone(),
        role,
        operator,
        config,
        pair: Read::Skipped,
        companions: Read::Skipped,
        inputs: Read::Skipped,
        summary: Read::Skipped,
    };

    let Eligibility::Eligible(context) = eligibility::of(&world) else { return world };
    let Ok(name) = context.name() else { return world };
    let (pair, companions) =
        join!(pair(reader, context.platform, name), companion_targets(reader, context.platform, name));

    let inputs = match (&pair, &companions) {
        (Ok(pair), Ok(companions)) if needs_inputs(&context, pair, companions) => {
            let inputs = inputs::inputs(reader, context.platform, context.infrastructure).await;
            inputs
                .map(|inputs| Inputs {
                    schema: pair.infra_cluster.spec_schema(),
                    release: context.release,
                    ..inputs
                })
                .into()
        }
        _ => Read::Skipped,
    };
    let summary = match &pair {
        Ok(pair) if role == Role::Leader && pair.cluster.is_live() => {
            Box::pin(Summary::take(reader, context.platform, &pair.cluster)).await.into()
        }
        _ => Read::Skipped,
    };
    world.summary = summary;
    world.pair = pair.into();
    world.companions = companions.into();
    world.inputs = inputs;
    world
}

/// Whether a decision would look at the platform's inputs. Reading them means holding a Secret.
fn needs_inputs(context: &Context<'_>, pair: &Pair, companions: &[CompanionTarget]) -> bool {
    let is_needed = steps::next(context, pair) == Ok(Next::CreateInfraCluster)
        || !companions::in_our_care(context, pair, companions).is_empty();
    let verifies = context.verify_interval.is_some() && pair.infra_cluster.is_live();
    match context.role {
        Role::Leader => verifies || (is_needed && !context.is_paused),
        Role::DryRun => true,
        Role::Standby | Role::ReadOnly => false,
    }
}

pub fn infrastructure_query() -> Query {
    Query::named(config::INFRASTRUCTURE, "cluster")
}

pub fn gate_query() -> Query {
    Query::named(config::FEATURE_GATE, "cluster")
}

async fn config(reader: Reader<'_>, settings: &Settings) -> Result<Config, Error> {
    let infrastructure_query = infrastructure_query();
    let gate_query = gate_query();
    let (infrastructure, feature_gate, release_version) =
        join!(reader.get(&infrastructure_query), reader.get(&gate_query), release_version(reader, settings));
    Ok(Config {
        infrastructure: infrastructure?,
        feature_gate: feature_gate?,
        release_version: release_version?,
    })
}

async fn release_version(reader: Reader<'_>, settings: &Settings) -> Result<Option<String>, Error> {
    if settings.release_version.is_some() {
        return Ok(settings.release_version.clone());
    }
    let found: Option<ClusterVersion> = reader.get(&Query::named(config::CLUSTER_VERSION, "version")).await?;
    let status = found.unwrap_or_default().status;
    let releases = std::iter::once(status.desired).chain(status.history);
    Ok(releases.map(|release| release.version).find(|version| !version.is_empty()))
}

async fn pair(reader: Reader<'_>, platform: &Platform, name: &str) -> Result<Pair, Error> {
    let target = async |versioned| {
        let (query, served, crd) = locate(reader, versioned, name).await?;
        let object = object(reader, &query, &served).await?;
        Ok::<_, Error>(Target { query, served, crd, object })
    };
    let (infra_cluster, cluster) = join!(target(platform.infra_cluster), target(&CLUSTER));
    Ok(Pair { infra_cluster: infra_cluster?, cluster: cluster? })
}

async fn companion_targets(
    reader: Reader<'_>,
    platform: &'static Platform,
    cluster_name: &str,
) -> Result<Vec<CompanionTarget>, Error> {
    let targets = platform.companions.iter().map(async |companion| {
        let (query, served) = match companion {
            Companion::Secret { name, .. } => {
                (Query::named(SECRET, name).within(api::NAMESPACE), Served::Writable)
            }
            Companion::Identity { kind, .. } => {
                let (query, served, _) = locate(reader, kind, cluster_name).await?;
                (query, served)
            }
        };
        let object = object(reader, &query, &served).await?;
        Ok(CompanionTarget { companion, query, served, object })
    });
    join_all(targets).await.into_iter().collect()
}

async fn locate(
    reader: Reader<'_>,
    versioned: &Versioned,
    name: &str,
) -> Result<(Query, Served, Crd), Error> {
    let (kind, served, crd) = crd::locate(reader, versioned).await?;
    Ok((Query::named(kind, name).within(api::NAMESPACE), served, crd))
}

async fn object<T: DeserializeOwned>(
    reader: Reader<'_>,
    query: &Query,
    served: &Served,
) -> Result<Option<T>, Error> {
    if *served == Served::No { Ok(None) } else { reader.get_served(query).await }
}
