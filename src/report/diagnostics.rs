//! What was learned on the way to an answer. Diagnostics outlive a failure, which they often explain.

use std::collections::BTreeSet;

use crate::text::message;

#[derive(Clone, Debug, PartialEq)]
pub enum Diagnostic {
    /// Where a value came from.
    Evidence(String),
    /// The credentials were read, and this is what they are for.
    Credentials(String),
    /// Something that works for us but deserves a look.
    Warning(String),
}

/// Why an answer that we got does not show that the provider will get one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Doubt {
    /// It reads a setting otherwise. A warning says which.
    ReadOtherwise,
    /// The cluster reaches this origin through its proxy, which the provider is not given.
    BehindTheProxy(String),
    /// This process went through a proxy, be it the cluster's or not.
    AskedThroughAProxy,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Diagnostics(pub Vec<Diagnostic>, BTreeSet<Doubt>);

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

    /// Of something that works for us, and may not for the provider.
    pub fn warn_of_the_provider(&mut self, text: impl AsRef<str>) {
        self.warn(text);
        self.doubt(Doubt::ReadOtherwise);
    }

    pub fn doubt(&mut self, doubt: Doubt) {
        self.1.insert(doubt);
    }

    pub fn doubts(&self) -> &BTreeSet<Doubt> {
        &self.1
    }

    pub fn extend(&mut self, other: &Self) {
        self.1.extend(other.1.iter().cloned());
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
