//! The keys of one entry of clouds.yaml.

use serde_json::Value;

use super::{Login, Named, Origin, at, capo, invalid, is_set};
use crate::{
    net,
    report::{
        diagnostics::Diagnostics,
        problem::{Problem, Reason},
    },
    yaml::Lenient,
};

pub struct Entry<'a> {
    pub origin: &'a Origin,
    pub name: &'a str,
    pub document: &'a Lenient,
    /// The secure.yaml, whose values win.
    pub secure: Option<&'a Lenient>,
    /// The entry, with the types that CAPO sees.
    pub node: &'a Value,
    pub diagnostics: &'a mut Diagnostics,
}

impl Entry<'_> {
    /// CAPO never sees an administrator's own file.
    fn warn_of_capo(&mut self, text: impl AsRef<str>) {
        if !matches!(self.origin, Origin::File(_)) {
            self.diagnostics.warn_of_the_provider(text);
        }
    }

    /// An empty value counts as none.
    fn value(&mut self, path: &str) -> Result<Option<String>, Problem> {
        let resolved = at(self.node, path);
        if resolved.is_array() || resolved.is_object() {
            let cause = format!("{path} must be a single value. Quote it if it begins with [ or {{");
            return Err(invalid(self.origin, &cause));
        } else if !is_set(resolved) {
            return Ok(None);
        }
        let keys: Vec<_> = ["clouds", self.name].into_iter().chain(path.split('.')).collect();
        let typed = self.secure.into_iter().chain([self.document]).find_map(|file| file.as_typed(&keys));
        if typed.as_ref().is_some_and(|typed| changes_in_go(typed, resolved)) {
            self.warn_of_capo(format!(
                "CAPO reads {path} in clouds.yaml as a number or boolean, which changes it. Put it in quotes."
            ));
        }
        Ok(typed)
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
            self.warn_of_capo(format!("CAPO ignores {alias} in clouds.yaml. Set {path} too."));
        }
        Ok(value)
    }

    pub fn auth_url(&mut self) -> Result<String, Problem> {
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

    pub fn login(&mut self) -> Result<Login, Problem> {
        let login = self.login_by_type()?;
        for objection in capo::objections(self.node, &login) {
            self.warn_of_capo(objection);
        }
        Ok(login)
    }

    fn login_by_type(&mut self) -> Result<Login, Problem> {
        let has = |key| is_set(at(at(self.node, "auth"), key));
        let has_credential =
            ["application_credential_id", "application_credential_name", "application_credential_secret"]
                .into_iter()
                .any(has);
        let (has_password, has_token) = (has("password"), has("token"));
        if has_credential && has_password {
            self.warn_of_capo(
                "clouds.yaml has a password and an application credential, which CAPO mixes up. Remove one.",
            );
        }
        let origin = self.origin;
        let unsupported = |what: &str| {
            Reason::UnsupportedAuthType.because(format!(
                "{what}. Put a password or an application credential into {}.",
                origin.editable()
            ))
        };
        match self.value("auth_type")?.as_deref() {
            Some("v3applicationcredential" | "applicationcredential") => self.application_credential(),
            Some("password" | "v3password") if has_password => self.password(),
            None | Some("password" | "v3password") if has_credential => self.application_credential(),
            None if has_token && !has_password => Err(unsupported("A login by auth.token is not supported")),
            None | Some("password" | "v3password") => self.password(),
            Some(_) => {
                Err(unsupported("The auth_type is not password, v3password or v3applicationcredential"))
            }
        }
    }

    fn password(&mut self) -> Result<Login, Problem> {
        let user = self.user()?;
        let password = self.required("auth.password")?.into();
        let project = if let Some(id) = self.value_or_alias("auth.project_id", "auth.tenant_id")? {
            Some(Named::Id(id))
        } else if let Some(name) = self.value_or_alias("auth.project_name", "auth.tenant_name")? {
            Some(Named::InDomain(name, self.domain_of("project")?.into()))
        } else {
            self.diagnostics.evidence("project: the user's default, since clouds.yaml names none");
            None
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

    pub fn region(&mut self) -> Result<Option<String>, Problem> {
        if let Some(region) = self.value("region_name")? {
            return Ok(Some(region));
        }
        let Some(first) = at(self.node, "regions").get(0) else { return Ok(None) };
        let region = match first.get("name").unwrap_or(first) {
            Value::String(name) => name.clone(),
            Value::Number(number) => number.to_string(),
            _ => return Ok(None),
        };
        self.warn_of_capo(
            "CAPO ignores regions in clouds.yaml, of which the first is used here. Set region_name.",
        );
        Ok(Some(region))
    }

    pub fn interface(&mut self) -> Result<&'static str, Problem> {
        for path in ["endpoint_type", "interface"] {
            let Some(value) = self.value(path)? else { continue };
            let interface = ["public", "internal", "admin"]
                .into_iter()
                .find(|&name| value.trim_end_matches("URL") == name);
            let interface = interface
                .ok_or_else(|| invalid(self.origin, &format!("{path} must be public, internal or admin")))?;
            if path == "interface" && interface != "public" {
                self.warn_of_capo("CAPO ignores interface in clouds.yaml and uses the public endpoints. Set endpoint_type too.");
            }
            return Ok(interface);
        }
        Ok("public")
    }

    pub fn verify(&mut self) -> Result<bool, Problem> {
        let verify = match at(self.node, "verify") {
            Value::Null => Some(true),
            Value::String(quoted) => {
                self.warn_of_capo("CAPO cannot read a quoted verify in clouds.yaml. Remove the quotes.");
                Lenient::parse(quoted, super::LIMITS).ok().and_then(|bare| bare.value.as_bool())
            }
            other => other.as_bool(),
        };
        if verify == Some(false) {
            self.diagnostics.warn(
                "clouds.yaml has verify: false, so anyone on the way to the cloud can read the credentials.",
            );
        }
        verify.ok_or_else(|| invalid(self.origin, "verify must be true or false"))
    }
}

/// Go gives a bare scalar its type, and prints that as a string, a fraction with the precision of 32 bits.
fn changes_in_go(typed: &str, resolved: &Value) -> bool {
    match resolved {
        Value::Number(number) if number.is_f64() => {
            !typed.parse::<f32>().is_ok_and(|float| float.to_string() == typed)
        }
        Value::Number(number) => number.to_string() != typed,
        Value::Bool(value) => value.to_string() != typed,
        _ => false,
    }
}
