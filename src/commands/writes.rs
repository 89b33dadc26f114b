//! A plan of writes, for `--create`, `--apply` and `install`.
//!
//! The API server must take every write in a dry run before the first is made. Only [`try_all`] gives a
//! [`Tried`], and only that can be made.

use std::fmt;

use serde_json::{Value, json};

use crate::k8s::{self, Kube, Query};

/// Not `Debug`: it may hold a Secret.
pub struct Write {
    pub query: Query,
    pub action: Action,
}

pub enum Action {
    Keep,
    /// If someone else has just created it, the outcome is `Unchanged`.
    CreateIfAbsent(Value),
    #[cfg(feature = "tenant")]
    Create(Value),
    #[cfg(feature = "tenant")]
    Replace(Value),
    /// On the server's side. `before` only decides the outcome.
    Apply {
        object: Value,
        before: Option<Value>,
    },
    Delete {
        uid: String,
    },
}

#[derive(Clone, Copy, PartialEq)]
pub enum Outcome {
    Created,
    Unchanged,
    Changed,
    Deleted,
}

impl fmt::Display for Outcome {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Created => "created",
            Self::Unchanged => "unchanged",
            Self::Changed => "changed",
            Self::Deleted => "deleted",
        })
    }
}

pub struct Tried {
    write: Write,
    outcome: Outcome,
}

/// Changes nothing, and stops at the first refusal.
pub async fn try_all(kube: &Kube, writes: Vec<Write>) -> Result<Vec<Tried>, k8s::Error> {
    let trial = kube.dry_run();
    let mut tried = Vec::new();
    for write in writes {
        let outcome = write.send(&trial).await?;
        tried.push(Tried { write, outcome });
    }
    Ok(tried)
}

impl Tried {
    pub fn query(&self) -> &Query {
        &self.write.query
    }

    /// With a client that only makes dry runs, the trial stands for it.
    pub async fn make(&self, kube: &Kube) -> Result<Outcome, k8s::Error> {
        if kube.is_dry_run() {
            return Ok(self.outcome);
        }
        let outcome = self.write.send(kube).await?;
        // The trial came right after the read, and controllers may have written to the object since.
        Ok(if matches!(self.write.action, Action::Apply { .. }) { self.outcome } else { outcome })
    }
}

impl Write {
    async fn send(&self, kube: &Kube) -> Result<Outcome, k8s::Error> {
        let query = &self.query;
        match &self.action {
            Action::Keep => Ok(Outcome::Unchanged),
            Action::CreateIfAbsent(object) => {
                let created = kube.create_if_absent(query, object).await?;
                Ok(if created.is_some() { Outcome::Created } else { Outcome::Unchanged })
            }
            #[cfg(feature = "tenant")]
            Action::Create(object) => kube.create(query, object).await.map(|_| Outcome::Created),
            #[cfg(feature = "tenant")]
            Action::Replace(object) => kube.replace(query, object).await.map(|_| Outcome::Changed),
            Action::Apply { object, before } => {
                let after = kube.apply(query, object).await?.parse().unwrap_or_default();
                Ok(match before {
                    None => Outcome::Created,
                    Some(before) if content(before.clone()) == content(after) => Outcome::Unchanged,
                    Some(_) => Outcome::Changed,
                })
            }
            Action::Delete { uid } => kube.delete(query, uid).await.map(|()| Outcome::Deleted),
        }
    }
}

/// Without what changes although the object does not.
fn content(mut object: Value) -> Value {
    let metadata = json!({"managedFields": null, "resourceVersion": null, "generation": null});
    json_patch::merge(
        &mut object,
        &json!({"apiVersion": null, "kind": null, "status": null, "metadata": metadata}),
    );
    object
}
