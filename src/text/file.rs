//! Files from outside: read up to a limit, and turned into text.

use std::{
    borrow::Cow,
    fs::File,
    io::{self, Read},
    path::Path,
};

pub fn read(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn latin1_and_cut_utf16_are_refused() {
        assert_eq!(decode(b"a: \xe9"), None);
        assert_eq!(decode(b"\xff\xfea\0b"), None);
    }
}
