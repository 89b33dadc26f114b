//! The parts that any ClusterClass is built from. A platform adds its own templates and variables.
//!
//! Building is pure, from the flags and what is [`Installed`].

pub mod builder;
pub mod health;
pub mod installed;
pub mod kamaji;
pub mod kubeadm;
pub mod schema;
pub mod validation;
pub mod values;

pub use builder::ClassBuilder;
pub use installed::{Installed, Pin};
pub use values::Setting;
