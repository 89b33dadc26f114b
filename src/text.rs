//! Text from outside: files as editors save them, and other programs' words in our messages.

use std::{
    borrow::Cow,
    error::Error,
    fmt::{Display, Write},
    fs::File,
    io::{self, Read},
    path::Path,
};

pub fn read_file(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    read_at_most(File::open(path)?, limit)
}

/// All of `source`, unless that is more than `limit` bytes.
pub fn read_at_most(source: impl Read, limit: usize) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    if source.take(limit as u64 + 1).read_to_end(&mut bytes)? > limit {
        let cause = format!("it is larger than {} MiB", limit >> 20);
        return Err(io::Error::new(io::ErrorKind::FileTooLarge, cause));
    }
    Ok(bytes)
}

/// UTF-8, or UTF-16 with its byte order mark. `None` if it is neither.
pub fn decode(bytes: &[u8]) -> Option<Cow<'_, str>> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    (!is_malformed).then_some(text)
}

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
    fn latin1_and_cut_utf16_are_refused() {
        assert_eq!(decode(b"a: \xe9"), None);
        assert_eq!(decode(b"\xff\xfea\0b"), None);
    }

    #[test]
    fn a_line_is_flat_and_cut_between_characters() {
        assert_eq!(line("a\n\x1b b", 9), "a b");
        assert_eq!(line("ééé", 2), "éé…");
    }
}
