//! Manifests as people save them, read as `kubectl` would read them.
//!
//! An error names the file and the document and quotes nothing, since a manifest may be a Secret.
//! Each object stays JSON text until it is needed, so that memory follows the size of the input.

use std::{
    collections::BTreeMap,
    fmt,
    io::{self, ErrorKind},
    path::Path,
};

use serde::Deserialize;
use serde_json::{Map, Value, value::RawValue};

use super::Error;
use crate::{
    text,
    yaml::read::{self, Cause, DEPTH_LIMIT, Document, NODE_LIMIT},
};

/// These two are for all files together, like `NODE_LIMIT`. A ClusterResourceSet holds at most 100 sources of 1 MiB.
const SIZE_LIMIT: usize = 64 << 20;
const OBJECT_LIMIT: usize = 50_000;
/// The largest CRDs have a third of this.
const OBJECT_NODE_LIMIT: usize = 100_000;
/// Each level of Lists is read once more.
const LIST_DEPTH_LIMIT: usize = 4;

/// Not `Debug`: it may be a Secret.
pub struct Manifest {
    /// "calico.yaml, document 3 (line 40)".
    pub origin: String,
    pub api_version: String,
    pub kind: String,
    pub name: String,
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
        let read =
            if is_stdin { text::read_at_most(io::stdin(), limit) } else { text::read_file(path, limit) };
        let bytes = read.map_err(|error| match error.kind() {
            ErrorKind::FileTooLarge => {
                Error::new(format!("With {file}, the input is larger than {} MiB.", SIZE_LIMIT >> 20))
            }
            _ => Error::new(format!("Cannot read {file}: {error}.")),
        })?;
        loader.file(&file, bytes)?;
    }
    Ok(loader.manifests)
}

#[derive(Default)]
struct Loader {
    manifests: Vec<Manifest>,
    yaml: read::Reader,
    size: usize,
    nodes: usize,
}

/// The `apiVersion` and `kind` that the API server leaves out of the items of a typed list.
type Implied<'a> = Option<(&'a str, &'a str)>;

/// The fields that tell a List from an object. Of one that comes twice, a map keeps the later.
#[derive(Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(field_identifier, rename_all = "camelCase")]
enum Key {
    ApiVersion,
    Kind,
    Items,
    #[serde(other)]
    Other,
}

impl Loader {
    fn file(&mut self, file: &str, bytes: Vec<u8>) -> Result<(), Error> {
        self.size += bytes.len();
        let mut text =
            text::decode(&bytes).ok_or_else(|| Error::new(format!("{file} is not UTF-8 or UTF-16 text.")))?;
        drop(bytes);
        if text.contains('\r') {
            text = text.replace("\r\n", "\n").replace('\r', "\n");
        }
        let before = self.manifests.len();
        for (document, n) in read::documents(&text).zip(1..) {
            let place = format!("{file}, document {n}");
            self.document(&place, &document).map_err(|error| match mishap(document.text) {
                Some((line, cause)) if !error.is_a_limit => {
                    Error::new(format!("{place}, line {}: {cause}.", document.line + line))
                }
                _ => Error::new(error.sentence),
            })?;
        }
        if self.manifests.len() == before {
            return Err(Error::new(format!("{file} holds no object.")));
        }
        Ok(())
    }

    fn document(&mut self, place: &str, document: &Document<'_>) -> Result<(), Fault> {
        let at = |line: usize| format!("{place}, line {}", document.line + line.saturating_sub(1));
        let converted;
        let json = match as_json(document.text) {
            Some(Ok(())) => document.text,
            not_json => {
                converted =
                    self.yaml.exact_json(document.text).map_err(|fault| match (not_json, &fault.cause) {
                        (_, Cause::TooDeep | Cause::TooManyAliases | Cause::TooManyNodes) => {
                            Fault::limit(&at(fault.line), fault.cause)
                        }
                        (Some(Err(line)), Cause::Syntax) => Fault::new(&at(line), "it is not valid JSON"),
                        _ => Fault::new(&at(fault.line), fault.cause),
                    })?;
                &converted
            }
        };
        let origin = format!("{place} (line {})", document.line);
        let size = Size::of(json);
        self.nodes += size.nodes;
        if size.depth > DEPTH_LIMIT {
            return Err(Fault::limit(&origin, Cause::TooDeep));
        } else if self.nodes > NODE_LIMIT {
            return Err(Fault::limit(&origin, Cause::TooManyNodes));
        }
        let values = serde_json::Deserializer::from_str(json).into_iter::<&RawValue>().flatten();
        values.filter(|value| value.get() != "null").try_for_each(|value| self.value(value, &origin, None, 0))
    }

    fn value(
        &mut self,
        value: &RawValue,
        origin: &str,
        implied: Implied<'_>,
        depth: usize,
    ) -> Result<(), Fault> {
        let json = value.get();
        if json.starts_with('[') {
            return self.items(value, origin, None, depth);
        }
        let fields: BTreeMap<Key, &RawValue> =
            serde_json::from_str(json).map_err(|_| Fault::new(origin, "it is not a Kubernetes object"))?;
        let text = |key: Key, name: &str, implied: Option<&str>| {
            let own = fields.get(&key).and_then(|value| serde_json::from_str::<String>(value.get()).ok());
            let found = own.or(implied.map(Into::into)).filter(|text| !text.is_empty());
            found.ok_or_else(|| Fault::new(origin, format!("it has no {name}")))
        };
        let kind = text(Key::Kind, "kind", implied.map(|(_, kind)| kind))?;
        let api_version = text(Key::ApiVersion, "apiVersion", implied.map(|(version, _)| version))?;
        if let Some((item_kind, items)) = kind.strip_suffix("List").zip(fields.get(&Key::Items)) {
            let implied = Some((api_version.as_str(), item_kind)).filter(|_| !item_kind.is_empty());
            return self.items(items, origin, implied, depth);
        }

        if self.manifests.len() == OBJECT_LIMIT {
            return Err(Fault::limit(origin, format!("the input has more than {OBJECT_LIMIT} objects")));
        } else if Size::of(json).nodes > OBJECT_NODE_LIMIT {
            return Err(Fault::limit(
                origin,
                format!("the object has more than {OBJECT_NODE_LIMIT} keys and values"),
            ));
        }
        let mut fields: Map<String, Value> = serde_json::from_str(json)
            .map_err(|_| Fault::new(origin, "it has a number or an escape that Kubernetes cannot hold"))?;
        let name = fields.get("metadata").and_then(|metadata| metadata.get("name")?.as_str());
        let Some(name) = name.filter(|name| !name.is_empty()).map(Into::into) else {
            return Err(Fault::new(origin, "it has no metadata.name that is a string"));
        };
        fields.extend([
            ("apiVersion".into(), api_version.clone().into()),
            ("kind".into(), kind.clone().into()),
        ]);
        let json = Value::from(fields).to_string().into();
        self.manifests.push(Manifest { origin: origin.into(), api_version, kind, name, json });
        Ok(())
    }

    fn items(
        &mut self,
        list: &RawValue,
        origin: &str,
        implied: Implied<'_>,
        depth: usize,
    ) -> Result<(), Fault> {
        if depth >= LIST_DEPTH_LIMIT {
            return Err(Fault::limit(origin, format!("Lists are nested more than {LIST_DEPTH_LIMIT} deep")));
        }
        if implied.is_some_and(|(version, kind)| version.len() + kind.len() > 500) {
            return Err(Fault::limit(origin, "its apiVersion or kind is longer than Kubernetes allows"));
        }
        let items: Option<Vec<&RawValue>> =
            serde_json::from_str(list.get()).map_err(|_| Fault::new(origin, "its items are not a list"))?;
        let mut items = items.into_iter().flatten().zip(1..);
        items.try_for_each(|(item, n)| self.value(item, &format!("{origin}, item {n}"), implied, depth + 1))
    }
}

struct Fault {
    sentence: String,
    /// Else a [`mishap`] may be the better explanation.
    is_a_limit: bool,
}

impl Fault {
    fn new(place: &str, cause: impl fmt::Display) -> Self {
        Self { sentence: format!("{place}: {cause}."), is_a_limit: false }
    }

    fn limit(place: &str, cause: impl fmt::Display) -> Self {
        Self { is_a_limit: true, ..Self::new(place, cause) }
    }
}

/// `None` unless it begins like JSON, as YAML's flow style does too. The error is a line. JSON may be
/// several values in a row, as `jq` prints them.
fn as_json(text: &str) -> Option<Result<(), usize>> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<&RawValue>();
    let check = || values.try_for_each(|value| value.map(drop).map_err(|error| error.line()));
    text.trim_start().starts_with(['{', '[']).then(check)
}

/// What editors, web pages and charts do to a manifest, with its line from zero. Asked only after a failure,
/// since each is harmless inside a string.
fn mishap(text: &str) -> Option<(usize, &'static str)> {
    let is_json = as_json(text).is_some();
    text.lines().enumerate().find_map(|(n, line)| {
        let starts_a_value = |mark: &str| {
            line.trim_start_matches(' ').starts_with(mark)
                || [": ", "- "].iter().any(|key| line.contains(&format!("{key}{mark}")))
        };
        let cause = if line.starts_with("```") {
            "it has a Markdown fence. Remove the lines with ```"
        } else if starts_a_value("\u{a0}") || line.contains(":\u{a0}") {
            "it has a no-break space, as text from a web page does. Replace each with a space"
        } else if starts_a_value("{{") {
            "it has a template's {{. Render the chart first, with `helm template`"
        } else if line.trim_start_matches(' ').starts_with('\t') && !is_json {
            "it is indented with a tab, and YAML needs spaces"
        } else {
            return None;
        };
        Some((n, cause))
    })
}

struct Size {
    /// Keys and values, within one for each empty collection.
    nodes: usize,
    depth: usize,
}

impl Size {
    fn of(json: &str) -> Self {
        let (mut size, mut depth, mut is_quoted) = (Self { nodes: 1, depth: 0 }, 0_usize, false);
        let mut bytes = json.bytes();
        while let Some(byte) = bytes.next() {
            match (byte, is_quoted) {
                (b'"', _) => is_quoted = !is_quoted,
                (b'\\', true) => drop(bytes.next()),
                (b'{' | b'[', false) => {
                    depth += 1;
                    size.nodes += 1;
                    size.depth = size.depth.max(depth);
                }
                (b'}' | b']', false) => depth = depth.saturating_sub(1),
                (b',' | b':', false) => size.nodes += 1,
                _ => {}
            }
        }
        size
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<String, String> {
        let text = text
            .replace('@', "apiVersion: v1\nkind: K\nmetadata:\n  name: ")
            .replace('$', r#"{"apiVersion": "v1", "kind": "K", "metadata": {"name": "#);
        let mut loader = Loader::default();
        loader.file("f", text.into()).map_err(|error| error.to_string())?;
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
        let deep = format!("@a\nx: {}", "[".repeat(100_000));
        let wide = format!("@a\nx: [{}]", "0,".repeat(OBJECT_NODE_LIMIT));
        let many = format!(
            "{{\"kind\": \"KList\", \"apiVersion\": \"v1\", \"items\": [{}]}}",
            vec![r#"{"metadata": {"name": "a"}}"#; OBJECT_LIMIT + 1].join(",")
        );
        let long = format!("[{}0]", "0,".repeat(NODE_LIMIT));
        for (text, expected) in [
            ("# nothing\n", "f holds no object."),
            ("@a\n---\n\n@b\nx: hunter2: y\n", "f, document 2, line 11: it is not valid YAML"),
            ("@a\n---\nhunter2", "f, document 2 (line 6): it is not a Kubernetes object."),
            ("@a\n---\nkind: K", "f, document 2 (line 6): it has no apiVersion."),
            ("@7", "f, document 1 (line 1): it has no metadata.name that is a string."),
            (r#"[$"a"}}, {"hunter2": 1}]"#, "f, document 1 (line 1), item 2: it has no kind."),
            ("$\n\"hunter2\"}", "f, document 1, line 2: it is not valid JSON."),
            (
                "{apiVersion: v1, kind: List, items: hunter2}",
                "f, document 1 (line 1): its items are not a list.",
            ),
            (&deep, "f, document 1, line 5: it is nested more than 100 deep."),
            ("@a\n\tb: hunter2", "f, document 1, line 5: it is indented with a tab"),
            ("```yaml\n@a\n```", "f, document 1, line 1: it has a Markdown fence"),
            (
                "kind: K\napiVersion: v1\nmetadata:\n\u{a0} name: a",
                "f, document 1, line 4: it has a no-break space",
            ),
            ("@{{ .Values.hunter2 }}", "f, document 1, line 4: it has a template's {{"),
            ("[[[[[[]]]]]]", "f, document 1 (line 1), item 1, item 1, item 1, item 1: Lists are nested"),
            (&wide, "f, document 1 (line 1): the object has more than 100000 keys and values."),
            (&many, "f, document 1 (line 1), item 50001: the input has more than 50000 objects."),
            (&long, "f, document 1 (line 1): the input has more than 2000000 keys and values."),
        ] {
            let error = read(text).unwrap_err();
            assert!(error.starts_with(expected) && !error.contains("hunter2"), "{error}");
        }
    }
}
