//! The rules for every request to the API server, as tower layers.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use http::{Method, Response, StatusCode};
use http_body_util::{BodyExt, Full, Limited, combinators::UnsyncBoxBody};
use hyper::body::Bytes;
use kube::client::Body;
use tokio::{sync::Semaphore, time::timeout};
use tower::{
    BoxError, Layer, ServiceBuilder, ServiceExt, layer::layer_fn, retry::Retry, service_fn,
    util::BoxCloneSyncService,
};
use tracing::debug;

use super::{Caller, Cause, Fence, throttling::WhenThrottled};
use crate::{net, report::metrics, text::message};

/// Ten times the largest object that etcd holds. A watch that has sent this much starts over.
const REPLY_LIMIT: usize = 16 << 20;

pub type Request = http::Request<Body>;
pub type Reply = Response<UnsyncBoxBody<Bytes, BoxError>>;
pub type Transport = BoxCloneSyncService<Request, Reply, BoxError>;

/// What holds for any server, the one of the tests included. The outermost comes first.
pub fn with_rules(limit: Duration, caller: Caller, server: Transport) -> Transport {
    let repeating = layer_fn(|inner| Transport::new(Retry::new(WhenThrottled::new(caller), inner)));
    ServiceBuilder::new()
        .layer(from_fn(refusal))
        .layer(repeating)
        .layer(from_fn(fence))
        .layer(from_fn(strict_validation))
        .layer(from_fn(move |request, inner| deadline(limit, request, inner)))
        .layer(from_fn(size_limit))
        .service(server)
}

/// What only a real connection needs.
pub fn over_a_connection(connection: Transport) -> Transport {
    let first = Arc::new(Semaphore::new(1));
    ServiceBuilder::new()
        .layer(from_fn(move |request, inner| first_goes_alone(first.clone(), request, inner)))
        .layer(from_fn(measure))
        .layer(from_fn(read_again_after_go_away))
        .service(connection)
}

/// A layer that is one function, which is given the request and the layers inside it.
pub fn from_fn<Step, Outcome>(step: Step) -> impl Layer<Transport, Service = Transport>
where
    Step: Fn(Request, Transport) -> Outcome + Clone + Send + Sync + 'static,
    Outcome: Future<Output = Result<Reply, BoxError>> + Send + 'static,
{
    layer_fn(move |inner: Transport| {
        let step = step.clone();
        Transport::new(service_fn(move |request| step(request, inner.clone())))
    })
}

async fn refusal(request: Request, inner: Transport) -> Result<Reply, BoxError> {
    let reply = inner.oneshot(request).await?;
    if reply.status().is_success() {
        return Ok(reply);
    }
    let (head, body) = reply.into_parts();
    Err(Cause::refusal(&head, &body.collect().await?.to_bytes()).into())
}

/// A request carries the fence of the handle that made it.
async fn fence(request: Request, inner: Transport) -> Result<Reply, BoxError> {
    let is_open = request.extensions().get::<Fence>().is_some_and(Fence::is_open);
    if request.method() != Method::GET && !is_open {
        return Err(Cause::NotLeader.into());
    }
    inner.oneshot(request).await
}

/// A write fails on a field that the server would drop, since a dropped switch changes the meaning.
/// kube has this parameter only for patches.
async fn strict_validation(mut request: Request, inner: Transport) -> Result<Reply, BoxError> {
    if matches!(*request.method(), Method::POST | Method::PUT | Method::PATCH) {
        let separator = if request.uri().query().is_some() { '&' } else { '?' };
        *request.uri_mut() = format!("{}{separator}fieldValidation=Strict", request.uri()).parse()?;
    }
    inner.oneshot(request).await
}

/// It covers the whole reply, but only the beginning of a watch.
async fn deadline(limit: Duration, request: Request, inner: Transport) -> Result<Reply, BoxError> {
    let is_watch = request.extensions().get::<&str>() == Some(&"watch");
    let exchange = async {
        let reply = inner.oneshot(request).await?;
        if is_watch && reply.status().is_success() {
            return Ok(reply);
        }
        let (head, body) = reply.into_parts();
        let body = body.collect().await?.to_bytes();
        Ok(Response::from_parts(head, Full::new(body).map_err(BoxError::from).boxed_unsync()))
    };
    timeout(limit, exchange).await.map_err(|_| Cause::Timeout(limit))?
}

async fn size_limit(request: Request, inner: Transport) -> Result<Reply, BoxError> {
    Ok(inner.oneshot(request).await?.map(|body| Limited::new(body, REPLY_LIMIT).boxed_unsync()))
}

/// Otherwise each request at start-up would pay for a TLS handshake of its own.
async fn first_goes_alone(
    first: Arc<Semaphore>,
    request: Request,
    inner: Transport,
) -> Result<Reply, BoxError> {
    let _turn = first.acquire().await;
    let reply = inner.oneshot(request).await;
    // The API server ends the connection after a 401, which would fail the requests beside that one.
    if !reply.as_ref().is_ok_and(|reply| reply.status() == StatusCode::UNAUTHORIZED) {
        first.close();
    }
    reply
}

async fn measure(request: Request, inner: Transport) -> Result<Reply, BoxError> {
    let (method, uri, began) = (request.method().clone(), request.uri().clone(), Instant::now());
    let host = format!("{}:{}", uri.host().unwrap_or_default(), net::port(&uri));
    let reply = inner.oneshot(request).await;
    let status = reply.as_ref().ok().map(Response::status);
    let code = status.as_ref().map_or(metrics::NO_ANSWER, StatusCode::as_str);
    metrics::API_REQUESTS.with_label_values(&[code, method.as_str(), &host]).inc();
    debug!(target: net::REQUEST_LOG, "{method} {uri} {code} in {} ms", began.elapsed().as_millis());
    reply.map_err(|error| {
        let untrusted =
            net::why_untrusted(&*error).map(|why| format!("the certificate is not trusted: {why}"));
        let cause = untrusted.unwrap_or_else(|| message::root_cause(&*error));
        Cause::Transport(format!("the connection to {host} failed: {cause}")).into()
    })
}

/// A read that meets the orderly end of its connection is sent once more, as client-go does.
async fn read_again_after_go_away(request: Request, inner: Transport) -> Result<Reply, BoxError> {
    let (head, body) = request.into_parts();
    let again = (head.method == Method::GET).then(|| Request::from_parts(head.clone(), Body::empty()));
    let is_go_away = |error: &BoxError| {
        message::causes(&**error).filter_map(|cause| cause.downcast_ref()).any(h2::Error::is_go_away)
    };
    let reply = inner.clone().oneshot(Request::from_parts(head, body)).await;
    match again.filter(|_| reply.as_ref().is_err_and(is_go_away)) {
        Some(again) => inner.oneshot(again).await,
        None => reply,
    }
}
