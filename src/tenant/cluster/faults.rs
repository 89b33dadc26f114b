//! Why no release of the providers makes a working cluster of a Cluster.

use std::net::IpAddr;

use ipnet::IpNet;
use serde_json::Value;

use super::machines::GroupName;
use crate::{tenant::parts::kamaji::DNS_SERVICE_IPS, text::message};

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Fault {
    #[error("--pod-cidr and --service-cidr need one range for each IP family, in the same order.")]
    UnpairedFamilies,
    #[error("{name} {range} overlaps {other_name} {other}. Change one of them.")]
    Overlap { name: &'static str, range: IpNet, other_name: &'static str, other: IpNet },
    #[error(
        "{DNS_SERVICE_IPS} has {given}, but {cause} {}. Use {}, or leave it unset.",
        message::list(.services),
        message::list(.right)
    )]
    DnsAddress { given: Value, cause: DnsCause, services: Vec<IpNet>, right: Vec<IpAddr> },
    #[error(
        "Kamaji names a Service after the cluster, so the name must begin with a letter and have no dot."
    )]
    NoServiceName,
    #[error("{}image.checksum is required: add {}image.checksum=VALUE.", .0.opening(), .0.flag())]
    NoChecksum(Scope),
    #[error("{}An oci:// image takes no image.checksum or image.checksumType.", .0.opening())]
    ChecksumOfAnOciImage(Scope),
    #[error(
        "{}image.checksumType is {stated}, but the checksum is {evident}. Add {}image.checksumType={evident}.",
        .scope.opening(),
        .scope.flag()
    )]
    ChecksumType { scope: Scope, stated: String, evident: &'static str },
    #[error("--control-plane-replicas must be odd, because each host runs a member of etcd.")]
    EvenControlPlane,
}

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum DnsCause {
    #[error("the kubelets would ask there, and CoreDNS is always at the tenth address of the service range")]
    NotTheTenth,
    #[error("it is outside the service range")]
    Outside,
}

/// Whose values are meant.
#[derive(Clone, Debug, PartialEq)]
pub enum Scope {
    Cluster,
    Group(GroupName),
}

impl Scope {
    /// What a sentence about them begins with.
    pub fn opening(&self) -> String {
        match self {
            Self::Cluster => String::new(),
            Self::Group(group) => format!("In {group}: "),
        }
    }

    /// What comes before NAME=VALUE to set one.
    pub fn flag(&self) -> &'static str {
        match self {
            Self::Cluster => "--set ",
            Self::Group(_) => "--pool-set POOL:",
        }
    }
}
