//! Credentials for a command: the administrator's own, or those that a cluster has before TechPreview.

use std::{env, path::PathBuf};

use clap::Args;

use crate::{
    api::core,
    cluster::{gate::GateState, survey::Survey},
    k8s::{Query, Reader},
    notes::Notes,
    platform::{Identity, SecretData, SecretName, openstack},
    problem::{Problem, Reason},
    text,
};

/// What a Secret can hold.
const FILE_LIMIT: usize = 1 << 20;

#[derive(Args)]
pub struct CredentialFlags {
    /// Log in with this file, and not with the cluster's Secret (OpenStack)
    #[arg(long, value_name = "FILE")]
    clouds_yaml: Option<PathBuf>,
    /// The entry of your own clouds.yaml [default: $OS_CLOUD, the only one, or openstack]
    #[arg(long, value_name = "NAME")]
    os_cloud: Option<String>,
}

impl CredentialFlags {
    /// Leaves `survey` as it is where the platform's usual Secret is the one to use.
    pub async fn apply(
        &self,
        reader: Reader<'_>,
        survey: &mut Survey,
        notes: &mut Notes,
    ) -> Result<(), Problem> {
        if self.clouds_yaml.is_some() || self.os_cloud.is_some() {
            let platform = survey.platform.name;
            if platform != openstack::PLATFORM.name {
                return Err(Reason::InvalidChoice.because(format!(
                    "--clouds-yaml and --os-cloud are for OpenStack, and this cluster is on {platform}."
                )));
            }
            let identity = self.own()?;
            notes.evidence(format!(
                "using {}, so the cluster's own credentials are not tested",
                identity.origin
            ));
            survey.use_identity(identity);
        } else if let Some(usual) = awaited_secret(survey) {
            let (name, data) = stand_in(reader, usual, survey.platform.stand_ins).await?;
            notes.evidence(format!("using {name} in place of {usual}, which TechPreview brings"));
            survey.use_identity(Identity {
                origin: name.to_string(),
                data: Some(data),
                ..Identity::default()
            });
        }
        Ok(())
    }

    fn own(&self) -> Result<Identity, Problem> {
        let path = self.clouds_yaml.clone().map_or_else(find_clouds_yaml, Ok)?;
        let origin = path.display().to_string();
        let file = text::read_file(&path, FILE_LIMIT).map_err(|error| {
            Reason::CredentialsMissing
                .because(format!("{origin} cannot be read: {error}. Correct --clouds-yaml."))
        })?;
        let named =
            self.os_cloud.clone().or_else(|| env::var("OS_CLOUD").ok()).filter(|name| !name.is_empty());
        let openstack::OwnEntry { name, cacert } =
            openstack::OwnEntry::find(&file, &origin, named.as_deref())?;

        let mut data = SecretData::from([("clouds.yaml".into(), file)]);
        if let Some(cacert) = cacert {
            let pem = text::read_file(&expand_home(&cacert), FILE_LIMIT).map_err(|error| {
                Reason::CABundleInvalid
                    .because(format!("{cacert} cannot be read: {error}. Correct cacert in {origin}."))
            })?;
            data.insert("cacert".into(), pem);
        }
        Ok(Identity { origin, is_file: true, data: Some(data), cloud_name: Some(name), region: None })
    }
}

/// The platform's usual Secret, if it is absent only because the gate is not on yet.
fn awaited_secret(survey: &Survey) -> Option<SecretName> {
    let usual = *survey.platform.needs.secrets.first()?;
    let is_absent = !survey.inputs().ok()?.secrets.contains_key(&usual);
    (is_absent && survey.gate.state != GateState::On).then_some(usual)
}

/// The first that can be read. A user may have the rights for one and not for another.
async fn stand_in(
    reader: Reader<'_>,
    usual: SecretName,
    candidates: &[SecretName],
) -> Result<(SecretName, SecretData), Problem> {
    let mut first_error = None;
    for &name in candidates {
        match reader.secret(&Query::named(core::SECRET, name.name).within(name.namespace)).await {
            Ok(Some(data)) => return Ok((name, data)),
            Ok(None) => {}
            Err(error) => first_error = first_error.or(Some(error)),
        }
    }
    if let Some(error) = first_error {
        return Err(error.into());
    }
    let advice = if usual == openstack::CREDENTIALS { " Pass your own with --clouds-yaml FILE." } else { "" };
    Err(Reason::CredentialsMissing.because(format!(
        "{usual} comes with TechPreview, and none of these exists to stand in for it: {}.{advice}",
        text::list(candidates)
    )))
}

/// Looks where the `openstack` command does.
fn find_clouds_yaml() -> Result<PathBuf, Problem> {
    let named = env::var_os("OS_CLIENT_CONFIG_FILE").filter(|path| !path.is_empty()).map(PathBuf::from);
    let usual = ["./clouds.yaml", "~/.config/openstack/clouds.yaml", "/etc/openstack/clouds.yaml"];
    named.or_else(|| usual.into_iter().map(expand_home).find(|path| path.exists())).ok_or_else(|| {
        Reason::CredentialsMissing
            .because(format!("None of {} exists. Pass --clouds-yaml FILE.", text::list(usual)))
    })
}

fn expand_home(path: &str) -> PathBuf {
    match (path.strip_prefix("~/"), env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}
