//! A Cluster's address ranges.

use std::net::IpAddr;

use ipnet::IpNet;
use serde_json::{Value, json};

#[derive(Default)]
pub struct Network {
    pub pods: Vec<IpNet>,
    pub services: Vec<IpNet>,
    pub service_domain: String,
}

impl Network {
    pub(super) fn of(cluster: &Value) -> Self {
        let ranges = |of: &str| {
            let blocks =
                cluster.pointer(&format!("/spec/clusterNetwork/{of}/cidrBlocks")).and_then(Value::as_array);
            blocks.into_iter().flatten().filter_map(|block| block.as_str()?.parse().ok()).collect()
        };
        Self { pods: ranges("pods"), services: ranges("services"), ..Self::default() }
    }

    pub(super) fn json(&self) -> Value {
        json!({
            "pods": {"cidrBlocks": self.pods},
            "services": {"cidrBlocks": self.services},
            "serviceDomain": self.service_domain,
        })
    }

    /// Where kubeadm puts the DNS Service: at the tenth address of each service range.
    pub(super) fn dns_addresses(&self) -> Vec<IpAddr> {
        let tenth = |range: &IpNet| range.hosts().filter(|&address| address != range.network()).nth(9);
        self.services.iter().filter_map(tenth).collect()
    }

    /// `others` are named ranges that the pods and the Services must keep clear of.
    pub(super) fn faults(&self, others: &[(&'static str, IpNet)]) -> Vec<String> {
        let mut faults = Vec::new();
        let is_ipv4 =
            |ranges: &[IpNet]| ranges.iter().map(|range| range.addr().is_ipv4()).collect::<Vec<_>>();
        let families = is_ipv4(&self.pods);
        if families != is_ipv4(&self.services)
            || !matches!(families[..], [] | [_] | [true, false] | [false, true])
        {
            faults.push(
                "--pod-cidr and --service-cidr need one range for each IP family, in the same order.".into(),
            );
        }
        let mut own: Vec<_> = self.pods.iter().map(|&range| ("--pod-cidr", range)).collect();
        own.extend(self.services.iter().map(|&range| ("--service-cidr", range)));
        for (n, (name, range)) in own.iter().enumerate() {
            for (other_name, other) in own.iter().skip(n + 1).chain(others) {
                if range.contains(other) || other.contains(range) {
                    faults.push(format!("{name} {range} overlaps {other_name} {other}. Change one of them."));
                }
            }
        }
        faults
    }
}
