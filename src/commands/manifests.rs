//! Manifests as people save them: YAML or JSON, with several documents or Lists.
//!
//! An error names the file and the line and quotes nothing, since a manifest may be a Secret.

use std::{
    fmt,
    io::{self, ErrorKind},
    path::Path,
};

use serde_json::{Map, Value, value::RawValue};

use crate::{
    error::Error,
    file,
    yaml::{self, Document, Fault, Limits},
};

/// These two are for all files together. A ClusterResourceSet holds at most 100 sources of 1 MiB.
/// They also bound the memory: a file that is made to reach them takes about 500 MiB.
const SIZE_LIMIT: usize = 64 << 20;
const OBJECT_LIMIT: usize = 50_000;
const LIMITS: Limits = Limits { depth: 100, nodes: 2_000_000, bytes: SIZE_LIMIT };

/// Not `Debug`: it may be a Secret.
pub struct Manifest {
    /// "calico.yaml, document 3 (line 40)".
    pub origin: String,
    pub api_version: String,
    pub kind: String,
    pub name: String,
    /// As text, which takes a fraction of the memory of a tree.
    pub json: Box<str>,
}

impl Manifest {
    pub fn fields(&self) -> Map<String, Value> {
        // It was parsed once before.
        serde_json::from_str(&self.json).unwrap_or_default()
    }

    pub fn group(&self) -> &str {
        self.api_version.split_once('/').map_or("", |(group, _)| group)
    }
}

impl fmt::Display for Manifest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {} {}", self.origin, self.kind, self.name)
    }
}

/// `-` is standard input.
pub fn load(paths: &[impl AsRef<Path>]) -> Result<Vec<Manifest>, Error> {
    let mut loader = Loader::default();
    for path in paths.iter().map(AsRef::as_ref) {
        let is_stdin = path.as_os_str() == "-";
        let file = if is_stdin { "standard input".into() } else { path.display().to_string() };
        let limit = SIZE_LIMIT - loader.size;
        let read = if is_stdin { file::read_at_most(io::stdin(), limit) } else { file::read(path, limit) };
        let bytes = read.map_err(|error| match error.kind() {
            ErrorKind::FileTooLarge => {
                Error::new(format!("With {file}, the input is larger than {} MiB.", SIZE_LIMIT >> 20))
            }
            _ => Error::new(format!("Cannot read {file}: {error}.")),
        })?;
        loader.file(&file, &bytes)?;
    }
    Ok(loader.manifests)
}

/// `origin` names the bytes in an error.
pub fn parse(origin: &str, bytes: &[u8]) -> Result<Vec<Manifest>, Error> {
    let mut loader = Loader::default();
    loader.file(origin, bytes)?;
    Ok(loader.manifests)
}

#[derive(Default)]
struct Loader {
    manifests: Vec<Manifest>,
    size: usize,
}

/// The `apiVersion` and `kind` that the API server leaves out of the items of a typed list.
type Implied<'a> = Option<(&'a str, &'a str)>;

impl Loader {
    fn file(&mut self, file: &str, bytes: &[u8]) -> Result<(), Error> {
        self.size += bytes.len();
        let text =
            file::decode(bytes).ok_or_else(|| Error::new(format!("{file} is not UTF-8 or UTF-16 text.")))?;
        let before = self.manifests.len();
        let explained = |line: usize, fault: String| {
            let mishap = mishap(&text, line).map(|(line, cause)| format!(" Line {line} {cause}."));
            Error::new(format!("{fault}.{}", mishap.unwrap_or_default()))
        };
        let documents =
            documents(&text).map_err(|fault| explained(fault.line, format!("{file}, {fault}")))?;
        for (Document { line, value }, n) in documents.into_iter().zip(1..) {
            let origin = format!("{file}, document {n} (line {line})");
            self.value(value, &origin, None).map_err(|fault| explained(line, fault))?;
        }
        if self.manifests.len() == before {
            return Err(Error::new(format!("{file} holds no object.")));
        }
        Ok(())
    }

    fn value(&mut self, value: Value, origin: &str, implied: Implied<'_>) -> Result<(), String> {
        let mut fields = match value {
            Value::Object(fields) => fields,
            Value::Array(items) => return self.items(items, origin, None),
            _ => return Err(format!("{origin}: it is not a Kubernetes object")),
        };
        let text = |key: &str, implied: Option<&str>| {
            let found = fields.get(key).and_then(Value::as_str).or(implied).filter(|text| !text.is_empty());
            found.map(String::from).ok_or_else(|| format!("{origin}: it has no {key}"))
        };
        let kind = text("kind", implied.map(|(_, kind)| kind))?;
        let api_version = text("apiVersion", implied.map(|(version, _)| version))?;
        if api_version.len() + kind.len() > 500 {
            return Err(format!("{origin}: its apiVersion or kind is longer than Kubernetes allows"));
        }
        if let Some(item_kind) = kind.strip_suffix("List")
            && let Some(items) = fields.remove("items")
        {
            let implied = Some((api_version.as_str(), item_kind)).filter(|_| !item_kind.is_empty());
            return match items {
                Value::Array(items) => self.items(items, origin, implied),
                Value::Null => Ok(()),
                _ => Err(format!("{origin}: its items are not a list")),
            };
        }

        if self.manifests.len() == OBJECT_LIMIT {
            return Err(format!("{origin}: the input has more than {OBJECT_LIMIT} objects"));
        }
        let name = fields.get("metadata").and_then(|metadata| metadata.get("name")?.as_str());
        let Some(name) = name.filter(|name| !name.is_empty()).map(Into::into) else {
            return Err(format!("{origin}: it has no metadata.name that is a string"));
        };
        fields.insert("apiVersion".into(), api_version.clone().into());
        fields.insert("kind".into(), kind.clone().into());
        let json = Value::from(fields).to_string().into();
        self.manifests.push(Manifest { origin: origin.into(), api_version, kind, name, json });
        Ok(())
    }

    fn items(&mut self, items: Vec<Value>, origin: &str, implied: Implied<'_>) -> Result<(), String> {
        items
            .into_iter()
            .zip(1..)
            .try_for_each(|(item, n)| self.value(item, &format!("{origin}, item {n}"), implied))
    }
}

/// JSON is YAML, except for several values in a row, as `jq` prints them.
fn documents(text: &str) -> Result<Vec<Document>, Fault> {
    let values: Result<Vec<&RawValue>, _> = serde_json::Deserializer::from_str(text).into_iter().collect();
    match values {
        Ok(values) if values.len() > 1 => {
            let markers: Vec<_> = values.iter().map(|value| format!("--- {value}")).collect();
            yaml::documents(&markers.join("\n"), LIMITS)
        }
        // Files that were joined with `cat` keep their byte order marks.
        _ => yaml::documents(&text.replace("\n\u{feff}", "\n"), LIMITS),
    }
}

/// What editors, web pages and charts do to a manifest, with its line. Each is harmless inside a string, so
/// only the document that failed at the line `near` is searched.
fn mishap(text: &str, near: usize) -> Option<(usize, &'static str)> {
    let is_marker = |(line, _): &(&str, usize)| line.starts_with("---");
    let lines = || text.lines().zip(1..);
    let start = lines().take(near).filter(is_marker).last().map_or(0, |(_, n)| n);
    let document = || lines().skip(start).take_while(|line| !is_marker(line));
    let is_json = document().next()?.0.trim_start().starts_with(['{', '[']);
    document().find_map(|(line, n)| {
        let starts_a_value = |mark: &str| {
            line.trim_start_matches(' ').starts_with(mark)
                || [": ", "- "].iter().any(|key| line.contains(&format!("{key}{mark}")))
        };
        let cause = if line.starts_with("```") {
            "has a Markdown fence. Remove the lines with ```"
        } else if starts_a_value("\u{a0}") || line.contains(":\u{a0}") {
            "has a no-break space, as text from a web page does. Replace each with a space"
        } else if starts_a_value("{{") {
            "has a template's {{. Render the chart first, with `helm template`"
        } else if line.trim_start_matches(' ').starts_with('\t') && !is_json {
            "is indented with a tab, and YAML needs spaces"
        } else {
            return None;
        };
        Some((n, cause))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<String, String> {
        let text = text
            .replace('@', "apiVersion: v1\nkind: K\nmetadata:\n  name: ")
            .replace('$', r#"{"apiVersion": "v1", "kind": "K", "metadata": {"name": "#);
        let mut loader = Loader::default();
        loader.file("f", text.as_bytes()).map_err(|error| error.to_string())?;
        Ok(loader.manifests.iter().map(|manifest| manifest.name.as_str()).collect())
    }

    #[test]
    fn every_way_of_saving_two_objects_gives_both_in_order() {
        for text in [
            "@b\n---\n@a",
            "%YAML 1.1\n---\n# only a comment\n---\n@b\n...\n--- # next\n@a\n---\nnull\n",
            "\u{feff}@b\r\n\u{feff}---\r\n@a\r\n",
            "@b\ndata:\n  text: |\n    ---\n    x\n---\n@a",
            "# old Mac\rapiVersion: v1\rkind: K\rmetadata: {name: b}\r---\r@a",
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
        let many = format!(
            "{{\"kind\": \"KList\", \"apiVersion\": \"v1\", \"items\": [{}]}}",
            vec![r#"{"metadata": {"name": "a"}}"#; OBJECT_LIMIT + 1].join(",")
        );
        for (text, expected) in [
            ("# nothing\n", "f holds no object."),
            ("@a\n---\n\n@b\nx: hunter2: y\n", "f, line 11: it is not valid YAML"),
            ("@a\n---\nhunter2", "f, document 2 (line 6): it is not a Kubernetes object."),
            ("@a\n---\nkind: K", "f, document 2 (line 6): it has no apiVersion."),
            ("@7", "f, document 1 (line 1): it has no metadata.name that is a string."),
            (r#"[$"a"}}, {"hunter2": 1}]"#, "f, document 1 (line 1), item 2: it has no kind."),
            ("$\n\"hunter2\"}", "f, line 1: it is not valid YAML."),
            (
                "{apiVersion: v1, kind: List, items: hunter2}",
                "f, document 1 (line 1): its items are not a list.",
            ),
            ("@a\n\tb: hunter2", "Line 5 is indented with a tab"),
            ("```yaml\n@a\n```", "Line 1 has a Markdown fence"),
            ("kind: K\napiVersion: v1\nmetadata:\n\u{a0} name: a", "Line 4 has a no-break space"),
            ("@{{ .Values.hunter2 }}", "Line 4 has a template's {{"),
            (&many, "f, document 1 (line 1), item 50001: the input has more than 50000 objects."),
        ] {
            let error = read(text).unwrap_err();
            assert!(error.contains(expected) && !error.contains("hunter2"), "{error}");
        }
    }
}
