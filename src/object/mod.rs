//! Objects as JSON: naming, reading, comparing and rendering them.

pub mod diff;
pub mod json;
pub mod names;
pub mod rendered;
