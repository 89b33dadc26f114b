//! Credentials in place of the usual Secret: an administrator's own, or those that an OpenStackCluster names.

use std::{
    env,
    path::{Path, PathBuf},
};

use serde_json::Value;

use super::{clouds::OwnEntry, verify::IdentityRef};
use crate::{
    file, message,
    platform::{Identity, Inputs, SecretData},
    problem::{Problem, Reason},
};

/// What a Secret can hold.
const FILE_LIMIT: usize = 1 << 20;

pub fn named_by(spec: &Value, inputs: &Inputs) -> Option<(String, Identity)> {
    let IdentityRef { secret, cloud_name, region } = IdentityRef::of(spec, inputs)?;
    Some((secret?, Identity { cloud_name, region, ..Identity::default() }))
}

pub fn own(file: Option<&Path>, entry: Option<&str>) -> Result<Identity, Problem> {
    let path = file.map(PathBuf::from).map_or_else(find_clouds_yaml, Ok)?;
    let origin = path.display().to_string();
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
    Ok(Identity { origin, is_file: true, data: Some(data), cloud_name: Some(name), region: None })
}

/// Looks where the `openstack` command does.
fn find_clouds_yaml() -> Result<PathBuf, Problem> {
    let named = env::var_os("OS_CLIENT_CONFIG_FILE").filter(|path| !path.is_empty()).map(PathBuf::from);
    let usual = ["./clouds.yaml", "~/.config/openstack/clouds.yaml", "/etc/openstack/clouds.yaml"];
    named.or_else(|| usual.into_iter().map(expand_home).find(|path| path.exists())).ok_or_else(|| {
        Reason::CredentialsMissing
            .because(format!("None of {} exists. Pass --clouds-yaml FILE.", message::list(usual)))
    })
}

fn expand_home(path: &str) -> PathBuf {
    match (path.strip_prefix("~/"), env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}
