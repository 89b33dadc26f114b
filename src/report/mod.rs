//! What we have to tell: problems, errors, evidence and metrics.

pub mod diagnostics;
pub mod error;
pub mod last_reported;
pub mod metrics;
pub mod problem;
