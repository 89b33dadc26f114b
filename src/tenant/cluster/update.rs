//! Changing a Cluster that exists.

use super::{
    Class, ClusterRequest, Origin, ProposedCluster, as_list, complete_the_image, machines::Group,
    review::review, variables_of,
};
use crate::{
    object::json::at,
    report::{diagnostics::Diagnostics, error::Error},
    tenant::{
        api::cluster::Cluster,
        designs::{IMAGE_VARIABLES, metal3},
        names,
        parts::{
            Installed,
            values::{self, Values},
        },
        preflight::Severity,
    },
};

impl ClusterRequest {
    pub fn update(
        &self,
        existing: &Cluster,
        class: &Class,
        installed: &Installed,
        diagnostics: &mut Diagnostics,
    ) -> Result<ProposedCluster, Error> {
        let labels = existing.metadata.labels.clone().unwrap_or_default();
        let unknown = self.removed_labels.iter().filter(|key| !labels.contains_key(*key));
        Error::unless_none(unknown.map(|key| format!("The Cluster has no label {key}.")))?;
        let values = self.updated_values(existing, class, diagnostics)?;
        let mut cluster = existing.clone();
        if self.changes_variables() {
            cluster.spec.topology.variables = as_list(values, &existing.spec.topology.variables);
        }
        self.lay_over(&mut cluster, class, Origin::Stored, installed)?;
        self.overrides.apply(&mut cluster, class, diagnostics)?;

        let (before, after) = (review(class, existing, installed), review(class, &cluster, installed));
        // What was wrong before must not stand in the way of scaling or of a repair.
        let (old, new): (Vec<_>, Vec<_>) =
            after.faults.into_iter().partition(|fault| before.faults.contains(fault));
        Error::unless_none(new.iter().map(ToString::to_string))?;
        let mut findings = after.findings;
        let warnings = old.iter().map(ToString::to_string).chain(self.version_jump(existing));
        findings.extend(warnings.map(|warning| Severity::Warning.of(warning)));
        Ok(ProposedCluster { cluster, companions: Vec::new(), findings, values: after.values })
    }

    fn updated_values(
        &self,
        existing: &Cluster,
        class: &Class,
        diagnostics: &mut Diagnostics,
    ) -> Result<Values, Error> {
        let mut values = variables_of(existing);
        if self.changes_variables() && values.len() != existing.spec.topology.variables.len() {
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

    fn version_jump(&self, existing: &Cluster) -> Option<String> {
        let (old, new) = (existing.spec.topology.version.as_deref()?, self.version.as_deref()?);
        let step = i64::from(names::minor_version(new)?) - i64::from(names::minor_version(old)?);
        (!(0..=1).contains(&step)).then(|| {
            format!("From {old} to {new} is not one minor version up, so Cluster API may refuse the change.")
        })
    }
}
