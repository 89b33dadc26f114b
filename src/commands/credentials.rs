//! Credentials for a command: the administrator's own, those that a cluster has before TechPreview, or those
//! that its InfraCluster names.

use std::path::PathBuf;

use crate::{
    api::{self, core},
    cluster::{gate::GateState, snapshot::Snapshot},
    k8s::{Query, Reader},
    platform::{self, Identity, Platform, SecretData, SecretName},
    report::{
        diagnostics::Diagnostics,
        problem::{Problem, Reason},
    },
    text::message,
};

/// The administrator's own, if either field is set.
#[derive(Default)]
pub struct OwnCredentials {
    pub file: Option<PathBuf>,
    pub entry: Option<String>,
}

/// Leaves `snapshot` as it is where the platform's usual Secret is the one to use.
pub async fn choose(
    own: &OwnCredentials,
    reader: Reader<'_>,
    snapshot: &mut Snapshot,
    diagnostics: &mut Diagnostics,
) -> Result<(), Problem> {
    if own.file.is_some() || own.entry.is_some() {
        let identities = snapshot.platform.identities.as_ref().ok_or_else(|| {
            Reason::InvalidChoice.because(format!(
                "--clouds-yaml and --os-cloud are for {}, and this cluster is on {}.",
                platform::names_of_those(|platform| platform.identities.is_some()),
                snapshot.platform.name
            ))
        })?;
        let identity = (identities.own)(own.file.as_deref(), own.entry.as_deref())?;
        diagnostics
            .evidence(format!("using {}, so the cluster's own credentials are not tested", identity.origin));
        snapshot.use_identity(identity);
    } else if let Some(usual) = awaited_secret(snapshot) {
        let (name, data) = stand_in(reader, usual, snapshot.platform).await?;
        diagnostics.evidence(format!("using {name} in place of {usual}, which TechPreview brings"));
        snapshot.use_identity(Identity::new(name.into(), Some(data)));
    }
    Ok(())
}

/// Takes the credentials that the existing InfraCluster names, since those are what its provider uses.
pub async fn use_the_objects_identity(reader: Reader<'_>, snapshot: &mut Snapshot) -> Result<(), Problem> {
    let inputs = snapshot.inputs()?;
    let identities = snapshot.platform.identities.as_ref().filter(|_| inputs.identity.is_none());
    let named =
        identities.and_then(|identities| (identities.named_by)(snapshot.pair.existing_spec(), inputs));
    let Some((secret, identity)) = named else { return Ok(()) };
    let query = Query::named(core::SECRET, &secret).within(api::NAMESPACE);
    let data = reader.secret(&query).await?;
    snapshot.use_identity(Identity { data, ..identity });
    Ok(())
}

/// The platform's usual Secret, if it is absent only because the gate is not on yet.
fn awaited_secret(snapshot: &Snapshot) -> Option<SecretName> {
    let usual = *snapshot.platform.needs.secrets.first()?;
    let is_absent = !snapshot.inputs().ok()?.secrets.contains_key(&usual);
    (is_absent && snapshot.gate.state != GateState::On).then_some(usual)
}

/// The first that can be read. A user may have the rights for one and not for another.
async fn stand_in(
    reader: Reader<'_>,
    usual: SecretName,
    platform: &Platform,
) -> Result<(SecretName, SecretData), Problem> {
    let candidates = platform.stand_ins;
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
    let advice = if platform.identities.is_some() { " Pass your own with --clouds-yaml FILE." } else { "" };
    Err(Reason::CredentialsMissing.because(format!(
        "{usual} comes with TechPreview, and none of these exists to stand in for it: {}.{advice}",
        message::list(candidates)
    )))
}
