//! A small HTTP/1 server whose memory is bounded whatever its clients do.

use std::{collections::VecDeque, convert::Infallible, sync::Arc, time::Duration};

use http::{HeaderValue, StatusCode, header};
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
    task::{AbortHandle, JoinSet},
    time::{sleep, timeout},
};
use tracing::debug;

use super::tls::{Acceptor, Peer};

/// Past this, the oldest connection is closed. Refusing the newest would let idle ones lock the
/// kubelet out.
const CONNECTION_LIMIT: usize = 64;
const HEAD_LIMIT: usize = 32 << 10;
const HANDSHAKE_DEADLINE: Duration = Duration::from_secs(10);
/// Also the idle time between requests, so it is above a usual scrape interval.
const HEAD_DEADLINE: Duration = Duration::from_secs(75);
/// Ends a client that never reads, and moves the others to a new certificate or TLS profile.
const LIFETIME: Duration = Duration::from_mins(10);

pub type Request = http::Request<()>;
pub type Response = http::Response<String>;

pub fn respond(status: StatusCode, body: impl Into<String>) -> Response {
    let mut response = Response::new(body.into());
    *response.status_mut() = status;
    response
        .headers_mut()
        .insert(header::CONTENT_TYPE, HeaderValue::from_static("text/plain; charset=utf-8"));
    response.headers_mut().insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}

pub trait Handler: Clone + Send + Sync + 'static {
    fn handle(&self, request: Request, peer: Peer) -> impl Future<Output = Response> + Send;
}

pub async fn serve(listener: TcpListener, tls: Option<Arc<Acceptor>>, handler: impl Handler) {
    let mut tasks = JoinSet::new();
    let mut open = VecDeque::<AbortHandle>::new();
    loop {
        match listener.accept().await {
            Ok((tcp, _)) => {
                while tasks.try_join_next().is_some() {}
                open.retain(|task| !task.is_finished());
                if open.len() >= CONNECTION_LIMIT {
                    open.pop_front().inspect(AbortHandle::abort);
                }
                open.push_back(tasks.spawn(timeout(LIFETIME, connection(tcp, tls.clone(), handler.clone()))));
                // The new connection gets its turn before a flood can push it out.
                tokio::task::yield_now().await;
            }
            Err(error) => {
                debug!("Could not accept a connection: {error}");
                sleep(Duration::from_millis(100)).await;
            }
        }
    }
}

async fn connection(tcp: TcpStream, tls: Option<Arc<Acceptor>>, handler: impl Handler) {
    let _ = tcp.set_nodelay(true);
    let Some(tls) = tls else { return speak(tcp, Peer::default(), handler).await };
    match timeout(HANDSHAKE_DEADLINE, tls.accept(tcp)).await {
        Ok(Ok((stream, peer))) => speak(stream, peer, handler).await,
        Ok(Err(error)) => debug!("A TLS handshake failed: {error}"),
        Err(_) => debug!("A TLS handshake timed out"),
    }
}

async fn speak(io: impl AsyncRead + AsyncWrite + Unpin, peer: Peer, handler: impl Handler) {
    let service = service_fn(|request: http::Request<_>| {
        let response = handler.handle(request.map(drop), peer.clone());
        async { Ok::<_, Infallible>(response.await) }
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEAD_DEADLINE).max_buf_size(HEAD_LIMIT);
    if let Err(error) = http.serve_connection(TokioIo::new(io), service).await {
        debug!("A connection ended: {error}");
    }
}
