//! Puts the client together from kube's parts.
//!
//! kube's ready-made one speaks only HTTP/1, which has no ping to find a dead connection with, and has no
//! room for a layer between the login and the wire.

use std::time::Duration;

use http::{HeaderValue, header};
use http_body_util::BodyExt;
use hyper::body::Incoming;
use hyper_util::{
    client::legacy::Client,
    rt::{TokioExecutor, TokioTimer},
};
use kube::{Config, client::ConfigExt};
use openssl::ssl::SslVerifyMode;
use tokio::{task::spawn_blocking, time::timeout};
use tower::{BoxError, ServiceBuilder, ServiceExt, timeout::Timeout};
use tower_http::decompression::{Decompression, DecompressionBody};

use super::{
    Caller, DEADLINE, Kube,
    kubeconfig::{self, Overrides},
    layers::{self, Transport},
    login::{self, Login},
};
use crate::{USER_AGENT, net, text::message};

/// An HTTP/2 ping finds a half-open connection, which a quiet watch never would.
const PING: Duration = Duration::from_secs(5);
const CONNECT_DEADLINE: Duration = Duration::from_secs(8);

#[derive(Debug, thiserror::Error)]
pub enum ConnectError {
    #[error("no cluster to talk to: pass --kubeconfig, set KUBECONFIG, or run in a pod")]
    NoCluster,
    #[error("cannot use the kubeconfig {0}: {1}")]
    Kubeconfig(String, String),
    #[error("cannot use the pod's service account: {0}")]
    InCluster(#[from] kube::config::InClusterError),
    #[error("cannot use the cluster's certificates or credentials: {0}")]
    Credentials(String),
    #[error("the proxy in the kubeconfig's proxy-url or in HTTPS_PROXY is not an http, https or socks5 URL")]
    Proxy,
    #[error("--server must be an http(s) URL without a user or password")]
    Server,
    #[error("--as-group needs --as")]
    GroupWithoutUser,
}

/// Tells a person which cluster this is.
pub struct Destination {
    server: String,
    context: Option<String>,
}

impl std::fmt::Display for Destination {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.server.trim_end_matches('/'))?;
        self.context.iter().try_for_each(|context| write!(f, " (context {context})"))
    }
}

pub struct Connected {
    pub kube: Kube,
    pub destination: Destination,
    /// The server speaks plain HTTP, so the credentials that were found are not sent.
    pub withholds_credentials: bool,
}

pub async fn connect(
    overrides: Overrides,
    caller: Caller,
    deadline: Option<Duration>,
) -> Result<Connected, ConnectError> {
    let (mut config, context) = kubeconfig::config(overrides)?;
    let destination = Destination { server: config.cluster_url.to_string(), context };
    config.headers.push((header::USER_AGENT, HeaderValue::from_static(USER_AGENT)));
    let withholds_credentials =
        !net::is_tls(&config.cluster_url) && login::remove_credentials(&mut config.auth_info);
    let (namespace, deadline) = (config.default_namespace.clone(), deadline.unwrap_or(DEADLINE));
    let transport = if config.auth_info.exec.is_some() {
        // kube blocks its thread while a plugin runs, for however long that is.
        let built =
            timeout(login::DEADLINE, spawn_blocking(move || transport(config, caller, deadline))).await;
        built.map_err(|_| ConnectError::Credentials(login::too_slow()))?.map_err(|error| unusable(&error))?
    } else {
        transport(config, caller, deadline)
    };
    Ok(Connected { kube: Kube::new(transport?, &namespace, caller), destination, withholds_credentials })
}

fn transport(mut config: Config, caller: Caller, deadline: Duration) -> Result<Transport, ConnectError> {
    let login = Login::take_from(&mut config).map_err(ConnectError::Credentials)?;
    let connection = Client::builder(TokioExecutor::new())
        .timer(TokioTimer::new())
        .pool_timer(TokioTimer::new())
        .http2_keep_alive_interval(PING)
        .http2_keep_alive_timeout(PING)
        .http2_keep_alive_while_idle(true)
        .build(net::Connector::new(Timeout::new(connector(&config)?, CONNECT_DEADLINE)));
    // A command lists every Node, often from afar. The manager is near, and its lists are short.
    let connection = Decompression::new(connection)
        .gzip(caller != Caller::Manager && !config.disable_compression)
        .map_response(|reply: http::Response<DecompressionBody<Incoming>>| reply.map(BodyExt::boxed_unsync))
        .map_err(BoxError::from);
    let ruled = layers::with_rules(deadline, caller, layers::over_a_connection(Transport::new(connection)));
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .layer(config.extra_headers_layer().map_err(|error| unusable(&error))?)
        .service(login.around(ruled));
    Ok(Transport::new(service))
}

fn connector(config: &Config) -> Result<net::Connector, ConnectError> {
    let proxy = config.proxy_url.as_ref().map(ToString::to_string).unwrap_or_default();
    let proxies = net::Proxies { http: String::new(), https: proxy, ..net::Proxies::from_env() };
    if !proxies.have_schemes(&["http", "https", "socks5", "socks5h"]) {
        return Err(ConnectError::Proxy);
    }
    let mut context = config.openssl_ssl_connector_builder().map_err(|error| unusable(&error))?;
    // kube has asked the plugin again for its certificate, and would go on without one.
    if config.auth_info.exec.is_some() && context.check_private_key().is_err() {
        return Err(ConnectError::Credentials(
            "the kubeconfig's credential plugin printed no credential".into(),
        ));
    }
    if config.accept_invalid_certs {
        context.set_verify(SslVerifyMode::NONE);
    }
    let tls = net::Tls {
        server_name: config.tls_server_name.clone(),
        ca_file: config.root_cert_file.clone(),
        offers_http2: true,
    };
    net::connector(context, tls, proxies).map_err(|error| unusable(&error))
}

/// kube names a file that it cannot read, and a slip can put the key itself in the place of its path.
fn unusable(error: &(impl std::error::Error + 'static)) -> ConnectError {
    let said = error.to_string();
    ConnectError::Credentials(match said.split_once("failed to read file") {
        Some((what, _)) => format!("{what}its file cannot be read: {}", message::root_cause(error)),
        None => message::line(&said, 400),
    })
}
