//! Reading manifests and clouds.yaml, and the limits of any YAML.
//!
//! No fault quotes the input, which may hold a Secret. The library's own messages do.

use std::fmt;

use serde::de::{Deserialize, DeserializeSeed, Deserializer, IgnoredAny, MapAccess, Visitor};
use serde_json::Value;
use serde_saphyr::{DuplicateKeyPolicy, Error, NonFiniteFloatPolicy, Options, Spanned, budget::BudgetBreach};

use super::{Meter, ambiguity};

/// Of one file, with each alias counted as what it repeats.
#[derive(Clone, Copy)]
pub struct Limits {
    pub depth: usize,
    /// Keys and values.
    pub nodes: usize,
    pub bytes: usize,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Cause {
    #[error("it is not valid YAML")]
    Syntax,
    #[error("it is nested more than {0} deep")]
    TooDeep(usize),
    #[error("it has more than {0} keys and values, counting what its aliases repeat")]
    TooManyNodes(usize),
    #[error("it is larger than {} MiB, counting what its aliases repeat", .0 >> 20)]
    TooLarge(usize),
    #[error("it has more than {0} mappings, counting what its aliases repeat")]
    TooManyMappings(usize),
    #[error("it has a value of more than {} MiB, which Kubernetes does not store", .0 >> 20)]
    ValueTooLarge(usize),
    #[error("it has too many anchors and aliases")]
    TooManyAliases,
    #[error("a value that begins with ! or * must be in quotes, unless it is a standard tag or an alias")]
    UnknownMark,
    #[error("the value of << is not an alias of a mapping, or a list of them")]
    OddMerge,
    #[error("Kubernetes would turn a key into another, as it turns on into true. Put the key in quotes")]
    AmbiguousKey,
    #[error("readers of YAML disagree on what a value means. Put it in quotes, or spell it plainly")]
    AmbiguousValue,
}

impl Cause {
    pub fn is_a_limit(&self) -> bool {
        matches!(
            self,
            Self::TooDeep(_)
                | Self::TooManyNodes(_)
                | Self::TooManyMappings(_)
                | Self::TooLarge(_)
                | Self::ValueTooLarge(_)
                | Self::TooManyAliases
        )
    }
}

#[derive(Debug, PartialEq, thiserror::Error)]
#[error("line {line}: {cause}")]
pub struct Fault {
    /// From one.
    pub line: usize,
    pub cause: Cause,
}

impl Limits {
    pub(super) fn options(self) -> Options {
        serde_saphyr::options! {
            with_snippet: false,
            emit_comments: false,
            // As in Kubernetes, 0644 is a file's mode.
            legacy_octal_numbers: true,
            // The later of two keys counts. With LastWins, nested mappings would be copied at every level.
            duplicate_keys: DuplicateKeyPolicy::PassThrough,
            reject_unsupported_tags: true,
            budget: serde_saphyr::budget! {
                max_depth: self.depth,
                max_nodes: self.nodes,
                max_total_scalar_bytes: self.bytes,
                max_events: usize::MAX,
                max_documents: usize::MAX,
                enforce_alias_anchor_ratio: false,
            },
        }
    }

    pub(super) fn fault(self, error: &Error) -> Fault {
        let cause = match error {
            Error::AliasError { error, .. } => self.fault(error).cause,
            Error::Budget { breach: BudgetBreach::Depth { .. }, .. } => Cause::TooDeep(self.depth),
            Error::Budget {
                breach: BudgetBreach::ScalarBytes { .. } | BudgetBreach::RecordedAnchorBytes { .. },
                ..
            } => Cause::TooLarge(self.bytes),
            Error::Budget { breach: BudgetBreach::Nodes { .. }, .. } => Cause::TooManyNodes(self.nodes),
            Error::Budget { .. } | Error::AliasReplayLimitExceeded { .. } => Cause::TooManyAliases,
            Error::UnsupportedTag { .. } | Error::UnknownAnchor { .. } => Cause::UnknownMark,
            Error::MergeValueNotMapOrSeqOfMaps { .. } => Cause::OddMerge,
            Error::NonFiniteFloat { .. } => Cause::AmbiguousValue,
            _ => Cause::Syntax,
        };
        Fault { line: line_of(error.location()), cause }
    }
}

fn line_of(location: Option<serde_saphyr::Location>) -> usize {
    location.and_then(|location| location.line().try_into().ok()).unwrap_or(1)
}

pub struct Document {
    /// Where its content begins.
    pub line: usize,
    pub value: Value,
}

/// Those that have content. They are passed on, so each means what it means to Kubernetes, or is refused.
pub fn documents(text: &str, meter: &mut Meter) -> Result<Vec<Document>, Fault> {
    let limits = meter.limits;
    // One pass serves both checks, and ends at the first limit.
    let mut within_limits = Ok(());
    let events = super::events(text).take_while(|(event, span)| {
        within_limits = meter.count(event).map_err(|cause| Fault { line: span.start.line(), cause });
        within_limits.is_ok()
    });
    ambiguity::check(text, events)?;
    within_limits?;
    let all: Vec<Spanned<Value>> = serde_saphyr::from_multiple_with_options(text, limits.options())
        .map_err(|error| limits.fault(&error))?;
    Ok(all
        .into_iter()
        .map(|found| Document { line: line_of(Some(found.referenced)), value: found.value })
        .collect())
}

/// The first document of a file in which a password such as 0123 means what was typed.
pub struct Lenient {
    text: String,
    options: Options,
    /// With the types that YAML gives its scalars.
    pub value: Value,
    /// The line of the first key that replaces an earlier one.
    pub repeat: Option<usize>,
}

impl Lenient {
    pub fn parse(text: &str, limits: Limits) -> Result<Self, Fault> {
        let mut options = limits.options();
        options.non_finite_float_policy = NonFiniteFloatPolicy::AsString;
        let first =
            |options| serde_saphyr::read_with_options::<_, Value>(&mut text.as_bytes(), options).next();
        let value = first(options.clone()).transpose().map_err(|error| limits.fault(&error))?;
        let mut strict = options.clone();
        strict.duplicate_keys = DuplicateKeyPolicy::Error;
        let repeat = first(strict).and_then(Result::err).map(|error| line_of(error.location()));
        Ok(Self { text: text.into(), options, value: value.unwrap_or_default(), repeat })
    }

    /// The scalar below these keys, as it was typed.
    pub fn as_typed(&self, keys: &[&str]) -> Option<String> {
        let mut found = None;
        // The first document has parsed before, so this can only object to a second.
        let _ = serde_saphyr::with_deserializer_from_str_with_options(
            &self.text,
            self.options.clone(),
            |document| {
                found = Below(keys).deserialize(document)?;
                Ok(())
            },
        );
        found
    }
}

/// Asks for a string, which the library then does not take for a number.
struct Below<'a>(&'a [&'a str]);

impl<'de> DeserializeSeed<'de> for Below<'_> {
    type Value = Option<String>;

    fn deserialize<D: Deserializer<'de>>(self, node: D) -> Result<Self::Value, D::Error> {
        if self.0.is_empty() { Option::deserialize(node) } else { node.deserialize_map(self) }
    }
}

impl<'de> Visitor<'de> for Below<'_> {
    type Value = Option<String>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a mapping")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut fields: A) -> Result<Self::Value, A::Error> {
        let mut found = None;
        while let Some(key) = fields.next_key::<String>()? {
            match self.0.split_first() {
                Some((&wanted, rest)) if key == wanted => found = fields.next_value_seed(Below(rest))?,
                _ => drop(fields.next_value::<IgnoredAny>()?),
            }
        }
        Ok(found)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::yaml::document;

    const LIMITS: Limits = Limits { depth: 10, nodes: 1000, bytes: 1 << 20 };

    fn read(text: &str) -> Result<Value, Fault> {
        documents(text, &mut Meter::new(LIMITS)).map(|mut all| all.remove(0).value)
    }

    #[test]
    fn ordinary_yaml_means_what_it_means_to_kubernetes() {
        for (text, expected) in [
            ("[0644, 0x1F, 1_000, -7, .5, Off, y, ~]", json!([420, 31, 1000, -7, 0.5, false, true, null])),
            (
                "[12:30, 1.2.3, 0b3fa91, 10.0.0.1/8, 'tRue', 2001-01-01]",
                json!(["12:30", "1.2.3", "0b3fa91", "10.0.0.1/8", "tRue", "2001-01-01"]),
            ),
            ("{8080: a, true: b, 'on': c, a: 1, a: 2}", json!({"8080": "a", "true": "b", "on": "c", "a": 2})),
            ("[&b {x: 1}, &c {<<: *b, x: 5}, {<<: [*b, *c]}]", json!([{"x": 1}, {"x": 5}, {"x": 1}])),
            ("[!!str 0X7, !!int '7', !!binary aGk=, '<<']", json!(["0X7", 7, "hi", "<<"])),
            ("# only\n---\n\na:\n--- b", json!({"a": null})),
        ] {
            assert_eq!(read(text), Ok(expected), "{text}");
        }
    }

    #[test]
    fn what_has_no_meaning_or_two_is_refused_with_its_line() {
        let values = "tRue oN 0X1F 0b-1 1__0 1_ 0_7 52e7419 .nan -.inf".split(' ');
        let keys = "on y 0x10 007 1.0".split(' ');
        let cases = values.map(|value| (format!("a: [{{b: {value}}}]"), Cause::AmbiguousValue));
        let cases = cases.chain(keys.map(|key| (format!("a: {{b: [c], {key}: d}}"), Cause::AmbiguousKey)));
        for (text, cause) in cases.chain([
            ("a: [chown, 1000:, /data]".into(), Cause::AmbiguousValue),
            ("a: {b:}".into(), Cause::AmbiguousValue),
            ("<<: a".into(), Cause::OddMerge),
            ("<<: [{a: b}]".into(), Cause::OddMerge),
            ("a: *b".into(), Cause::UnknownMark),
            ("a: !b c".into(), Cause::UnknownMark),
            ("a: b: c".into(), Cause::Syntax),
            (format!("a: {}{}", "[".repeat(10), "]".repeat(10)), Cause::TooDeep(10)),
            (format!("a: [&a [{}], *a]", "0,".repeat(500)), Cause::TooManyNodes(1000)),
            (format!("a: [&a [{}], *a]", "{},".repeat(200)), Cause::TooManyMappings(333)),
            (format!("a: [{}, {}]", "x".repeat(400_000), "{},".repeat(100)), Cause::TooManyMappings(83)),
            (format!("a: \"{}\"", "\\0".repeat(200_000)), Cause::TooLarge(1 << 20)),
            (format!("a: [&a {}, *a]", "x".repeat(600_000)), Cause::TooLarge(1 << 20)),
        ]) {
            assert_eq!(read(&format!("# one\nk: v\n{text}")), Err(Fault { line: 3, cause }), "{text:.40}");
        }
    }

    #[test]
    fn a_limit_is_for_all_files_and_nothing_behind_it_is_read() {
        let (text, mut meter) = (format!("[{}]", "0,".repeat(600)), Meter::new(LIMITS));
        assert!(documents(&text, &mut meter).is_ok());
        let fault = documents(&format!("{text}\n---\n0X1F"), &mut meter).err();
        assert_eq!(fault, Some(Fault { line: 1, cause: Cause::TooManyNodes(1000) }));
    }

    #[test]
    fn what_is_written_is_read_back_unchanged() {
        let pieces: Vec<_> =
            "0 1 7 x X b e _ . - + : # ' \" \\ \t \n ~ y N oN << é \u{7f} \u{85} \u{2028} \u{feff} \r"
                .split(' ')
                .chain([" "])
                .collect();
        let mut rng = fastrand::Rng::with_seed(1);
        for _ in 0..5000 {
            let text: String = (0..rng.usize(..5)).map(|_| pieces[rng.usize(..pieces.len())]).collect();
            let value = json!({&text: [text]});
            let written = document(&value).unwrap();
            assert_eq!(read(&written), Ok(value), "{written}");
        }
    }
}
