//! Names and labels as flags take them.

use std::collections::BTreeMap;

use crate::api::{is_name, is_short_name};

pub type Labels = BTreeMap<String, String>;

/// Cluster API puts the names of classes and clusters into labels, so they are no longer than one.
pub fn name(text: &str) -> Result<String, &'static str> {
    is_short_name(text)
        .then(|| text.into())
        .ok_or("expected at most 63 lower-case letters, digits, dashes and dots")
}

pub fn label(text: &str) -> Result<(String, String), &'static str> {
    let is_word = |word: &str| {
        let is_inner = |c: char| "-_.".contains(c);
        word.len() <= 63
            && word.trim_matches(is_inner) == word
            && word.chars().all(|c| c.is_ascii_alphanumeric() || is_inner(c))
    };
    let (key, value) = text.split_once('=').ok_or("expected KEY=VALUE")?;
    let (prefix, word) = key.split_once('/').map_or((None, key), |(prefix, word)| (Some(prefix), word));
    let is_right = prefix.is_none_or(is_name) && !word.is_empty() && is_word(word) && is_word(value);
    is_right
        .then(|| (key.into(), value.into()))
        .ok_or("a label's key and value are at most 63 letters, digits and inner - _ . and the key may have a domain/")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn labels_follow_kubernetes_rules() {
        for text in ["cni=calico", "example.io/Tier_1=a.b", "empty="] {
            assert!(label(text).is_ok(), "{text}");
        }
        for text in ["cni", "=a", "a/b/c=d", "/a=b", "a=-b", "a!=b", "a==b", "a=b c", "A.io/b=c"] {
            assert!(label(text).is_err(), "{text}");
        }
    }
}
