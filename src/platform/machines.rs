//! What is particular to a platform's Machines, under either API.
//!
//! A path has dots between its keys, and passes through lists without an index.

use std::time::Duration;

use serde_json::Value;

use crate::api::{INFRASTRUCTURE_GROUP, Kind, Versioned};

pub type Paths = &'static [&'static str];

pub struct Rules {
    /// Of its providerSpec.
    pub spec_kind: &'static str,
    /// Cluster API's machine and its template.
    pub kinds: Option<[Versioned; 2]>,
    /// The provider's words for a server that runs, and for one that it does nothing more for.
    pub running: &'static [&'static str],
    pub dead: &'static [&'static str],
    /// How long a new server may take to become a usable Node.
    pub patience: Duration,
    /// The fields that tell a server's size, each with its unit.
    pub size: &'static [(&'static str, &'static str)],
    pub zone: Paths,
    pub defaults: Defaulting,
    /// What the provider fills in where the template has nothing.
    pub written_back: Paths,
    pub fallback: Option<Fallback>,
    /// What the machine-config operator rewrites in a set whose boot image it manages.
    pub boot_image: Paths,
    /// Whether that operator can have written the image, told from the object that holds it.
    pub is_stock_image: fn(&Value) -> bool,
    /// Where `{}`, false or 0 means something else than nothing.
    pub set_by_presence: Paths,
    /// Maps whose keys are the user's, so that their case and an empty value count.
    pub maps: Paths,
    pub unordered: Paths,
    /// Quantities, which have many spellings.
    pub respelled: Paths,
    /// Names that the cloud takes in any case.
    pub caseless: Paths,
}

/// The one value that a provider may write into an empty field, of a Machine or of its set's template.
pub struct Fallback {
    pub path: &'static str,
    pub value: fn() -> Value,
}

/// Whether a Machine can hold more than its template says.
#[derive(Clone, Copy, PartialEq)]
pub enum Defaulting {
    None,
    ByAWebhook,
    /// A webhook or the provider may fill in anything.
    Unknown,
}

/// Each holds the provider's own word.
#[derive(Clone, Debug, PartialEq)]
pub enum ServerState {
    Running,
    Dead(String),
    Other(String),
}

/// For a platform that has only the Machine API.
pub static OF_ANOTHER_PLATFORM: Rules = Rules { defaults: Defaulting::Unknown, ..Rules::USUAL };

impl Rules {
    pub const USUAL: Self = Self {
        spec_kind: "",
        kinds: None,
        running: &[],
        dead: &[],
        patience: Duration::from_mins(30),
        size: &[],
        zone: &[],
        defaults: Defaulting::ByAWebhook,
        written_back: &[],
        fallback: None,
        boot_image: &[],
        is_stock_image: |_| true,
        set_by_presence: &[],
        maps: &[],
        unordered: &[],
        respelled: &[],
        caseless: &[],
    };

    pub fn state(&self, word: &str) -> ServerState {
        if self.running.contains(&word) {
            ServerState::Running
        } else if self.dead.contains(&word) {
            ServerState::Dead(word.into())
        } else {
            ServerState::Other(word.into())
        }
    }
}

/// A provider's kind that we only read, at whichever version the cluster stores.
pub const fn provider_kind(name: &'static str, plural: &'static str) -> Versioned {
    Versioned { kind: Kind::new(INFRASTRUCTURE_GROUP, "v1beta1", name, plural), versions: &[] }
}
