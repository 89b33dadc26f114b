//! `install` and `uninstall`, from the binary alone.

mod image;
mod installed;
mod kinds;
pub mod sequence;
mod shipped;
pub mod uninstall;
mod version;

use std::time::Duration;

use k8s_openapi::api::{apps::v1::Deployment, core::v1::ServiceAccount};
use serde_json::Value;
use tokio::time::Instant;

use crate::{
    NAME,
    api::{self, Kind, core::DEPLOYMENT, release::Release},
    cluster::{
        for_workers,
        snapshot::Snapshot,
        status_patches::{self, ControlPlane},
    },
    commands::{
        Failure,
        poll::Poller,
        writes::{self, Action, Outcome, Write},
    },
    k8s::{Kube, Query, Reader},
    report::{diagnostics::Diagnostics, error::Error},
};
pub use image::Image;
use installed::Installed;
pub use shipped::Component;
use shipped::{DRAIN_RIGHTS, Selection, Shipped};
pub use version::{Downgrade, Target};

const INTERNAL_REGISTRY: &str = "image-registry.openshift-image-registry.svc";
const PULL_SECRET_PATIENCE: Duration = Duration::from_mins(1);
const CREDENTIALS_REQUEST: Kind =
    Kind::new("cloudcredential.openshift.io", "v1", "CredentialsRequest", "credentialsrequests");

pub struct Installer<'a> {
    kube: &'a Kube,
    snapshot: Snapshot,
    release: Release,
    target: &'a Target,
}

impl<'a> Installer<'a> {
    pub async fn new(kube: &'a Kube, target: &'a Target) -> Result<Self, Failure> {
        let snapshot = Snapshot::take_without_inputs(Reader::Live(kube)).await?;
        let release = snapshot.release_version.as_deref().and_then(Release::of).ok_or("ClusterVersion version does not tell the release, which decides what is installed. Use kustomize.")?;
        snapshot.can_have_a_provider()?;
        Ok(Self { kube, snapshot, release, target })
    }

    pub fn objects(&self, components: &[Component]) -> Result<Vec<Value>, Error> {
        Ok(self.shipped(components)?.into_iter().map(|shipped| shipped.object).collect())
    }

    /// Nothing is written unless the API server takes every object in a dry run. With no choice, a standby stays.
    pub async fn apply(
        &self,
        standby: Option<bool>,
        tell: fn(&str),
        diagnostics: &mut Diagnostics,
    ) -> Result<(), Error> {
        let reader = Reader::Live(self.kube);
        let installed = installed::find(reader, self.release).await?;
        let running: Option<Deployment> = reader.get(&ours(DEPLOYMENT)).await?;
        if let Some(running) = &running {
            self.target.may_replace(running)?;
        }
        let old_image = running.as_ref().and_then(version::image_of).map(String::from);
        let has_a_standby = standby.unwrap_or(running.and_then(|running| running.spec?.replicas) > Some(1));
        let objects = self.shipped(has_a_standby.then_some(Component::Standby).as_slice())?;

        let mut plan = Vec::new();
        for Shipped { query, object } in objects {
            let before = reader.get(&query).await?;
            plan.push(Write { query, action: Action::Apply { object, before } });
        }
        // The Job of a GitOps tool is still shipped, and is that tool's to keep current.
        let still_shipped = self.shipped(&[Component::StatusJob])?;
        // Whoever gave the drain's rights to a cluster that has no need of them yet has prepared for its upgrade.
        let stays = |query: &Query| {
            query.object_name() == DRAIN_RIGHTS || still_shipped.iter().any(|shipped| shipped.query == *query)
        };
        for old in installed.into_iter().filter(|old| !stays(&old.query)) {
            plan.push(Write { query: old.query, action: Action::Delete { uid: old.uid } });
        }
        let tried = writes::try_all(self.kube, plan).await;
        let tried = tried.map_err(|error| Error::new(format!("{error} Nothing was changed.")))?;

        let image = &self.target.image;
        if let Some(old_image) = old_image.filter(|old_image| old_image != image.as_str()) {
            tell(&format!("The image {image} replaces {old_image}"));
        }
        for write in tried {
            let query = write.query();
            if query.kind == DEPLOYMENT {
                self.wait_for_the_pull_secret(diagnostics).await?;
            }
            match write.make(self.kube).await? {
                Outcome::Deleted => tell(&format!("{query} deleted, since this release does not ship it")),
                outcome => tell(&format!("{query} {outcome}")),
            }
        }
        self.warn(diagnostics).await
    }

    fn shipped(&self, components: &[Component]) -> Result<Vec<Shipped>, Error> {
        let Self { release, target, .. } = *self;
        Selection { platform: self.snapshot.platform.name, release, components, target }.objects()
    }

    /// A pod that starts before its ServiceAccount has one stays in ImagePullBackOff until it is deleted.
    async fn wait_for_the_pull_secret(&self, diagnostics: &mut Diagnostics) -> Result<(), Error> {
        if self.kube.is_dry_run() || !self.target.image.as_str().starts_with(INTERNAL_REGISTRY) {
            return Ok(());
        }
        let query = ours(kinds::SERVICE_ACCOUNT);
        let poller = Poller::until(Some(Instant::now() + PULL_SECRET_PATIENCE)).every(Duration::from_secs(1));
        while poller.has_time_left() {
            let began = Instant::now();
            let account: Option<ServiceAccount> = Reader::Live(self.kube).get(&query).await?;
            if account
                .and_then(|account| account.image_pull_secrets)
                .is_some_and(|secrets| !secrets.is_empty())
            {
                return Ok(());
            }
            poller.pause_after(began.elapsed()).await;
        }
        diagnostics
            .warn(format!("{query} has got no pull secret. Check that the cluster's own registry is on."));
        Ok(())
    }

    async fn warn(&self, diagnostics: &mut Diagnostics) -> Result<(), Error> {
        let cluster = &self.snapshot.pair.cluster;
        let is_openshifts = cluster.object.as_ref().is_some_and(|object| !api::is_ours(&object.metadata));
        if is_openshifts && status_patches::control_plane(cluster) == ControlPlane::NotInitialized {
            diagnostics.warn(for_workers::not_initialized(cluster).to_string());
        }
        let requests = Query::labelled(CREDENTIALS_REQUEST, installed::SELECTOR);
        for Installed { query: request, .. } in installed::matching(Reader::Live(self.kube), requests).await?
        {
            diagnostics.warn(format!(
                "{request} stays, since deleting it would delete the provider's credentials. CHANGELOG.md says how to \
                 remove it safely."
            ));
        }
        Ok(())
    }
}

async fn is_installed(kube: &Kube) -> Result<bool, Error> {
    Ok(!kube.list(&ours(DEPLOYMENT)).await?.is_empty())
}

fn ours(kind: Kind) -> Query {
    Query::named(kind, NAME).within(api::NAMESPACE)
}
