//! Changing a Cluster that exists.

use json_patch::merge;
use serde_json::{Value, json};

use super::{
    Class, ClusterRequest, ProposedCluster, complete_the_image, listed_variables, review::review,
    variables_of,
};
use crate::{
    class::{
        Installed,
        values::{self, Values},
    },
    commands::{create::LAST_APPLIED, tenant::preflight::Severity},
    diagnostics::Diagnostics,
    error::Error,
    names,
};

const ENDPOINT: &str = "controlPlaneEndpoint";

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

        let (before, after) = (review(class, existing, installed), review(class, &cluster, installed));
        if before.values.get(ENDPOINT).is_some_and(|old| Some(old) != after.values.get(ENDPOINT)) {
            return Err(Error::new(format!(
                "{ENDPOINT} cannot change, since the certificates and every Node name it. Make a new cluster."
            )));
        }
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
        self.check_a_new_image(class, &mut values)?;
        let mut values = class.variables.apply(values, &self.settings, diagnostics)?;
        if self.names("image.url") || self.names("image") {
            complete_the_image(class, &mut values);
        }
        Ok(values)
    }

    /// Another image under the old checksum would fail on each host, after that host was wiped.
    fn check_a_new_image(&self, class: &Class, values: &mut Values) -> Result<(), Error> {
        if !class.is_our_metal3() || !self.names("image.url") || self.names("image") {
            return Ok(());
        }
        let image = values.entry("image").or_insert_with(|| json!({}));
        if image.get("checksum").is_some() && !self.names("image.checksum") {
            return Err(Error::new(
                "The Cluster's image.checksum is the old image's. Add --set image.checksum=VALUE.",
            ));
        }
        Ok(())
    }

    fn version_jump(&self, existing: &Value) -> Option<String> {
        let (old, new) = (existing.pointer("/spec/topology/version")?.as_str()?, self.version.as_deref()?);
        let step = i64::from(names::minor_version(new)?) - i64::from(names::minor_version(old)?);
        (!(0..=1).contains(&step)).then(|| {
            format!("From {old} to {new} is not one minor version up, so Cluster API may refuse the change.")
        })
    }
}

/// The resourceVersion stays, so that the output cannot undo what someone else changes meanwhile.
fn replaceable(existing: &Value) -> Value {
    let mut cluster = existing.clone();
    merge(&mut cluster, &json!({"status": null, "metadata": {"managedFields": null}}));
    // `oc replace` would record every field there, and a later `oc apply` would remove those that it lacks.
    if let Some(Value::Object(annotations)) = cluster.pointer_mut("/metadata/annotations") {
        annotations.remove(LAST_APPLIED);
    }
    cluster
}
