//! `install` and `uninstall`, from the binary alone.

mod installed;
mod kinds;
mod shipped;
pub mod uninstall;

use std::time::Duration;

use k8s_openapi::api::{apps::v1::Deployment, core::v1::ServiceAccount};
use serde_json::Value;

use crate::{
    NAME,
    api::{self, Kind, core::DEPLOYMENT},
    cluster::{
        desired,
        snapshot::Snapshot,
        status_patches::{self, ControlPlane},
    },
    commands::Failure,
    diagnostics::Diagnostics,
    error::Error,
    k8s::{Kube, Query, Reader},
    release::Release,
};
use installed::Installed;
pub use shipped::Component;
use shipped::{Selection, Shipped};

const INTERNAL_REGISTRY: &str = "image-registry.openshift-image-registry.svc";
const PULL_SECRET_SECONDS: usize = 60;
const CREDENTIALS_REQUEST: Kind =
    Kind::new("cloudcredential.openshift.io", "v1", "CredentialsRequest", "credentialsrequests");

pub struct Installer<'a> {
    kube: &'a Kube,
    snapshot: Snapshot,
    release: Release,
    image: &'a str,
}

impl<'a> Installer<'a> {
    pub async fn new(kube: &'a Kube, image: &'a str) -> Result<Self, Failure> {
        let snapshot = Snapshot::take_for_the_installer(Reader::Live(kube)).await?;
        let release = snapshot.release_version.as_deref().and_then(Release::of).ok_or("ClusterVersion version does not tell the release, which decides what is installed. Use kustomize.")?;
        snapshot.can_have_a_provider()?;
        Ok(Self { kube, snapshot, release, image })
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
        let has_a_standby = standby.unwrap_or(running.and_then(|running| running.spec?.replicas) > Some(1));
        let objects = self.shipped(has_a_standby.then_some(Component::Standby).as_slice())?;

        let mut changed = Vec::new();
        for shipped in &objects {
            let before: Option<Value> = reader.get(&shipped.query).await?;
            let tried = self.kube.dry_run().apply(&shipped.query, &shipped.object).await;
            let after = tried.map_err(|error| Error::new(format!("{error} Nothing was changed.")))?;
            changed.push(match before {
                None => "created",
                Some(before) if content(before.clone()) == content(after.parse().unwrap_or_default()) => {
                    "unchanged"
                }
                Some(_) => "changed",
            });
        }
        for (Shipped { query, object }, outcome) in objects.iter().zip(changed) {
            if query.kind == DEPLOYMENT {
                self.wait_for_the_pull_secret(diagnostics).await?;
            }
            self.kube.apply(query, object).await?;
            tell(&format!("{query} {outcome}"));
        }
        // The Job of a GitOps tool is still shipped, and is that tool's to keep current.
        let still_shipped = self.shipped(&[Component::StatusJob])?;
        for old in
            installed.iter().filter(|old| still_shipped.iter().all(|shipped| shipped.query != old.query))
        {
            self.kube.delete(&old.query, &old.uid).await?;
            tell(&format!("{} deleted, since this release does not ship it", old.query));
        }
        self.warn(diagnostics).await
    }

    fn shipped(&self, components: &[Component]) -> Result<Vec<Shipped>, Error> {
        let Self { release, image, .. } = *self;
        Selection { platform: self.snapshot.platform.name, release, components, image }.objects()
    }

    /// A pod that starts before its ServiceAccount has one stays in ImagePullBackOff until it is deleted.
    async fn wait_for_the_pull_secret(&self, diagnostics: &mut Diagnostics) -> Result<(), Error> {
        if self.kube.is_dry_run() || !self.image.starts_with(INTERNAL_REGISTRY) {
            return Ok(());
        }
        let query = ours(kinds::SERVICE_ACCOUNT);
        for _ in 0..PULL_SECRET_SECONDS {
            let account: Option<ServiceAccount> = Reader::Live(self.kube).get(&query).await?;
            if account
                .and_then(|account| account.image_pull_secrets)
                .is_some_and(|secrets| !secrets.is_empty())
            {
                return Ok(());
            }
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        diagnostics
            .warn(format!("{query} has got no pull secret. Check that the cluster's own registry is on."));
        Ok(())
    }

    async fn warn(&self, diagnostics: &mut Diagnostics) -> Result<(), Error> {
        let cluster = &self.snapshot.pair.cluster;
        let is_openshifts = cluster.object.as_ref().is_some_and(|object| !desired::is_ours(&object.metadata));
        if is_openshifts && status_patches::control_plane(cluster) == ControlPlane::NotInitialized {
            diagnostics.warn(status_patches::not_initialized(cluster));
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

fn ours(kind: Kind) -> Query {
    Query::named(kind, NAME).within(api::NAMESPACE)
}

/// Without what changes although the object does not.
fn content(mut object: Value) -> Value {
    let metadata = serde_json::json!({"managedFields": null, "resourceVersion": null, "generation": null});
    json_patch::merge(
        &mut object,
        &serde_json::json!({"apiVersion": null, "kind": null, "status": null, "metadata": metadata}),
    );
    object
}
