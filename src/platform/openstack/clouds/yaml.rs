//! A YAML tree that keeps every scalar as it was typed.
//!
//! The tree is built from the parser's events, because the warnings need what serde does not pass
//! on: whether a scalar was quoted, which decides how CAPO reads it, and the line of a repeated key.
//! Errors carry a position and fixed words only, because the parser's own messages quote the file.

use std::{collections::BTreeMap, rc::Rc};

use serde_saphyr::granit_parser::{ErrorKind, Event, Parser, ScalarStyle, StrInput, Tag};

pub const SIZE_LIMIT: usize = 256 << 10;
const DEPTH_LIMIT: usize = 32;
const ALIAS_LIMIT: usize = 1000;
const MERGED_LIMIT: usize = 20_000;

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("line {line}: {fault}")]
pub struct Error {
    line: usize,
    fault: Fault,
}

#[derive(Debug, PartialEq, thiserror::Error)]
enum Fault {
    #[error("a syntax error. Indent with spaces, and quote values that hold special characters")]
    Syntax,
    #[error("a value that begins with ! or * must be quoted")]
    Unquoted,
    #[error("<< must be given a mapping or a list of them")]
    Merge,
    #[error("nesting deeper than {DEPTH_LIMIT} levels")]
    Depth,
    #[error("more than {ALIAS_LIMIT} aliases")]
    Aliases,
    #[error("more than {MERGED_LIMIT} merged keys")]
    Merged,
}

/// Aliases share nodes, so they cannot blow the tree up.
#[derive(Clone, Default)]
pub enum Node {
    #[default]
    Null,
    Scalar {
        text: Rc<str>,
        /// Neither quoted nor tagged as a string, so other readers give it a type.
        plain: bool,
    },
    List(Rc<[Node]>),
    Map(Rc<BTreeMap<Rc<str>, Node>>),
}

impl Node {
    pub fn get(&self, key: &str) -> &Self {
        if let Self::Map(map) = self { map.get(key).unwrap_or(&Self::Null) } else { &Self::Null }
    }

    /// `path` is keys with dots between them.
    pub fn at(&self, path: &str) -> &Self {
        path.split('.').fold(self, Self::get)
    }

    /// A scalar's, unless it is empty.
    pub fn text(&self) -> Option<&str> {
        if let Self::Scalar { text, .. } = self {
            Some(&**text).filter(|text| !text.is_empty())
        } else {
            None
        }
    }

    pub fn keys(&self) -> Vec<&str> {
        if let Self::Map(map) = self { map.keys().map(|key| &**key).collect() } else { Vec::new() }
    }
}

pub struct Document {
    pub root: Node,
    /// The lines of keys that replaced an earlier one.
    pub repeats: Vec<usize>,
}

/// Reads the first document, as CAPO does.
pub fn parse(text: &str) -> Result<Document, Error> {
    let mut reader = Reader {
        text,
        events: Parser::new_from_str(text),
        line: 1,
        anchors: BTreeMap::new(),
        aliases: 0,
        merged: 0,
        repeats: Vec::new(),
    };
    match reader.node(0) {
        Ok(root) => {
            Ok(Document { root: root.map(|(node, _)| node).unwrap_or_default(), repeats: reader.repeats })
        }
        Err(fault) => Err(Error { line: reader.line, fault }),
    }
}

/// A node and how deep it is, through aliases too.
type Measured = (Node, usize);

struct Reader<'a> {
    text: &'a str,
    events: Parser<'a, StrInput<'a>>,
    line: usize,
    anchors: BTreeMap<usize, Measured>,
    aliases: usize,
    merged: usize,
    repeats: Vec<usize>,
}

impl Reader<'_> {
    /// `None` at the end of the enclosing collection.
    fn node(&mut self, depth: usize) -> Result<Option<Measured>, Fault> {
        let (anchor, (node, height)) = loop {
            let Some(event) = self.events.next_event() else { return Ok(None) };
            let (event, span) = event.map_err(|error| {
                self.line = error.marker().line();
                match error.kind() {
                    ErrorKind::RecursionLimitExceeded => Fault::Depth,
                    // The parser points at the value before the tab.
                    ErrorKind::TabInPlainScalar => {
                        let is_blank = |line: &&str| line.trim().is_empty();
                        self.line += 1 + self.text.lines().skip(self.line).take_while(is_blank).count();
                        Fault::Syntax
                    }
                    _ => Fault::Syntax,
                }
            })?;
            self.line = span.start.line();
            match event {
                Event::SequenceEnd | Event::MappingEnd | Event::DocumentEnd | Event::StreamEnd => {
                    return Ok(None);
                }
                Event::SequenceStart(..) | Event::MappingStart(..) if depth >= DEPTH_LIMIT => {
                    return Err(Fault::Depth);
                }
                Event::SequenceStart(_, anchor, _) => break (anchor, self.list(depth + 1)?),
                Event::MappingStart(_, anchor, _) => break (anchor, self.map(depth + 1)?),
                Event::Scalar(text, style, anchor, tag) => {
                    break (anchor, (scalar(&text, style, tag.as_deref())?, 0));
                }
                Event::Alias(anchor) => break (0, self.alias(anchor)?),
                Event::UnresolvedAlias(_) => return Err(Fault::Unquoted),
                _ => {}
            }
        };
        if depth + height > DEPTH_LIMIT {
            return Err(Fault::Depth);
        }
        if anchor != 0 {
            self.anchors.insert(anchor, (node.clone(), height));
        }
        Ok(Some((node, height)))
    }

    fn alias(&mut self, anchor: usize) -> Result<Measured, Fault> {
        self.aliases += 1;
        if self.aliases > ALIAS_LIMIT {
            return Err(Fault::Aliases);
        }
        // An anchor that is known to the parser but not to us is still open: the node holds itself.
        self.anchors.get(&anchor).cloned().ok_or(Fault::Depth)
    }

    fn list(&mut self, depth: usize) -> Result<Measured, Fault> {
        let (mut items, mut tallest) = (Vec::new(), 0);
        while let Some((item, height)) = self.node(depth)? {
            items.push(item);
            tallest = tallest.max(height);
        }
        Ok((Node::List(items.into()), tallest + 1))
    }

    fn map(&mut self, depth: usize) -> Result<Measured, Fault> {
        let (mut own, mut inherited, mut tallest) = (BTreeMap::new(), BTreeMap::new(), 0);
        while let Some((key, _)) = self.node(depth)? {
            let line = self.line;
            let (value, height) = self.node(depth)?.ok_or(Fault::Syntax)?;
            tallest = tallest.max(height);
            match key {
                Node::Scalar { text, plain: true } if &*text == "<<" => self.merge(&value, &mut inherited)?,
                Node::Scalar { text, .. } => self.repeats.extend(own.insert(text, value).map(|_| line)),
                _ => {}
            }
        }
        inherited.extend(own);
        Ok((Node::Map(Rc::new(inherited)), tallest + 1))
    }

    fn merge(&mut self, source: &Node, into: &mut BTreeMap<Rc<str>, Node>) -> Result<(), Fault> {
        let sources = if let Node::List(sources) = source { sources } else { std::slice::from_ref(source) };
        for source in sources {
            let Node::Map(map) = source else { return Err(Fault::Merge) };
            self.merged += map.len() + 1;
            if self.merged > MERGED_LIMIT {
                return Err(Fault::Merged);
            }
            for (key, value) in map.iter() {
                into.entry(key.clone()).or_insert_with(|| value.clone());
            }
        }
        Ok(())
    }
}

fn scalar(text: &str, style: ScalarStyle, tag: Option<&Tag>) -> Result<Node, Fault> {
    // `password: !abc` is an empty value with a tag, which nobody means.
    let plain = match tag.map(Tag::core_suffix) {
        Some(None) => return Err(Fault::Unquoted),
        Some(Some("str")) => false,
        _ => style == ScalarStyle::Plain,
    };
    let is_null = plain && matches!(text, "" | "~" | "null" | "Null" | "NULL");
    Ok(if is_null { Node::Null } else { Node::Scalar { text: text.into(), plain } })
}

pub fn boolean(text: &str) -> Option<bool> {
    match text {
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Some(true),
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Some(false),
        _ => None,
    }
}

/// Whether Go changes this plain scalar. It gives it a YAML 1.1 type and prints that as a string.
pub fn changes_in_go(text: &str) -> bool {
    if let Some(value) = boolean(text) {
        return value.to_string() != text;
    }
    if matches!(text.trim_start_matches(['+', '-']).to_lowercase().as_str(), ".inf" | ".nan") {
        return true;
    }
    if !text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c)) {
        return false;
    }
    let number = text.replace('_', "");
    if let Ok(integer) = number.parse::<i128>() {
        return integer.to_string() != text
            || !(i128::from(i64::MIN)..=i128::from(u64::MAX)).contains(&integer);
    }
    let digits = number.trim_start_matches(['+', '-']).to_lowercase();
    let in_radix = |(prefix, radix)| {
        digits.strip_prefix(prefix).is_some_and(|rest| u64::from_str_radix(rest, radix).is_ok())
    };
    [("0x", 16), ("0o", 8), ("0b", 2)].into_iter().any(in_radix)
        || (number.parse::<f64>().is_ok_and(f64::is_finite)
            && number.parse::<f32>().is_ok_and(|float| float.to_string() != text))
}
