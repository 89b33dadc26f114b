//! Finds the cluster as controller-runtime does, and lays kubectl's flags over what kube reads.

use std::{
    env,
    path::{MAIN_SEPARATOR, Path, PathBuf},
};

use kube::{
    Config,
    config::{Context, Kubeconfig, KubeconfigError, NamedCluster, NamedContext},
};
use secrecy::{ExposeSecret, SecretString};
use serde_json::Value;

use super::ConnectError;
use crate::{
    net,
    text::{file, message},
    yaml::{Lenient, Limits},
};

const SIZE_LIMIT: usize = 64 << 20;
const LIMITS: Limits = Limits { depth: 32, nodes: 1_000_000, bytes: SIZE_LIMIT };

/// What kubectl's flags say. Not `Debug`, because of the token.
#[derive(Default)]
pub struct Overrides {
    pub kubeconfig: Option<PathBuf>,
    pub context: Option<String>,
    pub server: Option<String>,
    pub token: Option<SecretString>,
    pub as_user: Option<String>,
    pub as_groups: Vec<String>,
}

/// With the name of its context, if it has one.
pub fn config(overrides: Overrides) -> Result<(Config, Option<String>), ConnectError> {
    let (mut config, context) = find(&overrides)?;
    let user = &mut config.auth_info;
    if overrides.token.is_some() {
        // A client certificate stays, as with kubectl.
        user.token = overrides.token;
        (user.token_file, user.exec, user.auth_provider, user.username) = (None, None, None, None);
    }
    user.impersonate = overrides.as_user.or(user.impersonate.take());
    if !overrides.as_groups.is_empty() {
        if user.impersonate.is_none() {
            return Err(ConnectError::GroupWithoutUser);
        }
        user.impersonate_groups = Some(overrides.as_groups);
    }
    Ok((config, context))
}

fn find(overrides: &Overrides) -> Result<(Config, Option<String>), ConnectError> {
    let server = overrides.server.as_deref();
    let server_url = server.map(|server| net::parse_url(&with_scheme(server)).ok_or(ConnectError::Server));
    let server_url = server_url.transpose()?;
    let listed = env::var_os("KUBECONFIG").unwrap_or_default();
    let listed: Vec<_> = env::split_paths(&listed).filter(|path| !path.as_os_str().is_empty()).collect();
    let at_home = env::home_dir().map(|home| home.join(".kube/config")).filter(|path| path.exists());

    let paths = if let Some(path) = &overrides.kubeconfig {
        vec![path.clone()]
    } else if !listed.is_empty() {
        those_that_exist(&listed)?
    } else if net::is_in_a_pod() && overrides.context.is_none() {
        let mut config = Config::incluster()?;
        config.cluster_url = server_url.unwrap_or(config.cluster_url);
        return Ok((config, None));
    } else if at_home.is_some() || (server.is_some() && overrides.context.is_none()) {
        Vec::from_iter(at_home)
    } else {
        return Err(ConnectError::NoCluster);
    };
    let mut merged = Kubeconfig::default();
    for path in &paths {
        merged = merged.merge(read(path)?).map_err(|error| fault(&paths, &explain(&error)))?;
    }
    let context = overrides.context.clone().or(merged.current_context.clone());
    let config =
        Config::try_from(overridden(merged, overrides)).map_err(|error| fault(&paths, &explain(&error)))?;
    if config.root_cert.as_ref().is_some_and(Vec::is_empty) {
        return Err(fault(&paths, "its certificate authority holds no PEM certificate"));
    } else if net::parse_url(&config.cluster_url.to_string()).is_none() {
        return Err(fault(&paths, "its server is not an http(s) URL without a user or password"));
    }
    Ok((config, context))
}

/// kubectl skips the others, where kube would fail.
fn those_that_exist(paths: &[PathBuf]) -> Result<Vec<PathBuf>, ConnectError> {
    let found: Vec<_> =
        paths.iter().filter(|path| !matches!(path.try_exists(), Ok(false))).cloned().collect();
    if found.is_empty() { Err(fault(paths, "KUBECONFIG names no file that exists")) } else { Ok(found) }
}

fn read(path: &Path) -> Result<Kubeconfig, ConnectError> {
    let content = file::read(path, SIZE_LIMIT).map_err(|error| fault(&[path], &error.to_string()))?;
    // kube would panic on half a character.
    let text = file::decode(&content)
        .ok_or_else(|| fault(&[path], "it is cut short, or neither UTF-8 nor UTF-16"))?;
    // Only `read_from` makes the paths in a file relative to it. A pipe cannot be read twice.
    let parsed = if path.is_file() { Kubeconfig::read_from(path) } else { Kubeconfig::from_yaml(&text) };
    let parsed = parsed.or_else(|error| with_providers_completed(path, &text).ok_or(error));
    let mut file = parsed.map_err(|error| fault(&[path], &explain(&error)))?;

    // For Go, every empty value is an absent one. It also takes the lines into which `base64` breaks its output.
    let unwrap = |data: &str| data.split_whitespace().collect::<String>();
    // kube has made an empty path the file's own folder.
    let is_no_path = |path: &mut String| path.is_empty() || path.ends_with('/');
    let mut fields = vec![&mut file.current_context];
    for cluster in file.clusters.iter_mut().filter_map(|named| named.cluster.as_mut()) {
        cluster.certificate_authority_data = cluster.certificate_authority_data.as_deref().map(unwrap);
        cluster.certificate_authority.take_if(is_no_path);
        fields.extend([&mut cluster.certificate_authority_data, &mut cluster.tls_server_name]);
    }
    for user in file.auth_infos.iter_mut().filter_map(|named| named.auth_info.as_mut()) {
        user.client_certificate_data = user.client_certificate_data.as_deref().map(unwrap);
        user.client_key_data = user.client_key_data.as_ref().map(|data| unwrap(data.expose_secret()).into());
        for secret in [&mut user.token, &mut user.password, &mut user.client_key_data] {
            secret.take_if(|secret| secret.expose_secret().is_empty());
        }
        for path in [&mut user.token_file, &mut user.client_certificate, &mut user.client_key] {
            path.take_if(is_no_path);
        }
        fields.extend([&mut user.impersonate, &mut user.username, &mut user.client_certificate_data]);
    }
    for field in fields {
        field.take_if(|value| value.is_empty());
    }
    Ok(file)
}

/// Go lets an auth-provider have no name and a null config, and kube then refuses the whole file.
fn with_providers_completed(path: &Path, text: &str) -> Option<Kubeconfig> {
    let mut document = Lenient::parse(text, LIMITS).ok()?.value;
    for user in document.get_mut("users")?.as_array_mut()? {
        if let Some(Value::Object(provider)) = user.pointer_mut("/user/auth-provider") {
            provider.retain(|_, value| !value.is_null());
            provider.entry("name").or_insert("".into());
        }
    }
    let mut file = Kubeconfig::from_yaml(&document.to_string()).ok()?;

    let Some(folder) = path.parent().filter(|_| path.is_file()) else { return Some(file) };
    let clusters = file.clusters.iter_mut().filter_map(|named| named.cluster.as_mut());
    let mut paths: Vec<_> = clusters.map(|cluster| &mut cluster.certificate_authority).collect();
    for user in file.auth_infos.iter_mut().filter_map(|named| named.auth_info.as_mut()) {
        paths.extend([&mut user.token_file, &mut user.client_certificate, &mut user.client_key]);
        let command = user.exec.as_mut().map(|plugin| &mut plugin.command);
        paths.extend(
            command.filter(|command| command.as_ref().is_some_and(|name| name.contains(MAIN_SEPARATOR))),
        );
    }
    for path in paths.into_iter().flatten().filter(|path| !path.is_empty()) {
        *path = folder.join(&*path).display().to_string();
    }
    Some(file)
}

fn overridden(mut file: Kubeconfig, overrides: &Overrides) -> Kubeconfig {
    file.current_context = overrides.context.clone().or(file.current_context);
    if file.current_context.is_none() && overrides.server.is_some() {
        file = Kubeconfig {
            current_context: Some(String::new()),
            contexts: vec![NamedContext { context: Some(Context::default()), ..NamedContext::default() }],
            clusters: vec![NamedCluster::default()],
            ..Kubeconfig::default()
        };
    }
    for cluster in file.clusters.iter_mut().map(|named| named.cluster.get_or_insert_default()) {
        if overrides.server.is_some() {
            cluster.server.clone_from(&overrides.server);
            cluster.tls_server_name = None;
        }
        cluster.server = cluster.server.as_deref().map(with_scheme);
    }
    file
}

fn with_scheme(server: &str) -> String {
    if server.contains("://") { server.into() } else { format!("https://{server}") }
}

/// kube's message for a file that does not parse quotes its lines, which hold tokens.
fn explain(error: &KubeconfigError) -> String {
    match error {
        KubeconfigError::Parse(error) => match error.location() {
            Some(place) => format!("it is not valid at line {}", place.line()),
            None => "it is not valid".into(),
        },
        KubeconfigError::ReadConfig(cause, _) => cause.to_string(),
        KubeconfigError::CurrentContextNotSet => {
            "it has no current context. Log in, or pass --context".into()
        }
        KubeconfigError::LoadContext(name) => {
            format!("it has no context {name:?}. See `oc config get-contexts`")
        }
        other => message::line(&other.to_string(), 300),
    }
}

fn fault(paths: &[impl AsRef<Path>], cause: &str) -> ConnectError {
    ConnectError::Kubeconfig(message::list(paths.iter().map(|path| path.as_ref().display())), cause.into())
}
