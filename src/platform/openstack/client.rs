//! The HTTP client for a cloud: reqwest, on the system's OpenSSL.

use std::{env, fs};

use http::{Request, Response};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::{Body, Bytes};
use hyper_util::{client::legacy, rt::TokioExecutor};
use openssl::ssl::{SslConnector, SslMethod};
use reqwest::{Certificate, Proxy, redirect, tls};
use tokio::{sync::OnceCell, task::spawn_blocking};
use tower::BoxError;

use super::trust::Trust;
use crate::net::{self, Bundle, Proxies};

pub struct Client {
    trust: Trust,
    proxies: Proxies,
    /// Each is built when it is first needed, because parsing a bundle of CAs is slow.
    plain: OnceCell<reqwest::Client>,
    tls: OnceCell<reqwest::Client>,
    /// Go, and so CAPO, takes an intermediate or the server's own certificate as the CA. reqwest's TLS
    /// cannot be told to, so a bundle with one gets the connector that the API server has.
    below_a_root: OnceCell<legacy::Client<net::Connector, Full<Bytes>>>,
}

impl Client {
    pub fn new(trust: Trust, proxies: Proxies) -> Self {
        Self { trust, proxies, plain: OnceCell::new(), tls: OnceCell::new(), below_a_root: OnceCell::new() }
    }

    /// Follows no redirect: reqwest would take `X-Auth-Token` and the password along to another origin.
    pub async fn send(
        &self,
        request: Request<Bytes>,
        size_limit: usize,
    ) -> Result<Response<Bytes>, BoxError> {
        if net::is_tls(request.uri()) && self.trust.has_an_anchor_below_a_root() {
            let client = self.below_a_root.get_or_try_init(async || self.build_below_a_root()).await?;
            return collect(client.request(request.map(Full::new)).await?, size_limit).await;
        }
        let usual = if net::is_tls(request.uri()) { &self.tls } else { &self.plain };
        let client = usual.get_or_try_init(|| self.build_usual(net::is_tls(request.uri()))).await?;
        collect(client.execute(request.try_into()?).await?.into(), size_limit).await
    }

    async fn build_usual(&self, for_tls: bool) -> Result<reqwest::Client, BoxError> {
        let proxies = self.proxies.clone();
        let mut builder = reqwest::Client::builder()
            .redirect(redirect::Policy::none())
            .proxy(Proxy::custom(move |url| proxies.url_for(&url.as_str().parse().ok()?).map(String::from)))
            .tls_version_min(tls::Version::TLS_1_2)
            .tls_danger_accept_invalid_certs(!self.trust.verify);
        if !self.trust.bundle.certificates.is_empty() {
            builder = builder.tls_certs_only(for_reqwest(&self.trust.bundle)?);
        } else if for_tls || self.proxies.http.starts_with("https") {
            builder = builder.tls_certs_merge(further_roots()?);
        }
        Ok(spawn_blocking(|| builder.build()).await??)
    }

    fn build_below_a_root(&self) -> Result<legacy::Client<net::Connector, Full<Bytes>>, BoxError> {
        let mut context = SslConnector::builder(SslMethod::tls_client())?;
        context.set_cert_store(self.trust.bundle.store()?.build());
        let connector = net::connector(context, net::Tls::default(), self.proxies.clone())?;
        Ok(legacy::Client::builder(TokioExecutor::new()).build(connector))
    }
}

/// Both TLS libraries parse the file of the system's roots for each client, even one that is given a CA. So
/// the Deployment empties SSL_CERT_FILE, and names the cluster's bundle here, for when it is needed.
fn further_roots() -> Result<Vec<Certificate>, BoxError> {
    // The bundle's volume is optional.
    let pem = env::var_os("CLOUD_CA_FILE").and_then(|path| fs::read_to_string(path).ok());
    for_reqwest(&Bundle::parse(&pem.unwrap_or_default()))
}

fn for_reqwest(bundle: &Bundle) -> Result<Vec<Certificate>, BoxError> {
    bundle.certificates.iter().map(|root| Ok(Certificate::from_der(&root.to_der()?)?)).collect()
}

async fn collect(
    response: Response<impl Body<Error: Into<BoxError>>>,
    size_limit: usize,
) -> Result<Response<Bytes>, BoxError> {
    let (head, body) = response.into_parts();
    Ok(Response::from_parts(head, Limited::new(body, size_limit).collect().await?.to_bytes()))
}
