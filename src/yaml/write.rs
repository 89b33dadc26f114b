//! What is written here, Kubernetes reads back unchanged.

use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_saphyr::DoubleQuoted;
pub use serde_saphyr::SerializeError as Error;

use super::ambiguity;
#[cfg(feature = "tenant")]
use crate::text::message;

pub fn document(value: &Value) -> Result<String, Error> {
    // A folded line is harder to search and to compare.
    let options = serde_saphyr::ser_options! { folded_wrap_chars: usize::MAX };
    serde_saphyr::to_string_with_options(&ForGo(value), options)
}

/// Whether JSON may hold it bare, and YAML may not.
#[cfg(feature = "tenant")]
pub fn is_unwritable(c: char) -> bool {
    matches!(c, '\u{7f}'..='\u{9f}' | '\u{fffe}' | '\u{ffff}')
}

/// JSON, with the characters escaped that YAML forbids or takes for the end of a line.
#[cfg(feature = "tenant")]
pub fn compact(value: &Value) -> String {
    let needs_escape = |c| is_unwritable(c) || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}');
    message::escape(&value.to_string(), needs_escape) + "\n"
}

/// Puts quotes where Go needs them and the library would leave them out.
struct ForGo<'a>(&'a Value);

struct Text<'a>(&'a str);

impl Serialize for ForGo<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::String(text) => Text(text).serialize(serializer),
            Value::Array(items) => serializer.collect_seq(items.iter().map(ForGo)),
            Value::Object(fields) => {
                serializer.collect_map(fields.iter().map(|(key, value)| (Text(key), ForGo(value))))
            }
            other => other.serialize(serializer),
        }
    }
}

impl Serialize for Text<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        // Go's reader refuses a block of text that begins with a tab.
        if ambiguity::is_ambiguous(self.0) || self.0.trim_start_matches('\n').starts_with('\t') {
            DoubleQuoted(self.0).serialize(serializer)
        } else {
            serializer.serialize_str(self.0)
        }
    }
}
