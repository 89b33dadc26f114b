//! YAML, read and written by serde-saphyr. No other module calls that crate.

mod ambiguity;
mod dumped;
mod meter;
mod read;
mod write;

use serde_saphyr::granit_parser::{self, Event, Parser, Span};

pub use dumped::Dumped;
pub use meter::{Meter, OBJECT_SIZE_LIMIT};
pub use read::{Cause, Document, Fault, Lenient, Limits, documents};
pub use write::{Error as WriteError, document};
#[cfg(feature = "tenant")]
pub use write::{compact, is_unwritable};

/// Up to the first fault. Comments are no events, since no limit counts them.
fn events(text: &str) -> impl Iterator<Item = (Event<'_>, Span)> {
    Parser::new_from_str_with_options(text, granit_parser::options! { emit_comments: false })
        .map_while(Result::ok)
}
