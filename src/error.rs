//! What stops a command.

use crate::{api::UnknownVersion, message};

/// One or more causes, a line each.
#[derive(Debug, PartialEq, thiserror::Error)]
#[error("{}", .0.join("\n"))]
pub struct Error(Vec<String>);

impl Error {
    pub fn new(cause: impl AsRef<str>) -> Self {
        Self(vec![message::line(cause.as_ref(), 2000)])
    }

    /// Fails if there is any cause.
    pub fn unless_none(causes: impl IntoIterator<Item = String>) -> Result<(), Self> {
        let causes: Vec<_> = causes.into_iter().map(|cause| message::line(&cause, 2000)).collect();
        if causes.is_empty() { Ok(()) } else { Err(Self(causes)) }
    }
}

impl From<UnknownVersion> for Error {
    fn from(error: UnknownVersion) -> Self {
        Self::new(error.to_string())
    }
}
