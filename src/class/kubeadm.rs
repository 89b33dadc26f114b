//! How a machine becomes a node.

use serde_json::{Value, json};

use super::{Installed, blueprint::Template};
use crate::api::{
    Kind,
    providers::{KUBEADM_CONFIG_TEMPLATE, KUBEADM_CONTROL_PLANE_TEMPLATE},
};

/// The braces in these are cloud-init's, and are filled in on the machine.
pub struct Node {
    pub name: &'static str,
    pub kubelet_flags: &'static [(&'static str, &'static str)],
}

impl Node {
    pub fn worker(&self, installed: &Installed) -> Template {
        let kind = installed.kind(&KUBEADM_CONFIG_TEMPLATE);
        let spec = json!({"joinConfiguration": self.registration(&kind)});
        Template::new(kind, spec)
    }

    pub fn control_plane(&self, installed: &Installed) -> Template {
        let kind = installed.kind(&KUBEADM_CONTROL_PLANE_TEMPLATE);
        let node = self.registration(&kind);
        Template::new(
            kind,
            json!({"kubeadmConfigSpec": {"initConfiguration": node, "joinConfiguration": node}}),
        )
    }

    fn registration(&self, kind: &Kind) -> Value {
        let flags = self.kubelet_flags.iter().copied();
        let flags: Value = if kind.version == "v1beta1" {
            flags.collect()
        } else {
            flags.map(|(name, value)| json!({"name": name, "value": value})).collect()
        };
        json!({"nodeRegistration": {"name": self.name, "kubeletExtraArgs": flags}})
    }
}
