//! The manager's image, and the release that its tag shows.

use std::{fmt, str::FromStr};

use regex::Regex;
use semver::Version;

const HOST: &str = r"(?:[a-zA-Z0-9](?:[a-zA-Z0-9.-]*[a-zA-Z0-9])?|\[[a-fA-F0-9:]+\])(?::[0-9]+)?";
const PATH_PART: &str = "[a-z0-9]+(?:(?:[.]|__?|-+)[a-z0-9]+)*";
const TAG: &str = "[a-zA-Z0-9_][a-zA-Z0-9_.-]{0,127}";
const DIGEST: &str = "sha256:[a-f0-9]{64}|sha384:[a-f0-9]{96}|sha512:[a-f0-9]{128}";
const NAME_LIMIT: usize = 255;

/// A reference that a kubelet can parse. The API server stores any text.
#[derive(Clone, Debug)]
pub struct Image {
    reference: String,
    /// `None` for a digest alone, and for a tag such as `latest`.
    pub version: Option<Version>,
}

impl FromStr for Image {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let grammar = format!(
            "^(?<name>(?:{HOST}/)?{PATH_PART}(?:/{PATH_PART})*)(?::(?<tag>{TAG}))?(?:@(?:{DIGEST}))?$"
        );
        let parts = Regex::new(&grammar).map_err(|error| error.to_string())?.captures(text);
        let parts =
            parts.filter(|parts| parts.name("name").is_some_and(|name| name.len() <= NAME_LIMIT)).ok_or(
                "write it as REGISTRY/NAME:TAG or REGISTRY/NAME@sha256:DIGEST, with the name in lower case",
            )?;
        Ok(Self { reference: text.into(), version: parts.name("tag").and_then(|tag| version(tag.as_str())) })
    }
}

impl Image {
    pub fn as_str(&self) -> &str {
        &self.reference
    }
}

impl fmt::Display for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.reference)
    }
}

/// A suffix tells builds of one release apart, as in `0.4.0-arm64`.
pub fn version(text: &str) -> Option<Version> {
    let Version { major, minor, patch, .. } = text.strip_prefix('v').unwrap_or(text).parse().ok()?;
    Some(Version::new(major, minor, patch))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reference_shows_a_version_only_in_its_tag() {
        let digest = format!("sha256:{}", "0a".repeat(32));
        for (text, shown) in [
            ("name", None),
            ("a.example/b/c__d--e:latest", None),
            ("a.example:5000/name", None),
            ("192.0.2.1:5000/name:20260101", None),
            (&format!("a.example/name@{digest}"), None),
            (&format!("a.example/name:0.3.0@{digest}"), Some("0.3.0")),
            ("[fd00::1]:5000/name:v0.10.2-arm64", Some("0.10.2")),
        ] {
            let image: Image = text.parse().unwrap();
            assert_eq!(image.version.map(|version| version.to_string()).as_deref(), shown, "{text}");
        }
    }

    #[test]
    fn what_no_kubelet_could_pull_is_refused() {
        let long = "a".repeat(256);
        let names = ["", "/name", "a.example/", "a.example//name", "a.example/Name", "docker://a/b", &long];
        let ends = [":", "name:", ":1", "name:a:b", "name:-a", "name@", "name@sha256:0a", "name:1\n", "a b"];
        for text in names.into_iter().chain(ends) {
            assert!(text.parse::<Image>().is_err(), "{text}");
        }
    }
}
