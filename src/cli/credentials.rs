//! The flags by which an administrator brings credentials.

use std::path::PathBuf;

use clap::Args;

use crate::commands::credentials::OwnCredentials;

#[derive(Args)]
pub struct CredentialFlags {
    /// Log in with this file, and not with the cluster's Secret (OpenStack)
    #[arg(long, value_name = "FILE")]
    clouds_yaml: Option<PathBuf>,
    /// The entry of your own clouds.yaml [default: $OS_CLOUD, the only one, or openstack]
    #[arg(long, value_name = "NAME")]
    os_cloud: Option<String>,
}

impl CredentialFlags {
    pub fn as_flags(&self) -> Vec<String> {
        let file = self.clouds_yaml.iter().map(|file| format!("--clouds-yaml={}", file.display()));
        file.chain(self.os_cloud.iter().map(|name| format!("--os-cloud={name}"))).collect()
    }

    pub fn own(&self) -> OwnCredentials {
        OwnCredentials { file: self.clouds_yaml.clone(), entry: self.os_cloud.clone() }
    }
}
