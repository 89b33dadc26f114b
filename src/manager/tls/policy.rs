//! TLS versions and ciphers, from OpenShift's profiles and the flags that override them.

use std::fmt;

use clap::ValueEnum;
use openssl::{
    error::ErrorStack,
    ssl::{SslContextBuilder, SslVersion, cipher_name},
};

use crate::api::config::TlsProfile;

const TLS13: &str = "TLS_AES_128_GCM_SHA256:TLS_AES_256_GCM_SHA384:TLS_CHACHA20_POLY1305_SHA256";
const INTERMEDIATE: &str = "ECDHE-ECDSA-AES128-GCM-SHA256:ECDHE-RSA-AES128-GCM-SHA256:\
    ECDHE-ECDSA-AES256-GCM-SHA384:ECDHE-RSA-AES256-GCM-SHA384:\
    ECDHE-ECDSA-CHACHA20-POLY1305:ECDHE-RSA-CHACHA20-POLY1305";
const OLD: &str = "ECDHE-ECDSA-AES128-SHA256:ECDHE-RSA-AES128-SHA256:ECDHE-ECDSA-AES128-SHA:ECDHE-RSA-AES128-SHA:\
    ECDHE-ECDSA-AES256-SHA384:ECDHE-RSA-AES256-SHA384:ECDHE-ECDSA-AES256-SHA:ECDHE-RSA-AES256-SHA:\
    AES128-GCM-SHA256:AES256-GCM-SHA384:AES128-SHA256:AES256-SHA256:AES128-SHA:AES256-SHA:DES-CBC3-SHA";

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, ValueEnum)]
pub enum Version {
    #[value(name = "VersionTLS10")]
    Tls10,
    #[value(name = "VersionTLS11")]
    Tls11,
    #[value(name = "VersionTLS12")]
    Tls12,
    #[value(name = "VersionTLS13")]
    Tls13,
}

#[derive(Clone, Debug, Default)]
pub struct Overrides {
    pub min_version: Option<Version>,
    /// By OpenSSL's names. Empty leaves the profile's.
    pub ciphers: Vec<String>,
}

/// OpenSSL's name for a cipher suite's IANA name.
pub fn cipher(iana: &str) -> Result<String, String> {
    const UNKNOWN: &str = "not the IANA name of a cipher suite that OpenSSL has";
    let mut iana = iana.trim().to_owned();
    // `cipher_name` would panic.
    if iana.contains('\0') {
        return Err(UNKNOWN.into());
    }
    // Go also takes the two ChaCha20 suites without their hash.
    if iana.ends_with("POLY1305") {
        iana.push_str("_SHA256");
    }
    match cipher_name(&iana) {
        "(NONE)" => Err(UNKNOWN.into()),
        name => Ok(name.into()),
    }
}

#[derive(Debug, PartialEq)]
pub struct Policy {
    min_version: Version,
    ciphers: Vec<String>,
}

impl Policy {
    /// No profile, or one of an unknown type, is Intermediate.
    pub fn new(profile: Option<&TlsProfile>, overrides: &Overrides) -> Self {
        let names = |lists: &[&str]| lists.iter().flat_map(|list| list.split(':')).map(Into::into).collect();
        let (min_version, ciphers) = match profile.map(|profile| (profile.r#type.as_str(), &profile.custom)) {
            Some(("Modern", _)) => (Version::Tls13, names(&[INTERMEDIATE])),
            Some(("Old", _)) => (Version::Tls10, names(&[INTERMEDIATE, OLD])),
            Some(("Custom", Some(custom))) => (
                Version::from_str(&custom.min_tls_version, false).unwrap_or(Version::Tls12),
                if custom.ciphers.is_empty() { names(&[INTERMEDIATE]) } else { custom.ciphers.clone() },
            ),
            _ => (Version::Tls12, names(&[INTERMEDIATE])),
        };
        Self {
            min_version: overrides.min_version.unwrap_or(min_version),
            ciphers: if overrides.ciphers.is_empty() { ciphers } else { overrides.ciphers.clone() },
        }
    }

    pub fn apply(&self, context: &mut SslContextBuilder) -> Result<(), ErrorStack> {
        // OpenSSL reads "ALL" or "@SECLEVEL=0" as commands, so only what looks like one suite passes.
        let is_suite = |name: &&str| {
            name.contains(['-', '_'])
                && name.starts_with(|c: char| c.is_ascii_uppercase())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_')
        };
        let names = self.ciphers.iter().map(String::as_str).filter(is_suite);
        // The profile's API says that TLS 1.3 suites are always on, as they are in Go.
        context.set_ciphersuites(TLS13)?;
        let older: Vec<_> = names.filter(|name| !name.starts_with("TLS_")).collect();
        let has_older = !older.is_empty() && context.set_cipher_list(&older.join(":")).is_ok();
        if has_older && self.min_version < Version::Tls12 {
            // These versions sign with SHA-1, which every higher level forbids.
            context.set_security_level(0);
        }
        context.set_min_proto_version(Some(match self.min_version {
            Version::Tls10 if has_older => SslVersion::TLS1,
            Version::Tls11 if has_older => SslVersion::TLS1_1,
            Version::Tls12 if has_older => SslVersion::TLS1_2,
            _ => SslVersion::TLS1_3,
        }))
    }
}

impl fmt::Display for Version {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Tls10 => "TLS 1.0",
            Self::Tls11 => "TLS 1.1",
            Self::Tls12 => "TLS 1.2",
            Self::Tls13 => "TLS 1.3",
        })
    }
}

impl fmt::Display for Policy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} and above, and below TLS 1.3 with {}", self.min_version, self.ciphers.join(", "))
    }
}
