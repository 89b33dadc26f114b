//! The bare scalars that Kubernetes and the library would read differently. They are refused, and so
//! none changes its meaning in silence.

use std::sync::LazyLock;

use regex::RegexSet;
use serde_saphyr::granit_parser::{Event, Parser, ScalarStyle};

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

/// What the next node of a collection is.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Item,
    Key,
    Value,
}

/// `text` is valid YAML.
pub fn check(text: &str) -> Result<(), Fault> {
    if let Some((before, _)) = text.split_once(['\u{85}', '\u{2028}', '\u{2029}']) {
        return Err(Fault { line: before.matches('\n').count() + 1, cause: Cause::AmbiguousBreak });
    }
    let mut places = Vec::new();
    for (event, span) in Parser::new_from_str(text).map_while(Result::ok) {
        let is_key = places.last() == Some(&Place::Key);
        let fault = |cause| Err(Fault { line: span.start.line(), cause });
        match (places.last_mut(), event.is_node()) {
            (Some(place @ Place::Key), true) => *place = Place::Value,
            (Some(place @ Place::Value), true) => *place = Place::Key,
            _ => {}
        }
        match event {
            Event::Alias(_) if is_key => return fault(Cause::AmbiguousKey),
            Event::Scalar(key, ScalarStyle::Plain, _, None) if is_key && is_changed_as_a_key(&key) => {
                return fault(Cause::AmbiguousKey);
            }
            Event::Scalar(value, ScalarStyle::Plain, _, None) if is_ambiguous(&value) => {
                return fault(Cause::AmbiguousValue);
            }
            Event::SequenceStart(..) => places.push(Place::Item),
            Event::MappingStart(..) => places.push(Place::Key),
            Event::SequenceEnd | Event::MappingEnd => drop(places.pop()),
            _ => {}
        }
    }
    Ok(())
}
