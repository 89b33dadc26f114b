//! The API server, through kube's client and our layers, and the dumps that can stand in for it.
//!
//! Every read is a [`Query`], so the same question can be asked once or watched. Objects stay
//! [`Raw`] text until someone parses the fields they need: one malformed object then spoils no
//! list, and a CRD's schema need not be built in memory.

mod cache;
mod client;
mod connect;
pub mod crd;
mod dump;
mod error;
mod event;
#[cfg(test)]
pub mod fake;
mod fence;
mod kubeconfig;
mod layers;
mod login;
mod query;
mod raw;
mod reader;
mod relay;
mod throttling;
mod watch;

use std::time::Duration;

pub use cache::Cache;
pub use client::Kube;
pub use connect::{ConnectError, Connected, connect};
pub use dump::Dump;
pub use error::{Caller, Cause, Error, Verb};
pub use event::{Event, Publisher};
pub use fence::Fence;
pub use kubeconfig::Overrides;
pub use query::Query;
pub use raw::Raw;
pub use reader::Reader;
pub use relay::relay_a_plugin;
pub use watch::Watch;

const DEADLINE: Duration = Duration::from_secs(10);
