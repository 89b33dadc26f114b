//! YAML, read and written by serde-saphyr. No other module calls that crate.

mod ambiguity;
mod dumped;
mod meter;
mod read;
mod write;

pub use dumped::Dumped;
pub use meter::{Meter, OBJECT_SIZE_LIMIT};
pub use read::{Cause, Document, Fault, Lenient, Limits, documents};
pub use write::{Error as WriteError, document};
#[cfg(feature = "tenant")]
pub use write::{compact, is_unwritable};
