//! Whether the account that Cluster API drains with may do so. The API server is asked, since releases differ.

use std::fmt;

use futures_util::future::try_join_all;
use k8s_openapi::api::{
    authentication::v1::{TokenReview, TokenReviewSpec, UserInfo},
    authorization::v1::{ResourceAttributes, SubjectAccessReview, SubjectAccessReviewSpec},
};
use kube::config::Kubeconfig;
use secrecy::ExposeSecret;

use super::needs::kubeconfig_secret;
use crate::{
    api,
    k8s::{Error, Kube, Query, Reader},
};

/// Whose token cluster-capi-operator puts into the kubeconfig: from 4.22, and before.
const USUAL_ACCOUNTS: [&str; 2] = ["capi-controllers", "cluster-capi-operator"];

/// OpenShift grants the first four on every release, and kustomize/base/drain.yaml the others.
const NEEDED: [Right; 12] = [
    Right::new("get", "", "nodes"),
    Right::new("list", "", "nodes"),
    Right::new("watch", "", "nodes"),
    Right::new("patch", "", "nodes"),
    Right::new("list", "", "pods"),
    Right::new("create", "", "pods/eviction"),
    Right::new("list", "", "namespaces"),
    Right::new("watch", "", "namespaces"),
    Right::new("get", "apps", "daemonsets"),
    Right::new("list", "", "persistentvolumes"),
    Right::new("list", "storage.k8s.io", "volumeattachments"),
    Right::new("delete", "", "nodes"),
];

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Right {
    verb: &'static str,
    group: &'static str,
    resource: &'static str,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Rights {
    Granted,
    Lacking {
        account: String,
        missing: Vec<Right>,
    },
    /// That passes by itself while the token is being renewed.
    TokenRefused(Query),
    NotChecked(Unchecked),
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Unchecked {
    #[error("a dump cannot tell whether Cluster API's account may drain.")]
    InADump,
    #[error("{0} holds no token, so Cluster API's account is not known.")]
    NoToken(Query),
    #[error("Cluster API's account is not known. {0}")]
    SecretWithheld(Error),
    #[error("it is not known whether Cluster API's account may drain. {0}")]
    NoAnswer(#[from] Error),
}

/// Of the account whose token is in the Cluster's kubeconfig.
pub async fn of_the_kubeconfig(reader: Reader<'_>, cluster: &str) -> Rights {
    let Reader::Live(kube) = reader else { return Rights::NotChecked(Unchecked::InADump) };
    Box::pin(review_the_token(kube, kubeconfig_secret(cluster))).await.unwrap_or_else(Rights::NotChecked)
}

/// For the manager, which may not read that token. A release has only one of these accounts.
pub async fn of_the_usual_accounts(kube: &Kube) -> Rights {
    let review = async |name| {
        let groups = [
            "system:serviceaccounts",
            &format!("system:serviceaccounts:{}", api::NAMESPACE),
            "system:authenticated",
        ];
        let user = UserInfo {
            username: Some(format!("system:serviceaccount:{}:{name}", api::NAMESPACE)),
            groups: Some(groups.map(String::from).into()),
            ..UserInfo::default()
        };
        review_the_user(kube, &user).await.unwrap_or_else(|error| Rights::NotChecked(error.into()))
    };
    let [newer, older] = USUAL_ACCOUNTS;
    match review(newer).await {
        lacking @ Rights::Lacking { .. } => match review(older).await {
            Rights::Lacking { .. } => lacking,
            of_the_older => of_the_older,
        },
        of_the_newer => of_the_newer,
    }
}

async fn review_the_token(kube: &Kube, secret: Query) -> Result<Rights, Unchecked> {
    let data = match Reader::Live(kube).secret(&secret).await {
        Err(error) if error.code() == Some(403) => return Err(Unchecked::SecretWithheld(error)),
        read => read?.unwrap_or_default(),
    };
    let Some(token) = data.get("value").and_then(|kubeconfig| token_in(kubeconfig)) else {
        return Err(Unchecked::NoToken(secret));
    };
    let spec = TokenReviewSpec { token: Some(token), audiences: None };
    let status =
        kube.review(&TokenReview { spec, ..TokenReview::default() }).await?.status.unwrap_or_default();
    match status.user.filter(|_| status.authenticated == Some(true)) {
        Some(user) => Ok(review_the_user(kube, &user).await?),
        None => Ok(Rights::TokenRefused(secret)),
    }
}

fn token_in(kubeconfig: &[u8]) -> Option<String> {
    let file = Kubeconfig::from_yaml(str::from_utf8(kubeconfig).ok()?).ok()?;
    let context =
        file.contexts.into_iter().find(|named| Some(&named.name) == file.current_context.as_ref())?;
    let name = context.context?.user?;
    let user = file.auth_infos.into_iter().find(|named| named.name == name)?.auth_info?;
    Some(user.token?.expose_secret().into())
}

async fn review_the_user(kube: &Kube, user: &UserInfo) -> Result<Rights, Error> {
    let reviews = NEEDED.map(async |right| {
        let spec = SubjectAccessReviewSpec {
            user: user.username.clone(),
            groups: user.groups.clone(),
            extra: user.extra.clone(),
            resource_attributes: Some(right.attributes()),
            ..SubjectAccessReviewSpec::default()
        };
        let reviewed = kube.review(&SubjectAccessReview { spec, ..SubjectAccessReview::default() }).await?;
        let is_allowed = reviewed.status.is_some_and(|status| status.allowed);
        Ok::<_, Error>((!is_allowed).then_some(right))
    });
    let missing: Vec<_> = try_join_all(reviews).await?.into_iter().flatten().collect();
    if missing.is_empty() {
        return Ok(Rights::Granted);
    }
    Ok(Rights::Lacking { account: user.username.clone().unwrap_or_default(), missing })
}

impl Right {
    const fn new(verb: &'static str, group: &'static str, resource: &'static str) -> Self {
        Self { verb, group, resource }
    }

    fn attributes(self) -> ResourceAttributes {
        let mut parts = self.resource.split('/').map(String::from);
        ResourceAttributes {
            verb: Some(self.verb.into()),
            group: Some(self.group.into()),
            resource: parts.next(),
            subresource: parts.next(),
            ..ResourceAttributes::default()
        }
    }
}

impl fmt::Display for Right {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.verb, self.resource)
    }
}
