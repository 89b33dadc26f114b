//! Finds the cluster as controller-runtime does, and builds the client for it.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use http::{HeaderValue, Request, Response, header};
use http_body_util::Limited;
use hyper::body::Incoming;
use hyper_util::{
    client::legacy::Client,
    rt::{TokioExecutor, TokioTimer},
};
use kube::{
    Config,
    client::{Body, ConfigExt},
    config::{KubeConfigOptions, Kubeconfig, KubeconfigError},
};
use openssl::{
    ssl::{SslContext, SslVerifyMode},
    x509::X509,
};
use tokio::sync::Semaphore;
use tower::{BoxError, ServiceBuilder};

use super::{Fence, Kube};
use crate::{USER_AGENT, metrics, net, text};

/// Ten times the largest object that etcd holds. A watch that has sent this much starts over.
const REPLY_LIMIT: usize = 16 << 20;
/// An HTTP/2 ping finds a half-open connection, which a quiet watch never would.
const PING: Duration = Duration::from_secs(5);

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
}

pub async fn connect(kubeconfig: Option<&Path>, context: Option<&str>) -> Result<Kube, ConnectError> {
    let config = find(kubeconfig, context).await?;
    let client = client(config).map_err(|error| ConnectError::Credentials(text::root_cause(&*error)))?;
    Ok(Kube { client, fence: Fence::open() })
}

async fn find(path: Option<&Path>, context: Option<&str>) -> Result<Config, ConnectError> {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    let (origin, file) = match path {
        Some(path) => (path.display().to_string(), Kubeconfig::read_from(path)),
        None if is_set("KUBECONFIG") => ("in KUBECONFIG".into(), Kubeconfig::read()),
        None if is_set("KUBERNETES_SERVICE_HOST") && context.is_none() => return Ok(Config::incluster()?),
        None if std::env::home_dir().is_some_and(|home| home.join(".kube/config").exists()) => {
            ("~/.kube/config".into(), Kubeconfig::read())
        }
        None => return Err(ConnectError::NoCluster),
    };
    let options = KubeConfigOptions { context: context.map(Into::into), ..KubeConfigOptions::default() };
    let config = async { Config::from_custom_kubeconfig(file?, &options).await }.await;
    config.map_err(|error| {
        let cause = match error {
            // The parser's message quotes the file, tokens included.
            KubeconfigError::Parse(error) => match error.location() {
                Some(at) => format!("it is not valid at line {}", at.line()),
                None => "it is not valid".into(),
            },
            KubeconfigError::ReadConfig(error, _) => error.to_string(),
            KubeconfigError::LoadContext(name) => format!("it has no context {name:?}"),
            other => text::line(&other.to_string(), 300),
        };
        ConnectError::Kubeconfig(origin, cause)
    })
}

fn client(mut config: Config) -> Result<kube::Client, BoxError> {
    if net::parse_url(&config.cluster_url.to_string()).is_none() {
        return Err("the server's address is not an http(s) URL".into());
    }
    let proxy = config.proxy_url.as_ref().map(ToString::to_string).unwrap_or_default();
    let connector = net::Connector {
        tls: tls(&config)?,
        server_name: config.tls_server_name.clone(),
        offer_http2: true,
        proxies: net::Proxies { http: String::new(), https: proxy, ..net::Proxies::from_env() },
    };
    let http = Client::builder(TokioExecutor::new())
        .timer(TokioTimer::new())
        .pool_timer(TokioTimer::new())
        .http2_keep_alive_interval(PING)
        .http2_keep_alive_timeout(PING)
        .http2_keep_alive_while_idle(true)
        .build(connector);
    let token_file = config.auth_info.token_file.take().map(PathBuf::from);
    if let Some(path) = &token_file {
        bearer(path)?;
    }
    let first = Arc::new(Semaphore::new(1));
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .option_layer(config.auth_layer()?)
        .layer(config.extra_headers_layer()?)
        .service_fn(move |request| send(http.clone(), first.clone(), token_file.clone(), request));
    Ok(kube::Client::new(service, config.default_namespace))
}

type Tls = Arc<dyn Fn() -> Result<SslContext, BoxError> + Send + Sync>;

fn tls(config: &Config) -> Result<Tls, BoxError> {
    if let Some(path) = config.root_cert_file.clone() {
        return Ok(Arc::new(move || {
            let roots = net::Bundle::parse(&std::fs::read_to_string(&path)?).certificates;
            if roots.is_empty() {
                return Err(format!("{} holds no certificate", path.display()).into());
            }
            Ok(net::trusting(&roots)?.build())
        }));
    }
    let verify = if config.accept_invalid_certs { SslVerifyMode::NONE } else { SslVerifyMode::PEER };
    let user = &config.auth_info;
    // Only kube can load a client certificate, at the price of parsing the system's roots.
    let context =
        if user.client_certificate.is_some() || user.client_certificate_data.is_some() || user.exec.is_some()
        {
            let mut context = config.openssl_ssl_connector_builder()?;
            context.set_verify(verify);
            context.build().into_context()
        } else {
            let roots: Result<Vec<_>, _> =
                config.root_cert.iter().flatten().map(|der| X509::from_der(der)).collect();
            let mut context = net::trusting(&roots?)?;
            context.set_verify(verify);
            context.build()
        };
    Ok(Arc::new(move || Ok(context.clone())))
}

async fn send(
    http: Client<net::Connector, Body>,
    first: Arc<Semaphore>,
    token_file: Option<PathBuf>,
    mut request: Request<Body>,
) -> Result<Response<Limited<Incoming>>, BoxError> {
    request.headers_mut().insert(header::USER_AGENT, HeaderValue::from_static(USER_AGENT));
    // Read each time: requests are few, and a rotated token then works at once.
    if let Some(path) = token_file {
        request.headers_mut().insert(header::AUTHORIZATION, bearer(&path)?);
    }
    let method = request.method().clone();
    let host = format!("{}:{}", request.uri().host().unwrap_or_default(), net::port(request.uri()));
    // The first request goes alone, or each one at start-up would pay for a TLS handshake of its own.
    let _turn = first.acquire().await;
    let response = http.request(request).await;
    first.close();
    let status = response.as_ref().ok().map(Response::status);
    let code = status.as_ref().map_or(metrics::NO_ANSWER, http::StatusCode::as_str);
    metrics::API_REQUESTS.with_label_values(&[code, method.as_str(), &host]).inc();
    Ok(response?.map(|body| Limited::new(body, REPLY_LIMIT)))
}

fn bearer(path: &Path) -> Result<HeaderValue, BoxError> {
    let token = std::fs::read_to_string(path).map_err(|error| format!("{}: {error}", path.display()))?;
    let mut value = HeaderValue::try_from(format!("Bearer {}", token.trim()))?;
    value.set_sensitive(true);
    Ok(value)
}
