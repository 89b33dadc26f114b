//! The bare scalars that Kubernetes and the library would read differently. They are refused, and so
//! none changes its meaning in silence.

use std::sync::LazyLock;

use regex::RegexSet;
use serde_saphyr::granit_parser::{Event, ScalarStyle, Span, StructureStyle};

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
    for (event, span) in super::events(text) {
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
}

/// A syntax error is left for the library to name.
pub fn check<'a>(text: &str, events: impl Iterator<Item = (Event<'a>, Span)>) -> Result<(), Fault> {
    let mut open: Vec<Collection> = Vec::new();
    for (event, span) in events {
        if matches!(event, Event::SequenceEnd | Event::MappingEnd) {
            open.pop();
        } else if event.is_node() {
            let after = span.byte_range().and_then(|range| text.get(range.end..)).unwrap_or_default();
            if open.last().is_some_and(|parent| parent.is_flow) && ends_in_a_colon_for_go(&event, after) {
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
            open.push(Collection { next, is_flow });
        }
    }
    Ok(())
}

/// In `[chown, 1000:, /data]`, Go reads a string where the library reads a mapping.
fn ends_in_a_colon_for_go(node: &Event<'_>, after: &str) -> bool {
    matches!(node, Event::Scalar(_, ScalarStyle::Plain, ..))
        && [":,", ":]", ":}"].iter().any(|end| after.starts_with(end))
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
            (Place::Key, _) if bare.is_some_and(is_changed_as_a_key) => Err(Cause::AmbiguousKey),
            // The library would copy mappings that are merged in place at every level.
            (Place::Merged | Place::MergedItem, Event::MappingStart(_, 0, _)) => Err(Cause::OddMerge),
            _ if bare.is_some_and(is_ambiguous) => Err(Cause::AmbiguousValue),
            _ => Ok(place),
        }
    }
}
