//! What every Machine needs of the cluster. Cluster API waits for each without saying so.

use std::{collections::BTreeSet, fmt};

use tokio::try_join;

use super::controllers::{self, APPROVER, CLUSTER_API, Controller};
use crate::{
    NAME,
    api::{
        self, MANAGED_BY,
        core::{SECRET, SecretData},
        machine,
    },
    k8s::{Error, Query, Reader},
    object::names::Labels,
    platform::Platform,
    report::diagnostics::Diagnostics,
    text::shell,
};

/// In the order in which a Machine meets them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    Server,
    /// The kubelet gets its certificate.
    Joining,
    /// Cluster API finds the server's Node.
    Node,
    Drain,
    /// The provider deletes the server.
    Deletion,
}

/// One that is not met. It prints with its remedy.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Need {
    Controller(Controller),
    ClusterPaused(Query),
    ClusterNotProvisioned(Query),
    /// ControlPlaneInitialized is not True.
    ControlPlane {
        cluster: Query,
        is_ours: bool,
    },
    Kubeconfig(Query),
    /// With the words of Cluster API's probe.
    Connection(Query, String),
    UserData(Query),
}

#[derive(Default)]
pub struct Needs(Vec<Need>);

/// What the workers' model must know of the Cluster.
pub struct Cluster {
    pub query: Query,
    pub labels: Labels,
    /// As far as the Cluster itself shows.
    pub unmet: Vec<Need>,
}

impl Cluster {
    pub fn name(&self) -> &str {
        self.query.object_name()
    }
}

impl Needs {
    /// Each of the `user_data` Secrets is read once, however often it is named.
    pub async fn read<'a>(
        reader: Reader<'_>,
        platform: &Platform,
        cluster: &Cluster,
        user_data: impl IntoIterator<Item = &'a str>,
    ) -> Result<Self, Error> {
        let Self(mut unmet) = Self::without_the_secrets(reader, platform, cluster).await?;
        let kubeconfig = kubeconfig_secret(cluster.name());
        if lacks_a_value(reader, &kubeconfig).await? {
            unmet.retain(|need| !matches!(need, Need::Connection(..)));
            unmet.push(Need::Kubeconfig(kubeconfig));
        }
        for name in BTreeSet::from_iter(user_data) {
            let query = secret(name, api::NAMESPACE);
            if lacks_a_value(reader, &query).await? {
                unmet.push(Need::UserData(query));
            }
        }
        Ok(Self(unmet))
    }

    /// For whoever may read none. Cluster API's own probe still tells of a kubeconfig that does not work.
    pub async fn without_the_secrets(
        reader: Reader<'_>,
        platform: &Platform,
        cluster: &Cluster,
    ) -> Result<Self, Error> {
        let Self(mut unmet) = Self::of_the_controllers(readable_controllers(reader, platform).await?);
        unmet.extend(cluster.unmet.iter().cloned());
        Ok(Self(unmet))
    }

    pub fn of_the_controllers(all: impl IntoIterator<Item = Controller>) -> Self {
        Self(all.into_iter().filter(|controller| !controller.is_up()).map(Need::Controller).collect())
    }

    /// For a Machine with that user data.
    pub fn unmet(&self, user_data: Option<&str>) -> impl Iterator<Item = &Need> {
        self.0.iter().filter(move |need| match need {
            Need::UserData(secret) => secret.name.as_deref() == user_data,
            _ => true,
        })
    }

    pub fn holding_up(&self, stage: Stage, user_data: Option<&str>) -> Option<&Need> {
        self.unmet(user_data).find(|need| need.holds_up(stage))
    }

    pub fn holding_up_a_removal(&self) -> Option<&Need> {
        self.holding_up(Stage::Drain, None).or(self.holding_up(Stage::Deletion, None))
    }

    #[cfg(test)]
    pub fn lacking(need: Need) -> Self {
        Self(vec![need])
    }
}

impl Need {
    fn holds_up(&self, stage: Stage) -> bool {
        match self {
            Self::Controller(Controller { deployment: CLUSTER_API, .. })
            | Self::ClusterPaused(_)
            | Self::ClusterNotProvisioned(_) => true,
            Self::Controller(Controller { deployment: APPROVER, .. }) => stage == Stage::Joining,
            Self::Controller(_) => matches!(stage, Stage::Server | Stage::Deletion),
            Self::ControlPlane { .. } | Self::Kubeconfig(_) | Self::Connection(..) => {
                matches!(stage, Stage::Node | Stage::Drain)
            }
            Self::UserData(_) => stage == Stage::Server,
        }
    }

    /// Every new Cluster passes through it.
    pub fn may_pass(&self) -> bool {
        matches!(self, Self::Connection(..))
    }
}

impl fmt::Display for Need {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let named = |cluster: &Query| {
            format!("-n {} clusters.cluster.x-k8s.io {}", api::NAMESPACE, shell::quote(cluster.object_name()))
        };
        match self {
            Self::Controller(controller) => controller.fmt(f),
            Self::ControlPlane { cluster, is_ours } => {
                write!(
                    f,
                    "The condition ControlPlaneInitialized of {cluster} is not True, so Cluster API does not watch the Nodes. "
                )?;
                if *is_ours {
                    write!(
                        f,
                        "The manager sets it when it has --mark-control-plane-initialized, which `{NAME} install` and the \
                         kustomize component control-plane-initialized give it."
                    )
                } else {
                    write!(
                        f,
                        "The manager sets it only on a Cluster with its label, so run `oc -n {} label \
                         clusters.cluster.x-k8s.io {} {MANAGED_BY}={NAME} --overwrite`.",
                        api::NAMESPACE,
                        shell::quote(cluster.object_name())
                    )
                }
            }
            Self::ClusterPaused(cluster) => write!(
                f,
                "{cluster} is paused, so Cluster API makes and removes no worker. To resume it, run `oc patch {} \
                 --type=merge -p '{{\"spec\":{{\"paused\":null}}}}'`.",
                named(cluster)
            ),
            Self::ClusterNotProvisioned(cluster) => {
                write!(
                    f,
                    "{cluster} is not provisioned. Its conditions say why: `oc describe {}`.",
                    named(cluster)
                )
            }
            Self::Kubeconfig(secret) => write!(
                f,
                "{secret} does not exist or lacks the key value. cluster-capi-operator makes it, so read its log."
            ),
            Self::Connection(cluster, words) => write!(
                f,
                "Cluster API cannot reach the Nodes. The condition RemoteConnectionProbe of {cluster} says: {words}. Read `{}`.",
                controllers::log_command(CLUSTER_API)
            ),
            Self::UserData(secret) => write!(
                f,
                "{secret} does not exist or lacks the key value. cluster-capi-operator copies only worker-user-data from \
                 {}; copy any other yourself, with its key userData named value.",
                machine::NAMESPACE
            ),
        }
    }
}

/// Whoever may not read Deployments can still make workers. `status` has a line of its own on them.
async fn readable_controllers(reader: Reader<'_>, platform: &Platform) -> Result<Vec<Controller>, Error> {
    let mut found = Vec::new();
    for deployment in [CLUSTER_API, platform.provider, APPROVER] {
        match controllers::read_one(reader, deployment).await {
            _ if reader.lacks(&controllers::query(deployment)) => {}
            Err(error) if error.code() == Some(403) => {}
            controller => found.push(controller?),
        }
    }
    Ok(found)
}

async fn lacks_a_value(reader: Reader<'_>, query: &Query) -> Result<bool, Error> {
    Ok(!reader.lacks(query) && !has_value(reader.secret(query).await?.as_ref()))
}

pub fn kubeconfig_secret(cluster: &str) -> Query {
    secret(&format!("{cluster}-kubeconfig"), api::NAMESPACE)
}

/// Warns if the two providers would give the server different user data. Neither is ever quoted.
pub async fn compare_user_data(
    reader: Reader<'_>,
    name: &str,
    diagnostics: &mut Diagnostics,
) -> Result<(), Error> {
    let (source_query, copy_query) = (secret(name, machine::NAMESPACE), secret(name, api::NAMESPACE));
    let (source, copy) = try_join!(reader.secret(&source_query), reader.secret(&copy_query))?;
    let Some(source) = source else { return Ok(()) };
    let Some(text) = source.get("userData") else { return Ok(()) };
    let is_template = !source.contains_key("disableTemplating") && text.windows(2).any(|pair| pair == b"{{");
    if is_template || source.contains_key("postprocessor") {
        diagnostics.warn(format!(
            "The Machine API expands {source_query} as a template or postprocesses it. Cluster API's provider passes user data on as it is."
        ));
    } else if copy.as_ref().and_then(|copy| copy.get("value")).is_some_and(|value| value != text) {
        diagnostics.warn(format!(
            "{copy_query} differs from {source_query}, so the new server gets other user data."
        ));
    }
    Ok(())
}

fn secret(name: &str, namespace: &str) -> Query {
    Query::named(SECRET, name).within(namespace)
}

fn has_value(secret: Option<&SecretData>) -> bool {
    secret.and_then(|secret| secret.get("value")).is_some_and(|value| !value.is_empty())
}
