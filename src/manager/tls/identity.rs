//! The metrics port's certificate and key.

use std::{fs, io, path::Path};

use openssl::{
    asn1::Asn1Time,
    bn::{BigNum, MsbOption},
    error::ErrorStack,
    hash::MessageDigest,
    nid::Nid,
    pkey::{Id, PKey, Private},
    pkey_ctx::PkeyCtx,
    ssl::SslContextBuilder,
    x509::{X509, X509Name, extension::SubjectAlternativeName},
};

use super::Error;

const CERTIFICATE: &str = "tls.crt";
const KEY: &str = "tls.key";

/// The two files as last read, to notice a change by.
#[derive(PartialEq)]
pub struct Files {
    certificate: Result<Vec<u8>, io::ErrorKind>,
    key: Result<Vec<u8>, io::ErrorKind>,
}

impl Files {
    pub fn read(folder: &Path) -> Self {
        let read = |name| fs::read(folder.join(name)).map_err(|error| error.kind());
        Self { certificate: read(CERTIFICATE), key: read(KEY) }
    }

    /// `None` if neither file exists.
    pub fn identity(&self, folder: &Path) -> Result<Option<Identity>, Error> {
        let fault = |name, what: &str| Error::Identity(format!("{}: {what}", folder.join(name).display()));
        let absent = Err(io::ErrorKind::NotFound);
        if self.certificate == absent && self.key == absent {
            return Ok(None);
        }
        let certificate = self.certificate.as_ref().map_err(|kind| fault(CERTIFICATE, &kind.to_string()))?;
        let key = self.key.as_ref().map_err(|kind| fault(KEY, &kind.to_string()))?;
        let mut chain = X509::stack_from_pem(certificate).unwrap_or_default().into_iter();
        let leaf = chain.next().ok_or_else(|| fault(CERTIFICATE, "no PEM certificate"))?;
        // Given no passphrase at all, OpenSSL would prompt for one.
        let key = PKey::private_key_from_pem_passphrase(key, b"")
            .map_err(|_| fault(KEY, "no unencrypted PEM key"))?;
        if !leaf.public_key()?.public_eq(&key) {
            return Err(fault(KEY, "not the certificate's key"));
        }
        Ok(Some(Identity { leaf, chain: chain.collect(), key }))
    }
}

pub struct Identity {
    leaf: X509,
    chain: Vec<X509>,
    key: PKey<Private>,
}

impl Identity {
    pub fn self_signed() -> Result<Self, ErrorStack> {
        // Through OpenSSL's providers. The older EC_KEY calls go round the FIPS one.
        let mut generator = PkeyCtx::new_id(Id::EC)?;
        generator.keygen_init()?;
        generator.set_ec_paramgen_curve_nid(Nid::X9_62_PRIME256V1)?;
        let key = generator.keygen()?;
        let mut name = X509Name::builder()?;
        name.append_entry_by_nid(Nid::COMMONNAME, "localhost")?;
        let name = name.build();
        let mut serial = BigNum::new()?;
        serial.rand(127, MsbOption::MAYBE_ZERO, false)?;

        let mut leaf = X509::builder()?;
        leaf.set_version(2)?;
        leaf.set_serial_number(&*serial.to_asn1_integer()?)?;
        leaf.set_subject_name(&name)?;
        leaf.set_issuer_name(&name)?;
        leaf.set_pubkey(&key)?;
        leaf.set_not_before(&*Asn1Time::days_from_now(0)?)?;
        leaf.set_not_after(&*Asn1Time::days_from_now(365)?)?;
        let hosts = SubjectAlternativeName::new()
            .dns("localhost")
            .ip("127.0.0.1")
            .build(&leaf.x509v3_context(None, None))?;
        leaf.append_extension(hosts)?;
        leaf.sign(&key, MessageDigest::sha256())?;
        Ok(Self { leaf: leaf.build(), chain: Vec::new(), key })
    }

    pub fn apply(&self, context: &mut SslContextBuilder) -> Result<(), ErrorStack> {
        context.set_certificate(&self.leaf)?;
        self.chain.iter().try_for_each(|certificate| context.add_extra_chain_cert(certificate.clone()))?;
        context.set_private_key(&self.key)
    }
}
