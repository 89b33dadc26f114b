//! The Machine API's providerSpec. No schema checks it, so every read names the field that fails.

use serde_json::Value;

use crate::problem::{Problem, Reason};

#[derive(Clone, Debug, Hash)]
pub struct ProviderSpec {
    /// "Machine master-0", for people.
    pub source: String,
    pub value: Value,
}

impl ProviderSpec {
    /// `path` is keys and list positions, with dots. An empty string counts as none.
    pub fn optional(&self, path: &str) -> Result<Option<&str>, Problem> {
        match self.at(path)? {
            Value::Null => Ok(None),
            Value::String(text) => Ok(Some(text.trim()).filter(|text| !text.is_empty())),
            _ => Err(self.invalid(path, "is not a string")),
        }
    }

    pub fn required(&self, path: &str) -> Result<&str, Problem> {
        self.optional(path)?.ok_or_else(|| self.invalid(path, "is missing"))
    }

    pub fn count(&self, path: &str) -> Result<usize, Problem> {
        match self.at(path)? {
            Value::Null => Ok(0),
            Value::Array(items) => Ok(items.len()),
            _ => Err(self.invalid(path, "is not a list")),
        }
    }

    pub fn invalid(&self, path: &str, fault: &str) -> Problem {
        Reason::ProviderSpecInvalid.because(format!(
            "In the providerSpec of {}, {path} {fault}. Correct it, or create the InfraCluster as docs/platforms.md shows.",
            self.source
        ))
    }

    fn at(&self, path: &str) -> Result<&Value, Problem> {
        path.split('.').try_fold(&self.value, |value, step| {
            let inner = match (value, step.parse::<usize>()) {
                (Value::Null, _) => None,
                (Value::Array(items), Ok(position)) => items.get(position),
                (Value::Object(fields), Err(_)) => fields.get(step),
                _ => return Err(self.invalid(path, "is inside a value of the wrong type")),
            };
            Ok(inner.unwrap_or(&Value::Null))
        })
    }
}
