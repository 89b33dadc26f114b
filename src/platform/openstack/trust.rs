//! Which CA vouches for the cloud, and where a person corrects it.

use openssl::x509::X509;

use super::{CREDENTIALS, clouds::Cloud, origin::Origin};
use crate::{
    api::release::Release,
    net::Bundle,
    platform::{Diagnostics, Inputs},
    report::{
        diagnostics::Doubt,
        problem::{Problem, Reason},
    },
    text::file,
};

const FIRST_TO_COPY_THE_CA: Release = Release::new(4, 19);
const CA_CONFIG_MAP: &str = "ca-bundle.pem of ConfigMap openshift-config/cloud-provider-config";

pub struct Trust {
    /// The system's, if it is empty.
    pub bundle: Bundle,
    pub verify: bool,
    /// What to do about a certificate that these roots refuse.
    pub remedy: String,
}

impl Trust {
    pub fn new(inputs: &Inputs, cloud: &Cloud, diagnostics: &mut Diagnostics) -> Result<Self, Problem> {
        if !cloud.verify {
            return Ok(Self { bundle: Bundle::default(), verify: false, remedy: String::new() });
        }
        let origin = &cloud.origin;
        let cacert = format!("cacert of {origin}");
        let own = inputs.credentials(CREDENTIALS)?.data.get("cacert").map_or(&[][..], Vec::as_slice);
        let own = file::decode(own).unwrap_or_else(|| String::from_utf8_lossy(own));
        let is_copy = matches!(origin, Origin::Copy(_));
        let copied = if is_copy {
            format!(" From OpenShift 4.19 on, that key is a copy of {CA_CONFIG_MAP}, so change it there.")
        } else {
            String::new()
        };

        let (roots, remedy) = if !own.trim().is_empty() {
            let remedy = format!("The CA in use is {cacert}. Put the cloud's CA into it.{copied}");
            (parse(&own, &cacert, &copied)?, remedy)
        } else if !inputs.cloud_ca.trim().is_empty() {
            if !matches!(origin, Origin::File(_)) {
                diagnostics.warn(format!(
                    "The cloud's CA is only in {CA_CONFIG_MAP}. CAPO reads it from {cacert}, and cannot connect \
                     if it needs that CA."
                ));
            }
            // The root Secret only stands in for a copy, which newer releases give the CA.
            if is_copy || inputs.release.is_none_or(|release| release < FIRST_TO_COPY_THE_CA) {
                diagnostics.doubt(Doubt::ReadOtherwise);
            }
            let or_own = if is_copy { String::new() } else { format!(", or set {cacert}") };
            let remedy = format!("The CA in use is {CA_CONFIG_MAP}. Put the cloud's CA into it{or_own}.");
            (parse(inputs.cloud_ca.trim_start_matches('\u{feff}'), CA_CONFIG_MAP, "")?, remedy)
        } else {
            (Vec::new(), format!("The system's CAs are in use. Set {cacert} to the cloud's CA.{copied}"))
        };
        Ok(Self { bundle: Bundle { certificates: roots, broken: 0 }, verify: true, remedy })
    }
}

fn parse(pem: &str, source: &str, advice: &str) -> Result<Vec<X509>, Problem> {
    X509::stack_from_pem(pem.as_bytes()).ok().filter(|roots| !roots.is_empty()).ok_or_else(|| {
        Reason::CABundleInvalid.because(format!(
            "Key {source} is not a bundle of PEM certificates. Correct or empty it.{advice}"
        ))
    })
}
