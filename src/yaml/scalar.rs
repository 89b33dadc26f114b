//! What a scalar without quotes means to Kubernetes, whose reader follows YAML 1.1 and Go's number syntax.

use serde_json::{Number, Value};

/// `None` for `.inf` and `.nan`, which JSON cannot hold.
pub fn resolve(text: &str) -> Option<Value> {
    Some(match text {
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => true.into(),
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => false.into(),
        ".nan" | ".NaN" | ".NAN" => return None,
        _ if matches!(unsigned(text), ".inf" | ".Inf" | ".INF") => return None,
        _ => number(text).map_or_else(|| text.into(), Value::Number),
    })
}

/// Whether Go reads it as a float, be it a whole one.
pub fn is_float(text: &str) -> bool {
    number(text).is_some() && integer(&text.replace('_', "")).is_none()
}

fn unsigned(text: &str) -> &str {
    text.strip_prefix(['+', '-']).unwrap_or(text)
}

fn number(text: &str) -> Option<Number> {
    if text.starts_with('.') {
        return float(&between_digits(text)?);
    }
    if !text.starts_with(|c: char| c.is_ascii_digit() || c == '+' || c == '-') {
        return None;
    }
    let text = text.replace('_', "");
    integer(&text).or_else(|| float(&text))
}

/// The text without its underscores, if each of them is between two digits.
fn between_digits(text: &str) -> Option<String> {
    let is_digit = |c: Option<char>| c.is_some_and(|c| c.is_ascii_digit());
    let mut underscores = text.match_indices('_').map(|(at, _)| text.split_at(at));
    underscores
        .all(|(before, after)| is_digit(before.chars().next_back()) && is_digit(after.chars().nth(1)))
        .then(|| text.replace('_', ""))
}

fn integer(text: &str) -> Option<Number> {
    let digits = unsigned(text);
    let (radix, digits) = match digits.split_at_checked(2) {
        Some(("0x" | "0X", rest)) => (16, rest),
        Some(("0o" | "0O", rest)) => (8, rest),
        Some(("0b" | "0B", rest)) => (2, rest),
        _ if digits.starts_with('0') => (8, digits),
        _ => (10, digits),
    };
    if digits.starts_with(['+', '-']) {
        // Go takes a sign after this one prefix.
        return i64::from_str_radix(text.strip_prefix("0b")?, 2).ok().map(Into::into);
    }
    let magnitude = u64::from_str_radix(digits, radix).ok()?;
    match text.chars().next() {
        Some('-') => 0_i64.checked_sub_unsigned(magnitude).map(Into::into),
        Some('+') => i64::try_from(magnitude).ok().map(Into::into),
        _ => Some(magnitude.into()),
    }
}

/// One that is too large, such as the commit hash 52e7419, is a string.
fn float(text: &str) -> Option<Number> {
    let is_decimal = unsigned(text).starts_with(|c: char| c.is_ascii_digit() || c == '.');
    let value: f64 = text.parse().ok().filter(|_| is_decimal)?;
    // Go writes 1e3 as 1000, so a field of integers takes it.
    let whole = (value.fract() == 0.0).then(|| value.to_string().parse::<i64>().ok()).flatten();
    whole.map(Into::into).or_else(|| Number::from_f64(value))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_scalar_means_what_it_means_to_go() {
        for (text, expected) in [
            ("tRue", json!("tRue")),
            ("Off", json!(false)),
            ("0X1F", json!(31)),
            ("0644", json!(420)),
            ("089", json!(89)),
            ("-1_000", json!(-1000)),
            ("1e3", json!(1000)),
            (".5", json!(0.5)),
            ("._5", json!("._5")),
            ("52e7419", json!("52e7419")),
            ("+inf", json!("+inf")),
            ("12:30", json!("12:30")),
            ("0é", json!("0é")),
        ] {
            assert_eq!(resolve(text), Some(expected), "{text}");
        }
        assert_eq!(resolve("-.inf"), None);
    }
}
