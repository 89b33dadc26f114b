//! How a request proves who sends it.
//!
//! kube has this too, but with it come a JSONPath and a regex engine, for a provider that kubectl has dropped.
//! They were a seventh of the binary.

use std::path::{Path, PathBuf};

use http::HeaderValue;
use jiff::Timestamp;
use kube::config::{AuthInfo, AuthProviderConfig, ExecConfig};
use openssl::{base64, pkey::PKey, ssl::SslContextBuilder, x509::X509};
use secrecy::ExposeSecret;
use tokio::sync::Mutex;
use tower::BoxError;

use super::exec::{self, Credential};
use crate::text;

const FILE_LIMIT: usize = 1 << 20;

pub struct Login {
    header: Header,
    pub certificate: Option<Certificate>,
}

enum Header {
    None,
    Fixed(HeaderValue),
    /// Read each time: requests are few, and a rotated token then works at once.
    TokenFile(PathBuf),
    Plugin(Box<ExecConfig>, Mutex<Credential>),
}

/// A client certificate and its key, in PEM.
pub struct Certificate {
    chain: Vec<u8>,
    key: Vec<u8>,
}

impl Login {
    pub async fn new(user: &AuthInfo) -> Result<Self, BoxError> {
        let mut certificate = Certificate::of(user)?;
        let header = if let Some(path) = &user.token_file {
            Header::TokenFile(path.into())
        } else if let Some(provider) = &user.auth_provider {
            Header::Fixed(bearer(stored_token(provider)?)?)
        } else if let (Some(name), Some(password)) = (&user.username, &user.password) {
            let pair = format!("{name}:{}", password.expose_secret());
            Header::Fixed(sensitive(format!("Basic {}", base64::encode_block(pair.as_bytes())))?)
        } else if let Some(token) = &user.token {
            Header::Fixed(bearer(token.expose_secret())?)
        } else if let Some(plugin) = &user.exec {
            let credential = Box::pin(exec::run(plugin)).await?;
            let Credential { client_certificate_data: chain, client_key_data: key, .. } = &credential;
            if !chain.is_empty() {
                certificate = Some(Certificate { chain: chain.clone().into(), key: key.clone().into() });
            }
            if credential.token.is_empty() {
                Header::None
            } else {
                Header::Plugin(plugin.clone().into(), credential.into())
            }
        } else {
            Header::None
        };
        if let Header::TokenFile(path) = &header {
            token_in(path)?;
        }
        Ok(Self { header, certificate })
    }

    /// The value of `Authorization`.
    pub async fn header(&self) -> Result<Option<HeaderValue>, BoxError> {
        Ok(Some(match &self.header {
            Header::None => return Ok(None),
            Header::Fixed(value) => value.clone(),
            Header::TokenFile(path) => token_in(path)?,
            Header::Plugin(plugin, credential) => {
                let mut credential = credential.lock().await;
                if credential.has_expired(Timestamp::now()) {
                    *credential = Box::pin(exec::run(plugin)).await?;
                }
                bearer(&credential.token)?
            }
        }))
    }
}

impl Certificate {
    fn of(user: &AuthInfo) -> Result<Option<Self>, BoxError> {
        let load = |data: Option<&str>, path: &Option<String>| -> Result<_, BoxError> {
            Ok(match (data, path) {
                (Some(data), _) => Some(
                    base64::decode_block(data)
                        .map_err(|_| "the client certificate or its key is not base64")?,
                ),
                (None, Some(path)) => Some(read(path.as_ref())?),
                (None, None) => None,
            })
        };
        let chain = load(user.client_certificate_data.as_deref(), &user.client_certificate)?;
        let key = load(user.client_key_data.as_ref().map(ExposeSecret::expose_secret), &user.client_key)?;
        match (chain, key) {
            (Some(chain), Some(key)) => Ok(Some(Self { chain, key })),
            (Some(_), None) => Err("the client certificate has no key".into()),
            (None, _) => Ok(None),
        }
    }

    pub fn present(&self, context: &mut SslContextBuilder) -> Result<(), BoxError> {
        let mut chain = X509::stack_from_pem(&self.chain).unwrap_or_default().into_iter();
        let leaf = chain.next().ok_or("the client certificate is not PEM")?;
        // Given no passphrase at all, OpenSSL would prompt for one.
        let key = PKey::private_key_from_pem_passphrase(&self.key, b"")
            .map_err(|_| "the client key is not unencrypted PEM")?;
        context.set_certificate(&leaf)?;
        chain.try_for_each(|issuer| context.add_extra_chain_cert(issuer))?;
        context.set_private_key(&key).map_err(|_| "the client key is not the client certificate's".into())
    }
}

/// Renewing it is left to kubectl.
fn stored_token(provider: &AuthProviderConfig) -> Result<&str, String> {
    let token = ["id-token", "access-token"].iter().find_map(|key| provider.config.get(*key));
    token.map(String::as_str).ok_or_else(|| {
        format!(
            "the auth-provider {:?} holds no token. Use a credential plugin, or pass --token",
            provider.name
        )
    })
}

fn read(path: &Path) -> Result<Vec<u8>, String> {
    text::read_file(path, FILE_LIMIT).map_err(|error| format!("{}: {error}", path.display()))
}

fn token_in(path: &Path) -> Result<HeaderValue, BoxError> {
    bearer(&String::from_utf8_lossy(&read(path)?))
}

fn bearer(token: &str) -> Result<HeaderValue, BoxError> {
    sensitive(format!("Bearer {}", token.trim()))
}

fn sensitive(text: String) -> Result<HeaderValue, BoxError> {
    let mut value = HeaderValue::try_from(text)?;
    value.set_sensitive(true);
    Ok(value)
}
