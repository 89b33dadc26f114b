//! Holding a roll's Lease. It is renewed before every step, so a roll that has lost it takes none.

use std::{fs, path::Path, process, time::Duration};

use jiff::Timestamp;
use k8s_openapi::api::authentication::v1::SelfSubjectReview;
use serde_json::json;
use tokio::time::Instant;

use crate::{
    NAME,
    api::{MANAGED_BY, Metadata, core::LEASE, lease::Lease},
    commands::poll::Poller,
    k8s::{self, Kube, Query, Reader},
    report::error::Error,
    workers::{
        api::Api,
        roll::lease::{self, DURATION, LABEL, Phase, STATE, State},
        set::Set,
    },
};

const RENEWAL: Duration = Duration::from_secs(10);

pub struct Claim {
    query: Query,
    holder: String,
    /// The set, so that the Lease goes with it.
    owner: serde_json::Value,
    set_uid: String,
    /// `None` until it exists.
    stored: Option<Lease>,
    saved: Option<(State, Instant)>,
}

#[derive(Debug, thiserror::Error)]
pub enum SaveError {
    #[error("{0} has taken the roll over, so this one ends.")]
    Lost(String),
    #[error(transparent)]
    Call(#[from] k8s::Error),
}

impl Claim {
    /// Fails if another roll is alive. It writes nothing yet.
    pub async fn new(kube: &Kube, set: &Set, set_query: &Query) -> Result<Self, Error> {
        let (query, kind) = (lease::query(set), &set_query.kind);
        let first: Option<Lease> = Reader::Live(kube).get(&query).await?;
        let poller = Poller::until(Some(Instant::now() + DURATION.unsigned_abs()));
        let mut stored = first.clone();
        while let Some(found) = &stored
            && let Some(holder) =
                lease::holder(found, Timestamp::now()).filter(|holder| !has_ended_here(holder))
        {
            if Some(&found.spec.renew_time) != first.as_ref().map(|first| &first.spec.renew_time) {
                return Err(Error::new(format!(
                    "{holder} is rolling MachineSet {}. Follow that roll with `{NAME} workers`, or end it first.",
                    set.name
                )));
            } else if !poller.has_time_left() {
                break;
            }
            poller.pause_after(Duration::ZERO).await;
            stored = Reader::Live(kube).get(&query).await?;
        }
        let owner =
            json!({"apiVersion": kind.api_version(), "kind": kind.name, "name": set.name, "uid": set.uid});
        Ok(Self { query, holder: identity(kube).await, owner, set_uid: set.uid.clone(), stored, saved: None })
    }

    /// What an earlier run has left.
    pub fn state(&self, set: &Set) -> Option<State> {
        lease::state(self.stored.as_ref()?, set)
    }

    pub fn exists(&self) -> bool {
        self.stored.is_some()
    }

    /// Saves what has changed, or renews the Lease if that is due.
    pub async fn keep(&mut self, kube: &Kube, state: &State) -> Result<(), SaveError> {
        let is_fresh =
            self.saved.as_ref().is_some_and(|(saved, at)| saved == state && at.elapsed() < RENEWAL);
        if is_fresh { Ok(()) } else { self.save(kube, state).await }
    }

    pub async fn save(&mut self, kube: &Kube, state: &State) -> Result<(), SaveError> {
        match self.write(kube, state).await {
            Err(error) if error.is_conflict() || error.code() == Some(404) => {
                // A write whose reply was lost may have been stored.
                self.stored = Reader::Live(kube).get(&self.query).await?;
                let holder = self.stored.as_ref().and_then(|found| found.spec.holder_identity.clone());
                if holder.as_ref() != Some(&self.holder) {
                    return Err(SaveError::Lost(holder.unwrap_or_else(|| "Someone else".into())));
                }
                Ok(self.write(kube, state).await?)
            }
            written => Ok(written?),
        }
    }

    pub async fn remove(self, kube: &Kube) -> Result<(), k8s::Error> {
        match &self.stored {
            Some(ours) => delete_unless_taken(kube, &self.query, ours).await,
            None => Ok(()),
        }
    }

    async fn write(&mut self, kube: &Kube, state: &State) -> Result<(), k8s::Error> {
        let object = json!({
            "apiVersion": LEASE.api_version(),
            "kind": LEASE.name,
            "metadata": {
                "name": self.query.name,
                "resourceVersion": self.stored.as_ref().map(|stored| &stored.metadata.resource_version),
                "labels": {LABEL: self.set_uid, MANAGED_BY: NAME},
                "annotations": {STATE: json!(state).to_string()},
                "ownerReferences": [self.owner],
            },
            "spec": {
                "holderIdentity": (state.phase == Phase::Rolling).then_some(&self.holder),
                "leaseDurationSeconds": DURATION.as_secs(),
                "renewTime": format!("{:.6}", Timestamp::now()),
            },
        });
        let written = match self.stored {
            Some(_) => kube.replace(&self.query, &object).await?,
            None => kube.create(&self.query, &object).await?,
        };
        self.stored = Some(written.parse().map_err(|cause| k8s::Error::reading(&self.query, cause))?);
        self.saved = Some((state.clone(), Instant::now()));
        Ok(())
    }
}

/// After an abort, the same command begins anew with the sets that it had finished, unless a roll still needs them.
pub async fn forget_the_finished(kube: &Kube, api: Api) -> Result<(), k8s::Error> {
    let leases: Vec<Lease> = Reader::Live(kube).list_as(&lease::all(api)).await?;
    let states: Vec<_> =
        leases.iter().filter_map(|found| Some((found, lease::stored_state(found)?))).collect();
    for (found, state) in &states {
        if states.iter().all(|(_, other)| other.request != state.request || other.phase == Phase::Finished) {
            let query = Query::named(LEASE, found.metadata.name()).within(api.namespace());
            delete_unless_taken(kube, &query, found).await?;
        }
    }
    Ok(())
}

/// Another roll may have taken the Lease since it was read.
async fn delete_unless_taken(kube: &Kube, query: &Query, lease: &Lease) -> Result<(), k8s::Error> {
    match kube.delete_version(query, lease.metadata.resource_version.as_deref().unwrap_or_default()).await {
        Err(error) if error.is_conflict() => Ok(()),
        deleted => deleted,
    }
}

/// USER@HOST:PID
async fn identity(kube: &Kube) -> String {
    let reviewed = kube.review(&SelfSubjectReview::default()).await.ok();
    let user = reviewed.and_then(|review| review.status?.user_info?.username).unwrap_or_default();
    format!("{user}@{}:{}", host().unwrap_or_default(), process::id())
}

fn host() -> Option<String> {
    Some(fs::read_to_string("/proc/sys/kernel/hostname").ok()?.trim().into())
}

/// A roll that was killed on this very machine need not be waited out.
fn has_ended_here(holder: &str) -> bool {
    let place = holder.rsplit_once('@').and_then(|(_, place)| place.split_once(':'));
    place.is_some_and(|(its_host, pid)| {
        host().as_deref() == Some(its_host)
            && pid.parse::<u32>().is_ok()
            && !Path::new("/proc").join(pid).exists()
    })
}
