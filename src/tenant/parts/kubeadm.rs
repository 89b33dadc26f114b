//! How a machine becomes a node.

use serde_json::{Value, json};

use super::{Installed, builder::Template};
use crate::{
    report::error::Error,
    tenant::api::providers::{KUBEADM_CONFIG_TEMPLATE, KUBEADM_CONTROL_PLANE_TEMPLATE, kubeadm::Version},
};

/// The braces in these are cloud-init's, and are filled in on the machine.
pub struct Node {
    pub name: &'static str,
    pub kubelet_flags: &'static [(&'static str, &'static str)],
}

impl Node {
    pub fn worker(&self, installed: &Installed) -> Result<Template, Error> {
        let kind = installed.kind(&KUBEADM_CONFIG_TEMPLATE);
        let node = self.registration(kind.version.parse()?);
        Ok(Template::new(kind, json!({"joinConfiguration": node})))
    }

    pub fn control_plane(&self, installed: &Installed) -> Result<Template, Error> {
        let kind = installed.kind(&KUBEADM_CONTROL_PLANE_TEMPLATE);
        let node = self.registration(kind.version.parse()?);
        let spec = json!({"kubeadmConfigSpec": {"initConfiguration": node, "joinConfiguration": node}});
        Ok(Template::new(kind, spec))
    }

    fn registration(&self, version: Version) -> Value {
        let flags = self.kubelet_flags.iter().copied();
        let flags: Value = match version {
            Version::V1Beta1 => flags.collect(),
            Version::V1Beta2 => flags.map(|(name, value)| json!({"name": name, "value": value})).collect(),
        };
        json!({"nodeRegistration": {"name": self.name, "kubeletExtraArgs": flags}})
    }
}
