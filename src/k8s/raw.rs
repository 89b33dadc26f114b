//! An object as the API server sent it.

use std::sync::Arc;

use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use serde_json::value::RawValue;

use super::Cause;
use crate::text;

#[derive(Clone, Default, PartialEq, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct Identity {
    pub name: String,
    pub resource_version: String,
}

/// Not `Debug`: it may be a Secret.
#[derive(Clone)]
pub struct Raw {
    pub identity: Identity,
    json: Arc<Box<RawValue>>,
}

impl Raw {
    pub fn text(&self) -> &str {
        self.json.get()
    }

    pub fn parse<T: DeserializeOwned>(&self) -> Result<T, Cause> {
        serde_json::from_str(self.json.get()).map_err(|error| {
            // The position is in text that nobody sees, and it moves with every change.
            let error = error.to_string();
            Cause::Malformed(text::line(error.split(" at line ").next().unwrap_or_default(), 200))
        })
    }
}

/// Not by the text, which differs between a list and a watch.
impl PartialEq for Raw {
    fn eq(&self, other: &Self) -> bool {
        self.identity == other.identity
    }
}

impl<'de> Deserialize<'de> for Raw {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        #[derive(Deserialize)]
        struct Head {
            #[serde(default)]
            metadata: Identity,
        }
        let json = Box::<RawValue>::deserialize(deserializer)?;
        let head: Head = serde_json::from_str(json.get()).map_err(serde::de::Error::custom)?;
        Ok(Self { identity: head.metadata, json: Arc::new(json) })
    }
}
