//! A folder that `oc adm must-gather` or `oc adm inspect` wrote, read like a cluster.
//!
//! An object's path follows from its kind and name, so only the files that a query needs are opened.

use std::{
    collections::HashSet,
    fs, io,
    ops::RangeInclusive,
    path::{Path, PathBuf},
};

use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{Cause, Error, Query};
use crate::{
    text::{file, message},
    yaml::{self, Dumped},
};

const CLUSTER_SCOPED: &str = "cluster-scoped-resources";
const NAMESPACED: &str = "namespaces";
/// An unpacked archive, then must-gather's own folder, then one for each image.
const SEARCH_DEPTH: usize = 3;
const FILE_LIMIT: usize = 64 << 20;
const LIMITS: yaml::Limits = yaml::Limits { depth: 100, nodes: FILE_LIMIT / 4, bytes: FILE_LIMIT };

pub struct Dump {
    /// Never empty.
    roots: Vec<PathBuf>,
}

#[derive(Debug, thiserror::Error)]
pub enum OpenError {
    #[error("{0} cannot be read: {1}. Pass the folder of a must-gather, unpacked.")]
    Unreadable(PathBuf, io::Error),
    #[error("{0} is no must-gather: it holds no folder named {CLUSTER_SCOPED} or {NAMESPACED}.")]
    NoDump(PathBuf),
    #[error("{0} holds dumps of more than one time or cluster: {1}. Pass one of them.")]
    Several(PathBuf, String),
}

impl Dump {
    pub fn open(folder: &Path) -> Result<Self, OpenError> {
        fs::read_dir(folder).map_err(|error| OpenError::Unreadable(folder.into(), error))?;
        let roots = find_roots(folder, SEARCH_DEPTH);
        let Some(first) = roots.first() else { return Err(OpenError::NoDump(folder.into())) };
        // Only the images of one must-gather belong together. Its folder has a timestamp of its own.
        let is_one_gather =
            |root: &PathBuf| root.parent() == first.parent() && root.with_file_name("timestamp").is_file();
        if roots.len() > 1 && !roots.iter().all(is_one_gather) {
            return Err(OpenError::Several(
                folder.into(),
                message::list(roots.iter().map(|root| root.display())),
            ));
        }
        Ok(Self { roots })
    }

    /// From the start of the gathering to its end.
    pub fn period(&self) -> Option<RangeInclusive<Timestamp>> {
        let folders = self.roots.iter().flat_map(|root| root.ancestors().take(2));
        let files = folders.filter_map(|folder| text_of(&folder.join("timestamp")));
        let times: Vec<_> =
            files.flat_map(|file| file.lines().filter_map(go_time).collect::<Vec<_>>()).collect();
        Some(*times.iter().min()?..=*times.iter().max()?)
    }

    /// Whether it was not gathered, so that an empty answer proves nothing.
    pub fn lacks(&self, query: &Query) -> bool {
        self.files(query).is_empty()
    }

    /// At whichever API version the objects were gathered.
    pub(super) fn list<T: DeserializeOwned>(&self, query: &Query) -> Result<Vec<T>, Error> {
        let mut found = Vec::new();
        let mut names = HashSet::new();
        for path in self.files(query) {
            let unreadable =
                |why| Error::reading(query, Cause::Unreadable(format!("{} {why}", path.display())));
            for item in items(&path, query).map_err(unreadable)? {
                if let Item::Selected { name, parsed } = item
                    && names.insert(name)
                {
                    found.push(parsed.ok_or_else(|| unreadable("has a malformed object".into()))?);
                }
            }
        }
        Ok(found)
    }

    /// `oc` writes a kind as one list, or as a file for each object.
    fn files(&self, query: &Query) -> Vec<PathBuf> {
        let scope =
            query.namespace.as_ref().map_or(CLUSTER_SCOPED.into(), |name| Path::new(NAMESPACED).join(name));
        let group = if query.kind.group.is_empty() { "core" } else { query.kind.group };
        let mut files = Vec::new();
        for root in &self.roots {
            let folder = root.join(&scope).join(group).join(query.kind.plural);
            match &query.name {
                Some(name) => files.push(folder.join(format!("{name}.yaml"))),
                None => files.extend(entries(&folder)),
            }
            files.push(folder.with_extension("yaml"));
        }
        files.retain(|path| path.extension().is_some_and(|extension| extension == "yaml") && path.is_file());
        files
    }
}

fn find_roots(folder: &Path, depth: usize) -> Vec<PathBuf> {
    if [CLUSTER_SCOPED, NAMESPACED].iter().any(|name| folder.join(name).is_dir()) {
        return vec![folder.into()];
    }
    let Some(depth) = depth.checked_sub(1) else { return Vec::new() };
    entries(folder).iter().flat_map(|entry| find_roots(entry, depth)).collect()
}

fn entries(folder: &Path) -> Vec<PathBuf> {
    let mut paths: Vec<_> =
        fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// What is kept of an object.
enum Item<T> {
    Unnamed,
    Unwanted,
    /// `parsed` is `None` if it is malformed.
    Selected {
        name: String,
        parsed: Option<T>,
    },
}

impl<T: DeserializeOwned> Item<T> {
    fn of(object: &Value, query: &Query) -> Self {
        match object.pointer("/metadata/name").and_then(Value::as_str) {
            None => Self::Unnamed,
            Some(_) if !query.selects(object) => Self::Unwanted,
            Some(name) => Self::Selected { name: name.into(), parsed: T::deserialize(object).ok() },
        }
    }
}

/// The error completes a sentence about the file. It quotes nothing, since the file may hold Secrets.
fn items<T: DeserializeOwned>(path: &Path, query: &Query) -> Result<Vec<Item<T>>, String> {
    let bytes = file::read(path, FILE_LIMIT).map_err(|error| format!("cannot be read: {error}"))?;
    let text = file::decode(&bytes).ok_or("cannot be read: it is neither UTF-8 nor UTF-16")?;
    // Most cuts leave valid YAML, but `oc` ends every file with a line break.
    if !text.ends_with('\n') {
        return Err("is cut short".into());
    }
    let Dumped { fields, items } = Dumped::read(&text, LIMITS, &|object| Item::of(object, query))
        .map_err(|fault| format!("cannot be read at {fault}"))?;
    // The kind follows the items, so a list that was cut short lacks it.
    let is_list = fields.get("kind").and_then(Value::as_str).map(|kind| kind.ends_with("List"));
    let items = match (is_list, items) {
        (Some(true), Some(items)) => Some(items),
        (Some(false), None) => Some(vec![Item::of(&Value::Object(fields), query)]),
        _ => None,
    };
    items
        .filter(|items| !items.iter().any(|item| matches!(item, Item::Unnamed)))
        .ok_or_else(|| "is cut short, or holds no Kubernetes object".into())
}

fn text_of(path: &Path) -> Option<String> {
    Some(file::decode(&file::read(path, FILE_LIMIT).ok()?)?.into())
}

/// As in "2030-01-01 12:00:00.123456789 +0100 CET m=+0.04".
fn go_time(line: &str) -> Option<Timestamp> {
    let mut words = line.split(' ');
    format!("{}T{}{}", words.next()?, words.next()?, words.next()?).parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_read_as_go_prints_them() {
        for (line, expected) in [
            ("2030-01-01 12:00:00.5 +0100 CET m=+0.04", Some("2030-01-01T11:00:00.5Z")),
            ("2030-01-01 12:00:00 +0000 UTC", Some("2030-01-01T12:00:00Z")),
            ("2030-01-01 12:00:00", None),
            ("", None),
        ] {
            assert_eq!(go_time(line).map(|time| time.to_string()).as_deref(), expected, "{line}");
        }
    }
}
