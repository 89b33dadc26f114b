//! Other people's text: reading it from a file, and quoting it safely.

pub mod file;
pub mod message;
pub mod shell;
