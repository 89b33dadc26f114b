//! An object as the API server sent it, as a kind that kube's `Api` can carry.

use std::{borrow::Cow, fmt, sync::Arc};

use kube::{
    Resource,
    api::{ApiResource, DynamicObject, ObjectMeta},
    core::DynamicResourceScope,
};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de::DeserializeOwned};
use serde_json::{Value, value::RawValue};

use super::Cause;
use crate::text::message;

#[derive(Clone)]
pub struct Raw {
    /// Only the name and the resourceVersion.
    metadata: Arc<ObjectMeta>,
    json: Arc<Box<RawValue>>,
}

impl Raw {
    pub fn name(&self) -> &str {
        self.metadata.name.as_deref().unwrap_or_default()
    }

    #[cfg(feature = "tenant")]
    pub fn text(&self) -> &str {
        self.json.get()
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Cause> {
        serde_json::from_str(self.json.get()).map_err(|error| {
            // The position is in text that nobody sees, and it moves with every change.
            let error = error.to_string();
            Cause::Malformed(message::line(error.split(" at line ").next().unwrap_or_default(), 200))
        })
    }
}

impl Resource for Raw {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(resource: &ApiResource) -> Cow<'_, str> {
        DynamicObject::kind(resource)
    }

    fn group(resource: &ApiResource) -> Cow<'_, str> {
        DynamicObject::group(resource)
    }

    fn version(resource: &ApiResource) -> Cow<'_, str> {
        DynamicObject::version(resource)
    }

    fn plural(resource: &ApiResource) -> Cow<'_, str> {
        DynamicObject::plural(resource)
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        Arc::make_mut(&mut self.metadata)
    }
}

/// Not by the text, which differs between a list and a watch.
impl PartialEq for Raw {
    fn eq(&self, other: &Self) -> bool {
        self.metadata == other.metadata
    }
}

/// Without its content, since it may be a Secret.
impl fmt::Debug for Raw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// An object to send.
impl From<&Value> for Raw {
    fn from(object: &Value) -> Self {
        Self {
            metadata: Arc::default(),
            json: serde_json::value::to_raw_value(object).unwrap_or_default().into(),
        }
    }
}

impl Serialize for Raw {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.json.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Head {
            #[serde(default)]
            metadata: Identity,
        }
        #[derive(Default, Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Identity {
            name: Option<String>,
            resource_version: Option<String>,
        }
        let json = Box::<RawValue>::deserialize(deserializer)?;
        let head: Head = serde_json::from_str(json.get()).map_err(serde::de::Error::custom)?;
        let Identity { name, resource_version } = head.metadata;
        Ok(Self {
            metadata: ObjectMeta { name, resource_version, ..ObjectMeta::default() }.into(),
            json: json.into(),
        })
    }
}
