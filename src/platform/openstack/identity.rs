//! Credentials in place of the usual Secret: an administrator's own, or those that an OpenStackCluster names.

use std::{
    env,
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::{
    CREDENTIALS, cloud_name,
    clouds::{OwnEntry, SECURE_YAML},
};
use crate::{
    api,
    platform::{CredentialSource, Identity, Inputs, SecretData},
    report::problem::{Problem, Reason},
    text::{file, message},
};

/// What a Secret can hold.
const FILE_LIMIT: usize = 1 << 20;
const USUAL_FOLDERS: [&str; 3] = [".", "~/.config/openstack", "/etc/openstack"];

/// The credentials that a spec names.
pub struct IdentityRef {
    /// `None` for an OpenStackClusterIdentity.
    pub secret: Option<String>,
    pub cloud_name: Option<String>,
    pub region: Option<String>,
}

impl IdentityRef {
    /// `None` if they are the cluster's usual ones.
    pub fn of(spec: &Value, inputs: &Inputs) -> Option<Self> {
        let text =
            |pointer| spec.pointer(pointer)?.as_str().filter(|text| !text.is_empty()).map(String::from);
        let is_secret = text("/identityRef/type").is_none_or(|kind| kind == "Secret");
        let named = Self {
            secret: text("/identityRef/name").or_else(|| Some(CREDENTIALS.name.into())).filter(|_| is_secret),
            cloud_name: text("/identityRef/cloudName").or_else(|| text("/cloudName")),
            region: text("/identityRef/region"),
        };
        let status = inputs.infrastructure.platform_status.openstack.as_ref();
        let usual_cloud = cloud_name(status.map_or("", |status| &status.cloud_name));
        let is_usual = named.secret.as_deref() == Some(CREDENTIALS.name)
            && named.cloud_name.as_ref().is_none_or(|name| name == usual_cloud)
            && named.region.is_none();
        (!is_usual).then_some(named)
    }

    /// The manager may read only the usual Secret.
    pub fn in_the_usual_secret(self, inputs: &Inputs) -> Result<Identity, Problem> {
        if self.secret.as_deref() != Some(CREDENTIALS.name) {
            let named =
                self.secret.map_or("an OpenStackClusterIdentity".into(), |name| format!("the Secret {name}"));
            return Err(Reason::IdentityUnreadable.because(format!(
                "The OpenStackCluster uses {named}, which cannot be read from here. To check it, pass those \
                 credentials: `infracluster-controller status --clouds-yaml FILE`."
            )));
        }
        let data = inputs.secrets.get(&CREDENTIALS).cloned();
        Ok(Identity { origin: CREDENTIALS.into(), data, cloud_name: self.cloud_name, region: self.region })
    }
}

pub fn named_by(spec: &Value, inputs: &Inputs) -> Option<(String, Identity)> {
    let IdentityRef { secret, cloud_name, region } = IdentityRef::of(spec, inputs)?;
    let secret = secret?;
    let origin = CredentialSource::secret(api::NAMESPACE, &secret);
    Some((secret, Identity { origin, data: None, cloud_name, region }))
}

pub fn own(file: Option<&Path>, entry: Option<&str>) -> Result<Identity, Problem> {
    let path = file.map(PathBuf::from).map_or_else(find_clouds_yaml, Ok)?;
    let secure = find_secure_yaml(&path, file.is_none());
    let mut origin = path.display().to_string();
    let file = file::read(&path, FILE_LIMIT).map_err(|error| {
        Reason::CredentialsMissing
            .because(format!("{origin} cannot be read: {error}. Correct --clouds-yaml."))
    })?;
    let named = entry.map(String::from).or_else(|| env::var("OS_CLOUD").ok()).filter(|name| !name.is_empty());
    let OwnEntry { name, cacert } = OwnEntry::find(&file, &origin, named.as_deref())?;

    let mut data = SecretData::from([("clouds.yaml".into(), file)]);
    if let Some(cacert) = cacert {
        let pem = file::read(&expand_home(&cacert), FILE_LIMIT).map_err(|error| {
            Reason::CABundleInvalid.because(format!(
                "The file that cacert names cannot be read: {error}. Correct cacert in {origin}."
            ))
        })?;
        data.insert("cacert".into(), pem);
    }
    if let Some(path) = secure {
        let shown = path.display().to_string();
        let secure = file::read(&path, FILE_LIMIT).map_err(|error| {
            Reason::CredentialsMissing
                .because(format!("{shown} cannot be read: {error}. Correct or remove it."))
        })?;
        if OwnEntry::is_in(&secure, &shown, &name)? {
            origin = format!("{origin} with {shown}");
            data.insert(SECURE_YAML.into(), secure);
        }
    }
    Ok(Identity { cloud_name: Some(name), ..Identity::new(CredentialSource::File(origin), Some(data)) })
}

/// Looks where the `openstack` command does.
fn find_clouds_yaml() -> Result<PathBuf, Problem> {
    let named = env::var_os("OS_CLIENT_CONFIG_FILE").filter(|path| !path.is_empty()).map(PathBuf::from);
    let usual = USUAL_FOLDERS.map(|folder| format!("{folder}/clouds.yaml"));
    named.or_else(|| usual.iter().map(|path| expand_home(path)).find(|path| path.exists())).ok_or_else(|| {
        Reason::CredentialsMissing
            .because(format!("None of {} exists. Pass --clouds-yaml FILE.", message::list(&usual)))
    })
}

/// A file that was named by hand may be another cloud's, so it gets no password from the usual folders.
fn find_secure_yaml(clouds_yaml: &Path, was_searched_for: bool) -> Option<PathBuf> {
    let named = env::var_os("OS_CLIENT_SECURE_FILE").filter(|path| !path.is_empty()).map(PathBuf::from);
    let mut candidates = vec![clouds_yaml.with_file_name(SECURE_YAML)];
    if was_searched_for {
        candidates.splice(..0, USUAL_FOLDERS.map(|folder| expand_home(folder).join(SECURE_YAML)));
    }
    named.into_iter().chain(candidates).find(|path| path.exists())
}

fn expand_home(path: &str) -> PathBuf {
    match (path.strip_prefix("~/"), env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}
