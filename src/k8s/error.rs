//! A failed call to the API server, named by operation and object.

use std::{fmt, time::Duration};

use http::{StatusCode, response::Parts};
use kube::core::Status;
use serde_json::Value;

use super::Query;
use crate::{
    api::core::SECRET,
    report::problem::{Problem, Reason},
    text::message,
};

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("Could not {verb} {object}: {cause}.")]
pub struct Error {
    verb: Verb,
    object: String,
    pub cause: Cause,
    caller: Caller,
}

/// Whose credentials and machine a call uses, which decides the remedy.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Caller {
    Manager,
    Person,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Verb {
    Read,
    Create,
    Update,
    UpdateStatus,
    Delete,
}

impl Verb {
    pub fn of_patch(patch: &Value) -> Self {
        if patch.get("status").is_some() { Self::UpdateStatus } else { Self::Update }
    }
}

impl fmt::Display for Verb {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Read => "read",
            Self::Create => "create",
            Self::Update => "update",
            Self::UpdateStatus => "update the status of",
            Self::Delete => "delete",
        })
    }
}

#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum Cause {
    /// `resource` is the plural of what the server names as at fault, which may be the object's namespace.
    #[error("{message} (HTTP {code})")]
    Status { code: u16, reason: String, resource: Option<String>, message: String },
    #[error("something in front of the API server answered {0}")]
    Intercepted(StatusCode),
    #[error("the API server does not serve that kind")]
    NotServed,
    #[error("{0}")]
    Transport(String),
    #[error("{0}")]
    Login(String),
    #[error("the API server gave no answer in {0:?}")]
    Timeout(Duration),
    #[error("the object is malformed: {0}")]
    Malformed(String),
    /// Of a file in a dump.
    #[error("{0}")]
    Unreadable(String),
    #[error("the write was accepted, but was not kept or has been undone")]
    NotKept,
    #[error("this replica does not hold the Lease")]
    NotLeader,
}

impl Error {
    pub fn new(verb: Verb, query: &Query, cause: Cause) -> Self {
        let cause = if query.kind == SECRET { cause.without_the_servers_words() } else { cause };
        Self { verb, object: query.to_string(), cause, caller: Caller::Manager }
    }

    pub(super) fn of(self, caller: Caller) -> Self {
        Self { caller, ..self }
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
    /// A webhook or policy that refuses a Secret may quote its data.
    fn without_the_servers_words(self) -> Self {
        let Self::Status { code, reason, resource, .. } = self else { return self };
        let phrase = StatusCode::from_u16(code).ok().and_then(|code| code.canonical_reason());
        let message = format!(
            "{}. The API server's own words are withheld, since they may quote the Secret",
            phrase.unwrap_or("Refused")
        );
        Self::Status { code, reason, resource, message }
    }

    /// A reply that is no success. Its code counts only if the API server sent it: a proxy's 404 says
    /// nothing about what exists, nor its 403 about RBAC.
    pub(super) fn refusal(head: &Parts, body: &[u8]) -> Self {
        let json: Value = serde_json::from_slice(body).unwrap_or_default();
        let is_status = json.get("kind").is_some_and(|kind| kind == "Status");
        let status = match serde_json::from_value::<Status>(json) {
            Ok(status) if is_status => status,
            // An unknown path gets plain text, but every reply of the API server has this header.
            _ if head.headers.contains_key("audit-id") => Status::failure(&String::from_utf8_lossy(body), ""),
            _ => return Self::Intercepted(head.status),
        };
        kube::Error::Api(status.with_code(head.status.as_u16()).boxed()).into()
    }
}

impl From<kube::Error> for Cause {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::Status {
                code: status.code,
                reason: status.reason.clone(),
                resource: status.details.as_ref().map(|details| details.kind.clone()),
                message: message::line(without_the_object(&status.message).trim_end_matches('.'), 600),
            },
            kube::Error::SerdeError(_) => Self::Transport("the reply is not a Kubernetes object".into()),
            // Our own layers fail with a cause.
            other => match message::causes(&other).find_map(|cause| cause.downcast_ref::<Self>()) {
                Some(cause) => cause.clone(),
                None => Self::Transport(message::root_cause(&other)),
            },
        }
    }
}

/// The refusal of a patch quotes the whole object, which is long, before it names the field.
fn without_the_object(message: &str) -> &str {
    message.rfind("strict decoding error").and_then(|start| message.get(start..)).unwrap_or(message)
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        let is_person = error.caller == Caller::Person;
        let (reason, advice) = match (error.verb, &error.cause) {
            (_, Cause::Status { code: 401, .. }) if is_person => {
                (Reason::NotLoggedIn, "Your login has expired or is not valid here. Run `oc login`.")
            }
            (_, Cause::Login(_)) if is_person => (Reason::NotLoggedIn, "Log in again."),
            (Verb::Read, Cause::Status { code: 403, .. }) if is_person => {
                (Reason::AccessDenied, "Log in as a user who has that right, such as a cluster-admin.")
            }
            (Verb::Read, Cause::Timeout(_)) if is_person => (
                Reason::APIServerUnavailable,
                "Check the API server and the way to it, or raise --request-timeout.",
            ),
            (_, Cause::Unreadable(_)) => (Reason::ObjectMalformed, "Gather it again, or remove that file."),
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
            (_, Cause::NotKept) => (Reason::WriteFailed, "Find the webhook or controller that undoes it."),
            (_, _) => (Reason::WriteFailed, "Check the API server and its admission webhooks."),
        };
        reason.because(format!("{error} {advice}"))
    }
}

impl From<Error> for crate::report::error::Error {
    fn from(error: Error) -> Self {
        Self::new(error.to_string())
    }
}

#[cfg(test)]
mod tests {
    use http::Response;
    use serde_json::json;

    use super::*;

    #[test]
    fn a_refused_patch_is_told_without_the_object() {
        let cause = r#"strict decoding error: unknown field "a""#;
        assert_eq!(without_the_object(&format!(r#"patch: Invalid value: "{{data}}": {cause}"#)), cause);
    }

    #[test]
    fn no_refusal_of_a_secret_is_quoted() {
        for code in [400, 403, 409, 422, 500, 599] {
            let refusal = kube::Error::Api(Status::failure("hunter2", "hunter2").with_code(code).boxed());
            let error = Error::new(Verb::Create, &Query::named(SECRET, "copy"), refusal.into());
            assert_eq!(error.code(), Some(code));
            assert!(!Problem::from(error).message.contains("hunter2"));
        }
    }

    #[test]
    fn the_reason_follows_the_verb_the_code_and_who_answered() {
        let status = json!({"kind": "Status", "message": "No."}).to_string();
        let (status, text, html) = (status.as_str(), "404 page not found", "<html>No</html>");
        for (verb, code, body, header, expected_code, expected) in [
            (Verb::Read, 403, status, "other", Some(403), Reason::AccessDenied),
            (Verb::Read, 403, html, "other", None, Reason::APIServerUnavailable),
            (Verb::Read, 401, status, "audit-id", Some(401), Reason::APIServerUnavailable),
            (Verb::Read, 429, status, "audit-id", Some(429), Reason::APIServerUnavailable),
            (Verb::Read, 404, text, "audit-id", Some(404), Reason::APIServerUnavailable),
            (Verb::Read, 404, text, "other", None, Reason::APIServerUnavailable),
            (Verb::Read, 404, "{}", "other", None, Reason::APIServerUnavailable),
            (Verb::Read, 302, "", "other", None, Reason::APIServerUnavailable),
            (Verb::Create, 400, status, "audit-id", Some(400), Reason::WriteRejected),
            (Verb::Update, 403, status, "audit-id", Some(403), Reason::WriteRejected),
            (Verb::UpdateStatus, 422, status, "audit-id", Some(422), Reason::WriteRejected),
            (Verb::Create, 403, html, "other", None, Reason::WriteFailed),
            (Verb::Create, 409, status, "audit-id", Some(409), Reason::WriteFailed),
            (Verb::Create, 500, status, "audit-id", Some(500), Reason::WriteFailed),
        ] {
            let (head, ()) =
                Response::builder().status(code).header(header, "1").body(()).unwrap().into_parts();
            let error = Error::new(verb, &Query::all(SECRET), Cause::refusal(&head, body.as_bytes()));
            assert_eq!(error.code(), expected_code, "{error}");
            assert!(!error.is_conflict() && !error.to_string().contains('<'), "{error}");
            assert_eq!(Problem::from(error).reason, expected, "{verb} {code} {body}");
        }
    }
}
