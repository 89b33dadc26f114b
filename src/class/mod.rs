//! The parts that any ClusterClass is built from. A platform adds its own templates and variables.
//!
//! Building is pure, from the flags and what is [`Installed`].

pub mod blueprint;
pub mod health;
pub mod installed;
pub mod kamaji;
pub mod kubeadm;
pub mod schema;
pub mod validation;
pub mod values;

pub use blueprint::Blueprint;
pub use installed::{Installed, Pin};
pub use values::Setting;
