//! `/metrics`.

use std::sync::Arc;

use http::{HeaderValue, Method, StatusCode, header};

use super::{
    auth::Guard,
    server::{Handler, Request, Response, respond},
    tls::Peer,
};
use crate::report::metrics;

pub const PATH: &str = "/metrics";

#[derive(Clone)]
pub enum Scrape {
    /// Anyone may read.
    Open,
    Guarded(Arc<Guard>),
}

impl Handler for Scrape {
    async fn handle(&self, request: Request, peer: Peer) -> Response {
        if request.uri().path() != PATH {
            return refuse(StatusCode::NOT_FOUND);
        }
        if !matches!(*request.method(), Method::GET | Method::HEAD) {
            return refuse(StatusCode::METHOD_NOT_ALLOWED);
        }
        if let Self::Guarded(guard) = self
            && let Err(status) = guard.admit(request.headers(), &peer).await
        {
            return refuse(status);
        }
        let Ok(text) = metrics::render() else { return refuse(StatusCode::INTERNAL_SERVER_ERROR) };
        let mut response = respond(StatusCode::OK, text);
        response
            .headers_mut()
            .insert(header::CONTENT_TYPE, HeaderValue::from_static(prometheus::TEXT_FORMAT));
        response
    }
}

fn refuse(status: StatusCode) -> Response {
    let mut response = respond(status, format!("{}\n", status.canonical_reason().unwrap_or_default()));
    if status == StatusCode::UNAUTHORIZED {
        response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
    }
    response
}
