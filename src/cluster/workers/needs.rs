//! What every Machine needs of the cluster. Cluster API waits for each without saying so.

use serde_json::Value;
use tokio::try_join;

use crate::{
    api::{
        self,
        core::{SECRET, SecretData},
        machine,
    },
    cluster::{
        status_patches::{self, CLUSTER_READY, ControlPlane},
        world::Target,
    },
    diagnostics::Diagnostics,
    k8s::{Error, Query, Reader},
};

/// In the order in which a Machine meets them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    /// Without it, no server is made.
    Server,
    /// Without it, the server's Node is never found.
    Node,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Unmet {
    pub stage: Stage,
    /// With the remedy.
    pub message: String,
}

pub async fn unmet(reader: Reader<'_>, cluster: &Target, user_data: &str) -> Result<Vec<Unmet>, Error> {
    let cluster_name = cluster.query.object_name();
    let user_data_query = secret(user_data, api::NAMESPACE);
    let kubeconfig_query = secret(&format!("{cluster_name}-kubeconfig"), api::NAMESPACE);
    let (user_data, kubeconfig) =
        try_join!(reader.secret(&user_data_query), reader.secret(&kubeconfig_query))?;

    let mut unmet = Vec::new();
    let mut add = |stage, message| unmet.push(Unmet { stage, message });
    let status = cluster.object.as_ref().filter(|_| cluster.is_live()).map(|object| &object.status);
    if !status.is_some_and(|status| {
        CLUSTER_READY.iter().any(|field| status.pointer(field) == Some(&Value::Bool(true)))
    }) {
        add(
            Stage::Server,
            format!(
                "{} is not provisioned. Its conditions say why: `oc describe -n {} clusters.cluster.x-k8s.io {cluster_name}`.",
                cluster.query,
                api::NAMESPACE
            ),
        );
    }
    if !has_value(user_data.as_ref()) && !reader.lacks(&user_data_query) {
        add(
            Stage::Server,
            format!(
                "{user_data_query} does not exist or lacks the key value. cluster-capi-operator copies only \
                 worker-user-data from {}; copy any other yourself, with its key userData named value.",
                machine::NAMESPACE
            ),
        );
    }
    if !has_value(kubeconfig.as_ref()) && !reader.lacks(&kubeconfig_query) {
        add(
            Stage::Node,
            format!(
                "{kubeconfig_query} does not exist or lacks the key value. cluster-capi-operator makes it, so read its log."
            ),
        );
    }
    if status.is_some() && status_patches::control_plane(cluster) != ControlPlane::Initialized {
        add(
            Stage::Node,
            format!(
                "The condition ControlPlaneInitialized of {} is not True. Run the manager with \
                 --mark-control-plane-initialized, which the kustomize component control-plane-initialized adds.",
                cluster.query
            ),
        );
    }
    Ok(unmet)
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
