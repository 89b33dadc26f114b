//! A small HTTP/1 server whose memory is bounded whatever its clients do.

use std::{convert::Infallible, sync::Arc, time::Duration};

use http::{HeaderValue, StatusCode, header};
use hyper::{server::conn::http1, service::service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::{
    io::{AsyncRead, AsyncWrite},
    net::{TcpListener, TcpStream},
    time::{sleep, timeout},
};
use tower::BoxError;
use tracing::debug;

use super::{
    connections::{Connections, Progress, Stage},
    tls::{Acceptor, Peer},
};

const HEAD_LIMIT: usize = 32 << 10;
/// For the first byte and the TLS handshake.
const OPENING_DEADLINE: Duration = Duration::from_secs(10);
/// Also the idle time between requests, so it is above a usual scrape interval.
const HEAD_DEADLINE: Duration = Duration::from_secs(75);
/// Ends a client that never reads, and moves the others to a new certificate or TLS profile.
const LIFETIME: Duration = Duration::from_mins(10);

pub type Request = http::Request<()>;
pub type Response = http::Response<String>;

/// With or without TLS.
type Stream = Box<dyn Io>;

trait Io: AsyncRead + AsyncWrite + Send + Unpin {}
impl<T: AsyncRead + AsyncWrite + Send + Unpin> Io for T {}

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
    let mut connections = Connections::default();
    loop {
        match listener.accept().await {
            Ok((tcp, _)) => {
                connections.spawn(|progress| connection(tcp, tls.clone(), handler.clone(), progress));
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

async fn connection(tcp: TcpStream, tls: Option<Arc<Acceptor>>, handler: impl Handler, progress: Progress) {
    let conversation = async {
        let (stream, peer) = timeout(OPENING_DEADLINE, open(tcp, tls, &progress)).await??;
        timeout(LIFETIME, speak(stream, peer, handler, &progress)).await??;
        Ok::<_, BoxError>(())
    };
    if let Err(error) = conversation.await {
        debug!("A connection ended: {error}");
    }
}

async fn open(
    tcp: TcpStream,
    tls: Option<Arc<Acceptor>>,
    progress: &Progress,
) -> Result<(Stream, Peer), BoxError> {
    tcp.set_nodelay(true)?;
    tcp.peek(&mut [0]).await?;
    progress.reach(Stage::Talking);
    match tls {
        Some(tls) => tls.accept(tcp).await.map(|(stream, peer)| (Box::new(stream) as Stream, peer)),
        None => Ok((Box::new(tcp), Peer::default())),
    }
}

async fn speak(stream: Stream, peer: Peer, handler: impl Handler, progress: &Progress) -> hyper::Result<()> {
    let service = service_fn(|request: http::Request<_>| {
        let response = handler.handle(request.map(drop), peer.clone());
        async {
            let response = response.await;
            if response.status().is_success() {
                progress.reach(Stage::Served);
            }
            Ok::<_, Infallible>(response)
        }
    });
    let mut http = http1::Builder::new();
    http.timer(TokioTimer::new()).header_read_timeout(HEAD_DEADLINE).max_buf_size(HEAD_LIMIT);
    http.serve_connection(TokioIo::new(stream), service).await
}
