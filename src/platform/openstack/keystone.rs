//! One Keystone v3 login, and its catalog.

use http::{HeaderValue, StatusCode};
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{
    clouds::{Cloud, Login, Named},
    transport::{Call, Reply, Transport},
};
use crate::{
    platform::Diagnostics,
    report::problem::{Problem, Reason},
    text::message,
};

pub struct Session<'a> {
    pub token: HeaderValue,
    pub project_id: String,
    catalog: Vec<Service>,
    cloud: &'a Cloud,
}

#[derive(Deserialize)]
struct Body {
    token: Token,
}

#[derive(Deserialize)]
struct Token {
    #[serde(default)]
    catalog: Vec<Service>,
    project: Option<Project>,
}

#[derive(Deserialize)]
struct Project {
    id: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Service {
    r#type: Option<String>,
    endpoints: Vec<Endpoint>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Endpoint {
    pub interface: String,
    region: Option<String>,
    region_id: Option<String>,
    pub url: String,
}

impl Endpoint {
    pub fn region(&self) -> &str {
        self.region_id.as_deref().or(self.region.as_deref()).unwrap_or_default()
    }
}

pub async fn log_in<'a>(transport: &Transport, cloud: &'a Cloud) -> Result<Session<'a>, Problem> {
    let url = format!("{}/auth/tokens", cloud.auth_url);
    let body = Some(request(&cloud.login).to_string().into());
    let reply = transport.send(Call { service: "Keystone", url: &url, token: None, body }).await?;
    if !reply.status.is_success() {
        return Err(refusal(&reply, cloud));
    }
    let Token { catalog, project } = reply.json::<Body>()?.token;
    // To a token without a project, Neutron shows an empty cloud.
    let project_id = project.ok_or_else(|| without_a_project(&reply, cloud))?.id;
    let mut token = reply.headers.get("X-Subject-Token").ok_or_else(|| reply.invalid("no token"))?.clone();
    token.set_sensitive(true);
    Ok(Session { token, project_id, catalog, cloud })
}

fn without_a_project(reply: &Reply, cloud: &Cloud) -> Problem {
    let Login::Password { project: None, .. } = cloud.login else {
        return reply.invalid("a token that has no project");
    };
    Reason::CredentialsIncomplete.because(format!(
        "Cloud {:?} names no project, and its user has no role in a default one. Add auth.project_id or \
         auth.project_name to {}. {}",
        cloud.name,
        cloud.origin.editable(),
        cloud.ignored.login.sentence()
    ))
}

fn request(login: &Login) -> Value {
    fn named(thing: &Named) -> Value {
        match thing {
            Named::Id(id) => json!({"id": id}),
            Named::Name(name) => json!({"name": name}),
            Named::InDomain(name, domain) => json!({"name": name, "domain": named(domain)}),
        }
    }
    fn with(mut object: Value, key: &str, value: Value) -> Value {
        if let Some(fields) = object.as_object_mut() {
            fields.insert(key.into(), value);
        }
        object
    }
    match login {
        Login::Password { user, password, project } => {
            let user = with(named(user), "password", password.expose_secret().into());
            let mut auth = json!({"identity": {"methods": ["password"], "password": {"user": user}}});
            if let Some(project) = project {
                auth = with(auth, "scope", json!({"project": named(project)}));
            }
            json!({"auth": auth})
        }
        // Keystone refuses any scope here, even the credential's own project.
        Login::ApplicationCredential { credential, owner, secret } => {
            let mut credential = with(named(credential), "secret", secret.expose_secret().into());
            if let Some(owner) = owner {
                credential = with(credential, "user", named(owner));
            }
            json!({"auth": {"identity": {"methods": ["application_credential"], "application_credential": credential}}})
        }
    }
}

fn refusal(reply: &Reply, cloud: &Cloud) -> Problem {
    let login = &cloud.login;
    let file = cloud.origin.editable();
    let from_keystone = reply.json::<Value>().is_ok_and(|body| body.get("error").is_some());
    let refused = |what: &str| {
        Reason::LoginRefused.because(format!(
            "{} refused the {} ({}): {what}. Correct {file}. {}",
            reply.from,
            login.method(),
            reply.status,
            cloud.ignored.login.sentence()
        ))
    };
    match (reply.status, login) {
        // A 401 counts whoever wrote its page, since trying again soon could lock the account.
        (StatusCode::BAD_REQUEST | StatusCode::FORBIDDEN, _) if !from_keystone => {
            reply.invalid(&format!("{} and a body that is not Keystone's", reply.status))
        }
        (
            StatusCode::BAD_REQUEST | StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN,
            Login::Password { .. },
        ) => refused(
            "the user, password, project or a domain is wrong, or the user has no role in the project",
        ),
        (StatusCode::BAD_REQUEST | StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN, _) => {
            refused("its secret, name or user is wrong, or it has expired")
        }
        (StatusCode::NOT_FOUND, Login::ApplicationCredential { .. }) if from_keystone => {
            refused("it does not exist, and may have been revoked")
        }
        (StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED, _) => Reason::EndpointNotFound
            .because(format!("There is no {} ({}). Correct auth_url in {file}.", reply.from, reply.status)),
        _ => reply.unexpected(),
    }
}

impl Session<'_> {
    pub fn has_service(&self, kinds: &[&str]) -> bool {
        self.catalog.iter().any(|service| service.r#type.as_deref().is_some_and(|kind| kinds.contains(&kind)))
    }

    /// The one that clouds.yaml selects for a type of service, such as "network".
    pub fn endpoint(&self, kinds: &[&str], diagnostics: &mut Diagnostics) -> Result<&Endpoint, Problem> {
        let cloud = self.cloud;
        let of_kind =
            |&kind| self.catalog.iter().filter(move |service| service.r#type.as_deref() == Some(kind));
        let services = kinds.iter().flat_map(of_kind);
        let kind = kinds.join(" or ");
        let all: Vec<_> = services.flat_map(|service| &service.endpoints).collect();
        let in_region = |endpoint: &Endpoint| {
            cloud.region.is_none() || cloud.region == endpoint.region || cloud.region == endpoint.region_id
        };
        let fitting: Vec<_> = all
            .iter()
            .copied()
            .filter(|endpoint| endpoint.interface == cloud.interface && in_region(endpoint))
            .collect();
        let Some(&first) = fitting.first() else {
            let region = if cloud.region.is_some() { " in the region that the credentials name" } else { "" };
            let mut offered: Vec<_> =
                all.iter().map(|e| format!("{} in {:?}", e.interface, e.region())).collect();
            offered.sort();
            return Err(Reason::EndpointNotFound.because(format!(
                "The catalog has no {} {kind} endpoint{region}. It has: {}. Correct region_name or \
                 endpoint_type in {}. {}",
                cloud.interface,
                message::list(offered),
                cloud.origin.editable(),
                cloud.ignored.route.sentence(),
            )));
        };
        if fitting.iter().any(|endpoint| endpoint.region() != first.region()) {
            diagnostics.warn(format!(
                "The cloud has several regions and clouds.yaml names none, so the first, {:?}, is used. \
                 Set region_name.",
                first.region()
            ));
        }
        Ok(first)
    }
}
