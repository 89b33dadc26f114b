//! Manifests as people save them, read as `kubectl` would read them.
//!
//! An error names the file and the document and quotes nothing, since a manifest may be a Secret.

use std::{fmt, io::Read};

use serde_json::{Map, Value};
use serde_saphyr::DuplicateKeyPolicy;

use super::Error;
use crate::text;

/// A ClusterResourceSet holds at most 100 sources of 1 MiB.
const SIZE_LIMIT: usize = 64 << 20;
const NODE_LIMIT: usize = 2_000_000;

/// Not `Debug`: it may be a Secret.
pub struct Manifest {
    /// "calico.yaml, document 3 (line 40)".
    pub origin: String,
    pub kind: String,
    pub name: String,
    pub fields: Map<String, Value>,
}

impl fmt::Display for Manifest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {} {}", self.origin, self.kind, self.name)
    }
}

/// `-` is standard input.
pub fn load(path: &std::path::Path) -> Result<Vec<Manifest>, Error> {
    let is_stdin = path.as_os_str() == "-";
    let file = if is_stdin { "standard input".into() } else { path.display().to_string() };
    let mut bytes = Vec::new();
    let most = SIZE_LIMIT as u64 + 1;
    let read = if is_stdin {
        std::io::stdin().take(most).read_to_end(&mut bytes)
    } else {
        std::fs::File::open(path).and_then(|file| file.take(most).read_to_end(&mut bytes))
    };
    match read {
        Err(error) => Err(Error::new(format!("Cannot read {file}: {error}."))),
        Ok(size) if size > SIZE_LIMIT => {
            Err(Error::new(format!("{file} is larger than {} MiB.", SIZE_LIMIT >> 20)))
        }
        Ok(_) => parse(&file, &bytes),
    }
}

fn parse(file: &str, bytes: &[u8]) -> Result<Vec<Manifest>, Error> {
    let text =
        text::decode(bytes).ok_or_else(|| Error::new(format!("{file} is not UTF-8 or UTF-16 text.")))?;
    let mut manifests = Vec::new();
    for (n, (line, document)) in documents(&text).into_iter().enumerate() {
        let origin = format!("{file}, document {} (line {line})", n + 1);
        let values = values(&document).map_err(|(within, fault)| {
            Error::new(format!(
                "{file}, document {}, line {}: {fault}.",
                n + 1,
                line + within.saturating_sub(1)
            ))
        })?;
        for value in values.into_iter().filter(|value| !value.is_null()) {
            flatten(value, &origin, &mut manifests)?;
        }
    }
    if manifests.is_empty() {
        return Err(Error::new(format!("{file} holds no object.")));
    }
    Ok(manifests)
}

/// Each document that has content, with the line on which that begins.
fn documents(text: &str) -> Vec<(usize, String)> {
    let mut documents: Vec<(usize, String)> = Vec::new();
    let mut is_open = false;
    for (n, line) in text.split_inclusive('\n').enumerate() {
        // Files that were joined with `cat` keep their byte order marks.
        let mut line = line.trim_start_matches('\u{feff}');
        let after_marker = line.strip_prefix("---").or_else(|| line.strip_prefix("..."));
        if let Some(rest) = after_marker.filter(|rest| rest.chars().next().is_none_or(char::is_whitespace)) {
            line = rest;
            is_open = false;
        }
        let is_content =
            !(line.trim().is_empty() || line.trim_start().starts_with('#') || line.starts_with('%'));
        match documents.last_mut() {
            Some((_, document)) if is_open => document.push_str(line),
            _ if is_content => documents.push((n + 1, line.into())),
            _ => {}
        }
        is_open |= is_content;
    }
    documents
}

/// JSON may be several values in a row, as `jq` prints them. An error has its line in the document.
fn values(document: &str) -> Result<Vec<Value>, (usize, &'static str)> {
    let mut json_error = None;
    if document.trim_start().starts_with(['{', '[']) {
        match serde_json::Deserializer::from_str(document).into_iter().collect() {
            Ok(values) => return Ok(values),
            // YAML's flow style begins in the same way.
            Err(error) => json_error = Some(error),
        }
    }
    let options = serde_saphyr::options! {
        legacy_octal_numbers: true,
        duplicate_keys: DuplicateKeyPolicy::LastWins,
        with_snippet: false,
        budget: serde_saphyr::budget! { max_nodes: NODE_LIMIT, max_events: 2 * NODE_LIMIT, max_depth: 100 },
    };
    let yaml_error = match serde_saphyr::from_str_with_options(document, options) {
        Ok(value) => return Ok(vec![value]),
        Err(error) => error,
    };
    if let Some(error) = json_error {
        return Err((error.line(), "not valid JSON"));
    }
    let line = yaml_error.location().and_then(|at| at.line().try_into().ok()).unwrap_or(1);
    Err((
        line,
        "not valid YAML, or past the limits on nesting and aliases. A Helm chart must be rendered first",
    ))
}

fn flatten(value: Value, origin: &str, manifests: &mut Vec<Manifest>) -> Result<(), Error> {
    let fault = |fault: &str| Error::new(format!("{origin}: {fault}."));
    let items = match value {
        Value::Array(items) => items,
        Value::Object(mut fields) => {
            let text =
                |value: Option<&Value>| Some(value?.as_str().filter(|text| !text.is_empty())?.to_owned());
            let kind = text(fields.get("kind")).ok_or_else(|| fault("it has no kind"))?;
            let version = text(fields.get("apiVersion")).ok_or_else(|| fault("it has no apiVersion"))?;
            let Some(item_kind) = kind.strip_suffix("List").filter(|_| fields.contains_key("items")) else {
                let name = text(fields.get("metadata").and_then(|metadata| metadata.get("name")))
                    .ok_or_else(|| fault("it has no metadata.name that is a string"))?;
                manifests.push(Manifest { origin: origin.into(), kind, name, fields });
                return Ok(());
            };
            let mut items: Vec<Value> = serde_json::from_value::<Option<_>>(fields.remove("items").into())
                .map_err(|_| fault("its items are not a list"))?
                .unwrap_or_default();
            // The API server leaves these out of the items of a typed list.
            for item in items.iter_mut().filter_map(Value::as_object_mut).filter(|_| !item_kind.is_empty()) {
                item.entry("kind").or_insert_with(|| item_kind.into());
                item.entry("apiVersion").or_insert_with(|| version.clone().into());
            }
            items
        }
        _ => return Err(fault("it is not a Kubernetes object")),
    };
    items
        .into_iter()
        .zip(1..)
        .try_for_each(|(item, n)| flatten(item, &format!("{origin}, item {n}"), manifests))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<String, String> {
        let text = text
            .replace('@', "apiVersion: v1\nkind: K\nmetadata:\n  name: ")
            .replace('$', r#"{"apiVersion": "v1", "kind": "K", "metadata": {"name": "#);
        let manifests = parse("f", text.as_bytes()).map_err(|error| error.to_string())?;
        Ok(manifests.iter().map(|manifest| manifest.name.as_str()).collect())
    }

    #[test]
    fn every_way_of_saving_two_objects_gives_both_in_order() {
        for text in [
            "@b\n---\n@a",
            "%YAML 1.1\n---\n# only a comment\n---\n@b\n...\n--- # next\n@a\n---\nnull\n",
            "\u{feff}@b\r\n\u{feff}---\r\n@a\r\n",
            "@b\ndata:\n  text: |\n    ---\n    x\n---\n@a",
            r#"$"b"}} $"a"}}"#,
            r#"[$"b"}}, $"a"}}]"#,
            "--- $\"b\"}}\n---\n@a",
            r#"{"apiVersion": "v1", "kind": "List", "items": [$"b"}}, $"a"}}]}"#,
            "{apiVersion: v1, kind: KList, items: [{metadata: {name: b}}, {metadata: {name: a}}]}",
            "{apiVersion: v1, kind: List, items: null}\n---\n@b\n---\n@a",
        ] {
            assert_eq!(read(text).as_deref(), Ok("ba"), "{text}");
        }
    }

    #[test]
    fn a_bad_document_is_named_and_not_quoted() {
        let deep = format!("@a\nx: {}", "[".repeat(100_000));
        for (text, expected) in [
            ("# nothing\n", "f holds no object."),
            ("@a\n---\n\n@b\nx: hunter2: y\n", "f, document 2, line 11: not valid YAML"),
            ("@a\n---\nhunter2", "f, document 2 (line 6): it is not a Kubernetes object."),
            ("@a\n---\nkind: K", "f, document 2 (line 6): it has no apiVersion."),
            ("@7", "f, document 1 (line 1): it has no metadata.name that is a string."),
            (r#"[$"a"}}, {"hunter2": 1}]"#, "f, document 1 (line 1), item 2: it has no kind."),
            ("$\n\"hunter2\"}", "f, document 1, line 2: not valid JSON."),
            (
                "{apiVersion: v1, kind: List, items: hunter2}",
                "f, document 1 (line 1): its items are not a list.",
            ),
            (&deep, "f, document 1, line 5: not valid YAML, or past the limits"),
        ] {
            let error = read(text).unwrap_err();
            assert!(error.starts_with(expected) && !error.contains("hunter2"), "{error}");
        }
    }
}
