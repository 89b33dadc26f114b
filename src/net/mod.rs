//! What the connections to the API server and to the cloud share: addresses, proxies and trust.

pub mod backoff;
mod bundle;
mod connector;
mod link;
mod proxy;

use std::error::Error;

use http::Uri;

use crate::text::message;
pub use bundle::Bundle;
pub use connector::{Connector, Tls, connector};
pub use proxy::Proxies;

/// The log target of each request's address and status, which only `-v 6` shows.
pub const REQUEST_LOG: &str = "requests";

/// Why the server's certificate was refused, if that is the error. The libraries tell it only in their text.
pub fn why_untrusted(error: &(dyn Error + 'static)) -> Option<String> {
    let mut messages = message::causes(error).map(ToString::to_string);
    let message = messages.find(|message| message.contains("certificate verify failed"))?;
    Some(message.rsplit(':').next()?.trim_matches([' ', '(', ')']).into())
}

/// An absolute http(s) URL. One with a user or password is refused, so any result may be printed.
pub fn parse_url(text: &str) -> Option<Uri> {
    let uri: Uri = text.trim().parse().ok()?;
    // `Uri` reads a port that is out of range as none.
    let bare = uri.authority()?.as_str() == uri.host()?;
    let valid = matches!(uri.scheme_str(), Some("http" | "https"))
        && !host(&uri).is_empty()
        && !uri.authority()?.as_str().contains('@')
        && (bare || uri.port_u16().is_some_and(|port| port > 0));
    valid.then_some(uri)
}

/// Scheme, host and port, in a form that compares.
pub fn origin(uri: &Uri) -> String {
    let host = uri.host().unwrap_or_default().to_lowercase();
    format!("{}://{host}:{}", uri.scheme_str().unwrap_or_default(), port(uri))
}

/// The host without the brackets of an IPv6 literal.
pub fn host(uri: &Uri) -> &str {
    uri.host().unwrap_or_default().trim_matches(['[', ']'])
}

pub fn port(uri: &Uri) -> u16 {
    uri.port_u16().unwrap_or(if is_tls(uri) { 443 } else { 80 })
}

/// The kubelet sets this variable in every container.
pub fn is_in_a_pod() -> bool {
    std::env::var_os("KUBERNETES_SERVICE_HOST").is_some_and(|host| !host.is_empty())
}

pub fn is_tls(uri: &Uri) -> bool {
    uri.scheme_str() == Some("https")
}
