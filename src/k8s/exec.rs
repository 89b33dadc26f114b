//! A kubeconfig's credential plugin. No message quotes what it printed, which may be a token.

use std::{
    io::{self, ErrorKind, IsTerminal},
    process::Stdio,
    time::Duration,
};

use jiff::{SignedDuration, Timestamp};
use kube::config::{ExecConfig, ExecInteractiveMode};
use serde::Deserialize;
use serde_json::json;
use tokio::{io::AsyncReadExt, process::Command, time::timeout};

use crate::{api::to_json, text, yaml};

/// Long enough for a login in a browser.
const DEADLINE: Duration = Duration::from_mins(5);
const OUTPUT_LIMIT: u64 = 1 << 20;
/// A token must still be good when its request arrives.
const MARGIN: SignedDuration = SignedDuration::from_secs(10);

/// Not `Debug`, so that it cannot be logged.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Credential {
    pub token: String,
    pub client_certificate_data: String,
    pub client_key_data: String,
    expiration_timestamp: Option<String>,
}

impl Credential {
    pub fn has_expired(&self, now: Timestamp) -> bool {
        let expiry = self.expiration_timestamp.as_ref().and_then(|text| text.parse::<Timestamp>().ok());
        expiry.is_some_and(|expiry| expiry.duration_since(now) < MARGIN)
    }
}

#[derive(Deserialize)]
struct Output {
    status: Credential,
}

pub async fn run(plugin: &ExecConfig) -> Result<Credential, String> {
    let program = plugin.command.as_deref().unwrap_or_default();
    let fault = |what: String| format!("the kubeconfig's credential plugin {program:?} {what}");
    let mut child = command(program, plugin).spawn().map_err(|error| match error.kind() {
        ErrorKind::NotFound => {
            let hint = plugin.install_hint.as_deref().unwrap_or("Install it, or pass --token");
            fault(format!("is not installed. {}", text::line(hint, 300)))
        }
        _ => fault(format!("cannot be run: {error}")),
    })?;
    let mut printed = Vec::new();
    let finish = async {
        if let Some(stdout) = child.stdout.take() {
            stdout.take(OUTPUT_LIMIT).read_to_end(&mut printed).await?;
        }
        child.wait().await
    };
    let status = timeout(DEADLINE, finish)
        .await
        .map_err(|_| fault(format!("did not finish in {} seconds", DEADLINE.as_secs())))?
        .map_err(|error| fault(format!("cannot be run: {error}")))?;
    if !status.success() {
        return Err(fault(format!("failed ({status}). Log in again")));
    }
    // As in Go, the output may be YAML, and a null is an absent value.
    let output = text::decode(&printed).and_then(|text| yaml::read::first_value(&text).ok());
    let credential = output
        .and_then(|output| serde_json::from_value::<Output>(to_json(output)).ok())
        .map(|output| output.status);
    credential
        .filter(|credential| !credential.token.is_empty() || !credential.client_certificate_data.is_empty())
        .ok_or_else(|| fault("printed no credential".into()))
}

fn command(program: &str, plugin: &ExecConfig) -> Command {
    let may_ask = plugin.interactive_mode != Some(ExecInteractiveMode::Never);
    let is_interactive = may_ask && io::stdin().is_terminal();
    let cluster = plugin.cluster.as_ref().filter(|_| plugin.provide_cluster_info);
    let spec = json!({"interactive": is_interactive, "cluster": cluster});
    let info = to_json(json!({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec}));
    let variables = plugin.env.iter().flatten().filter_map(|entry| entry.get("name").zip(entry.get("value")));

    let mut command = Command::new(program);
    command.args(plugin.args.iter().flatten()).envs(variables).env("KUBERNETES_EXEC_INFO", info.to_string());
    command.stdin(if is_interactive { Stdio::inherit() } else { Stdio::null() });
    // That is where it asks its questions, or shows the address to log in at.
    command.stderr(if may_ask { Stdio::inherit() } else { Stdio::null() });
    command.stdout(Stdio::piped()).kill_on_drop(true);
    command
}
