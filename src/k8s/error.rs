//! A failed call to the API server, named by operation and object.

use std::fmt;

use super::{DEADLINE, Query};
use crate::{
    problem::{Problem, Reason},
    text,
};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("Could not {verb} {object}: {cause}.")]
pub struct Error {
    verb: Verb,
    object: String,
    pub cause: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verb {
    Read,
    Create,
    Update,
    UpdateStatus,
}

impl fmt::Display for Verb {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Read => "read",
            Self::Create => "create",
            Self::Update => "update",
            Self::UpdateStatus => "update the status of",
        })
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Cause {
    /// `resource` is the plural of what the server names as at fault, which may be the object's namespace.
    #[error("{message} (HTTP {code})")]
    Status { code: u16, reason: String, resource: Option<String>, message: String },
    #[error("{0}")]
    Transport(String),
    #[error("the API server gave no answer in {DEADLINE:?}")]
    Timeout,
    #[error("the object is malformed: {0}")]
    Malformed(String),
    #[error("this replica does not hold the Lease")]
    NotLeader,
}

impl Error {
    pub fn new(verb: Verb, query: &Query, cause: Cause) -> Self {
        Self { verb, object: query.to_string(), cause }
    }

    pub fn reading(query: &Query, cause: Cause) -> Self {
        Self::new(Verb::Read, query, cause)
    }

    pub fn code(&self) -> Option<u16> {
        match self.cause {
            Cause::Status { code, .. } => Some(code),
            _ => None,
        }
    }

    /// Whether asking again could help, without anyone changing anything.
    pub fn may_pass(&self) -> bool {
        !Problem::from(self.clone()).reason.needs_a_person()
    }

    /// Someone else created the object first. A webhook can answer 409 too, so the code is not enough.
    pub fn already_exists(&self) -> bool {
        matches!(&self.cause, Cause::Status { code: 409, reason, .. } if reason == "AlreadyExists")
    }

    /// Someone else created or changed the object first.
    pub fn is_conflict(&self) -> bool {
        self.already_exists()
            || matches!(&self.cause, Cause::Status { code: 409, reason, .. } if reason == "Conflict")
    }
}

impl Cause {
    pub(super) fn unsent(error: impl std::error::Error + 'static) -> Self {
        Self::Transport(text::root_cause(&error))
    }
}

impl From<kube::Error> for Cause {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::Status {
                code: status.code,
                reason: status.reason.clone(),
                resource: status.details.as_ref().map(|details| details.kind.clone()),
                message: text::line(status.message.trim_end_matches('.'), 600),
            },
            kube::Error::SerdeError(_) => Self::Transport("the reply is not a Kubernetes object".into()),
            other => Self::Transport(text::root_cause(&other)),
        }
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let (reason, advice) = match (error.verb, &error.cause) {
            (_, Cause::Malformed(_)) => (Reason::ObjectMalformed, "Correct the object."),
            (Verb::Read, Cause::Status { code: 403, .. }) => {
                (Reason::AccessDenied, "Apply the shipped RBAC.")
            }
            (Verb::Read, Cause::Status { code: 401, .. }) => {
                (Reason::APIServerUnavailable, "The API server does not accept the credentials.")
            }
            (Verb::Read, _) => (Reason::APIServerUnavailable, "Check the API server and the way to it."),
            (_, Cause::Status { code: 400 | 403 | 422, .. }) => {
                (Reason::WriteRejected, "Change the webhook, policy or RBAC that refuses it.")
            }
            (_, _) => (Reason::WriteFailed, "Check the API server and its admission webhooks."),
        };
        reason.because(format!("{error} {advice}"))
    }
}
