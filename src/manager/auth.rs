//! Who may read the metrics: a client certificate or a bearer token, and then RBAC.
//!
//! Callers that were good before have caches and a budget of reviews apart from strangers, so a
//! flood of bad tokens costs the API server little and does not lock Prometheus out.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use http::{HeaderMap, StatusCode, header};
use k8s_openapi::api::{
    authentication::v1::{TokenReview, TokenReviewSpec, UserInfo},
    authorization::v1::{NonResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec},
    core::v1::ConfigMap,
};
use openssl::{sha::sha256, x509::X509};
use serde_json::json;
use tracing::warn;

use super::{
    client_ca::ClientCa,
    ttl::{Budget, Cache, Digest},
};
use crate::{
    api::core,
    k8s::{self, Kube, Query, Watch},
    report::last_reported::LastReported,
};

/// OpenShift's convention: this certificate is allowed without asking, so that scrapes outlive the
/// API server.
const PROMETHEUS: &str = "system:serviceaccount:openshift-monitoring:prometheus-k8s";
const TOKEN_TTL: Duration = Duration::from_mins(1);
const ALLOW_TTL: Duration = Duration::from_mins(5);
const DENY_TTL: Duration = Duration::from_secs(30);

pub struct Guard {
    kube: Kube,
    /// The URL that RBAC must let a caller get.
    path: &'static str,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    client_ca: Option<ClientCa>,
    good_tokens: Cache<UserInfo>,
    bad_tokens: Cache<()>,
    verdicts: Cache<bool>,
    for_known: Budget,
    for_strangers: Budget,
}

impl Guard {
    pub fn new(kube: Kube, path: &'static str) -> Self {
        Self { kube, path, state: Mutex::default() }
    }

    pub async fn follow_client_ca(self: Arc<Self>) {
        let query =
            Query::named(core::CONFIG_MAP, "extension-apiserver-authentication").within("kube-system");
        let mut watch = Watch::start(&self.kube, query.clone());
        let mut bundles = LastReported::default();
        loop {
            let config = watch.next::<ConfigMap>().await;
            let bundle = config.and_then(|config| config.data?.remove("client-ca-file")).unwrap_or_default();
            if !bundles.update(&bundle) {
                continue;
            }
            let client_ca = ClientCa::new(&bundle);
            match &client_ca {
                Ok(ClientCa { broken: 0, .. }) => {}
                Ok(ClientCa { broken, .. }) => {
                    warn!("Skipping {broken} broken certificate(s) of the client CA in {query}");
                }
                Err(error) => warn!("The client CA in {query} is invalid: {error}"),
            }
            self.state().client_ca = client_ca.ok();
        }
    }

    pub async fn admit(&self, headers: &HeaderMap, peer: &[X509]) -> Result<(), StatusCode> {
        let user = match self.certified(peer) {
            Some(user) if user.username.as_deref() == Some(PROMETHEUS) => return Ok(()),
            Some(user) => user,
            None => self.authenticate(bearer(headers).ok_or(StatusCode::UNAUTHORIZED)?).await?,
        };
        if self.authorize(&user).await? { Ok(()) } else { Err(StatusCode::FORBIDDEN) }
    }

    /// Checked on each request, so an expiry or a new CA also reaches open connections.
    fn certified(&self, peer: &[X509]) -> Option<UserInfo> {
        self.state().client_ca.as_ref()?.user(peer)
    }

    async fn authenticate(&self, token: &str) -> Result<UserInfo, StatusCode> {
        let key = sha256(token.as_bytes());
        if let Some(user) = self.state().recall(&key)? {
            return Ok(user);
        }
        let spec = TokenReviewSpec { token: Some(token.into()), audiences: None };
        let reviewed = self.kube.review(&TokenReview { spec, ..TokenReview::default() }).await;
        let status = reviewed.map_err(failed_review)?.status.unwrap_or_default();
        let user = status.user.filter(|_| status.authenticated == Some(true));
        self.state().remember(key, user.clone());
        user.ok_or(StatusCode::UNAUTHORIZED)
    }

    async fn authorize(&self, user: &UserInfo) -> Result<bool, StatusCode> {
        let spec = SubjectAccessReviewSpec {
            user: user.username.clone(),
            uid: user.uid.clone(),
            groups: user.groups.clone(),
            extra: user.extra.clone(),
            non_resource_attributes: Some(NonResourceAttributes {
                path: Some(self.path.into()),
                verb: Some("get".into()),
            }),
            resource_attributes: None,
        };
        let key = sha256(json!(spec).to_string().as_bytes());
        if let Some(&allowed) = self.state().verdicts.fresh(&key) {
            return Ok(allowed);
        }
        spend(&mut self.state().for_known)?;
        let reviewed =
            self.kube.review(&SubjectAccessReview { spec, ..SubjectAccessReview::default() }).await;
        let allowed = reviewed.map_err(failed_review)?.status.is_some_and(|status| status.allowed);
        self.state().verdicts.insert(key, allowed, if allowed { ALLOW_TTL } else { DENY_TTL });
        Ok(allowed)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl State {
    /// The token's user if that is cached. `None` allows one review, which is paid for here.
    fn recall(&mut self, token: &Digest) -> Result<Option<UserInfo>, StatusCode> {
        if let Some(user) = self.good_tokens.fresh(token) {
            return Ok(Some(user.clone()));
        }
        if self.bad_tokens.fresh(token).is_some() {
            return Err(StatusCode::UNAUTHORIZED);
        }
        let was_good = self.good_tokens.has(token);
        spend(if was_good { &mut self.for_known } else { &mut self.for_strangers })?;
        Ok(None)
    }

    fn remember(&mut self, token: Digest, user: Option<UserInfo>) {
        if let Some(user) = user {
            self.good_tokens.insert(token, user, TOKEN_TTL);
        } else {
            self.good_tokens.remove(&token);
            self.bad_tokens.insert(token, (), TOKEN_TTL);
        }
    }
}

/// A review that fails lets nobody in, and is not cached.
#[expect(clippy::needless_pass_by_value, reason = "it is given to map_err")]
fn failed_review(error: k8s::Error) -> StatusCode {
    warn!("{error}");
    StatusCode::INTERNAL_SERVER_ERROR
}

fn spend(budget: &mut Budget) -> Result<(), StatusCode> {
    if budget.spend() { Ok(()) } else { Err(StatusCode::TOO_MANY_REQUESTS) }
}

fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.trim().split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_known_token_is_reviewed_again_while_strangers_have_spent_their_budget() {
        let mut state = State::default();
        let known = sha256(b"known");
        state.remember(known, Some(UserInfo::default()));
        assert_eq!(state.recall(&known), Ok(Some(UserInfo::default())));

        tokio::time::advance(TOKEN_TTL).await;
        for n in 0..1000_u32 {
            let stranger = sha256(&n.to_le_bytes());
            if state.recall(&stranger).is_ok() {
                state.remember(stranger, None);
            }
        }
        assert_eq!(state.recall(&sha256(b"new")), Err(StatusCode::TOO_MANY_REQUESTS));
        assert_eq!(state.recall(&known), Ok(None));

        state.remember(known, None);
        assert_eq!(state.recall(&known), Err(StatusCode::UNAUTHORIZED), "it was revoked");
    }
}
