//! Changing a Cluster that exists.

use serde_json::Value;

use super::{
    Class, ClusterRequest, ProposedCluster, complete_the_image, listed_variables, machines::Group,
    review::review, variables_of,
};
use crate::{
    class::{
        Installed,
        values::{self, Values},
    },
    commands::tenant::{preflight::Severity, update::replaceable},
    diagnostics::Diagnostics,
    error::Error,
    json::at,
    names,
    platform::classes::{IMAGE_VARIABLES, metal3},
};

impl ClusterRequest {
    pub fn update(
        &self,
        existing: &Value,
        class: &Class,
        installed: &Installed,
        diagnostics: &mut Diagnostics,
    ) -> Result<ProposedCluster, Error> {
        let labels = existing.pointer("/metadata/labels").unwrap_or(&Value::Null);
        let unknown = self.removed_labels.iter().filter(|key| labels.get(key).is_none());
        Error::unless_none(unknown.map(|key| format!("The Cluster has no label {key}.")))?;
        let values = self.updated_values(existing, class, diagnostics)?;
        let workers = existing.pointer("/spec/topology/workers").unwrap_or(&Value::Null);
        let mut cluster = replaceable(existing);
        self.lay_over(&mut cluster, class, values, Some(workers), installed)?;
        self.overrides.apply(&mut cluster, class, diagnostics)?;

        let (before, after) = (review(class, existing, installed), review(class, &cluster, installed));
        // What was wrong before must not stand in the way of scaling or of a repair.
        let (old, new): (Vec<_>, Vec<_>) =
            after.faults.into_iter().partition(|fault| before.faults.contains(fault));
        Error::unless_none(new)?;
        let mut findings = after.findings;
        let warnings = old.into_iter().chain(self.version_jump(existing));
        findings.extend(warnings.map(|warning| Severity::Warning.of(warning)));
        Ok(ProposedCluster { cluster, companions: Vec::new(), findings, values: after.values })
    }

    fn updated_values(
        &self,
        existing: &Value,
        class: &Class,
        diagnostics: &mut Diagnostics,
    ) -> Result<Values, Error> {
        let mut values = variables_of(existing);
        if self.changes_variables() && values.len() != listed_variables(existing).count() {
            return Err(Error::new(
                "The Cluster lists a variable twice, so change its variables with `oc edit`.",
            ));
        }
        for path in &self.unset {
            if !values::unset(&mut values, path) {
                return Err(Error::new(format!("The Cluster does not set {path}.")));
            }
        }
        if class.is_our_metal3() {
            metal3::begin_a_new_image(&mut values, &self.settings)?;
        }
        let mut values = class.variables.apply(values, &self.settings, diagnostics)?;
        if self.names("image.url") || self.names("image") {
            complete_the_image(class, &mut values);
        }
        Ok(values)
    }

    /// A sentence for each image that would stay through a new version. An image holds the kubelet, so its
    /// machines would be replaced and still run the old version.
    pub(super) fn stale_images(&self, class: &Class, before: &[Group], after: &[Group]) -> Vec<String> {
        let mut faults = Vec::new();
        for group in after.iter().filter(|_| class.is_ours() && !self.image_fits) {
            let Some(old) = group.among(before).filter(|old| old.version != group.version) else { continue };
            for variable in IMAGE_VARIABLES {
                let image = at(&group.values, variable);
                if !image.is_null() && image == at(&old.values, variable) {
                    faults.push(format!(
                        "{variable} would keep {group} on the image that it has for {}. Set an image for {} too, or \
                         add --image-fits if this one suits that version.",
                        old.version, group.version
                    ));
                }
            }
        }
        faults
    }

    fn version_jump(&self, existing: &Value) -> Option<String> {
        let (old, new) = (existing.pointer("/spec/topology/version")?.as_str()?, self.version.as_deref()?);
        let step = i64::from(names::minor_version(new)?) - i64::from(names::minor_version(old)?);
        (!(0..=1).contains(&step)).then(|| {
            format!("From {old} to {new} is not one minor version up, so Cluster API may refuse the change.")
        })
    }
}
