//! YAML as Kubernetes reads it: split into documents, and each turned into JSON.
//!
//! The JSON is text, which takes about as much memory as the YAML did. A tree would take fifty times that.
//! No fault quotes the input, which may hold a Secret.

use std::{collections::HashMap, fmt};

use serde_json::{Value, value::RawValue};
use serde_saphyr::granit_parser::{ErrorKind, Event, Parser, ScalarStyle, ScanError, StrInput, Tag};

use super::scalar;

pub const DEPTH_LIMIT: usize = 100;
/// Of keys and values, in all that one [`Reader`] reads exactly.
pub const NODE_LIMIT: usize = 2_000_000;
/// For what anchors hold and aliases repeat, in all that one [`Reader`] reads.
const ALIAS_LIMIT: usize = 8 << 20;
/// What an anchor costs beside its text.
const ANCHOR_SIZE: usize = 128;

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Cause {
    #[error("it is not valid YAML")]
    Syntax,
    #[error("it is nested more than {DEPTH_LIMIT} deep")]
    TooDeep,
    #[error("its anchors and aliases come to more than {} MiB", ALIAS_LIMIT >> 20)]
    TooManyAliases,
    #[error("the input has more than {NODE_LIMIT} keys and values")]
    TooManyNodes,
    #[error("an alias names no anchor that is complete before it in the same document")]
    UnknownAlias,
    #[error("a key is not a string, an integer or a boolean. Put it in quotes")]
    OddKey,
    #[error("the value of << is not a mapping or a list of mappings")]
    OddMerge,
    #[error("a value does not fit its tag")]
    WrongTag,
    #[error("Kubernetes cannot hold .inf or .nan. Put it in quotes")]
    NotFinite,
    #[error("it has U+0085, U+2028 or U+2029, which only some readers take for the end of a line. Escape it")]
    AmbiguousBreak,
}

#[derive(Debug, PartialEq)]
pub struct Fault {
    /// In the document, from one.
    pub line: usize,
    pub cause: Cause,
}

impl fmt::Display for Fault {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {}: {}", self.line, self.cause)
    }
}

impl From<ScanError> for Fault {
    fn from(error: ScanError) -> Self {
        let cause = match error.kind() {
            ErrorKind::RecursionLimitExceeded => Cause::TooDeep,
            ErrorKind::UnknownAnchor => Cause::UnknownAlias,
            _ => Cause::Syntax,
        };
        Self { line: error.marker().line(), cause }
    }
}

/// One that has content.
pub struct Document<'a> {
    /// Where that content begins.
    pub line: usize,
    pub text: &'a str,
}

pub fn documents(text: &str) -> impl Iterator<Item = Document<'_>> {
    let mut lines = text.split_inclusive('\n').zip(1..).peekable();
    let mut offset = 0;
    std::iter::from_fn(move || {
        let (start, line) = loop {
            let (line, number) = lines.next()?;
            offset += line.len();
            let content = after_marker(line).unwrap_or(line.trim_start_matches('\u{feff}'));
            let is_blank = content.trim_ascii().is_empty() || content.trim_ascii().starts_with('#');
            if !is_blank && !content.starts_with('%') {
                break (offset - content.len(), number);
            }
        };
        while let Some((line, _)) = lines.next_if(|(line, _)| after_marker(line).is_none()) {
            offset += line.len();
        }
        Some(Document { line, text: text.get(start..offset)? })
    })
}

/// Files that were joined with `cat` keep their byte order marks.
fn after_marker(line: &str) -> Option<&str> {
    let line = line.trim_start_matches('\u{feff}');
    let rest = line.strip_prefix("---").or_else(|| line.strip_prefix("..."))?;
    rest.chars().next().is_none_or(|c| c.is_ascii_whitespace()).then_some(rest)
}

/// The first document of a text whose size the caller has limited, or null. A fault has its line in the file.
pub fn first_value(text: &str) -> Result<Value, Fault> {
    let Some(document) = documents(text).next() else { return Ok(Value::Null) };
    if let Ok(value) = serde_json::from_str(document.text) {
        return Ok(value);
    }
    let in_file = |fault: Fault| Fault { line: fault.line + document.line - 1, ..fault };
    let json = Reader { nodes_left: usize::MAX, aliased: 0 }.json(document.text).map_err(in_file)?;
    serde_json::from_str(&json).map_err(|_| Fault { line: document.line, cause: Cause::TooDeep })
}

/// Counts the nodes and the aliases across documents.
pub struct Reader {
    nodes_left: usize,
    aliased: usize,
}

impl Default for Reader {
    fn default() -> Self {
        Self { nodes_left: NODE_LIMIT, aliased: 0 }
    }
}

impl Reader {
    /// For text that is passed on, and so must not be read otherwise than Go would read it.
    pub fn exact_json(&mut self, document: &str) -> Result<String, Fault> {
        match document.split_once(['\u{85}', '\u{2028}', '\u{2029}']) {
            Some((before, _)) => {
                Err(Fault { line: before.matches('\n').count() + 1, cause: Cause::AmbiguousBreak })
            }
            None => self.json(document),
        }
    }

    /// A key may come twice, and the later value counts.
    fn json(&mut self, document: &str) -> Result<String, Fault> {
        let mut conversion = Conversion {
            parser: Parser::new_from_str(document),
            reader: self,
            anchors: HashMap::new(),
            json: String::new(),
            line: 1,
        };
        loop {
            match conversion.next()? {
                Event::StreamEnd => return Ok(conversion.json),
                event if !event.is_node() => {}
                _ if !conversion.json.is_empty() => return Err(conversion.fault(Cause::Syntax)),
                event => conversion.node(event, 0)?,
            }
        }
    }
}

struct Conversion<'a> {
    parser: Parser<'a, StrInput<'a>>,
    reader: &'a mut Reader,
    anchors: HashMap<usize, String>,
    json: String,
    line: usize,
}

impl<'a> Conversion<'a> {
    fn next(&mut self) -> Result<Event<'a>, Fault> {
        loop {
            let (event, span) = self.parser.next().ok_or_else(|| self.fault(Cause::Syntax))??;
            self.line = span.start.line();
            if event.is_node() || matches!(event, Event::SequenceEnd | Event::MappingEnd | Event::StreamEnd) {
                return Ok(event);
            }
        }
    }

    fn fault(&self, cause: Cause) -> Fault {
        Fault { line: self.line, cause }
    }

    fn node(&mut self, event: Event<'a>, depth: usize) -> Result<(), Fault> {
        if depth > DEPTH_LIMIT {
            return Err(self.fault(Cause::TooDeep));
        }
        self.reader.nodes_left =
            self.reader.nodes_left.checked_sub(1).ok_or_else(|| self.fault(Cause::TooManyNodes))?;
        let (start, anchor) = (self.json.len(), event.anchor_id());
        match event {
            Event::Scalar(text, style, _, tag) => {
                let value = typed(&text, style, tag.as_deref()).map_err(|cause| self.fault(cause))?;
                self.json.push_str(&value.to_string());
            }
            Event::SequenceStart(..) => self.sequence(depth)?,
            Event::MappingStart(..) => self.mapping(depth)?,
            Event::Alias(id) => {
                let text = self.anchors.get(&id).ok_or_else(|| self.fault(Cause::UnknownAlias))?.clone();
                self.count_as_aliased(text.len())?;
                self.json.push_str(&text);
            }
            _ => return Err(self.fault(Cause::Syntax)),
        }
        if let Some(id) = anchor {
            self.count_as_aliased(self.json.len() - start + ANCHOR_SIZE)?;
            self.anchors.insert(id, self.json[start..].into());
        }
        Ok(())
    }

    fn count_as_aliased(&mut self, size: usize) -> Result<(), Fault> {
        self.reader.aliased += size;
        if self.reader.aliased > ALIAS_LIMIT { Err(self.fault(Cause::TooManyAliases)) } else { Ok(()) }
    }

    fn sequence(&mut self, depth: usize) -> Result<(), Fault> {
        self.json.push('[');
        loop {
            match self.next()? {
                Event::SequenceEnd => break,
                item => self.node(item, depth + 1)?,
            }
            self.json.push(',');
        }
        self.close(']');
        Ok(())
    }

    fn mapping(&mut self, depth: usize) -> Result<(), Fault> {
        self.json.push('{');
        loop {
            match self.next()? {
                Event::MappingEnd => break,
                Event::Scalar(key, ScalarStyle::Plain, _, None) if key == "<<" => self.merge(depth)?,
                key => {
                    self.key(key, depth)?;
                    let value = self.next()?;
                    self.node(value, depth + 1)?;
                    self.json.push(',');
                }
            }
        }
        self.close('}');
        Ok(())
    }

    fn close(&mut self, bracket: char) {
        if self.json.ends_with(',') {
            self.json.pop();
        }
        self.json.push(bracket);
    }

    /// Takes a node's JSON back out.
    fn detached(&mut self, event: Event<'a>, depth: usize) -> Result<String, Fault> {
        let start = self.json.len();
        self.node(event, depth + 1)?;
        Ok(self.json.split_off(start))
    }

    fn key(&mut self, event: Event<'a>, depth: usize) -> Result<(), Fault> {
        // Go would round 1e3 or 1.10 in a way of its own.
        let is_float = matches!(&event, Event::Scalar(text, ..) if scalar::is_float(text));
        let key = self.detached(event, depth)?;
        let quote = match key.as_str() {
            _ if key.starts_with('"') => "",
            "true" | "false" => "\"",
            _ if key.parse::<i64>().is_ok() && !is_float => "\"",
            _ => return Err(self.fault(Cause::OddKey)),
        };
        self.json.extend([quote, &key, quote, ":"]);
        Ok(())
    }

    /// As in Go, merged fields replace those that came before them, and the first mapping of a list wins.
    fn merge(&mut self, depth: usize) -> Result<(), Fault> {
        let value = self.next()?;
        let is_list = matches!(value, Event::SequenceStart(..));
        let value = self.detached(value, depth)?;
        self.count_as_aliased(value.len())?;
        let mappings = if is_list {
            let items: Vec<&RawValue> =
                serde_json::from_str(&value).map_err(|_| self.fault(Cause::OddMerge))?;
            items.into_iter().rev().map(RawValue::get).collect()
        } else {
            vec![value.as_str()]
        };
        for mapping in mappings {
            match mapping.strip_prefix('{').and_then(|rest| rest.strip_suffix('}')) {
                Some("") => {}
                Some(fields) => self.json.extend([fields, ","]),
                None => return Err(self.fault(Cause::OddMerge)),
            }
        }
        Ok(())
    }
}

fn typed(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<Value, Cause> {
    let resolved = || scalar::resolve(text).ok_or(Cause::NotFinite);
    let fits: fn(&Value) -> bool = match tag.map(|tag| tag.suffix_in_namespace("tag:yaml.org,2002:")) {
        None if style == ScalarStyle::Plain => return resolved(),
        None | Some(None) => return Ok(text.into()),
        Some(Some(name)) => match &*name {
            "null" => Value::is_null,
            "bool" => Value::is_boolean,
            "int" if scalar::is_float(text) => return Err(Cause::WrongTag),
            "int" | "float" => Value::is_number,
            "binary" => return binary(text).map(Into::into).ok_or(Cause::WrongTag),
            _ => return Ok(text.into()),
        },
    };
    Some(resolved()?).filter(fits).ok_or(Cause::WrongTag)
}

fn binary(text: &str) -> Option<String> {
    let encoded = Value::from(text.replace(['\n', '\r'], ""));
    let bytes: k8s_openapi::ByteString = serde_json::from_value(encoded).ok()?;
    String::from_utf8(bytes.0).ok()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn keys_merges_and_tags_mean_what_they_mean_to_go() {
        for (text, expected) in [
            ("{on: a, 0x10: b, a: 1, a: 2}", json!({"true": "a", "16": "b", "a": 2})),
            ("[&b {x: 1}, {x: 5, <<: *b}, {<<: *b, x: 5}]", json!([{"x": 1}, {"x": 1}, {"x": 5}])),
            ("{<<: [{x: 1}, {}, {x: 2, z: 3}]}", json!({"x": 1, "z": 3})),
            ("[!!str 7, !!int '7', !own 7, !!binary aGk=, '<<']", json!(["7", 7, "7", "hi", "<<"])),
            ("# only\n---\n\na:\n--- b", json!({"a": null})),
        ] {
            assert_eq!(first_value(text), Ok(expected), "{text}");
        }
    }

    #[test]
    fn what_has_no_meaning_or_two_is_refused_with_its_line() {
        for (text, cause) in [
            ("1.0: a", Cause::OddKey),
            ("~: a", Cause::OddKey),
            ("[a]: b", Cause::OddKey),
            ("<<: a", Cause::OddMerge),
            ("a: &a [*a]", Cause::UnknownAlias),
            ("a: *b", Cause::UnknownAlias),
            ("a: !!int b", Cause::WrongTag),
            ("a: .nan", Cause::NotFinite),
            ("a: b: c", Cause::Syntax),
        ] {
            assert_eq!(first_value(&format!("# one\nk: v\n{text}")), Err(Fault { line: 3, cause }), "{text}");
        }
    }

    #[test]
    fn a_line_break_of_yaml_1_1_is_not_passed_on() {
        let fault = Fault { line: 2, cause: Cause::AmbiguousBreak };
        assert_eq!(Reader::default().exact_json("a:\n  b\u{2028}c"), Err(fault));
    }

    #[test]
    fn aliases_count_across_documents() {
        let document = format!("[&a {}{}]", "x".repeat(1 << 20), ", *a".repeat(4));
        let mut reader = Reader::default();
        assert!(reader.json(&document).is_ok());
        assert_eq!(reader.json(&document).unwrap_err().cause, Cause::TooManyAliases);
    }
}
