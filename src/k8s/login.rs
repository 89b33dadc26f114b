//! kube's login to the API server, with errors that quote no credential.

use std::{path::Path, time::Duration};

use http::{HeaderValue, header::AUTHORIZATION};
use kube::{
    Config,
    client::{AuthError, ConfigExt, middleware::AuthLayer},
    config::{AuthInfo, ExecConfig},
};
use secrecy::ExposeSecret;
use tokio::time::timeout;
use tower::{Layer, ServiceExt};

use super::{
    Cause,
    layers::{self, Transport},
    relay::{self, PluginFault},
};
use crate::text::{file, message};

/// For a credential plugin. It is long enough for a login in a browser.
pub const DEADLINE: Duration = Duration::from_mins(5);
const TOKEN_LIMIT: usize = 1 << 20;

pub enum Login {
    /// Nothing, or a client certificate.
    NoHeader,
    /// kube would keep a rotated token for up to a minute, and refuses one that ends with a newline.
    TokenFile(String),
    Kube(AuthLayer, Option<Box<ExecConfig>>),
}

/// Takes out what could be read on the way, and returns whether there was any.
pub fn remove_credentials(user: &mut AuthInfo) -> bool {
    let removed = [
        user.token.take().is_some(),
        user.token_file.take().is_some(),
        user.password.take().is_some(),
        user.exec.take().is_some(),
        user.auth_provider.take().is_some(),
    ];
    removed.contains(&true)
}

impl Login {
    /// Blocks while a credential plugin runs. Leaves in `config` only what its TLS needs.
    pub fn take_from(config: &mut Config) -> Result<Self, String> {
        let user = &mut config.auth_info;
        if user.client_certificate.is_some() || user.client_certificate_data.is_some() {
            // As for kubectl, the certificate is enough.
            user.exec = None;
        }
        if let Some(mut provider) = user.auth_provider.take() {
            // kube knows two providers, and would run a command for one of them.
            let stored = ["id-token", "access-token"].into_iter().find_map(|key| provider.config.remove(key));
            user.token =
                Some(stored.ok_or("the kubeconfig's auth-provider has no id-token or access-token")?.into());
        }
        if let Some(path) = user.token_file.clone() {
            remove_credentials(user);
            return token_in(&path).map(|_| Self::TokenFile(path));
        }
        if let Some(token) = &mut user.token {
            // kube would panic.
            bearer(token.expose_secret())?;
            *token = token.expose_secret().trim().into();
        }
        let plugin = user.exec.clone().map(Box::new);
        if let Some(plugin) = &mut user.exec {
            relay::stand_in_for(plugin)
                .map_err(|error| format!("the kubeconfig's credential plugin cannot be run: {error}"))?;
        }
        match config.auth_layer() {
            Ok(None) => Ok(Self::NoHeader),
            Ok(Some(layer)) => {
                // Or kube would run the plugin once more, to ask it for a certificate.
                remove_credentials(&mut config.auth_info);
                Ok(Self::Kube(layer, plugin))
            }
            Err(kube::Error::Auth(error)) => Err(explain(&error, plugin.as_deref())),
            Err(error) => Err(message::root_cause(&error)),
        }
    }

    /// It goes round the other layers, so that the time a plugin takes is not the request's.
    pub fn around(self, inner: Transport) -> Transport {
        match self {
            Self::NoHeader => inner,
            Self::TokenFile(path) => Transport::new(inner.filter(move |mut request: layers::Request| {
                request.headers_mut().insert(AUTHORIZATION, token_in(&path).map_err(Cause::Login)?);
                Ok::<_, Cause>(request)
            })),
            Self::Kube(layer, plugin) => {
                let renewing = layers::from_fn(move |request, inner: Transport| {
                    let plugin = plugin.clone();
                    async move {
                        let reply = timeout(DEADLINE, inner.oneshot(request)).await;
                        reply.map_err(|_| Cause::Login(too_slow()))?.map_err(|error| {
                            match error.downcast_ref() {
                                Some(error) => Cause::Login(explain(error, plugin.as_deref())).into(),
                                None => error,
                            }
                        })
                    }
                });
                renewing.layer(Transport::new(layer.layer(inner)))
            }
        }
    }
}

pub fn too_slow() -> String {
    format!("the kubeconfig's credential plugin did not finish in {} seconds", DEADLINE.as_secs())
}

/// kube's messages quote the plugin's standard output, which may hold a token.
fn explain(error: &AuthError, plugin: Option<&ExecConfig>) -> String {
    let program = plugin.and_then(|plugin| plugin.command.as_deref()).unwrap_or_default();
    let (fault, stderr) = match error {
        AuthError::AuthExecStart(cause) => {
            (PluginFault::CannotBeRun { cause: cause.to_string() }, [].as_slice())
        }
        AuthError::AuthExecRun { out, .. } => {
            let fault = serde_json::from_slice(&out.stdout);
            (
                fault.unwrap_or_else(|_| PluginFault::Failed { status: out.status.to_string() }),
                out.stderr.as_slice(),
            )
        }
        AuthError::AuthExecParse(_) | AuthError::ExecPluginFailed => {
            (PluginFault::NoCredential, [].as_slice())
        }
        other => return message::line(&other.to_string(), 300),
    };
    let what = match fault {
        PluginFault::NotInstalled => {
            let hint = plugin.and_then(|plugin| plugin.install_hint.as_deref());
            format!("is not installed. {}", message::line(hint.unwrap_or("Install it, or pass --token"), 300))
        }
        PluginFault::CannotBeRun { cause } => format!("cannot be run: {cause}"),
        // Its standard error is here only if it had no terminal to write to.
        PluginFault::Failed { status } => match message::line(&String::from_utf8_lossy(stderr), 600) {
            said if said.is_empty() => format!("failed ({status})"),
            said => format!("failed ({status}): {said}"),
        },
        PluginFault::NoCredential => "printed no credential".into(),
        PluginFault::UnusableToken => "printed a token with a line break or a control character".into(),
    };
    format!("the kubeconfig's credential plugin {program:?} {what}")
}

/// The path is not quoted, since a slip can put the token itself there.
fn token_in(path: &str) -> Result<HeaderValue, String> {
    let token = file::read(Path::new(path), TOKEN_LIMIT)
        .map_err(|error| format!("the token file cannot be read: {error}"))?;
    bearer(&String::from_utf8_lossy(&token))
}

fn bearer(token: &str) -> Result<HeaderValue, String> {
    let header = HeaderValue::try_from(format!("Bearer {}", token.trim()));
    let mut header = header.map_err(|_| "the token has a control character")?;
    header.set_sensitive(true);
    Ok(header)
}
