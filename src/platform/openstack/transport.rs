//! Calls to the cloud: their limits, their failures, and redirects that keep secrets at home.

use std::time::Duration;

use http::{HeaderMap, HeaderValue, Method, Request, StatusCode, Uri, header};
use http_body_util::LengthLimitError;
use hyper::body::Bytes;
use serde::Deserialize;
use tokio::time::{Instant, timeout_at};
use tower::BoxError;
use tracing::debug;

use super::{client::Client, clouds::Cloud, origin::Origin, trust::Trust};
use crate::{
    USER_AGENT,
    net::{self, Proxies},
    platform::{Diagnostics, Inputs, Way},
    report::{
        diagnostics::Doubt,
        metrics,
        problem::{Problem, Reason},
    },
    text::message,
};

const DEADLINE: Duration = Duration::from_secs(20);
pub const REPLY_LIMIT: usize = 8 << 20;
const REDIRECT_LIMIT: usize = 5;

pub struct Transport {
    client: Client,
    proxies: Proxies,
    /// Those of Proxy cluster, whichever this process uses.
    of_the_cluster: Proxies,
    way: Way,
    origin: Origin,
    if_untrusted: String,
    /// Names the keys by which a person may have meant to choose another route.
    ignored_keys: String,
}

pub struct Call<'a> {
    /// Such as "Keystone".
    pub service: &'static str,
    pub url: &'a str,
    pub token: Option<&'a HeaderValue>,
    /// With a body it is a POST.
    pub body: Option<Bytes>,
}

pub struct Reply {
    /// "Neutron at <URL>", for messages.
    pub from: String,
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Bytes,
}

impl Transport {
    pub fn new(inputs: &Inputs, cloud: &Cloud, diagnostics: &mut Diagnostics) -> Result<Self, Problem> {
        let proxies = match inputs.way {
            Way::Any => proxies(inputs)?,
            Way::OfTheProvider => Proxies::default(),
        };
        let trust = Trust::new(inputs, cloud, diagnostics)?;
        let if_untrusted = trust.remedy.clone();
        Ok(Self {
            client: Client::new(trust, proxies.clone()),
            proxies,
            of_the_cluster: of_the_cluster(inputs),
            way: inputs.way,
            origin: cloud.origin.clone(),
            if_untrusted,
            ignored_keys: cloud.ignored.route.sentence(),
        })
    }

    /// CAPO takes a proxy only from its environment, and no release puts one there.
    pub fn note_the_way_to(&self, url: &str, diagnostics: &mut Diagnostics) {
        let Some(uri) = net::parse_url(url) else { return };
        if self.of_the_cluster.route(&uri).is_some() {
            diagnostics.doubt(Doubt::BehindTheProxy(net::origin(&uri)));
        }
        if self.proxies.route(&uri).is_some() {
            diagnostics.doubt(Doubt::AskedThroughAProxy);
        }
    }

    /// Any reply but a redirect is returned, whatever its status.
    pub async fn send(&self, call: Call<'_>) -> Result<Reply, Problem> {
        let reply = self.follow_redirects(call).await;
        reply.map_err(|Problem { reason, message, .. }| {
            reason.because(format!("{message} {}", self.ignored_keys))
        })
    }

    async fn follow_redirects(&self, call: Call<'_>) -> Result<Reply, Problem> {
        let mut uri = net::parse_url(call.url).ok_or_else(|| {
            Reason::EndpointNotFound
                .because(format!("The address of {} is not an http(s) URL.", call.service))
        })?;
        let origin = net::origin(&uri);
        let from = format!("{} at {origin}{}", call.service, uri.path());
        let deadline = Instant::now() + DEADLINE;
        for _ in 0..=REDIRECT_LIMIT {
            let reply = self.once(&call, &uri, &from, deadline).await?;
            let Some(location) = reply.location(&origin) else { return Ok(reply) };
            uri = match net::parse_url(&location) {
                Some(next) if net::origin(&next) == origin => next,
                next => {
                    let next =
                        next.map_or("an address that is no plain URL".into(), |next| net::origin(&next));
                    return Err(Reason::RedirectRefused.because(format!(
                        "{from} redirects to {next}, and credentials are never sent to another origin. Put the \
                         final address into the catalog, or into {}.",
 self.origin.editable()
                    )));
                }
            };
        }
        Err(Reason::RedirectRefused
            .because(format!("{from} redirects more than {REDIRECT_LIMIT} times. Check its load balancer.")))
    }

    async fn once(
        &self,
        call: &Call<'_>,
        uri: &Uri,
        from: &str,
        deadline: Instant,
    ) -> Result<Reply, Problem> {
        let service = call.service.to_lowercase();
        let _timer = metrics::CLOUD_SECONDS.with_label_values(&[&service]).start_timer();
        let result = timeout_at(deadline, self.exchange(call, uri, from)).await;
        let code = match &result {
            Ok(Ok(reply)) => reply.status.as_str(),
            _ => metrics::NO_ANSWER,
        };
        metrics::CLOUD_REQUESTS.with_label_values(&[&service, code]).inc();
        debug!(target: net::REQUEST_LOG, "{} {} {code}", if call.body.is_some() { "POST" } else { "GET" }, call.url);

        let via =
            self.proxies.route(uri).map(|proxy| format!(" through the proxy {}", net::origin(proxy.uri())));
        let is_bypassed = self.way == Way::OfTheProvider && self.of_the_cluster.route(uri).is_some();
        let direct = if is_bypassed { " (without the cluster's proxy, which CAPO is not given)" } else { "" };
        let from = format!("{from}{}{direct}", via.unwrap_or_default());
        match result {
            Ok(reply) => reply.map_err(|error| failed(&from, &*error, &self.if_untrusted)),
            Err(_) => Err(Reason::CloudTimeout
                .because(format!("{from} gave no answer in {DEADLINE:?}. Check the cloud."))),
        }
    }

    async fn exchange(&self, call: &Call<'_>, uri: &Uri, from: &str) -> Result<Reply, BoxError> {
        let mut request = Request::builder()
            .uri(uri)
            .header(header::ACCEPT, "application/json")
            .header(header::USER_AGENT, USER_AGENT);
        if call.body.is_some() {
            request = request.method(Method::POST).header(header::CONTENT_TYPE, "application/json");
        }
        if let Some(token) = call.token {
            request = request.header("X-Auth-Token", token);
        }
        let request = request.body(call.body.clone().unwrap_or_default())?;
        let (head, body) = Box::pin(self.client.send(request, REPLY_LIMIT)).await?.into_parts();
        Ok(Reply { from: from.into(), status: head.status, headers: head.headers, body })
    }
}

impl Reply {
    /// serde's message is dropped, since it could quote a token.
    pub fn json<'a, T: Deserialize<'a>>(&'a self) -> Result<T, Problem> {
        serde_json::from_slice(&self.body).map_err(|_| self.invalid("a body that is not the expected JSON"))
    }

    pub fn invalid(&self, what: &str) -> Problem {
        Reason::CloudReplyInvalid
            .because(format!("{} answered with {what}. Check it and any proxy before it.", self.from))
    }

    /// For a status that means nothing particular. The body is not quoted: it may echo the request.
    pub fn unexpected(&self) -> Problem {
        Reason::CloudError.because(format!("{} answered {}. Check the cloud.", self.from, self.status))
    }

    fn location(&self, origin: &str) -> Option<String> {
        let location =
            self.headers.get(header::LOCATION).filter(|_| self.status.is_redirection())?.to_str().ok()?;
        let is_path = location.starts_with('/') && !location.starts_with("//");
        Some(if is_path { format!("{origin}{location}") } else { location.into() })
    }
}

fn failed(from: &str, error: &(dyn std::error::Error + 'static), if_untrusted: &str) -> Problem {
    if let Some(why) = net::why_untrusted(error) {
        Reason::CertificateUntrusted
            .because(format!("The certificate of {from} is not trusted: {why}. {if_untrusted}"))
    } else if error.is::<LengthLimitError>() {
        too_large(from)
    } else {
        let cause = message::root_cause(error);
        let advice = if net::is_in_a_pod() {
            "Check the cloud, DNS, the proxy and NetworkPolicies."
        } else {
            "Check the cloud, and that this machine reaches it: DNS, a VPN, HTTPS_PROXY and NO_PROXY."
        };
        Reason::CloudUnreachable.because(format!("The connection to {from} failed: {cause}. {advice}"))
    }
}

pub fn too_large(from: &str) -> Problem {
    Reason::CloudReplyTooLarge.because(format!(
        "{from} sent more than {} MiB for one request. Check what answers there.",
        REPLY_LIMIT >> 20
    ))
}

fn of_the_cluster(Inputs { proxy, .. }: &Inputs) -> Proxies {
    Proxies {
        http: proxy.http_proxy.clone(),
        https: proxy.https_proxy.clone(),
        no_proxy: proxy.no_proxy.clone(),
    }
}

fn proxies(inputs: &Inputs) -> Result<Proxies, Problem> {
    let cluster = of_the_cluster(inputs);
    let (proxies, source) = match Proxies::from_env() {
        proxies if !proxies.is_empty() => (proxies, "HTTP_PROXY or HTTPS_PROXY"),
        // A workstation may not reach the cluster's proxy, so its NO_PROXY counts too.
        Proxies { no_proxy, .. } => {
            (Proxies { no_proxy: format!("{no_proxy},{}", cluster.no_proxy), ..cluster }, "Proxy cluster")
        }
    };
    if proxies.have_schemes(&["http", "https"]) {
        Ok(proxies)
    } else {
        Err(Reason::ProxyInvalid.because(format!("The proxy in {source} is not an http(s) URL. Correct it.")))
    }
}
