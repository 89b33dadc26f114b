//! Failures of a kubeconfig's credential plugin. kube's own messages quote what it printed, which may
//! be a token.

use std::{error::Error, io::ErrorKind};

use kube::{client::AuthError, config::ExecConfig};

use crate::text;

/// The innermost cause, unless the plugin is at fault.
pub fn cause(error: &(dyn Error + 'static), plugin: Option<&ExecConfig>) -> String {
    let name = match plugin.and_then(|plugin| plugin.command.as_deref()) {
        Some(command) => format!("the kubeconfig's credential plugin {command:?}"),
        None => "the kubeconfig's credential plugin".into(),
    };
    match text::causes(error).find_map(|cause| cause.downcast_ref()) {
        Some(AuthError::AuthExecStart(error)) if error.kind() == ErrorKind::NotFound => {
            let hint = plugin.and_then(|plugin| plugin.install_hint.as_deref());
            format!(
                "{name} is not installed. {}",
                text::line(hint.unwrap_or("Install it, or pass --token"), 300)
            )
        }
        Some(AuthError::AuthExecStart(error)) => format!("{name} cannot be run: {error}"),
        Some(AuthError::AuthExecRun { out, .. }) => format!("{name} failed ({}). Log in again", out.status),
        Some(AuthError::AuthExecParse(_) | AuthError::ExecPluginFailed) => {
            format!("{name} printed no credential")
        }
        _ => text::root_cause(error),
    }
}
