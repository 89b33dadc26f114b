//! What `workers` found. The keys are a stable interface. A null is something that could not be told.

use jiff::Timestamp;
use serde::Serialize;

use crate::workers::{api::Api, outdated::Difference, roll::lease::Activity};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub sets: Vec<SetRow>,
    pub machines_of_no_set: Vec<MachineRow>,
    /// What could not be read, a sentence each.
    pub unread: Vec<String>,
    #[serde(skip)]
    pub time: Timestamp,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SetRow {
    pub name: String,
    pub api: Api,
    pub is_migrating: bool,
    pub zone: Option<String>,
    pub size: Option<String>,
    pub replicas: usize,
    pub ready: Option<usize>,
    pub up_to_date: Option<usize>,
    pub health_check: Option<bool>,
    pub autoscaler: bool,
    pub roll: Option<RollRow>,
    pub machines: Vec<MachineRow>,
    #[serde(skip)]
    pub is_roll_known: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RollRow {
    pub state: Activity,
    pub by: Option<String>,
    pub replaced: usize,
    pub total: usize,
    /// The one that goes on.
    pub command: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MachineRow {
    pub name: String,
    pub api: Api,
    pub node: Option<String>,
    /// Its phase, or NotReady.
    pub state: String,
    pub ready: Option<bool>,
    pub created: Option<String>,
    pub up_to_date: Option<bool>,
    pub differences: Vec<Difference>,
    /// Why `up_to_date` is not known, and the fields that may differ.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub doubt: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub uncertain: Vec<Difference>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub cause: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remedy: Option<String>,
    #[serde(skip)]
    pub since: Option<Timestamp>,
}
