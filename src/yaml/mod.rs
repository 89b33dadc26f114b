//! YAML, read and written by serde-saphyr. No other module calls that crate.

mod ambiguity;
mod read;
mod write;

pub use read::{Cause, Document, Fault, Lenient, Limits, documents, written_by_go};
pub use write::{Error as WriteError, compact, document, is_unwritable};
