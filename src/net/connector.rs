//! The connector that kube uses, hyper-openssl over hyper-util's proxies, set up to accept what Go accepts.

use std::{net::IpAddr, path::PathBuf};

use http::Uri;
use hyper_openssl::client::legacy::{HttpsConnector, HttpsLayer, MaybeHttpsStream};
use hyper_util::client::{
    legacy::connect::{
        HttpConnector,
        proxy::{SocksV5, Tunnel},
    },
    proxy::matcher::Intercept,
};
use openssl::{
    error::ErrorStack,
    ssl::{ConnectConfiguration, SslConnectorBuilder, SslVersion},
    x509::verify::X509VerifyFlags,
};
use tower::{BoxError, Layer, ServiceExt, service_fn, util::BoxCloneSyncService};

use super::{Bundle, Proxies, link::Link};

pub type Connector = BoxCloneSyncService<Uri, MaybeHttpsStream<Link>, BoxError>;

/// What is settled anew for each connection to the server.
#[derive(Default)]
pub struct Tls {
    /// The name to expect in the certificate, if not the URL's host.
    pub server_name: Option<String>,
    /// A CA that may be rotated.
    pub ca_file: Option<PathBuf>,
    pub offers_http2: bool,
}

/// It has no deadline of its own.
pub fn connector(
    mut context: SslConnectorBuilder,
    tls: Tls,
    proxies: Proxies,
) -> Result<Connector, ErrorStack> {
    context.set_min_proto_version(Some(SslVersion::TLS1_2))?;
    // As in Go, an intermediate or the server's own certificate may be the anchor.
    context.verify_param_mut().set_flags(X509VerifyFlags::PARTIAL_CHAIN)?;
    let mut https = HttpsLayer::with_connector(context)?;

    let mut tcp = HttpConnector::new();
    tcp.enforce_http(false);
    tcp.set_nodelay(true);
    https.set_callback(|connection, uri| expect_name(connection, super::host(uri)));
    let to_proxy = https.layer(tcp.clone());
    let link =
        service_fn(move |target: Uri| link(tcp.clone(), to_proxy.clone(), proxies.route(&target), target));

    https.set_callback(move |connection, uri| tls.configure(connection, uri));
    Ok(Connector::new(https.layer(link)))
}

async fn link(
    tcp: HttpConnector,
    to_proxy: HttpsConnector<HttpConnector>,
    proxy: Option<Intercept>,
    target: Uri,
) -> Result<Link, BoxError> {
    let Some(proxy) = proxy else {
        return Ok(Link::to_the_server(MaybeHttpsStream::Http(tcp.oneshot(target).await?)));
    };
    if matches!(proxy.uri().scheme_str(), Some("socks5" | "socks5h")) {
        let mut socks = SocksV5::new(proxy.uri().clone(), to_proxy);
        if let Some((user, password)) = proxy.raw_auth() {
            socks = socks.with_auth(user.into(), password.into());
        }
        return Ok(Link::to_the_server(socks.oneshot(target).await?));
    }
    // As in Go, plain HTTP gets no tunnel: proxies allow those only to a few ports.
    if !super::is_tls(&target) {
        return Ok(Link::forwarded(to_proxy.oneshot(proxy.uri().clone()).await?));
    }
    let mut tunnel = Tunnel::new(proxy.uri().clone(), to_proxy);
    if let Some(credentials) = proxy.basic_auth() {
        tunnel = tunnel.with_auth(credentials.clone());
    }
    Ok(Link::to_the_server(tunnel.oneshot(target).await?))
}

impl Tls {
    fn configure(&self, connection: &mut ConnectConfiguration, uri: &Uri) -> Result<(), ErrorStack> {
        if self.offers_http2 {
            connection.set_alpn_protos(b"\x02h2\x08http/1.1")?;
        }
        // If the file has gone, the CA that was read at the start still counts.
        if let Some(pem) = self.ca_file.as_ref().and_then(|path| std::fs::read_to_string(path).ok()) {
            connection.set_verify_cert_store(Bundle::parse(&pem).store()?.build())?;
        }
        expect_name(connection, self.server_name.as_deref().unwrap_or(super::host(uri)))
    }
}

/// hyper-openssl would look for an IPv6 address with its brackets, as if it were a name.
fn expect_name(connection: &mut ConnectConfiguration, name: &str) -> Result<(), ErrorStack> {
    connection.set_use_server_name_indication(false);
    connection.set_verify_hostname(false);
    if let Ok(address) = name.parse::<IpAddr>() {
        return connection.param_mut().set_ip(address);
    }
    connection.set_hostname(name)?;
    connection.param_mut().set_host(name.trim_end_matches('.'))
}
