//! The flags by which an administrator settles what discovery cannot.

use clap::Args;

use crate::platform::Choice;

#[derive(Args)]
pub struct ChoiceFlags {
    /// Use this network, even against the evidence; any that the credentials can read (OpenStack)
    #[arg(long, value_name = "ID")]
    network: Option<String>,
    /// Use this subnet, even against the evidence; once for each IP family (OpenStack)
    #[arg(long, value_name = "ID", value_delimiter = ',')]
    subnet: Vec<String>,
    /// Name this external network, whatever the router says (OpenStack)
    #[arg(long, value_name = "ID")]
    external_network: Option<String>,
    /// Pin vCenter's certificate by this SHA-1 or SHA-256 thumbprint (vSphere)
    #[arg(long, value_name = "AB:CD:…", value_parser = thumbprint)]
    thumbprint: Option<String>,
}

/// The provider compares it as text, in capitals.
fn thumbprint(text: &str) -> Result<String, &'static str> {
    let text = text.trim().to_uppercase();
    let is_byte = |pair: &str| pair.len() == 2 && pair.chars().all(|digit| digit.is_ascii_hexdigit());
    let is_right = matches!(text.split(':').count(), 20 | 32) && text.split(':').all(is_byte);
    is_right.then_some(text).ok_or("expected 20 or 32 pairs of hexadecimal digits, with colons between them")
}

impl ChoiceFlags {
    pub fn as_flags(&self) -> Vec<String> {
        let network = self.network.iter().map(|id| format!("--network={id}"));
        let subnets = self.subnet.iter().map(|id| format!("--subnet={id}"));
        let external = self.external_network.iter().map(|id| format!("--external-network={id}"));
        let thumbprint = self.thumbprint.iter().map(|text| format!("--thumbprint={text}"));
        network.chain(subnets).chain(external).chain(thumbprint).collect()
    }

    pub fn choice(&self) -> Choice {
        let id = |id: &String| id.trim().to_lowercase();
        Choice {
            network: self.network.as_ref().map(id),
            subnets: self.subnet.iter().map(id).collect(),
            external_network: self.external_network.as_ref().map(id),
            thumbprint: self.thumbprint.clone(),
        }
    }
}
