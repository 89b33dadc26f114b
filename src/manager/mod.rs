//! The process around a controller: election, probes, the metrics endpoint and shutdown.
//!
//! It knows nothing of Cluster API. The work that it runs is given a client whose writes pass only
//! while this replica leads.

mod auth;
mod client_ca;
mod connections;
pub mod election;
mod probes;
mod scrape;
mod server;
pub mod tls;
mod ttl;

use std::{convert::Infallible, io, path::PathBuf, sync::Arc};

use futures_util::future::{self, OptionFuture};
use tokio::{
    net::TcpListener,
    signal::unix::{Signal, SignalKind, signal},
    task::JoinSet,
};
use tracing::info;

use crate::{
    k8s::{Fence, Kube},
    report::metrics,
};
use election::{Elector, Lost, Timings};
pub use probes::Health;
use scrape::Scrape;

pub struct Options {
    /// `host:port`, where an empty host is every interface. `None` is off.
    pub probe_address: Option<String>,
    pub metrics_address: Option<String>,
    /// `None` serves the metrics to anyone, over plain HTTP.
    pub metrics_tls: Option<(PathBuf, tls::Overrides)>,
    /// `None` acts without an election.
    pub lease: Option<LeaseOptions>,
}

pub struct LeaseOptions {
    pub namespace: &'static str,
    pub name: String,
    /// Until those that suit the cluster are known.
    pub timings: Timings,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot listen on {address} ({flag}): {cause}")]
    Listen { flag: &'static str, address: String, cause: io::Error },
    #[error("cannot set up TLS for the metrics: {0}")]
    Tls(#[from] tls::Error),
    #[error("cannot handle signals: {0}")]
    Signals(#[from] io::Error),
    #[error("lost the Lease: {0}")]
    Lost(#[from] Lost),
    #[error("stopped by a second signal")]
    Forced,
}

/// Runs until a signal, or until the Lease is lost.
pub async fn run<Work: Future<Output = Infallible>>(
    kube: Kube,
    options: Options,
    timings: impl Future<Output = Timings>,
    work: impl FnOnce(Kube, Arc<Health>) -> Work,
) -> Result<(), Error> {
    let mut signals = Signals::new()?;
    metrics::BUILD.with_label_values(&[env!("CARGO_PKG_VERSION")]).set(1);
    let health = Arc::new(Health::new(options.lease.is_some()));
    let _servers = serve(&kube, &options, &health).await?;

    let fence = if options.lease.is_some() { Fence::closed() } else { Fence::open() };
    let mut elector = None;
    let election = async {
        let Some(lease) = &options.lease else { return future::pending().await };
        let elector = elector.insert(Elector::new(&kube, lease.namespace, &lease.name, lease.timings));
        elector.run(&fence, &health.election, timings).await
    };
    // Leaving the select drops the work, so it has stopped before the Lease is given up.
    tokio::select! {
        biased;
        () = signals.next() => info!("Shutting down"),
        lost = election => return Err(lost.into()),
        never = work(kube.behind(fence.clone()), health.clone()) => match never {},
    }
    tokio::select! {
        () = signals.next() => Err(Error::Forced),
        _ = OptionFuture::from(elector.map(Elector::release)) => Ok(()),
    }
}

async fn serve(kube: &Kube, options: &Options, health: &Arc<Health>) -> Result<JoinSet<()>, Error> {
    let probes = listen("--health-probe-bind-address", options.probe_address.as_deref()).await?;
    let scrapes = listen("--metrics-bind-address", options.metrics_address.as_deref()).await?;
    let mut tasks = JoinSet::new();
    if let Some(listener) = probes {
        info!(address = %listener.local_addr()?, "Serving probes");
        tasks.spawn(server::serve(listener, None, health.clone()));
    }
    if let Some(listener) = scrapes {
        info!(address = %listener.local_addr()?, secure = options.metrics_tls.is_some(), "Serving metrics");
        if let Some((folder, overrides)) = options.metrics_tls.clone() {
            let acceptor = Arc::new(tls::Acceptor::new(folder, overrides)?);
            let guard = Arc::new(auth::Guard::new(kube.clone(), scrape::PATH));
            tasks.spawn(acceptor.clone().follow_profile(kube.clone()));
            tasks.spawn(guard.clone().follow_client_ca());
            tasks.spawn(server::serve(listener, Some(acceptor), Scrape::Guarded(guard)));
        } else {
            tasks.spawn(server::serve(listener, None, Scrape::Open));
        }
    }
    Ok(tasks)
}

async fn listen(flag: &'static str, address: Option<&str>) -> Result<Option<TcpListener>, Error> {
    let Some(address) = address else { return Ok(None) };
    let bound = if address.starts_with(':') {
        // `[::]` takes both families, on a kernel that has IPv6.
        match TcpListener::bind(format!("[::]{address}")).await {
            Err(error) if error.kind() != io::ErrorKind::AddrInUse => {
                TcpListener::bind(format!("0.0.0.0{address}")).await
            }
            bound => bound,
        }
    } else {
        TcpListener::bind(address).await
    };
    bound.map(Some).map_err(|cause| Error::Listen { flag, address: address.into(), cause })
}

struct Signals {
    terminate: Signal,
    interrupt: Signal,
}

impl Signals {
    fn new() -> io::Result<Self> {
        Ok(Self { terminate: signal(SignalKind::terminate())?, interrupt: signal(SignalKind::interrupt())? })
    }

    async fn next(&mut self) {
        tokio::select! {
            _ = self.terminate.recv() => {}
            _ = self.interrupt.recv() => {}
        }
    }
}
