//! Reading JSON that has no type of its own.

use serde_json::Value;

/// `path` has dots between its keys. Null if there is nothing.
pub fn at<'a>(value: &'a Value, path: &str) -> &'a Value {
    path.split('.').try_fold(value, Value::get).unwrap_or(&Value::Null)
}

/// Empty if there is no list.
pub fn items_at<'a>(value: &'a Value, path: &str) -> &'a [Value] {
    at(value, path).as_array().map(Vec::as_slice).unwrap_or_default()
}

/// Empty if there is no text.
pub fn text_at<'a>(value: &'a Value, path: &str) -> &'a str {
    at(value, path).as_str().unwrap_or_default()
}
