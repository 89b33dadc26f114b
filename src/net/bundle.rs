//! A PEM bundle of CAs. Several signers share one, so a broken block costs only its own signer, as in Go.

use openssl::{
    base64,
    error::ErrorStack,
    x509::{X509, store::X509StoreBuilder},
};

#[derive(Clone, Default)]
pub struct Bundle {
    pub certificates: Vec<X509>,
    /// How many blocks were left out.
    pub broken: usize,
}

impl Bundle {
    pub fn parse(pem: &str) -> Self {
        let blocks: Vec<_> = pem.split("-----BEGIN CERTIFICATE-----").skip(1).collect();
        let certificates: Vec<_> = blocks.iter().copied().filter_map(certificate).collect();
        Self { broken: blocks.len() - certificates.len(), certificates }
    }

    pub fn store(&self) -> Result<X509StoreBuilder, ErrorStack> {
        let mut store = X509StoreBuilder::new()?;
        for certificate in &self.certificates {
            store.add_cert(certificate.clone())?;
        }
        Ok(store)
    }
}

/// `block` is the text after a BEGIN line.
fn certificate(block: &str) -> Option<X509> {
    let (body, _) = block.split_once("-----END CERTIFICATE-----")?;
    let der = base64::decode_block(&body.split_whitespace().collect::<String>()).ok()?;
    X509::from_der(&der).ok()
}
