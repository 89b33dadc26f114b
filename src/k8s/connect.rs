//! Finds the cluster as controller-runtime does, and builds the client for it.

use std::{
    env,
    path::PathBuf,
    sync::Arc,
    time::{Duration, Instant},
};

use http::{HeaderValue, Method, Request, Response, StatusCode, header};
use http_body_util::Limited;
use hyper::body::Incoming;
use hyper_util::{
    client::legacy::{self, Client},
    rt::{TokioExecutor, TokioTimer},
};
use kube::{
    Config,
    client::{Body, ConfigExt},
    config::KubeConfigOptions,
};
use openssl::{
    ssl::{SslContext, SslVerifyMode},
    x509::X509,
};
use secrecy::SecretString;
use tokio::sync::Semaphore;
use tower::{BoxError, ServiceBuilder};
use tracing::debug;

use super::{
    Caller, DEADLINE, Fence, Kube,
    kubeconfig::{Files, with_scheme},
    login::Login,
};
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
    #[error("--server must be an http(s) URL without a user or password")]
    Server,
    #[error("--as-group needs --as")]
    GroupWithoutUser,
}

/// What kubectl's flags say. Not `Debug`, because of the token.
pub struct Options {
    pub caller: Caller,
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub server: Option<String>,
    pub token: Option<SecretString>,
    pub as_user: Option<String>,
    pub as_groups: Vec<String>,
    pub deadline: Option<Duration>,
}

pub async fn connect(options: Options) -> Result<Kube, ConnectError> {
    let mut config = find(&options).await?;
    let user = &mut config.auth_info;
    if options.token.is_some() {
        // A client certificate stays, as with kubectl.
        user.token = options.token;
        (user.token_file, user.exec, user.auth_provider, user.username) = (None, None, None, None);
    }
    user.impersonate = options.as_user.or(user.impersonate.take());
    if !options.as_groups.is_empty() {
        if user.impersonate.is_none() {
            return Err(ConnectError::GroupWithoutUser);
        }
        user.impersonate_groups = Some(options.as_groups);
    }
    let unusable = |error: BoxError| ConnectError::Credentials(text::root_cause(&*error));
    let login = Login::new(user).await.map_err(unusable)?;
    let client = client(config, login.into()).map_err(unusable)?;
    let deadline = options.deadline.unwrap_or(DEADLINE);
    Ok(Kube { client, fence: Fence::open(), caller: options.caller, deadline })
}

async fn find(options: &Options) -> Result<Config, ConnectError> {
    let (context, server) = (options.context.as_deref(), options.server.as_deref());
    let server_url = server.map(|server| net::parse_url(&with_scheme(server)).ok_or(ConnectError::Server));
    let server_url = server_url.transpose()?;
    let listed = env::var_os("KUBECONFIG").unwrap_or_default();
    let listed: Vec<_> = env::split_paths(&listed).filter(|path| !path.as_os_str().is_empty()).collect();
    let at_home = env::home_dir().map(|home| home.join(".kube/config")).filter(|path| path.exists());

    let files = if let Some(path) = &options.kubeconfig {
        Files::one(path)?
    } else if !listed.is_empty() {
        Files::merged(&listed)?
    } else if net::is_in_a_pod() && context.is_none() {
        let mut config = Config::incluster()?;
        config.cluster_url = server_url.unwrap_or(config.cluster_url);
        return Ok(config);
    } else if let Some(path) = at_home {
        Files::one(&path)?
    } else if server.is_some() && context.is_none() {
        Files::none()
    } else {
        return Err(ConnectError::NoCluster);
    };
    let selected = files.select(context, server)?;
    let config = Config::from_custom_kubeconfig(selected, &KubeConfigOptions::default()).await;
    config.map_err(|error| files.fault(text::line(&error.to_string(), 300)))
}

fn client(config: Config, login: Arc<Login>) -> Result<kube::Client, BoxError> {
    if net::parse_url(&config.cluster_url.to_string()).is_none() {
        return Err("the server's address is not an http(s) URL".into());
    }
    let proxy = config.proxy_url.as_ref().map(ToString::to_string).unwrap_or_default();
    let connector = net::Connector {
        tls: tls(&config, &login)?,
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
    let first = Arc::new(Semaphore::new(1));
    let service = ServiceBuilder::new()
        .layer(config.base_uri_layer())
        .layer(config.extra_headers_layer()?)
        .service_fn(move |request| send(http.clone(), first.clone(), login.clone(), request));
    Ok(kube::Client::new(service, config.default_namespace))
}

type Tls = Arc<dyn Fn() -> Result<SslContext, BoxError> + Send + Sync>;

fn tls(config: &Config, login: &Login) -> Result<Tls, BoxError> {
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
    let roots: Result<Vec<_>, _> = config.root_cert.iter().flatten().map(|der| X509::from_der(der)).collect();
    let mut context = net::trusting(&roots?)?;
    context.set_verify(verify);
    if let Some(certificate) = &login.certificate {
        certificate.present(&mut context)?;
    }
    let context = context.build();
    Ok(Arc::new(move || Ok(context.clone())))
}

async fn send(
    http: Client<net::Connector, Body>,
    first: Arc<Semaphore>,
    login: Arc<Login>,
    mut request: Request<Body>,
) -> Result<Response<Limited<Incoming>>, BoxError> {
    request.headers_mut().insert(header::USER_AGENT, HeaderValue::from_static(USER_AGENT));
    if let Some(value) = login.header().await? {
        request.headers_mut().insert(header::AUTHORIZATION, value);
    }
    let method = request.method().clone();
    let host = format!("{}:{}", request.uri().host().unwrap_or_default(), net::port(request.uri()));
    // The first request goes alone, or each one at start-up would pay for a TLS handshake of its own.
    let _turn = first.acquire().await;
    let (uri, began) = (request.uri().clone(), Instant::now());
    let response = exchange(&http, request).await;
    let status = response.as_ref().ok().map(Response::status);
    // The API server ends the connection after a 401, which would fail the requests beside that one.
    if status != Some(StatusCode::UNAUTHORIZED) {
        first.close();
    }
    let code = status.as_ref().map_or(metrics::NO_ANSWER, StatusCode::as_str);
    metrics::API_REQUESTS.with_label_values(&[code, method.as_str(), &host]).inc();
    debug!(target: net::REQUEST_LOG, "{method} {uri} {code} in {} ms", began.elapsed().as_millis());
    let response =
        response.map_err(|error| format!("the connection to {host} failed: {}", text::root_cause(&error)))?;
    Ok(response.map(|body| Limited::new(body, REPLY_LIMIT)))
}

/// A read that meets the orderly end of its connection is sent once more, as client-go does.
async fn exchange(
    http: &Client<net::Connector, Body>,
    request: Request<Body>,
) -> Result<Response<Incoming>, legacy::Error> {
    let (head, body) = request.into_parts();
    let again = (head.method == Method::GET).then(|| Request::from_parts(head.clone(), Body::empty()));
    let is_go_away = |error: &legacy::Error| {
        text::causes(error).filter_map(|cause| cause.downcast_ref()).any(h2::Error::is_go_away)
    };
    match (http.request(Request::from_parts(head, body)).await, again) {
        (Err(error), Some(again)) if is_go_away(&error) => http.request(again).await,
        (response, _) => response,
    }
}
