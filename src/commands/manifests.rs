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
    report::error::Error,
    text::file,
    yaml::{self, Document, Limits, Meter, OBJECT_SIZE_LIMIT},
};

/// These are for all files together. A ClusterResourceSet holds at most 100 sources of 1 MiB.
const SIZE_LIMIT: usize = 64 << 20;
const OBJECT_LIMIT: usize = 50_000;
/// A line takes time also where it holds no node.
const LINE_LIMIT: usize = 4_000_000;
/// The nodes bound the time and the memory that reading takes. That many are some 10 MB of CRDs.
const LIMITS: Limits = Limits { depth: 100, nodes: 500_000, bytes: SIZE_LIMIT };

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

    #[cfg(feature = "tenant")]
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
            ErrorKind::FileTooLarge => too_large(&file),
            _ => Error::new(format!("Cannot read {file}: {error}.")),
        })?;
        loader.file(&file, bytes)?;
    }
    Ok(loader.manifests)
}

/// `origin` names the bytes in an error.
#[cfg(feature = "tenant")]
pub fn parse(origin: &str, bytes: Vec<u8>) -> Result<Vec<Manifest>, Error> {
    let mut loader = Loader::default();
    loader.file(origin, bytes)?;
    Ok(loader.manifests)
}

fn too_large(file: &str) -> Error {
    Error::new(format!("With {file}, the input is larger than {} MiB.", SIZE_LIMIT >> 20))
}

struct Loader {
    manifests: Vec<Manifest>,
    size: usize,
    lines: usize,
    meter: Meter,
    /// Room for one object as JSON.
    buffer: Vec<u8>,
}

impl Default for Loader {
    fn default() -> Self {
        Self {
            manifests: Vec::new(),
            size: 0,
            lines: 0,
            meter: Meter::new(LIMITS),
            buffer: vec![0; OBJECT_SIZE_LIMIT],
        }
    }
}

/// Each holds a sentence without its full stop.
enum Refusal {
    /// A `mishap` may explain it.
    Malformed(String),
    PastALimit(String),
}

/// The `apiVersion` and `kind` that the API server leaves out of the items of a typed list.
type Implied<'a> = Option<(&'a str, &'a str)>;

impl Loader {
    fn file(&mut self, file: &str, bytes: Vec<u8>) -> Result<(), Error> {
        let text = self.decode(file, bytes)?;
        let text = as_yaml(text);
        let before = self.manifests.len();
        let explained = |line: usize, refusal: Refusal| match refusal {
            Refusal::PastALimit(fault) => Error::new(format!("{fault}.")),
            Refusal::Malformed(fault) => {
                let mishap = mishap(&text, line).map(|(line, cause)| format!(" Line {line} {cause}."));
                Error::new(format!("{fault}.{}", mishap.unwrap_or_default()))
            }
        };
        let documents = yaml::documents(&text, &mut self.meter).map_err(|fault| {
            let refusal = if fault.cause.is_a_limit() { Refusal::PastALimit } else { Refusal::Malformed };
            explained(fault.line, refusal(format!("{file}, {fault}")))
        })?;
        for (Document { line, value }, n) in documents.into_iter().zip(1..) {
            let origin = format!("{file}, document {n} (line {line})");
            self.value(value, &origin, None).map_err(|refusal| explained(line, refusal))?;
        }
        if self.manifests.len() == before {
            return Err(Error::new(format!("{file} holds no object.")));
        }
        Ok(())
    }

    /// Takes the bytes, so that the file is in memory only once.
    fn decode(&mut self, file: &str, bytes: Vec<u8>) -> Result<String, Error> {
        let text =
            file::decode(&bytes).ok_or_else(|| Error::new(format!("{file} is not UTF-8 or UTF-16 text.")))?;
        // UTF-16 can grow by half.
        self.size += bytes.len().max(text.len());
        if self.size > SIZE_LIMIT {
            return Err(too_large(file));
        }
        // Either ends a line, and so do both together.
        self.lines += text.matches('\n').count().max(text.matches('\r').count());
        if self.lines > LINE_LIMIT {
            return Err(Error::new(format!("With {file}, the input has more than {LINE_LIMIT} lines.")));
        }
        let text = text.into_owned();
        drop(bytes);
        Ok(text)
    }

    fn value(&mut self, value: Value, origin: &str, implied: Implied<'_>) -> Result<(), Refusal> {
        let malformed = |fault: &str| Refusal::Malformed(format!("{origin}: {fault}"));
        let past_a_limit = |fault: String| Refusal::PastALimit(format!("{origin}: {fault}"));
        let mut fields = match value {
            Value::Object(fields) => fields,
            Value::Array(items) => return self.items(items, origin, None),
            _ => return Err(malformed("it is not a Kubernetes object")),
        };
        let text = |key: &str, implied: Option<&str>| {
            let found = fields.get(key).and_then(Value::as_str).or(implied).filter(|text| !text.is_empty());
            found.map(String::from).ok_or_else(|| malformed(&format!("it has no {key}")))
        };
        let kind = text("kind", implied.map(|(_, kind)| kind))?;
        let api_version = text("apiVersion", implied.map(|(version, _)| version))?;
        if api_version.len() + kind.len() > 500 {
            return Err(malformed("its apiVersion or kind is longer than Kubernetes allows"));
        }
        if let Some(item_kind) = kind.strip_suffix("List")
            && let Some(items) = fields.remove("items")
        {
            let implied = Some((api_version.as_str(), item_kind)).filter(|_| !item_kind.is_empty());
            return match items {
                Value::Array(items) => self.items(items, origin, implied),
                Value::Null => Ok(()),
                _ => Err(malformed("its items are not a list")),
            };
        }

        if self.manifests.len() == OBJECT_LIMIT {
            return Err(past_a_limit(format!("the input has more than {OBJECT_LIMIT} objects")));
        }
        let name = fields.get("metadata").and_then(|metadata| metadata.get("name")?.as_str());
        let Some(name) = name.filter(|name| !name.is_empty()).map(Into::into) else {
            return Err(malformed("it has no metadata.name that is a string"));
        };
        fields.insert("apiVersion".into(), api_version.clone().into());
        fields.insert("kind".into(), kind.clone().into());
        let json = self.json(&fields).ok_or_else(|| {
            past_a_limit(format!(
                "it is larger than {} MiB, which Kubernetes does not store",
                OBJECT_SIZE_LIMIT >> 20
            ))
        })?;
        self.manifests.push(Manifest { origin: origin.into(), api_version, kind, name, json });
        Ok(())
    }

    /// `None` if it does not fit into the buffer.
    fn json(&mut self, fields: &Map<String, Value>) -> Option<Box<str>> {
        let mut room = self.buffer.as_mut_slice();
        serde_json::to_writer(&mut room, fields).ok()?;
        let length = OBJECT_SIZE_LIMIT - room.len();
        str::from_utf8(self.buffer.get(..length)?).ok().map(Box::from)
    }

    fn items(&mut self, items: Vec<Value>, origin: &str, implied: Implied<'_>) -> Result<(), Refusal> {
        items
            .into_iter()
            .zip(1..)
            .try_for_each(|(item, n)| self.value(item, &format!("{origin}, item {n}"), implied))
    }
}

/// JSON is YAML, except for several values in a row, as `jq` prints them.
fn as_yaml(text: String) -> String {
    // One value more than the limit is enough to be refused.
    let values = serde_json::Deserializer::from_str(&text).into_iter().take(LIMITS.nodes + 1);
    match values.collect::<Result<Vec<&RawValue>, _>>() {
        Ok(values) if values.len() > 1 => {
            values.iter().flat_map(|value| ["--- ", value.get(), "\n"]).collect()
        }
        // Files that were joined with `cat` keep their byte order marks.
        _ if text.contains("\n\u{feff}") => text.replace("\n\u{feff}", "\n"),
        _ => text,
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
        loader.file("f", text.into_bytes()).map_err(|error| error.to_string())?;
        Ok(loader.manifests.iter().map(|manifest| manifest.name.as_str()).collect())
    }

    #[test]
    fn the_lines_of_all_files_count_however_they_end() {
        for end in ["\n", "\r\n", "\r"] {
            let mut loader = Loader { lines: LINE_LIMIT - 3, ..Loader::default() };
            let text = ["apiVersion: v1", "kind: K", "metadata: {name: a}", ""].join(end);
            assert!(loader.file("a", text.into_bytes()).is_ok());
            let error = loader.file("b", end.into()).unwrap_err();
            assert_eq!(error.to_string(), "With b, the input has more than 4000000 lines.");
        }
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
            (&format!("@a\ndata: {}", "x".repeat(5 << 20)), "f, line 5: it has a value of more than 4 MiB"),
            (
                &format!("@a\nb: &b {}\nc: [*b, *b, *b]", "x".repeat(1 << 20)),
                "(line 1): it is larger than 4 MiB",
            ),
            (&many, "f, document 1 (line 1), item 50001: the input has more than 50000 objects."),
        ] {
            let error = read(text).unwrap_err();
            assert!(error.contains(expected) && !error.contains("hunter2"), "{error}");
        }
    }
}
