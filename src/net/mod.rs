//! Outgoing connections, for the API server and the cloud alike: TCP, then a proxy, then TLS.
//!
//! The ready-made connectors parse the whole system trust store whether or not it is used, which
//! costs more time and memory than the rest of start-up. This one loads only what it trusts.

mod bundle;
mod proxy;
mod stream;

use std::{
    net::IpAddr,
    pin::Pin,
    sync::Arc,
    task::{Context, Poll},
    time::Duration,
};

use futures_util::future::BoxFuture;
use http::Uri;
use hyper_util::{
    client::legacy::connect::{HttpConnector, proxy::Tunnel},
    rt::TokioIo,
};
use openssl::{
    error::ErrorStack,
    ssl::{Ssl, SslContext, SslContextBuilder, SslMethod, SslMode, SslVerifyMode, SslVersion},
    x509::{X509, X509VerifyResult, verify::X509VerifyFlags},
};
use tokio_openssl::SslStream;
use tower::{BoxError, Service, ServiceExt};

pub use bundle::Bundle;
pub use proxy::Proxies;
pub use stream::Stream;

const CONNECT_DEADLINE: Duration = Duration::from_secs(8);

/// The server's certificate was not accepted.
#[derive(Debug, thiserror::Error)]
#[error("the certificate is not trusted: {0}")]
pub struct Untrusted(pub &'static str);

/// A TLS client that trusts `roots` and nothing else, or the system's roots if there are none.
pub fn trusting(roots: &[X509]) -> Result<SslContextBuilder, ErrorStack> {
    let mut context = SslContext::builder(SslMethod::tls_client())?;
    context.set_min_proto_version(Some(SslVersion::TLS1_2))?;
    context.set_mode(STREAM_MODE);
    context.set_verify(SslVerifyMode::PEER);
    // As in Go, an intermediate or the server's own certificate may be the anchor.
    context.verify_param_mut().set_flags(X509VerifyFlags::PARTIAL_CHAIN)?;
    if roots.is_empty() {
        context.set_default_verify_paths()?;
    }
    for root in roots {
        context.cert_store_mut().add_cert(root.clone())?;
    }
    Ok(context)
}

/// The log target of each request's address and status, which only `-v 6` shows.
pub const REQUEST_LOG: &str = "requests";

/// What OpenSSL needs under an asynchronous writer, which retries with another buffer.
pub const STREAM_MODE: SslMode =
    SslMode::ACCEPT_MOVING_WRITE_BUFFER.union(SslMode::ENABLE_PARTIAL_WRITE).union(SslMode::RELEASE_BUFFERS);

/// An absolute http(s) URL. One with a user or password is refused, so any result may be printed.
pub fn parse_url(text: &str) -> Option<Uri> {
    let uri: Uri = text.trim().parse().ok()?;
    // `Uri` reads a port that is out of range as none.
    let bare = uri.authority()?.as_str() == uri.host()?;
    let valid = matches!(uri.scheme_str(), Some("http" | "https"))
        && !host(&uri).is_empty()
        && !uri.authority()?.as_str().contains('@')
        && (bare || uri.port_u16().is_some_and(|port| port > 0));
    valid.then_some(uri)
}

/// Scheme, host and port, in a form that compares.
pub fn origin(uri: &Uri) -> String {
    let host = uri.host().unwrap_or_default().to_lowercase();
    format!("{}://{host}:{}", uri.scheme_str().unwrap_or_default(), port(uri))
}

/// The host without the brackets of an IPv6 literal.
pub fn host(uri: &Uri) -> &str {
    uri.host().unwrap_or_default().trim_matches(['[', ']'])
}

pub fn port(uri: &Uri) -> u16 {
    uri.port_u16().unwrap_or(if is_tls(uri) { 443 } else { 80 })
}

/// The kubelet sets this variable in every container.
pub fn is_in_a_pod() -> bool {
    std::env::var_os("KUBERNETES_SERVICE_HOST").is_some_and(|host| !host.is_empty())
}

pub fn is_tls(uri: &Uri) -> bool {
    uri.scheme_str() == Some("https")
}

#[derive(Clone)]
pub struct Connector {
    /// Called for each TLS connection, so that a rotated CA takes effect.
    pub tls: Arc<dyn Fn() -> Result<SslContext, BoxError> + Send + Sync>,
    /// The name to expect in the server's certificate, if not the URL's host.
    pub server_name: Option<String>,
    pub offer_http2: bool,
    pub proxies: Proxies,
}

impl Connector {
    async fn connect(self, target: Uri) -> Result<TokioIo<Stream>, BoxError> {
        let mut stream = match self.proxies.route(&target) {
            None => tcp(target.clone()).await?,
            Some(proxy) if is_tls(&target) => {
                let to_proxy = Self {
                    server_name: None,
                    offer_http2: false,
                    proxies: Proxies::default(),
                    ..self.clone()
                };
                let mut tunnel = Tunnel::new(proxy.uri().clone(), to_proxy);
                if let Some(credentials) = proxy.basic_auth() {
                    tunnel = tunnel.with_auth(credentials.clone());
                }
                tunnel.oneshot(target.clone()).await?.into_inner()
            }
            Some(proxy) => {
                let mut stream = tcp(proxy.uri().clone()).await?;
                if is_tls(proxy.uri()) {
                    stream = self.handshake(stream, host(proxy.uri())).await?;
                }
                stream.to_proxy = true;
                stream
            }
        };
        if is_tls(&target) {
            stream = self.handshake(stream, self.server_name.as_deref().unwrap_or(host(&target))).await?;
        }
        Ok(TokioIo::new(stream))
    }

    async fn handshake(&self, stream: Stream, name: &str) -> Result<Stream, BoxError> {
        let mut ssl = Ssl::new(&*(self.tls)()?)?;
        if let Ok(address) = name.parse::<IpAddr>() {
            ssl.param_mut().set_ip(address)?;
        } else {
            ssl.set_hostname(name)?;
            ssl.param_mut().set_host(name.trim_end_matches('.'))?;
        }
        if self.offer_http2 {
            ssl.set_alpn_protos(b"\x02h2\x08http/1.1")?;
        }
        let mut tls = SslStream::new(ssl, stream)?;
        if let Err(error) = Pin::new(&mut tls).connect().await {
            let verdict = tls.ssl().verify_result();
            let untrusted = verdict != X509VerifyResult::OK && tls.ssl().verify_mode() != SslVerifyMode::NONE;
            return Err(if untrusted { Untrusted(verdict.error_string()).into() } else { error.into() });
        }
        let http2 = tls.ssl().selected_alpn_protocol() == Some(b"h2");
        let mut stream = Stream::new(tls);
        stream.http2 = http2;
        Ok(stream)
    }
}

async fn tcp(uri: Uri) -> Result<Stream, BoxError> {
    let mut connector = HttpConnector::new();
    connector.enforce_http(false);
    connector.set_nodelay(true);
    connector.set_keepalive(Some(Duration::from_secs(15)));
    Ok(Stream::new(connector.oneshot(uri).await?.into_inner()))
}

impl Service<Uri> for Connector {
    type Response = TokioIo<Stream>;
    type Error = BoxError;
    type Future = BoxFuture<'static, Result<Self::Response, BoxError>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), BoxError>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, target: Uri) -> Self::Future {
        let connecting = tokio::time::timeout(CONNECT_DEADLINE, self.clone().connect(target));
        Box::pin(async { connecting.await.unwrap_or_else(|_| Err("connecting timed out".into())) })
    }
}
