//! One cloud of a clouds.yaml, read as people write it, with a warning wherever CAPO reads it otherwise.
//!
//! No message quotes a value from the `auth` section.

#[cfg(test)]
mod tests;
mod yaml;

use secrecy::SecretString;

use super::CREDENTIALS;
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
    pub name: String,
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

impl Cloud {
    pub fn from_inputs(inputs: &Inputs, notes: &mut Notes) -> Result<Self, Problem> {
        let secret = inputs.secret(CREDENTIALS)?;
        let file = secret.get("clouds.yaml").ok_or_else(|| {
            let keys = text::list(secret.keys());
            Reason::CredentialsIncomplete
                .because(format!("{CREDENTIALS} has no key clouds.yaml. It has: {keys}."))
        })?;
        let status = inputs.infrastructure.platform_status.openstack.as_ref();
        Self::parse(file, status.map_or("", |status| &status.cloud_name), notes)
    }

    /// Reads the cloud `preferred` if the file has it, else the usual one.
    pub fn parse(file: &[u8], preferred: &str, notes: &mut Notes) -> Result<Self, Problem> {
        if file.len() > yaml::SIZE_LIMIT {
            return Err(invalid(&format!("it is larger than {} KiB", yaml::SIZE_LIMIT >> 10)));
        }
        let file = text::decode(file).ok_or_else(|| invalid("it is neither UTF-8 nor UTF-16"))?;
        let document = yaml::parse(&file).map_err(|error| invalid(&error.to_string()))?;
        if !document.repeats.is_empty() {
            let lines = text::list(document.repeats.iter().take(10));
            notes.warn(format!("clouds.yaml repeats a key, and the last value counts. See line {lines}."));
        }

        let clouds = document.root.get("clouds");
        let mut wanted = vec![preferred, DEFAULT_NAME];
        wanted.retain(|name| !name.is_empty());
        wanted.dedup();
        let Some(name) = wanted.iter().find(|name| clouds.keys().contains(name)) else {
            // A key that holds no mapping is no cloud, and may be a stray piece of a password.
            let present = clouds.keys().into_iter().filter(|name| matches!(clouds.get(name), Node::Map(_)));
            return Err(Reason::CloudNotFound.because(format!(
                "The clouds.yaml in {CREDENTIALS} has no cloud named {}. It has: {}. Rename the right one.",
                wanted.join(" or "),
                text::list(present.take(20)),
            )));
        };
        let mut entry = Entry { name, node: clouds.get(name), notes };
        Ok(Self {
            name: (*name).into(),
            auth_url: entry.auth_url()?,
            login: entry.login()?,
            region: entry.region()?,
            interface: entry.interface()?,
            verify: entry.verify()?,
        })
    }
}

fn invalid(cause: &str) -> Problem {
    Reason::CloudsYAMLInvalid.because(format!("The clouds.yaml in {CREDENTIALS} cannot be read: {cause}."))
}

struct Entry<'a> {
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
            _ => Err(invalid(&format!("{path} must be a single value. Quote it if it begins with [ or {{"))),
        }
    }

    fn required(&mut self, path: &str) -> Result<String, Problem> {
        self.value(path)?.ok_or_else(|| self.missing(path))
    }

    fn missing(&self, what: &str) -> Problem {
        Reason::CredentialsIncomplete.because(format!(
            "Cloud {:?} of the clouds.yaml in {CREDENTIALS} has no {what}. Add it.",
            self.name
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
        let uri = net::parse_url(&self.required("auth.auth_url")?)
            .ok_or_else(|| invalid("auth.auth_url must be an http(s) URL without a user or password"))?;
        let path = uri.path().trim_end_matches('/');
        if path.ends_with("/v2.0") {
            return Err(Reason::UnsupportedAuthType
                .because("The auth.auth_url in clouds.yaml names Keystone v2.0. Use the v3 address."));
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
        let unsupported = |kind: &str| {
            Reason::UnsupportedAuthType.because(format!(
                "The clouds.yaml in {CREDENTIALS} uses the auth type {:?}. Use a password or an application credential.",
                text::line(kind, 40)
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
            let interface =
                interface.ok_or_else(|| invalid(&format!("{path} must be public, internal or admin")))?;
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
        verify.ok_or_else(|| invalid("verify must be true or false"))
    }
}
