//! What stops a command.

use crate::{api::UnknownVersion, text::message};

/// One or more causes, a line each.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{}", .0.join("\n"))]
pub struct Error(Vec<String>);

impl Error {
    pub fn new(cause: impl AsRef<str>) -> Self {
        Self(vec![message::line(cause.as_ref(), 2000)])
    }

    pub fn of(causes: impl IntoIterator<Item = String>) -> Self {
        Self(causes.into_iter().map(|cause| message::line(&cause, 2000)).collect())
    }

    /// Fails with the causes of them all, if there is any.
    pub fn all(errors: impl IntoIterator<Item = Self>) -> Result<(), Self> {
        Self::unless_none(errors.into_iter().flat_map(|error| error.0))
    }

    /// Fails if there is any cause.
    pub fn unless_none(causes: impl IntoIterator<Item = String>) -> Result<(), Self> {
        let error = Self::of(causes);
        if error.0.is_empty() { Ok(()) } else { Err(error) }
    }
}

impl From<UnknownVersion> for Error {
    fn from(error: UnknownVersion) -> Self {
        Self::new(error.to_string())
    }
}
