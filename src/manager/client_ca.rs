//! The cluster's CA for client certificates, and the user that a certificate stands for.

use k8s_openapi::api::authentication::v1::UserInfo;
use openssl::{
    error::ErrorStack,
    nid::Nid,
    stack::Stack,
    x509::{
        X509, X509PurposeId, X509StoreContext, X509StoreContextRef, store::X509Store, verify::X509VerifyFlags,
    },
};

use super::tls;
use crate::net::Bundle;

pub struct ClientCa {
    store: X509Store,
    /// How many blocks of the bundle were left out.
    pub broken: usize,
}

impl ClientCa {
    pub fn new(bundle: &str) -> Result<Self, ErrorStack> {
        let bundle = Bundle::parse(bundle);
        let mut store = bundle.store()?;
        store.set_purpose(X509PurposeId::SSL_CLIENT)?;
        // As in the API server, an intermediate signer in the bundle is an anchor.
        store.set_flags(X509VerifyFlags::PARTIAL_CHAIN)?;
        Ok(Self { store: store.build(), broken: bundle.broken })
    }

    /// `None` unless this CA vouches for the certificate.
    pub fn user(&self, peer: &[X509]) -> Option<UserInfo> {
        let (leaf, intermediates) = peer.split_first()?;
        let is_valid = self.verify(leaf, intermediates).unwrap_or(false);
        tls::forget_errors();
        if !is_valid {
            return None;
        }
        let names = |nid| {
            let entries = leaf.subject_name().entries_by_nid(nid);
            entries.filter_map(|entry| String::from_utf8(entry.data().as_slice().to_vec()).ok())
        };
        let username = names(Nid::COMMONNAME).last()?;
        let groups = names(Nid::ORGANIZATIONNAME).chain(["system:authenticated".into()]).collect();
        Some(UserInfo { username: Some(username), groups: Some(groups), ..UserInfo::default() })
    }

    fn verify(&self, leaf: &X509, intermediates: &[X509]) -> Result<bool, ErrorStack> {
        let mut chain = Stack::new()?;
        for certificate in intermediates {
            chain.push(certificate.clone())?;
        }
        X509StoreContext::new()?.init(&self.store, leaf, &chain, X509StoreContextRef::verify_cert)
    }
}
