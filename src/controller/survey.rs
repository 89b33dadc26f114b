//! One look at the cluster through the manager's own path, for `plan` and `status`. It writes nothing.

use serde_json::Value;

use super::{
    Settings,
    companions::{self, Found},
    decide,
    decide::gate::Verdict,
    desired,
    observe::{self, Pair},
};
use crate::{
    api::{
        Endpoint,
        config::{ClusterOperator, Infrastructure},
    },
    k8s::{Kube, Reader, crd::Served},
    notes::Notes,
    platform::{self, Choice, Platform},
    problem::Problem,
};

pub struct Survey {
    pub platform: &'static Platform,
    pub gate: Verdict,
    pub operator: Option<ClusterOperator>,
    pub pair: Pair,
    infrastructure: Infrastructure,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}.")]
    NotServed(String),
    #[error(transparent)]
    Problem(#[from] Problem),
}

/// What would be created if nothing existed.
pub struct Desired {
    /// Each with its object, unless these credentials need none.
    pub companions: Vec<(Found, Option<Value>)>,
    pub infra_cluster: Value,
    pub cluster: Value,
}

impl Survey {
    pub async fn take(kube: &Kube) -> Result<Self, Error> {
        let (live, settings) = (Reader::Live(kube), Settings::from_env());
        let snapshot = observe::snapshot(live, &settings).await.map_err(Problem::from)?;
        let platform = decide::platform(&snapshot, &settings)?.map_err(Error::NotServed)?;
        let gate = decide::gate(&snapshot, platform);
        let infrastructure = snapshot.infrastructure.unwrap_or_default();
        let pair = observe::pair(live, live, platform, decide::name(&infrastructure)?)
            .await
            .map_err(Problem::from)?;
        Ok(Self { platform, gate, operator: snapshot.operator, pair, infrastructure })
    }

    pub fn internal_endpoint(&self) -> Option<Endpoint> {
        platform::internal_endpoint(&self.infrastructure.status).ok()
    }

    pub async fn desired(&self, kube: &Kube, choice: Choice, notes: &mut Notes) -> Result<Desired, Problem> {
        decide::has_own_control_plane(&self.infrastructure)?;
        // A missing CRD is usual while the gate is off, and the assumed version then stands in.
        self.pair
            .both()
            .into_iter()
            .filter(|target| target.served != Served::No)
            .try_for_each(decide::creatable)?;
        let live = Reader::Live(kube);
        let mut inputs = observe::inputs(live, self.platform, &self.infrastructure).await?;
        inputs.choice = choice;
        let mut companions = Vec::new();
        for found in companions::find(live, live, self.platform, &self.pair).await? {
            let object = found.desired(&inputs, &self.pair, notes)?;
            companions.push((found, object));
        }
        let spec = self.platform.spec(&inputs, &self.pair.infra_cluster.query.kind.version, notes).await?;
        let standing = self.pair.infra_cluster.object.as_ref().map_or(&spec, |object| &object.spec);
        Ok(Desired {
            companions,
            infra_cluster: desired::infra_cluster(self.platform, &self.pair, &spec),
            cluster: desired::cluster(&self.pair, standing),
        })
    }
}
