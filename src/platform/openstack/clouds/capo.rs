//! Keys that CAPO ignores, refuses or reads otherwise than a person would expect.
//!
//! The rules are those of gophercloud v2.10 and its `clientconfig`, which OpenShift 4.20's CAPO uses.
//! Messages name keys from the lists here and never from the file, where a key may be half a password.

use serde_json::Value;

use super::{Login, Named, at, is_set};
use crate::text::message;

/// The `openstack` command honours these, or they are a slip for a key that it does.
const LOGIN_KEYS: &[&str] = &[
    "auth.trust_id",
    "auth.system_scope",
    "auth.passcode",
    "auth.project",
    "auth.project-id",
    "auth.project-name",
    "auth.auth_type",
    "auth_methods",
    "trust_id",
    "project_id",
    "project_name",
    "profile",
];
const ROUTE_KEYS: &[&str] =
    &["auth.endpoint", "auth.region_name", "auth.verify", "endpoint_override", "insecure", "cert", "key"];
const SERVICES: &[&str] = &["identity", "network", "compute", "image", "block_storage", "volume"];
const SERVICE_KEYS: &[&str] = &[
    "endpoint_override",
    "endpoint",
    "endpoint_type",
    "interface",
    "region_name",
    "service_name",
    "service_type",
];

/// The keys of an entry that decide something for other clients, and that neither we nor CAPO read.
#[derive(Debug)]
pub struct Ignored {
    pub login: Keys,
    pub route: Keys,
}

#[derive(Debug)]
pub struct Keys(Vec<String>);

impl Ignored {
    pub fn of(entry: &Value) -> Self {
        let per_service = SERVICES
            .iter()
            .flat_map(|service| SERVICE_KEYS.iter().map(move |key| format!("{service}_{key}")));
        let is_on = |path: &String| is_set(at(entry, path)) && at(entry, path) != false;
        Self {
            login: Keys(LOGIN_KEYS.iter().map(ToString::to_string).filter(is_on).collect()),
            route: Keys(
                ROUTE_KEYS.iter().map(ToString::to_string).chain(per_service).filter(is_on).collect(),
            ),
        }
    }
}

impl Keys {
    /// Empty if there are none, so that it can end any message.
    pub fn sentence(&self) -> String {
        if self.0.is_empty() {
            return String::new();
        }
        format!("Neither this program nor CAPO reads {} in clouds.yaml.", message::list(&self.0))
    }
}

/// Why CAPO would fail to make `login`, or would make another.
pub fn objections(entry: &Value, login: &Login) -> Vec<String> {
    let auth = Auth(at(entry, "auth"));
    let mut objections = Vec::new();
    if auth.has("token") {
        objections.push(format!(
            "CAPO uses auth.token in clouds.yaml in place of the {}, and a token expires. Remove it.",
            login.method()
        ));
    }
    match login {
        Login::Password { user, project, .. } => {
            objections.extend(auth.user_objection(user));
            match project {
                Some(Named::InDomain(..)) => objections.extend(auth.overridden_domain("project")),
                Some(_) => {}
                None => objections.extend(auth.scope_objection()),
            }
        }
        Login::ApplicationCredential { owner: Some(Named::InDomain(..)), .. } => {
            objections.extend(auth.overridden_domain("user"));
        }
        Login::ApplicationCredential { .. } => {}
    }
    objections
}

struct Auth<'a>(&'a Value);

impl Auth<'_> {
    fn has(&self, key: &str) -> bool {
        is_set(at(self.0, key))
    }

    fn first<'k>(&self, keys: &[&'k str]) -> Option<&'k str> {
        keys.iter().copied().find(|key| self.has(key))
    }

    /// gophercloud wants a user by id alone, or by name with exactly one form of its domain.
    fn user_objection(&self, user: &Named) -> Option<String> {
        let both = |one: &str, other: &str| {
            format!("CAPO refuses auth.{one} together with auth.{other} in clouds.yaml. Remove auth.{other}.")
        };
        // The keys for any domain reach the user only where there is a project.
        let has_project = self.has("project_id") || self.has("project_name");
        let shared = |key| self.first(&[key]).filter(|_| has_project);
        let by_id = self.first(&["user_domain_id"]).or(shared("domain_id"));
        let by_name = self.first(&["user_domain_name"]).or(shared("domain_name"));
        let any = by_id.or(by_name).or(shared("default_domain"));

        if let Named::Id(_) = user {
            return self.first(&["username"]).or(any).map(|other| both("user_id", other));
        }
        match (by_id, by_name) {
            (Some(id @ "domain_id"), Some(name @ "user_domain_name")) => Some(both(name, id)),
            (Some(id), Some(name)) => Some(both(id, name)),
            _ if any.is_none() => Some(
                "Without a project, CAPO takes the user's domain only from auth.user_domain_name or \
                 auth.user_domain_id in clouds.yaml. Set auth.project_id."
                    .into(),
            ),
            _ => None,
        }
    }

    /// For gophercloud any id beats any name. For us, as for the `openstack` command, the nearer key wins.
    fn overridden_domain(&self, owner: &str) -> Option<String> {
        let (id, name) = (format!("{owner}_domain_id"), format!("{owner}_domain_name"));
        (self.has("domain_id") && self.has(&name) && !self.has(&id))
            .then(|| format!("CAPO prefers auth.domain_id to auth.{name} in clouds.yaml. Remove one."))
    }

    fn scope_objection(&self) -> Option<String> {
        self.first(&["system_scope", "domain_id", "domain_name"]).map(|key| {
            format!(
                "With auth.{key} and no project in clouds.yaml, CAPO gets a token that has no project, and \
                 fails. Set auth.project_id."
            )
        })
    }
}
