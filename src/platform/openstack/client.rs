//! The HTTP client for a cloud: hyper, over the connector that the API server has. It follows no redirect.

use std::{env, fs};

use http::{Request, Response, header::PROXY_AUTHORIZATION};
use http_body_util::{BodyExt, Full, Limited};
use hyper::body::Bytes;
use hyper_util::{client::legacy, rt::TokioExecutor};
use openssl::{
    error::ErrorStack,
    ssl::{SslConnector, SslConnectorBuilder, SslMethod, SslVerifyMode},
};
use tokio::{sync::OnceCell, task::spawn_blocking};
use tower::BoxError;

use super::trust::Trust;
use crate::net::{self, Bundle, Proxies};

type Pool = legacy::Client<net::Connector, Full<Bytes>>;

pub struct Client {
    trust: Trust,
    proxies: Proxies,
    /// Each is built when it is first needed, because parsing a bundle of CAs is slow.
    plain: OnceCell<Pool>,
    tls: OnceCell<Pool>,
}

impl Client {
    pub fn new(trust: Trust, proxies: Proxies) -> Self {
        Self { trust, proxies, plain: OnceCell::new(), tls: OnceCell::new() }
    }

    pub async fn send(
        &self,
        mut request: Request<Bytes>,
        size_limit: usize,
    ) -> Result<Response<Bytes>, BoxError> {
        let forwarder = self.proxies.route(request.uri()).filter(|_| !net::is_tls(request.uri()));
        let uses_tls = net::is_tls(forwarder.as_ref().map_or(request.uri(), |proxy| proxy.uri()));
        // A tunnel has its own, and the cloud must not get them.
        if let Some(credentials) = forwarder.and_then(|proxy| proxy.basic_auth().cloned()) {
            request.headers_mut().insert(PROXY_AUTHORIZATION, credentials);
        }
        let pool = if uses_tls { &self.tls } else { &self.plain };
        let pool = pool.get_or_try_init(|| self.build(uses_tls)).await?;
        let (head, body) = pool.request(request.map(Full::new)).await?.into_parts();
        Ok(Response::from_parts(head, Limited::new(body, size_limit).collect().await?.to_bytes()))
    }

    async fn build(&self, uses_tls: bool) -> Result<Pool, BoxError> {
        let (bundle, verify) = (self.trust.bundle.clone(), self.trust.verify);
        let context = spawn_blocking(move || {
            let mut context = SslConnector::builder(SslMethod::tls_client())?;
            if uses_tls {
                set_trust(&mut context, &bundle, verify)?;
            }
            Ok::<_, ErrorStack>(context)
        });
        let context = context.await??;
        let connector = net::connector(context, net::Tls::default(), self.proxies.clone())?;
        Ok(legacy::Client::builder(TokioExecutor::new()).build(connector))
    }
}

fn set_trust(context: &mut SslConnectorBuilder, bundle: &Bundle, verify: bool) -> Result<(), ErrorStack> {
    if !verify {
        context.set_verify(SslVerifyMode::NONE);
    } else if bundle.certificates.is_empty() {
        for root in further_roots().certificates {
            context.cert_store_mut().add_cert(root)?;
        }
    } else {
        context.set_cert_store(bundle.store()?.build());
    }
    Ok(())
}

/// OpenSSL parses the file of the system's roots for each client, even one that is given a CA. So the
/// Deployment empties SSL_CERT_FILE, and names the cluster's bundle here, for when it is needed.
fn further_roots() -> Bundle {
    // The bundle's volume is optional.
    let pem = env::var_os("CLOUD_CA_FILE").and_then(|path| fs::read_to_string(path).ok());
    Bundle::parse(&pem.unwrap_or_default())
}
