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
}

impl ChoiceFlags {
    pub fn as_flags(&self) -> Vec<String> {
        let network = self.network.iter().map(|id| format!("--network={id}"));
        let subnets = self.subnet.iter().map(|id| format!("--subnet={id}"));
        let external = self.external_network.iter().map(|id| format!("--external-network={id}"));
        network.chain(subnets).chain(external).collect()
    }

    pub fn choice(&self) -> Choice {
        let id = |id: &String| id.trim().to_lowercase();
        Choice {
            network: self.network.as_ref().map(id),
            subnets: self.subnet.iter().map(id).collect(),
            external_network: self.external_network.as_ref().map(id),
        }
    }
}
