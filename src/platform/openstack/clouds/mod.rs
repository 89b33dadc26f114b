//! One cloud of a clouds.yaml, read as people write it, with a warning wherever CAPO reads it otherwise.
//!
//! No message quotes a value from the `auth` section.

#[cfg(test)]
mod tests;
mod yaml;

use secrecy::SecretString;

use super::{CREDENTIALS, origin::Origin};
use crate::{
    net,
    platform::{Inputs, Notes},
    problem::{Problem, Reason},
    text,
};
use yaml::Node;

/// The name that the installer and the credential operator give the cloud.
const DEFAULT_NAME: &str = "openstack";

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
}

#[derive(Debug)]
pub enum Login {
    Password { user: Named, password: SecretString, project: Named },
    ApplicationCredential { credential: Named, owner: Option<Named>, secret: SecretString },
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
}

impl<'a> Wanted<'a> {
    fn usual(origin: Origin, preferred: &'a str) -> Self {
        let mut names = vec![cloud_name(preferred), DEFAULT_NAME];
        names.dedup();
        Self { origin, names, region: None }
    }

    fn name_in(&self, clouds: &Node) -> Result<&'a str, Problem> {
        self.names.iter().copied().find(|name| clouds.keys().contains(name)).ok_or_else(|| {
            let advice = match &self.origin {
                Origin::File(_) => "Choose one with --os-cloud.".into(),
                origin => format!("Rename the right one in {}.", origin.editable()),
            };
            Reason::CloudNotFound.because(format!(
                "There is no cloud named {} in {}. It has: {}. {advice}",
                self.names.join(" or "),
                self.origin.file(),
                text::list(entries(clouds).into_iter().take(20)),
            ))
        })
    }
}

/// A key that holds no mapping is no cloud, and may be a stray piece of a password.
fn entries(clouds: &Node) -> Vec<&str> {
    clouds.keys().into_iter().filter(|name| matches!(clouds.get(name), Node::Map(_))).collect()
}

fn document(file: &[u8], origin: &Origin) -> Result<yaml::Document, Problem> {
    if file.len() > yaml::SIZE_LIMIT {
        return Err(invalid(origin, &format!("it is larger than {} KiB", yaml::SIZE_LIMIT >> 10)));
    }
    let file = text::decode(file).ok_or_else(|| invalid(origin, "it is neither UTF-8 nor UTF-16"))?;
    yaml::parse(&file).map_err(|error| invalid(origin, &error.to_string()))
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
    /// The entry `named`, else the only one, else the usual one.
    pub fn find(file: &[u8], path: &str, named: Option<&str>) -> Result<Self, Problem> {
        let origin = Origin::File(path.into());
        let document = document(file, &origin)?;
        let clouds = document.root.get("clouds");
        let only = if let [only] = *entries(clouds) { Some(only) } else { None };
        let names = vec![named.or(only).unwrap_or(DEFAULT_NAME)];
        let name = Wanted { origin, names, region: None }.name_in(clouds)?;
        Ok(Self { name: name.into(), cacert: clouds.get(name).get("cacert").text().map(Into::into) })
    }
}

impl Cloud {
    pub fn from_inputs(inputs: &Inputs, notes: &mut Notes) -> Result<Self, Problem> {
        let origin = Origin::of(inputs);
        let data = inputs.credentials(CREDENTIALS)?.data;
        let file = data.get("clouds.yaml").ok_or_else(|| {
            Reason::CredentialsIncomplete.because(format!(
                "{origin} has no key clouds.yaml. It has: {}. Add {}.",
                text::list(data.keys()),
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
        }
        let mut cloud = Self::parse(file, &wanted, notes)?;
        if let Origin::File(_) = cloud.origin {
            cloud.name_in_cluster =
                name_in_usual_secret(inputs, preferred).unwrap_or(cloud_name(preferred)).into();
        }
        Ok(cloud)
    }

    fn parse(file: &[u8], wanted: &Wanted<'_>, notes: &mut Notes) -> Result<Self, Problem> {
        let origin = &wanted.origin;
        let document = document(file, origin)?;
        if !document.repeats.is_empty() {
            let lines = text::list(document.repeats.iter().take(10));
            notes.warn(format!("clouds.yaml repeats a key, and the last value counts. See line {lines}."));
        }
        let clouds = document.root.get("clouds");
        let name = wanted.name_in(clouds)?;
        let mut entry = Entry { origin, name, node: clouds.get(name), notes };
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
        })
    }
}

fn name_in_usual_secret<'a>(inputs: &Inputs, preferred: &'a str) -> Option<&'a str> {
    let wanted = Wanted::usual(Origin::Copy(CREDENTIALS.to_string()), preferred);
    let file = inputs.secrets.get(&CREDENTIALS)?.get("clouds.yaml")?;
    wanted.name_in(document(file, &wanted.origin).ok()?.root.get("clouds")).ok()
}

struct Entry<'a> {
    origin: &'a Origin,
    name: &'a str,
    node: &'a Node,
    notes: &'a mut Notes,
}

impl Entry<'_> {
    fn node(&self, path: &str) -> &Node {
        path.split('.').fold(self.node, |node, key| node.get(key))
    }

    /// An empty value counts as none.
    fn value(&mut self, path: &str) -> Result<Option<String>, Problem> {
        match self.node(path).clone() {
            Node::Null => Ok(None),
            Node::Scalar { text, plain } => {
                if plain && yaml::changes_in_go(&text) {
                    self.notes.warn(format!(
                        "CAPO reads {path} in clouds.yaml as a number or boolean, which changes it. Put it in quotes."
                    ));
                }
                Ok(Some(text.to_string()).filter(|text| !text.is_empty()))
            }
            _ => Err(invalid(
                self.origin,
                &format!("{path} must be a single value. Quote it if it begins with [ or {{"),
            )),
        }
    }

    fn required(&mut self, path: &str) -> Result<String, Problem> {
        self.value(path)?.ok_or_else(|| self.missing(path))
    }

    fn missing(&self, what: &str) -> Problem {
        Reason::CredentialsIncomplete.because(format!(
            "Cloud {:?} has no {what}. Add it to {}.",
            self.name,
            self.origin.editable()
        ))
    }

    /// `alias` is an older spelling that CAPO does not know.
    fn value_or_alias(&mut self, path: &str, alias: &str) -> Result<Option<String>, Problem> {
        if let Some(value) = self.value(path)? {
            return Ok(Some(value));
        }
        let value = self.value(alias)?;
        if value.is_some() {
            self.notes.warn(format!("CAPO ignores {alias} in clouds.yaml. Set {path} too."));
        }
        Ok(value)
    }

    fn auth_url(&mut self) -> Result<String, Problem> {
        let uri = net::parse_url(&self.required("auth.auth_url")?).ok_or_else(|| {
            invalid(self.origin, "auth.auth_url must be an http(s) URL without a user or password")
        })?;
        let path = uri.path().trim_end_matches('/');
        if path.ends_with("/v2.0") {
            return Err(Reason::UnsupportedAuthType.because(format!(
                "auth.auth_url names Keystone v2.0. Put the v3 address into {}.",
                self.origin.editable()
            )));
        }
        Ok(format!("{}{}/v3", net::origin(&uri), path.trim_end_matches("/v3")))
    }

    fn login(&mut self) -> Result<Login, Problem> {
        let has =
            |key| matches!(self.node.get("auth").get(key), Node::Scalar { text, .. } if !text.is_empty());
        let has_credential =
            ["application_credential_id", "application_credential_name", "application_credential_secret"]
                .into_iter()
                .any(has);
        let (has_password, has_token) = (has("password"), has("token"));
        if has_credential && has_password {
            self.notes.warn(
                "clouds.yaml has a password and an application credential, which CAPO mixes up. Remove one.",
            );
        }
        let origin = self.origin;
        let unsupported = |kind: &str| {
            Reason::UnsupportedAuthType.because(format!(
                "The auth type {:?} is not supported. Put a password or an application credential into {}.",
                text::line(kind, 40),
                origin.editable()
            ))
        };
        match self.value("auth_type")?.as_deref() {
            Some("v3applicationcredential" | "applicationcredential") => self.application_credential(),
            Some("password" | "v3password") if has_password => self.password(),
            None | Some("password" | "v3password") if has_credential => self.application_credential(),
            None if has_token && !has_password => Err(unsupported("token")),
            None | Some("password" | "v3password") => self.password(),
            Some(other) => Err(unsupported(other)),
        }
    }

    fn password(&mut self) -> Result<Login, Problem> {
        let user = self.user()?;
        let password = self.required("auth.password")?.into();
        // Without a project, Keystone gives a token to which Neutron shows an empty cloud.
        let project = if let Some(id) = self.value_or_alias("auth.project_id", "auth.tenant_id")? {
            Named::Id(id)
        } else {
            let name = self.value_or_alias("auth.project_name", "auth.tenant_name")?;
            let name = name.ok_or_else(|| self.missing("auth.project_id or auth.project_name"))?;
            Named::InDomain(name, self.domain_of("project")?.into())
        };
        Ok(Login::Password { user, password, project })
    }

    fn application_credential(&mut self) -> Result<Login, Problem> {
        let secret = self.required("auth.application_credential_secret")?.into();
        if let Some(id) = self.value("auth.application_credential_id")? {
            return Ok(Login::ApplicationCredential { credential: Named::Id(id), owner: None, secret });
        }
        let name = self.value("auth.application_credential_name")?;
        let name = name.ok_or_else(|| {
            self.missing("auth.application_credential_id or auth.application_credential_name")
        })?;
        Ok(Login::ApplicationCredential { credential: Named::Name(name), owner: Some(self.user()?), secret })
    }

    fn user(&mut self) -> Result<Named, Problem> {
        if let Some(id) = self.value("auth.user_id")? {
            return Ok(Named::Id(id));
        }
        let name =
            self.value("auth.username")?.ok_or_else(|| self.missing("auth.username or auth.user_id"))?;
        Ok(Named::InDomain(name, self.domain_of("user")?.into()))
    }

    fn domain_of(&mut self, owner: &str) -> Result<Named, Problem> {
        let (own_id, own_name) = (format!("auth.{owner}_domain_id"), format!("auth.{owner}_domain_name"));
        for path in [&own_id, &own_name, "auth.domain_id", "auth.domain_name", "auth.default_domain"] {
            if let Some(value) = self.value(path)? {
                return Ok(if path.ends_with("name") { Named::Name(value) } else { Named::Id(value) });
            }
        }
        Err(self.missing(&format!("{own_name}, {own_id} or auth.domain_name")))
    }

    fn region(&mut self) -> Result<Option<String>, Problem> {
        if let Some(region) = self.value("region_name")? {
            return Ok(Some(region));
        }
        let Node::List(regions) = self.node.get("regions") else { return Ok(None) };
        let Some(first) = regions.first() else { return Ok(None) };
        let Node::Scalar { text, .. } = (if let Node::Map(_) = first { first.get("name") } else { first })
        else {
            return Ok(None);
        };
        self.notes
            .warn("CAPO ignores regions in clouds.yaml, of which the first is used here. Set region_name.");
        Ok(Some(text.to_string()))
    }

    fn interface(&mut self) -> Result<&'static str, Problem> {
        for path in ["endpoint_type", "interface"] {
            let Some(value) = self.value(path)? else { continue };
            let interface = ["public", "internal", "admin"]
                .into_iter()
                .find(|&name| value.trim_end_matches("URL") == name);
            let interface = interface
                .ok_or_else(|| invalid(self.origin, &format!("{path} must be public, internal or admin")))?;
            if path == "interface" && interface != "public" {
                self.notes.warn("CAPO ignores interface in clouds.yaml and uses the public endpoints. Set endpoint_type too.");
            }
            return Ok(interface);
        }
        Ok("public")
    }

    fn verify(&mut self) -> Result<bool, Problem> {
        let verify = match self.node.get("verify") {
            Node::Null => Some(true),
            Node::Scalar { text, plain } => {
                if !plain {
                    self.notes.warn("CAPO cannot read a quoted verify in clouds.yaml. Remove the quotes.");
                }
                yaml::boolean(text)
            }
            _ => None,
        };
        if verify == Some(false) {
            self.notes.warn(
                "clouds.yaml has verify: false, so anyone on the way to the cloud can read the credentials.",
            );
        }
        verify.ok_or_else(|| invalid(self.origin, "verify must be true or false"))
    }
}
