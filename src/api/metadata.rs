//! Reading an object's metadata, of which every field is optional.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

pub trait Metadata {
    fn name(&self) -> &str;
    fn uid(&self) -> &str;
    fn label(&self, key: &str) -> Option<&str>;
    fn annotation(&self, key: &str) -> Option<&str>;
    /// The program that wrote that field, such as `spec.network.id`.
    fn author_of(&self, field: &str) -> Option<&str>;
}

impl Metadata for ObjectMeta {
    fn name(&self) -> &str {
        self.name.as_deref().unwrap_or_default()
    }

    fn uid(&self) -> &str {
        self.uid.as_deref().unwrap_or_default()
    }

    fn label(&self, key: &str) -> Option<&str> {
        Some(self.labels.as_ref()?.get(key)?)
    }

    fn annotation(&self, key: &str) -> Option<&str> {
        Some(self.annotations.as_ref()?.get(key)?)
    }

    fn author_of(&self, field: &str) -> Option<&str> {
        self.managed_fields.iter().flatten().find_map(|writer| {
            let mut owned = &writer.fields_v1.as_ref()?.0;
            // An atomic value is owned whole, and lists no fields of its own.
            for name in field.split('.') {
                if owned.as_object()?.is_empty() {
                    break;
                }
                owned = owned.get(format!("f:{name}"))?;
            }
            writer.manager.as_deref()
        })
    }
}
