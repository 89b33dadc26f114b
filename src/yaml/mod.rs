//! YAML as Kubernetes' own reader takes it. What is written here, that reader gives back unchanged.

pub mod read;
mod scalar;

use serde_json::Value;

use crate::text;

pub fn document(value: &Value) -> Result<String, serde_saphyr::SerializeError> {
    let options = serde_saphyr::ser_options! {
        // A folded line is harder to search and to compare.
        folded_wrap_chars: usize::MAX,
        prefer_block_scalars: !has_leading_tab(value),
    };
    let text = serde_saphyr::to_string_with_options(value, options)?;
    // The writer leaves a few strings bare that Go takes for numbers, such as 0b-1. JSON is YAML too.
    Ok(if read::first_value(&text).as_ref() == Ok(value) { text } else { compact(value) })
}

/// Go's reader refuses a block of text that begins with a tab.
fn has_leading_tab(value: &Value) -> bool {
    match value {
        Value::String(text) => text.trim_start_matches('\n').starts_with('\t'),
        Value::Array(items) => items.iter().any(has_leading_tab),
        Value::Object(fields) => fields.values().any(has_leading_tab),
        _ => false,
    }
}

/// Whether JSON may hold it bare, and YAML may not.
pub fn is_unwritable(c: char) -> bool {
    matches!(c, '\u{7f}'..='\u{9f}' | '\u{fffe}' | '\u{ffff}')
}

/// JSON, with the characters escaped that YAML forbids or takes for the end of a line.
pub fn compact(value: &Value) -> String {
    let needs_escape = |c| is_unwritable(c) || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}');
    text::escape(&value.to_string(), needs_escape) + "\n"
}
