//! Other programs' words in our messages.

use std::{
    error::Error,
    fmt::{Display, Write},
};

/// One line of at most `limit` characters, with nothing that a terminal would act on.
pub fn line(text: &str, limit: usize) -> String {
    let words = text.split(|c: char| c.is_whitespace() || c.is_control()).filter(|word| !word.is_empty());
    let text = words.collect::<Vec<_>>().join(" ");
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text,
    }
}

/// Writes the chosen characters as JSON's `\u001b`. That form has room for none above U+FFFF.
pub fn escape(text: &str, is_chosen: impl Fn(char) -> bool) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        if is_chosen(c) {
            let _ = write!(escaped, "\\u{:04x}", u32::from(c));
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// "a, b, c", or "none".
pub fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    let items: Vec<_> = items.into_iter().map(|item| item.to_string()).collect();
    if items.is_empty() { "none".into() } else { items.join(", ") }
}

/// "a, b and 7 more".
pub fn some_of<T: Display>(items: &[T], shown: usize) -> String {
    match items.len().saturating_sub(shown) {
        0 => list(items),
        hidden => format!("{} and {hidden} more", list(items.iter().take(shown))),
    }
}

/// An error and its sources, outermost first.
pub fn causes<'a>(error: &'a (dyn Error + 'static)) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    std::iter::successors(Some(error), |&error| error.source())
}

/// The innermost cause, which is the one that says "connection refused".
pub fn root_cause(error: &(dyn Error + 'static)) -> String {
    line(&causes(error).last().unwrap_or(error).to_string(), 300)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_line_is_flat_and_cut_between_characters() {
        assert_eq!(line("a\n\x1b b", 9), "a b");
        assert_eq!(line("ééé", 2), "éé…");
    }
}
