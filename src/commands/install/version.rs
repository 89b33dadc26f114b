//! Which release may replace which.

use k8s_openapi::api::apps::v1::Deployment;
use semver::Version;

use super::image::{self, Image};
use crate::report::error::Error;

/// On the Deployment, since an image that is named by its digest shows no version.
pub const LABEL: &str = "app.kubernetes.io/version";

#[derive(Clone, Copy, PartialEq)]
pub enum Downgrade {
    Refuse,
    Allow,
}

/// An image that this command's objects suit.
pub struct Target {
    pub image: Image,
    pub version: Version,
    downgrade: Downgrade,
}

impl Target {
    pub fn new(image: Image, downgrade: Downgrade) -> Result<Self, Error> {
        let own = image::version(env!("CARGO_PKG_VERSION"))
            .ok_or_else(|| Error::new("This command was built without a version."))?;
        let version = image.version.clone().unwrap_or(own.clone());
        let advice = if version > own {
            "Use that release's command, which knows the rights that it needs. If the tag is a number of your own, \
             name the image by its digest."
        } else if version < own && downgrade == Downgrade::Refuse {
            "Give this release's image, or add --allow-downgrade."
        } else {
            return Ok(Self { image, version, downgrade });
        };
        Err(Error::new(format!(
            "The tag of {image} says release {version}, and this command is {own}. {advice}"
        )))
    }

    pub fn may_replace(&self, running: &Deployment) -> Result<(), Error> {
        // `oc set image` and kustomize change the image and leave the label, so either can be the newer.
        let labelled = running.metadata.labels.as_ref().and_then(|labels| image::version(labels.get(LABEL)?));
        let tagged = image_of(running).and_then(|image| image.parse::<Image>().ok()?.version);
        match labelled.max(tagged) {
            Some(installed) if installed > self.version && self.downgrade == Downgrade::Refuse => {
                Err(Error::new(format!(
                    "Release {installed} is installed, which is newer than {}. Nothing was changed. To go back, add \
                     --allow-downgrade.",
                    self.version
                )))
            }
            _ => Ok(()),
        }
    }
}

pub fn image_of(deployment: &Deployment) -> Option<&str> {
    let containers = &deployment.spec.as_ref()?.template.spec.as_ref()?.containers;
    containers.iter().find(|container| container.name == "manager")?.image.as_deref()
}
