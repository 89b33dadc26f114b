//! TLS for the metrics port. It follows the certificate files and the cluster's TLS profile.

mod identity;
mod policy;

use std::{
    path::PathBuf,
    pin::Pin,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use openssl::{
    error::ErrorStack,
    ssl::{Ssl, SslContext, SslMethod, SslMode, SslOptions, SslSessionCacheMode, SslVerifyMode},
    x509::X509,
};
use tokio::{net::TcpStream, time::Instant};
use tokio_openssl::SslStream;
use tower::BoxError;
use tracing::{info, warn};

use crate::{
    api::config::{self, ApiServer},
    k8s::{Kube, Query, Watch},
};
use identity::{Files, Identity};
use policy::Policy;
pub use policy::{Overrides, Version, cipher};

/// The files are looked at when a client connects, at most this often. Idle, that costs nothing.
const RECHECK: Duration = Duration::from_secs(1);

/// The client's certificate and then its chain. Nothing about them is verified yet.
pub type Peer = Arc<[X509]>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Identity(String),
    #[error("OpenSSL refuses the certificate or the settings: {}", first_reason(.0))]
    OpenSsl(#[from] ErrorStack),
}

fn first_reason(stack: &ErrorStack) -> &'static str {
    stack.errors().first().and_then(openssl::error::Error::reason).unwrap_or("no reason given")
}

pub struct Acceptor {
    folder: PathBuf,
    overrides: Overrides,
    state: Mutex<State>,
}

struct State {
    files: Files,
    checked: Instant,
    identity: Identity,
    policy: Policy,
    context: SslContext,
}

impl Acceptor {
    pub fn new(folder: PathBuf, overrides: Overrides) -> Result<Self, Error> {
        let policy = Policy::new(None, &overrides);
        let files = Files::read(&folder);
        let identity = if let Some(identity) = files.identity(&folder)? {
            identity
        } else {
            info!(
                "There is no certificate in {}, so a self-signed one serves until there is",
                folder.display()
            );
            Identity::self_signed()?
        };
        let context = context(&identity, &policy)?;
        let state = Mutex::new(State { files, checked: Instant::now(), identity, policy, context });
        Ok(Self { folder, overrides, state })
    }

    pub async fn follow_profile(self: Arc<Self>, kube: Kube) {
        let mut watch = Watch::start(&kube, Query::named(config::API_SERVER, "cluster"));
        loop {
            let server = watch.next::<ApiServer>().await.unwrap_or_default();
            let policy = Policy::new(server.spec.tls_security_profile.as_ref(), &self.overrides);
            let mut state = self.state();
            if policy != state.policy {
                match context(&state.identity, &policy) {
                    Ok(context) => {
                        info!("The metrics port now uses {policy}");
                        state.policy = policy;
                        state.context = context;
                    }
                    Err(error) => {
                        warn!("Keeping the TLS settings, as the cluster's profile cannot be used: {error}");
                    }
                }
            }
        }
    }

    pub(super) async fn accept(&self, tcp: TcpStream) -> Result<(SslStream<TcpStream>, Peer), BoxError> {
        let mut stream = SslStream::new(Ssl::new(&self.current())?, tcp)?;
        let handshake = Pin::new(&mut stream).accept().await;
        forget_errors();
        handshake?;
        let ssl = stream.ssl();
        let chain = ssl.peer_cert_chain().into_iter().flatten().map(ToOwned::to_owned);
        let peer = ssl.peer_certificate().into_iter().chain(chain).collect();
        Ok((stream, peer))
    }

    fn current(&self) -> SslContext {
        let mut state = self.state();
        if state.checked.elapsed() >= RECHECK {
            state.checked = Instant::now();
            let files = Files::read(&self.folder);
            if files != state.files {
                state.files = files;
                if let Err(error) = self.reload(&mut state) {
                    warn!("Keeping the last good certificate: {error}");
                }
            }
        }
        state.context.clone()
    }

    fn reload(&self, state: &mut State) -> Result<(), Error> {
        if let Some(identity) = state.files.identity(&self.folder)? {
            state.context = context(&identity, &state.policy)?;
            state.identity = identity;
            info!("Loaded a new certificate from {}", self.folder.display());
        }
        Ok(())
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// OpenSSL keeps one queue of errors for each thread, and blames what is left in it on the next read or
/// write. Without this, a scraper's bad certificate would break the connection to the API server.
pub(super) fn forget_errors() {
    drop(ErrorStack::get());
}

fn context(identity: &Identity, policy: &Policy) -> Result<SslContext, Error> {
    let mut context = SslContext::builder(SslMethod::tls_server())?;
    // An asynchronous writer retries with another buffer.
    context.set_mode(
        SslMode::ACCEPT_MOVING_WRITE_BUFFER | SslMode::ENABLE_PARTIAL_WRITE | SslMode::RELEASE_BUFFERS,
    );
    // Without resumption, every connection shows its whole chain and no session is stored.
    context.set_session_cache_mode(SslSessionCacheMode::OFF);
    context.set_num_tickets(0)?;
    context.set_options(
        SslOptions::NO_TICKET | SslOptions::NO_RENEGOTIATION | SslOptions::CIPHER_SERVER_PREFERENCE,
    );
    // The guard verifies the certificate, so that a bad one gets a 401 or falls back to its token.
    context.set_verify_callback(SslVerifyMode::PEER, |_, _| {
        drop(ErrorStack::get());
        true
    });
    policy.apply(&mut context)?;
    identity.apply(&mut context)?;
    Ok(context.build())
}
