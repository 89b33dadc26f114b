//! Kubernetes' own kinds. Their types are k8s-openapi's.

use std::collections::BTreeMap;

use k8s_openapi::api::{
    admissionregistration::v1::{ValidatingAdmissionPolicy, ValidatingAdmissionPolicyBinding},
    apps::v1::Deployment,
    coordination::v1::Lease,
    core::v1::{ConfigMap, Event, Node, Pod, Secret},
};

use super::Kind;

pub const CONFIG_MAP: Kind = Kind::of::<ConfigMap>();
pub const DEPLOYMENT: Kind = Kind::of::<Deployment>();
pub const EVENT: Kind = Kind::of::<Event>();
pub const LEASE: Kind = Kind::of::<Lease>();
pub const NODE: Kind = Kind::of::<Node>();
pub const POD: Kind = Kind::of::<Pod>();
pub const POLICY: Kind = Kind::of::<ValidatingAdmissionPolicy>();
pub const POLICY_BINDING: Kind = Kind::of::<ValidatingAdmissionPolicyBinding>();
pub const SECRET: Kind = Kind::of::<Secret>();

pub type SecretData = BTreeMap<String, Vec<u8>>;
