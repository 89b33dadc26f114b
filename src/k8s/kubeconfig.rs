//! Kubeconfigs, read as kubectl reads them.
//!
//! kube's own reader refuses files that kubectl takes. So the files stay untyped until the one
//! context, cluster and user are picked, and only those three have to make sense. An empty value is
//! an absent one, as in Go. No error quotes a file, which holds tokens.

use std::path::{Path, PathBuf};

use kube::config::{Context, Kubeconfig, NamedAuthInfo, NamedCluster, NamedContext};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use super::ConnectError;
use crate::{text, yaml};

const SIZE_LIMIT: usize = 16 << 20;
/// These are relative to the file that holds them.
const PATHS: [&str; 4] = ["certificate-authority", "client-certificate", "client-key", "tokenFile"];
const BASE64: [&str; 3] = ["certificate-authority-data", "client-certificate-data", "client-key-data"];

/// In the order of their precedence: the first to have a name or a current context wins.
pub struct Files(Vec<(PathBuf, Value)>);

impl Files {
    pub fn one(path: &Path) -> Result<Self, ConnectError> {
        let content = text::read_file(path, SIZE_LIMIT).map_err(|error| fault(path, error.to_string()))?;
        Ok(Self(vec![(path.into(), parse(path, &content)?)]))
    }

    /// Those that do not exist are skipped, unless that leaves none.
    pub fn merged(paths: &[PathBuf]) -> Result<Self, ConnectError> {
        let mut files = Vec::new();
        for path in paths.iter().filter(|path| !matches!(path.try_exists(), Ok(false))) {
            files.extend(Self::one(path)?.0);
        }
        if files.is_empty() {
            let names = text::list(paths.iter().map(|path| path.display()));
            return Err(ConnectError::Kubeconfig(names, "KUBECONFIG names no file that exists".into()));
        }
        Ok(Self(files))
    }

    pub fn none() -> Self {
        Self(Vec::new())
    }

    pub fn fault(&self, cause: String) -> ConnectError {
        ConnectError::Kubeconfig(text::list(self.0.iter().map(|(path, _)| path.display())), cause)
    }

    /// A kubeconfig with nothing but what `context` leads to. With a `server`, it needs no cluster.
    pub fn select(&self, context: Option<&str>, server: Option<&str>) -> Result<Kubeconfig, ConnectError> {
        let current = || {
            let mut named = self.0.iter().filter_map(|(_, file)| file.get("current-context")?.as_str());
            named.find(|name| !name.is_empty())
        };
        let name = context.or_else(current);
        let context = match name {
            Some(name) => self.entry::<Map<String, Value>>("context", name)?.ok_or_else(|| {
                self.fault(format!("it has no context {name:?}. See `oc config get-contexts`"))
            })?,
            None if server.is_some() => Map::new(),
            None => return Err(self.fault("it has no current context. Log in, or pass --context".into())),
        };
        let field = |key| context.get(key).and_then(Value::as_str);

        let cluster_name = field("cluster").unwrap_or_default();
        let mut cluster: kube::config::Cluster = self.entry("cluster", cluster_name)?.unwrap_or_default();
        if let Some(server) = server {
            cluster.server = Some(server.into());
            cluster.tls_server_name = None;
        }
        let Some(address) = &cluster.server else {
            return Err(self.fault(format!("it has no server for the cluster {cluster_name:?}")));
        };
        cluster.server = Some(with_scheme(address));
        let auth_info = self.entry("user", field("user").unwrap_or_default())?;

        let namespace = field("namespace").map(Into::into);
        let context = Context { user: Some(String::new()), namespace, ..Context::default() };
        Ok(Kubeconfig {
            current_context: Some(String::new()),
            contexts: vec![NamedContext { context: Some(context), ..NamedContext::default() }],
            clusters: vec![NamedCluster { cluster: Some(cluster), ..NamedCluster::default() }],
            auth_infos: vec![NamedAuthInfo { auth_info, ..NamedAuthInfo::default() }],
            ..Kubeconfig::default()
        })
    }

    /// `kind` is "context", "cluster" or "user".
    fn entry<T: DeserializeOwned>(&self, kind: &str, name: &str) -> Result<Option<T>, ConnectError> {
        let Some((path, fields)) = self.fields(kind, name) else { return Ok(None) };
        serde_json::from_value(fields.into())
            .map(Some)
            .map_err(|_| fault(path, format!("a field of the {kind} {name:?} has the wrong type")))
    }

    fn fields(&self, kind: &str, name: &str) -> Option<(&Path, Map<String, Value>)> {
        self.0.iter().find_map(|(path, file)| {
            let entries = file.get(format!("{kind}s"))?.as_array()?;
            let entry = entries.iter().find(|entry| entry.get("name").is_some_and(|other| other == name))?;
            let mut fields = entry.get(kind).and_then(Value::as_object).cloned().unwrap_or_default();
            normalize(&mut fields, path.parent().unwrap_or(Path::new("")));
            Some((path.as_path(), fields))
        })
    }
}

pub fn with_scheme(server: &str) -> String {
    if server.contains("://") { server.into() } else { format!("https://{server}") }
}

fn normalize(fields: &mut Map<String, Value>, folder: &Path) {
    fields.retain(|_, value| !value.is_null() && value != "");
    for (key, value) in fields {
        match (key.as_str(), value) {
            ("exec", Value::Object(exec)) => normalize(exec, folder),
            (key, Value::String(data)) if BASE64.contains(&key) => data.retain(|c| !c.is_ascii_whitespace()),
            // A bare command is looked up in PATH.
            (key, Value::String(path))
                if PATHS.contains(&key) || (key == "command" && path.contains('/')) =>
            {
                *path = folder.join(&path).to_string_lossy().into();
            }
            _ => {}
        }
    }
}

fn parse(path: &Path, content: &[u8]) -> Result<Value, ConnectError> {
    let text = text::decode(content).ok_or_else(|| fault(path, "it is neither UTF-8 nor UTF-16".into()))?;
    match yaml::read::first_value(&text) {
        Ok(file @ (Value::Object(_) | Value::Null)) => Ok(file),
        Ok(_) => Err(fault(path, "it is not valid".into())),
        Err(error) => Err(fault(path, format!("it is not valid at line {}", error.line))),
    }
}

fn fault(path: &Path, cause: String) -> ConnectError {
    ConnectError::Kubeconfig(path.display().to_string(), cause)
}
