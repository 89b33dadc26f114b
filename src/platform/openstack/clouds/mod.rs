//! One cloud of a clouds.yaml, read as people write it, with a warning wherever CAPO reads it otherwise.
//!
//! No message quotes a value but a valid `auth_url`: one slip of indentation joins the password to any other.

mod capo;
mod entry;
#[cfg(test)]
mod tests;

use secrecy::SecretString;
use serde_json::Value;

use super::{CREDENTIALS, origin::Origin};
use crate::{
    object::json::at,
    platform::{Diagnostics, Inputs},
    report::problem::{Problem, Reason},
    text::{file, message},
    yaml::{self, Lenient, Limits},
};
use capo::Ignored;
use entry::Entry;

/// The name that the installer and the credential operator give the cloud.
const DEFAULT_NAME: &str = "openstack";
/// Its values are laid over those of an administrator's own clouds.yaml. CAPO reads no such key of a Secret.
pub const SECURE_YAML: &str = "secure.yaml";
const SIZE_LIMIT: usize = 256 << 10;
const LIMITS: Limits = Limits { depth: 32, nodes: 20_000, bytes: 1 << 20 };

/// The entry of clouds.yaml that the cluster uses.
pub fn cloud_name(named_by_infrastructure: &str) -> &str {
    if named_by_infrastructure.is_empty() { DEFAULT_NAME } else { named_by_infrastructure }
}

#[derive(Debug)]
pub struct Cloud {
    pub origin: Origin,
    pub name: String,
    /// Differs from `name` for an administrator's own file, whose names mean nothing to CAPO.
    pub name_in_cluster: String,
    /// Ends in `/v3`.
    pub auth_url: String,
    pub login: Login,
    pub region: Option<String>,
    pub interface: &'static str,
    pub verify: bool,
    pub ignored: Ignored,
}

#[derive(Debug)]
pub enum Login {
    /// With no project, Keystone takes the user's default one.
    Password {
        user: Named,
        password: SecretString,
        project: Option<Named>,
    },
    ApplicationCredential {
        credential: Named,
        owner: Option<Named>,
        secret: SecretString,
    },
}

/// The ways in which Keystone identifies a thing.
#[derive(Debug)]
pub enum Named {
    Id(String),
    Name(String),
    InDomain(String, Box<Named>),
}

impl Login {
    pub fn method(&self) -> &'static str {
        match self {
            Self::Password { .. } => "password login",
            Self::ApplicationCredential { .. } => "application credential",
        }
    }
}

/// Which entry of which file to read.
struct Wanted<'a> {
    origin: Origin,
    /// The first that the file has counts.
    names: Vec<&'a str>,
    /// In place of the entry's own.
    region: Option<&'a str>,
    secure_yaml: Option<&'a [u8]>,
}

impl<'a> Wanted<'a> {
    fn usual(origin: Origin, preferred: &'a str) -> Self {
        let mut names = vec![cloud_name(preferred), DEFAULT_NAME];
        names.dedup();
        Self { origin, names, region: None, secure_yaml: None }
    }

    fn name_in(&self, clouds: &Value) -> Result<&'a str, Problem> {
        self.names.iter().copied().find(|name| clouds.get(name).is_some()).ok_or_else(|| {
            let advice = match &self.origin {
                Origin::File(_) => "Choose one with --os-cloud.".into(),
                origin => format!("Rename the right one in {}.", origin.editable()),
            };
            Reason::CloudNotFound.because(format!(
                "There is no cloud named {} in {}. It has: {}. {advice}",
                self.names.join(" or "),
                self.origin.file(),
                message::list(entries(clouds).into_iter().take(20)),
            ))
        })
    }
}

/// A key that holds no mapping is no cloud, and may be a stray piece of a password.
fn entries(clouds: &Value) -> Vec<&str> {
    let all = clouds.as_object().into_iter().flatten();
    all.filter(|(_, entry)| entry.is_object()).map(|(name, _)| name.as_str()).collect()
}

/// An empty value counts as none.
fn is_set(value: &Value) -> bool {
    !value.is_null() && value != ""
}

/// The names of the clouds in a file, or none if it cannot be read.
#[cfg(feature = "tenant")]
pub fn names_in(file: &[u8]) -> Vec<String> {
    let document = document(file, &Origin::File(String::new()));
    document.iter().flat_map(|document| entries(at(&document.value, "clouds"))).map(Into::into).collect()
}

fn document(file: &[u8], origin: &Origin) -> Result<Lenient, Problem> {
    if file.len() > SIZE_LIMIT {
        return Err(invalid(origin, &format!("it is larger than {} KiB", SIZE_LIMIT >> 10)));
    }
    let file = file::decode(file).ok_or_else(|| invalid(origin, "it is neither UTF-8 nor UTF-16"))?;
    Lenient::parse(&file, LIMITS).map_err(|fault| {
        let advice = ". Indent with spaces, and quote values that hold special characters";
        invalid(origin, &format!("{fault}{}", if fault.cause == yaml::Cause::Syntax { advice } else { "" }))
    })
}

fn invalid(origin: &Origin, cause: &str) -> Problem {
    Reason::CloudsYAMLInvalid
        .because(format!("The clouds.yaml cannot be read: {cause}. Correct {}.", origin.editable()))
}

/// What a command must know of an administrator's own file to make an identity of it.
pub struct OwnEntry {
    pub name: String,
    /// A path. In a Secret's clouds.yaml it would be one on the nodes, and is ignored.
    pub cacert: Option<String>,
}

impl OwnEntry {
    pub fn is_in(file: &[u8], path: &str, name: &str) -> Result<bool, Problem> {
        let document = document(file, &Origin::File(path.into()))?;
        Ok(entries(at(&document.value, "clouds")).contains(&name))
    }

    /// The entry `chosen`, else the only one, else the usual one.
    pub fn find(file: &[u8], path: &str, chosen: Option<&str>) -> Result<Self, Problem> {
        let origin = Origin::File(path.into());
        let document = document(file, &origin)?;
        let clouds = at(&document.value, "clouds");
        let only = if let [only] = *entries(clouds) { Some(only) } else { None };
        let names = vec![chosen.or(only).unwrap_or(DEFAULT_NAME)];
        let name = Wanted { origin, names, region: None, secure_yaml: None }.name_in(clouds)?;
        Ok(Self {
            name: name.into(),
            cacert: document.as_typed(&["clouds", name, "cacert"]).filter(|path| !path.is_empty()),
        })
    }
}

impl Cloud {
    pub fn from_inputs(inputs: &Inputs, diagnostics: &mut Diagnostics) -> Result<Self, Problem> {
        let origin = Origin::of(inputs);
        let data = inputs.credentials(CREDENTIALS)?.data;
        let file = data.get("clouds.yaml").ok_or_else(|| {
            Reason::CredentialsIncomplete.because(format!(
                "{origin} has no key clouds.yaml. It has: {}. Add {}.",
                message::list(data.keys()),
                origin.editable()
            ))
        })?;
        let status = inputs.infrastructure.platform_status.openstack.as_ref();
        let preferred = status.map_or("", |status| &status.cloud_name);
        let mut wanted = Wanted::usual(origin, preferred);
        if let Some(identity) = &inputs.identity {
            if let Some(name) = &identity.cloud_name {
                wanted.names = vec![name];
            }
            wanted.region = identity.region.as_deref().filter(|region| !region.is_empty());
            wanted.secure_yaml = data.get(SECURE_YAML).filter(|_| identity.is_file()).map(Vec::as_slice);
        }
        let mut cloud = Self::parse(file, &wanted, diagnostics)?;
        if let Origin::File(_) = cloud.origin {
            cloud.name_in_cluster =
                name_in_usual_secret(inputs, preferred).unwrap_or(cloud_name(preferred)).into();
        }
        Ok(cloud)
    }

    fn parse(file: &[u8], wanted: &Wanted<'_>, diagnostics: &mut Diagnostics) -> Result<Self, Problem> {
        let origin = &wanted.origin;
        let secure = wanted.secure_yaml.map(|file| document(file, origin)).transpose()?;
        let document = document(file, origin)?;
        if let Some(line) = document.repeat {
            diagnostics
                .warn(format!("clouds.yaml repeats a key, and the last value counts. See line {line}."));
        }
        let clouds = at(&document.value, "clouds");
        let name = wanted.name_in(clouds)?;
        let mut node = clouds.get(name).cloned().unwrap_or_default();
        if let Some(overlay) = secure.as_ref().and_then(|secure| at(&secure.value, "clouds").get(name)) {
            json_patch::merge(&mut node, overlay);
        }
        let node = &node;
        let ignored = Ignored::of(node);
        for sentence in [ignored.login.sentence(), ignored.route.sentence()] {
            if !sentence.is_empty() {
                diagnostics.warn(sentence);
            }
        }
        let mut entry =
            Entry { origin, name, document: &document, secure: secure.as_ref(), node, diagnostics };
        Ok(Self {
            origin: origin.clone(),
            name: name.into(),
            name_in_cluster: name.into(),
            auth_url: entry.auth_url()?,
            login: entry.login()?,
            region: match wanted.region {
                Some(region) => Some(region.into()),
                None => entry.region()?,
            },
            interface: entry.interface()?,
            verify: entry.verify()?,
            ignored,
        })
    }
}

fn name_in_usual_secret<'a>(inputs: &Inputs, preferred: &'a str) -> Option<&'a str> {
    let wanted = Wanted::usual(Origin::Copy(CREDENTIALS.to_string()), preferred);
    let file = inputs.secrets.get(&CREDENTIALS)?.get("clouds.yaml")?;
    wanted.name_in(at(&document(file, &wanted.origin).ok()?.value, "clouds")).ok()
}
