//! Stands between kube and a credential plugin, and passes on only what kube reads as Go does.
//!
//! kube takes an empty certificate for one, and drops the token beside it. It panics on a token that no header
//! can hold. It has no hook for either, so it is made to run this program in the plugin's place.

use std::{
    env,
    ffi::OsStr,
    io::{self, ErrorKind, Write},
    process::{Command, ExitCode, Stdio},
};

use http::HeaderValue;
use kube::config::ExecConfig;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::yaml::{Lenient, Limits};

/// Holds the plugin's command.
const VARIABLE: &str = "INFRACLUSTER_RELAYED_PLUGIN";
const LIMITS: Limits = Limits { depth: 32, nodes: 1000, bytes: 1 << 20 };

/// What the relay prints in place of a credential. It holds nothing that the plugin printed.
#[derive(Deserialize, Serialize)]
pub(super) enum PluginFault {
    NotInstalled,
    CannotBeRun { cause: String },
    Failed { status: String },
    NoCredential,
    UnusableToken,
}

pub(super) fn stand_in_for(plugin: &mut ExecConfig) -> io::Result<()> {
    let relay = env::current_exe()?.to_string_lossy().into_owned();
    if let Some(command) = &mut plugin.command {
        let command = std::mem::replace(command, relay);
        plugin
            .env
            .get_or_insert_default()
            .push([("name".into(), VARIABLE.into()), ("value".into(), command)].into());
    }
    Ok(())
}

/// `None` unless this process was started as the relay.
pub fn relay_a_plugin() -> Option<ExitCode> {
    let (printed, code) = match credential_from(&env::var_os(VARIABLE)?) {
        Ok(credential) => (credential, ExitCode::SUCCESS),
        Err(fault) => (json!(fault), ExitCode::FAILURE),
    };
    Some(writeln!(io::stdout(), "{printed}").map_or(ExitCode::FAILURE, |()| code))
}

fn credential_from(program: &OsStr) -> Result<Value, PluginFault> {
    let mut plugin = Command::new(program);
    plugin.args(env::args_os().skip(1)).env_remove(VARIABLE).stdin(Stdio::inherit()).stderr(Stdio::inherit());
    let output = plugin.output().map_err(|error| match error.kind() {
        ErrorKind::NotFound => PluginFault::NotInstalled,
        _ => PluginFault::CannotBeRun { cause: error.to_string() },
    })?;
    if !output.status.success() {
        return Err(PluginFault::Failed { status: output.status.to_string() });
    }
    let credential = without_empty_fields(&output.stdout).ok_or(PluginFault::NoCredential)?;
    let token = credential.pointer("/status/token").and_then(Value::as_str).unwrap_or_default();
    HeaderValue::from_str(token).map_err(|_| PluginFault::UnusableToken)?;
    Ok(credential)
}

fn without_empty_fields(printed: &[u8]) -> Option<Value> {
    let mut credential = Lenient::parse(str::from_utf8(printed).ok()?, LIMITS).ok()?.value;
    credential.get_mut("status")?.as_object_mut()?.retain(|_, value| value.as_str() != Some(""));
    Some(credential)
}
