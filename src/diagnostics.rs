//! What was learned on the way to an answer. Diagnostics outlive a failure, which they often explain.

use crate::message;

#[derive(Clone, Debug, PartialEq)]
pub enum Diagnostic {
    /// Where a value came from.
    Evidence(String),
    /// The credentials were read, and this is what they are for.
    Credentials(String),
    /// Something that works for us but deserves a look.
    Warning(String),
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Diagnostics(pub Vec<Diagnostic>);

impl Diagnostics {
    pub fn evidence(&mut self, text: impl AsRef<str>) {
        self.add(Diagnostic::Evidence, text.as_ref());
    }

    pub fn credentials(&mut self, text: impl AsRef<str>) {
        self.add(Diagnostic::Credentials, text.as_ref());
    }

    pub fn warn(&mut self, text: impl AsRef<str>) {
        self.add(Diagnostic::Warning, text.as_ref());
    }

    pub fn extend(&mut self, other: &Self) {
        other.0.iter().for_each(|note| self.push(note.clone()));
    }

    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        self.0
            .iter()
            .filter_map(|note| if let Diagnostic::Warning(text) = note { Some(text.as_str()) } else { None })
    }

    fn add(&mut self, kind: fn(String) -> Diagnostic, text: &str) {
        self.push(kind(message::line(text, 1000)));
    }

    fn push(&mut self, note: Diagnostic) {
        if !self.0.contains(&note) {
            self.0.push(note);
        }
    }
}
