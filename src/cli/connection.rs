//! kubectl's flags, which every command takes.

use std::time::Duration;

use clap::Args;

use super::{go, output};
use crate::k8s::{self, Caller, ConnectError, Connected, Kube};

/// Not `Debug`, because of the token.
#[derive(Args)]
#[command(next_help_heading = "Options of every command")]
pub struct Connection {
    /// The kubeconfig to use [default: $KUBECONFIG, the pod's service account, ~/.kube/config]
    #[arg(long, global = true, value_name = "FILE")]
    kubeconfig: Option<String>,
    /// The kubeconfig's context to use [default: its current one]
    #[arg(long, global = true, value_name = "NAME")]
    context: Option<String>,
    /// The API server's address, in place of the kubeconfig's
    #[arg(short, long, global = true, value_name = "URL")]
    server: Option<String>,
    /// A bearer token, in place of the kubeconfig's
    #[arg(long, global = true, value_name = "TOKEN", allow_hyphen_values = true)]
    token: Option<String>,
    /// Act as this user or service account
    #[arg(long = "as", global = true, value_name = "USER")]
    as_user: Option<String>,
    /// Act as a member of this group, with --as; may be repeated
    #[arg(long, global = true, value_name = "GROUP")]
    as_group: Vec<String>,
    /// How long one request to the API server may take [default: 10s]
    #[arg(long, global = true, value_name = "DURATION", value_parser = request_timeout)]
    request_timeout: Option<Duration>,
    /// Log more: 1 or no LEVEL for look-ups and debug messages, 6 for every request too
    #[arg(short = 'v', long = "v", global = true, value_name = "LEVEL", default_value = "0", num_args = 0..=1,
          default_missing_value = "1")]
    pub verbosity: u8,
}

/// kubectl takes a bare number as seconds.
fn request_timeout(text: &str) -> Result<Duration, String> {
    match text {
        "0" | "0s" => Ok(Duration::ZERO),
        _ if text.bytes().all(|byte| byte.is_ascii_digit()) => go::duration(&format!("{text}s")),
        _ => go::duration(text),
    }
}

impl Connection {
    pub async fn connect(&self) -> Result<Kube, ConnectError> {
        self.connect_as(Caller::Person).await
    }

    pub async fn connect_as(&self, caller: Caller) -> Result<Kube, ConnectError> {
        Ok(self.open(caller).await?.kube)
    }

    pub async fn open(&self, caller: Caller) -> Result<Connected, ConnectError> {
        // Scripts pass an unset variable as an empty value.
        let given = |flag: &Option<String>| flag.clone().filter(|value| !value.is_empty());
        let overrides = k8s::Overrides {
            kubeconfig: given(&self.kubeconfig).map(Into::into),
            context: given(&self.context),
            server: given(&self.server),
            token: given(&self.token).map(Into::into),
            as_user: given(&self.as_user),
            as_groups: self.as_group.clone(),
        };
        // For kubectl 0 means no limit, but here every call has one.
        let deadline = self.request_timeout.filter(|timeout| !timeout.is_zero());
        let connected = k8s::connect(overrides, caller, deadline).await?;
        if connected.withholds_credentials {
            output::note(
                "warning: The API server's address is plain http, so no credentials are sent to it.",
            );
        }
        Ok(connected)
    }
}
