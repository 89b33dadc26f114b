//! A Cluster's address ranges.

use std::net::IpAddr;

use ipnet::IpNet;

use super::faults::Fault;
use crate::tenant::api::cluster::{Cluster, ClusterNetwork, Ranges};

#[derive(Default)]
pub struct Network {
    pub pods: Vec<IpNet>,
    pub services: Vec<IpNet>,
    pub service_domain: String,
}

impl Network {
    pub(super) fn of(cluster: &Cluster) -> Self {
        let Some(network) = &cluster.spec.cluster_network else { return Self::default() };
        let parsed = |ranges: &Option<Ranges>| {
            let blocks = ranges.iter().flat_map(|ranges| &ranges.cidr_blocks);
            blocks.filter_map(|block| block.parse().ok()).collect()
        };
        Self { pods: parsed(&network.pods), services: parsed(&network.services), ..Self::default() }
    }

    pub(super) fn spec(&self) -> ClusterNetwork {
        let ranges = |blocks: &[IpNet]| Ranges {
            cidr_blocks: blocks.iter().map(IpNet::to_string).collect(),
            ..Ranges::default()
        };
        ClusterNetwork {
            pods: Some(ranges(&self.pods)),
            services: Some(ranges(&self.services)),
            service_domain: Some(self.service_domain.clone()),
            ..ClusterNetwork::default()
        }
    }

    /// Where kubeadm puts the DNS Service: at the tenth address of each service range.
    pub(super) fn dns_addresses(&self) -> Vec<IpAddr> {
        let tenth = |range: &IpNet| range.hosts().filter(|&address| address != range.network()).nth(9);
        self.services.iter().filter_map(tenth).collect()
    }

    /// `others` are named ranges that the pods and the Services must keep clear of.
    pub(super) fn faults(&self, others: &[(&'static str, IpNet)]) -> Vec<Fault> {
        let mut faults = Vec::new();
        let is_ipv4 =
            |ranges: &[IpNet]| ranges.iter().map(|range| range.addr().is_ipv4()).collect::<Vec<_>>();
        let families = is_ipv4(&self.pods);
        if families != is_ipv4(&self.services)
            || !matches!(families[..], [] | [_] | [true, false] | [false, true])
        {
            faults.push(Fault::UnpairedFamilies);
        }
        let mut own: Vec<_> = self.pods.iter().map(|&range| ("--pod-cidr", range)).collect();
        own.extend(self.services.iter().map(|&range| ("--service-cidr", range)));
        for (n, (name, range)) in own.iter().enumerate() {
            for (other_name, other) in own.iter().skip(n + 1).chain(others) {
                if range.contains(other) || other.contains(range) {
                    faults.push(Fault::Overlap { name, range: *range, other_name, other: *other });
                }
            }
        }
        faults
    }
}
