//! The fields that we use of the kinds that only tenants need. Data only.

pub mod class;
pub mod cluster;
pub mod providers;
