//! Reading a status that may be in the words of either version of Cluster API, or of both.

use crate::api::{
    conditions::with_status,
    workers::{Condition, Status},
};

impl Status {
    /// As v1beta1 has it, at whichever version it was read.
    pub fn older(&self) -> &Self {
        self.deprecated.v1beta1.as_deref().unwrap_or(self)
    }

    pub fn all_conditions(&self) -> impl Iterator<Item = &Condition> {
        let others = [self.v1beta2.as_deref(), self.deprecated.v1beta1.as_deref()].into_iter().flatten();
        self.conditions.iter().chain(others.flat_map(|status| &status.conditions))
    }

    /// The first of that type and status.
    pub fn condition(&self, kind: &str, status: &str) -> Option<&Condition> {
        with_status(self.all_conditions(), kind, status)
    }

    /// What that condition says, if it is False for a fault. One that only waits has the severity Info.
    pub fn fault(&self, kind: &str) -> Option<String> {
        let found = with_status(&self.older().conditions, kind, "False")?;
        matches!(found.severity.as_str(), "Error" | "Warning").then(|| found.text())
    }

    pub fn failure(&self) -> Option<String> {
        self.failure_message.as_deref().or(self.older().failure_message.as_deref()).map(sentence)
    }
}

impl Condition {
    pub fn text(&self) -> String {
        sentence(if self.message.is_empty() { &self.reason } else { &self.message })
    }
}

/// One line, without Cluster API's bullets or a full stop.
pub fn sentence(text: &str) -> String {
    let lines: Vec<_> = text.lines().map(|line| line.trim().trim_start_matches("* ")).collect();
    crate::text::message::line(lines.join("; ").replace(":; ", ": ").trim_end_matches(['.', ' ']), 600)
}
