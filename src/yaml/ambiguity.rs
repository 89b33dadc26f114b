//! The bare scalars that Kubernetes and the library would read differently. They are refused, and so
//! none changes its meaning in silence.

use std::{collections::HashSet, sync::LazyLock};

use regex::RegexSet;
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle, StructureStyle};

use super::{Cause, Fault};

const BOOLEANS: [&str; 8] = ["y", "n", "yes", "no", "on", "off", "true", "false"];

#[expect(clippy::expect_used, reason = "the patterns are fixed, and tested")]
static NUMBERS: LazyLock<RegexSet> = LazyLock::new(|| {
    let decimal = r"([0-9]+\.?[0-9]*|\.[0-9]+)";
    let to_someone = format!("(?i)^[-+]?(0x[0-9a-f]+|0o[0-7]+|0b[-+]?[01]+|{decimal}(e[-+]?[0-9]+)?)$");
    let to_everyone = format!(
        "^[-+]?(0x[0-9a-fA-F]{{1,15}}|0o[0-7]{{1,20}}|0b[01]{{1,62}}|[1-9][0-9]*(_[0-9]+){{1,5}}|{decimal}([eE][-+]?[0-9]{{1,2}})?)$"
    );
    RegexSet::new([to_someone, to_everyone]).expect("valid patterns")
});

/// As a value without quotes: tRue, 0X1F, 1__0, 52e7419.
pub fn is_ambiguous(text: &str) -> bool {
    if is_boolean(text) {
        let is_capitalized = text.chars().skip(1).all(char::is_lowercase);
        return !is_capitalized && !text.chars().all(char::is_uppercase);
    }
    is_numeric(text) && !NUMBERS.matches(text).matched(1)
}

/// Kubernetes gives a key a type, and prints that: `on` becomes "true", and `010` becomes "8".
fn is_changed_as_a_key(text: &str) -> bool {
    let is_printed_alike =
        matches!(text, "true" | "false") || text.parse::<i64>().is_ok_and(|n| n.to_string() == text);
    let is_typed =
        is_boolean(text) || is_numeric(text) || matches!(text, "" | "~" | "null" | "Null" | "NULL");
    is_typed && !is_printed_alike
}

fn is_boolean(text: &str) -> bool {
    BOOLEANS.iter().any(|word| word.eq_ignore_ascii_case(text))
}

fn is_numeric(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_digit() || "+-.".contains(c))
        && NUMBERS.matches(&text.replace('_', "")).matched(0)
}

/// A hash such as 52e7419 is too large for a number, so Go takes it for text, and writes it without quotes.
pub fn with_overflows_quoted(text: &str) -> String {
    let (mut quoted, mut copied) = (String::new(), 0);
    for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
        if let (Event::Scalar(value, ScalarStyle::Plain, ..), Some(range)) = (event, span.byte_range())
            && is_numeric(&value)
            && value.parse().is_ok_and(f64::is_infinite)
        {
            quoted.extend([text.get(copied..range.start).unwrap_or_default(), "'", &value, "'"]);
            copied = range.end;
        }
    }
    quoted + text.get(copied..).unwrap_or_default()
}

/// What the next node of a collection is.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Item,
    Key,
    Value,
    /// The value of `<<`.
    Merged,
    MergedItem,
}

struct Collection {
    next: Place,
    /// In brackets or braces.
    is_flow: bool,
    /// Kept only for a mapping with an anchor, since it may be merged.
    keys: Option<HashSet<String>>,
}

/// A syntax error is left for the library to name.
pub fn check(text: &str) -> Result<(), Fault> {
    if let Some((before, _)) = text.split_once(['\u{85}', '\u{2028}', '\u{2029}']) {
        return Err(Fault { line: before.matches('\n').count() + 1, cause: Cause::AmbiguousBreak });
    }
    let mut open: Vec<Collection> = Vec::new();
    for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
        if matches!(event, Event::SequenceEnd | Event::MappingEnd) {
            open.pop();
        } else if event.is_node() {
            let around =
                span.byte_range().and_then(|range| text.get(..range.start).zip(text.get(range.end..)));
            let is_in_flow = open.last().is_some_and(|parent| parent.is_flow);
            if around.is_some_and(|(before, after)| ends_elsewhere_for_go(&event, before, after, is_in_flow))
            {
                return Err(Fault { line: span.start.line(), cause: Cause::AmbiguousValue });
            }
            let place = open.last_mut().map_or(Ok(Place::Item), |parent| parent.admit(&event));
            let place = place.map_err(|cause| Fault { line: span.start.line(), cause })?;
            let next = match (&event, place) {
                (Event::MappingStart(..), _) => Place::Key,
                (Event::SequenceStart(..), Place::Merged) => Place::MergedItem,
                (Event::SequenceStart(..), _) => Place::Item,
                _ => continue,
            };
            let is_flow = matches!(
                event,
                Event::MappingStart(StructureStyle::Flow, ..)
                    | Event::SequenceStart(StructureStyle::Flow, ..)
            );
            open.push(Collection { next, is_flow, keys: event.anchor_id().map(|_| HashSet::new()) });
        }
    }
    Ok(())
}

/// YAML 1.1 ends a scalar or an anchor at other characters: `[1000:, a]`, `[?a]`, `&a:b`.
fn ends_elsewhere_for_go(node: &Event<'_>, before: &str, after: &str, is_in_flow: bool) -> bool {
    let anchor = node
        .anchor_id()
        .and_then(|_| before.rsplit_once('&')?.1.split([' ', '\t', '\r', '\n', ',', ']', '}']).next());
    let is_plain = |c: char| c.is_ascii_alphanumeric() || matches!(c, '_' | '-');
    if anchor.is_some_and(|name| !name.chars().all(is_plain)) {
        return true;
    }
    let Event::Scalar(text, ScalarStyle::Plain, ..) = node else { return false };
    is_in_flow && (text.starts_with('?') || [":,", ":]", ":}"].iter().any(|end| after.starts_with(end)))
}

/// Go reads `!!float 010` as 8.
fn is_an_octal_float(node: &Event<'_>) -> bool {
    let Event::Scalar(text, _, _, Some(tag)) = node else { return false };
    let digits = text.trim_start_matches(['+', '-']);
    tag.suffix() == "float" && digits.len() > 1 && digits.starts_with('0') && !digits.contains('.')
}

impl Collection {
    /// Returns the place that `node` takes.
    fn admit(&mut self, node: &Event<'_>) -> Result<Place, Cause> {
        let place = self.next;
        let bare =
            if let Event::Scalar(text, ScalarStyle::Plain, _, None) = node { Some(&**text) } else { None };
        self.next = match place {
            Place::Key if bare == Some("<<") => Place::Merged,
            Place::Key => Place::Value,
            Place::Value | Place::Merged => Place::Key,
            Place::Item | Place::MergedItem => place,
        };
        match (place, node) {
            (Place::Key, Event::Alias(_)) => Err(Cause::AmbiguousKey),
            (Place::Key, _) if bare.is_some_and(is_changed_as_a_key) => Err(Cause::AmbiguousKey),
            (Place::Key, Event::Scalar(key, ..)) if self.is_repeat(key) => Err(Cause::RepeatedKey),
            // The library would copy mappings that are merged in place at every level.
            (Place::Merged | Place::MergedItem, Event::MappingStart(_, 0, _)) => Err(Cause::OddMerge),
            _ if bare.is_some_and(is_ambiguous) || is_an_octal_float(node) => Err(Cause::AmbiguousValue),
            _ => Ok(place),
        }
    }

    fn is_repeat(&mut self, key: &str) -> bool {
        self.keys.as_mut().is_some_and(|keys| !keys.insert(key.into()))
    }
}
