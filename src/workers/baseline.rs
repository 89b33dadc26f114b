//! Reads what [`outdated::compare`] must know beside the set and its workers.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::{
    api::Api,
    outdated::{self, Baseline, BootImages, Comparison, Doubt, Effect, Template},
    set::Set,
    shape::{Compact, selects},
    worker::Worker,
};
use crate::{
    api::{
        self, Unused,
        config::{INFRASTRUCTURE, Infrastructure},
        machine,
        machine_config::{CONFIGURATION, Configuration, MachineManager},
        workers::{Listed, instant},
    },
    k8s::{Error, Kube, Query, Reader, crd},
    object::json::{at, text_at},
    platform::{
        self, Platform,
        machines::{Defaulting, OF_ANOTHER_PLATFORM, Rules},
    },
};

const CLUSTER_LABEL: &str = "machine.openshift.io/cluster-api-cluster";
const SYSTEM_LABEL: &str = "machine.openshift.io/os-id";
/// With the one stream whose images the machine-config operator is known to manage.
const STREAM_LABEL: (&str, &str) = ("machineconfiguration.openshift.io/osstream", "rhel-9");

/// The same for every set.
#[derive(Default)]
pub struct Surroundings {
    /// `None` on a platform that has only the Machine API.
    pub platform: Option<&'static Platform>,
    /// `None` if they were not read.
    pub(super) boot_image_managers: Option<Vec<MachineManager>>,
    pub templates: HashMap<String, Template>,
}

/// A set's one dry run, for as long as its template stays the same.
#[derive(Default)]
pub struct DryRun(Option<(Compact, Value)>);

pub async fn read_the_platform(reader: Reader<'_>) -> Result<Option<&'static Platform>, Error> {
    let found: Option<Infrastructure> = reader.get(&Query::named(INFRASTRUCTURE, "cluster")).await?;
    let name = found.unwrap_or_default().status.platform_status.r#type;
    Ok(platform::ALL.iter().copied().find(|platform| platform.name == name))
}

/// For whoever may not read Infrastructure.
pub fn platform_of(set: &Set) -> Option<&'static Platform> {
    let spec = set.shape.provider_spec.value();
    platform::ALL.iter().copied().find(|platform| platform.machines.spec_kind == text_at(&spec, "kind"))
}

impl Surroundings {
    pub fn on(platform: Option<&'static Platform>) -> Self {
        Self { platform, ..Self::default() }
    }

    pub fn rules(&self) -> &'static Rules {
        self.platform.map_or(&OF_ANOTHER_PLATFORM, |platform| platform.machines)
    }

    pub async fn read_boot_image_managers(&mut self, reader: Reader<'_>) -> Result<(), Error> {
        let query = Query::named(CONFIGURATION, "cluster");
        if self.rules().boot_image.is_empty() || reader.lacks(&query) {
            return Ok(());
        }
        let Configuration { spec, status, .. } = reader.get(&query).await?.unwrap_or_default();
        let in_force = status.managed_boot_images_status.machine_managers;
        self.boot_image_managers =
            Some(if in_force.is_empty() { spec.managed_boot_images.machine_managers } else { in_force });
        Ok(())
    }

    pub async fn read_templates(&mut self, reader: Reader<'_>) -> Result<(), Error> {
        let Some([_, kind]) = &self.rules().kinds else { return Ok(()) };
        for template in crd::list_in(reader, kind, api::NAMESPACE).await? {
            self.add_template(template);
        }
        Ok(())
    }

    pub fn add_template(&mut self, Listed { metadata, spec, .. }: Listed<Value, Unused>) {
        let created = instant(metadata.creation_timestamp.as_ref());
        self.templates.insert(metadata.name, Template { spec: at(&spec, "template.spec").clone(), created });
    }

    /// What the set's next server would be made from.
    pub fn spec_of(&self, set: &Set) -> Value {
        match set.api {
            Api::Machine => set.shape.provider_spec.value(),
            Api::Cluster => {
                self.templates.get(&set.template).map(|template| template.spec.clone()).unwrap_or_default()
            }
        }
    }

    /// In the order of `workers`. It makes a dry run only where a worker differs without one.
    pub async fn compare(
        &self,
        reader: Reader<'_>,
        set: &Set,
        workers: &[&Worker],
        dry_run: &mut DryRun,
    ) -> Vec<Comparison> {
        let with = |defaulted| {
            let (rules, boot_images) = (self.rules(), self.boot_images(set));
            let baseline = Baseline { set, rules, boot_images, defaulted, templates: &self.templates };
            outdated::compare(&baseline, workers)
        };
        let plain = with(Err(Doubt::NoDryRun));
        let may_depend_on_defaults = |comparison: &Comparison| {
            comparison.doubt == Some(Doubt::NoDryRun)
                || comparison.differences.iter().any(|difference| difference.effect == Effect::NewServer)
        };
        let has_defaults = set.api == Api::Machine && self.rules().defaults != Defaulting::None;
        match reader {
            Reader::Live(kube) if has_defaults && plain.iter().any(may_depend_on_defaults) => {
                with(dry_run.of(kube, set).await)
            }
            _ => plain,
        }
    }

    pub(super) fn boot_images(&self, set: &Set) -> BootImages {
        let is_openshifts = match set.api {
            Api::Machine => set.owner.is_none(),
            // A migrated set's workers were made while the Machine API drove it.
            Api::Cluster => set.is_synchronized,
        };
        if !is_openshifts || set.machine_labels.get(SYSTEM_LABEL).is_some_and(|system| system == "Windows") {
            return BootImages::NotManaged;
        }
        let Some(managers) = &self.boot_image_managers else { return BootImages::Unknown };
        let selects_it = |MachineManager { resource, selection }: &MachineManager| {
            resource == machine::MACHINE_SET.plural
                && match selection.mode.as_str() {
                    "All" => true,
                    "Partial" => selects(&selection.partial.machine_resource_selector, &set.labels),
                    _ => false,
                }
        };
        if !managers.iter().any(selects_it) {
            BootImages::NotManaged
        } else if set.labels.get(STREAM_LABEL.0).is_some_and(|stream| stream != STREAM_LABEL.1) {
            BootImages::Unknown
        } else {
            BootImages::Managed
        }
    }
}

impl DryRun {
    async fn of(&mut self, kube: &Kube, set: &Set) -> Result<&Value, Doubt> {
        let written = &set.shape.provider_spec;
        let known = match self.0.take().filter(|(earlier, _)| earlier == written) {
            Some(known) => known,
            None => (written.clone(), defaulted(kube, set).await?),
        };
        Ok(&self.0.insert(known).1)
    }
}

async fn defaulted(kube: &Kube, set: &Set) -> Result<Value, Doubt> {
    let query = Query::all(machine::MACHINE).within(machine::NAMESPACE);
    // While the webhook is down, a request passes unchanged. It shows itself by putting this label back.
    let mut labels = set.machine_labels.clone();
    labels.remove(CLUSTER_LABEL);
    let trial = json!({
        "apiVersion": machine::MACHINE.api_version(),
        "kind": machine::MACHINE.name,
        "metadata": {"generateName": format!("{}-", set.name), "labels": labels},
        "spec": {"providerSpec": {"value": set.shape.provider_spec.value()}},
    });
    let stored = kube.dry_run().create(&query, &trial).await.map_err(Doubt::DryRunFailed)?;
    let stored: api::workers::Machine =
        stored.parse().map_err(|cause| Doubt::DryRunFailed(Error::reading(&query, cause)))?;
    if !stored.metadata.labels.contains_key(CLUSTER_LABEL) {
        return Err(Doubt::NoWebhook);
    }
    Ok(stored.spec.provider_spec.value)
}
