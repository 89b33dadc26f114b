//! Whether an object is ours: we created it, or an administrator did from what we printed.

use kube::api::ObjectMeta;
use serde_json::Value;

use super::{MANAGED_BY, Metadata, workers::Head};

pub fn is_ours(object: &impl Managed) -> bool {
    object.managed_by() == Some(crate::NAME)
}

/// An object, or its metadata.
pub trait Managed {
    fn managed_by(&self) -> Option<&str>;
}

impl Managed for ObjectMeta {
    fn managed_by(&self) -> Option<&str> {
        self.label(MANAGED_BY)
    }
}

impl Managed for Box<ObjectMeta> {
    fn managed_by(&self) -> Option<&str> {
        self.as_ref().managed_by()
    }
}

impl Managed for Head {
    fn managed_by(&self) -> Option<&str> {
        self.labels.get(MANAGED_BY).map(String::as_str)
    }
}

/// A whole object.
impl Managed for Value {
    fn managed_by(&self) -> Option<&str> {
        self.pointer("/metadata/labels")?.get(MANAGED_BY)?.as_str()
    }
}
