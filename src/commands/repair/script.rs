//! Steps as a script for plain `sh`. It stops at the first failure, and then says how to put back what it stopped.

use std::fmt::Write;

use crate::text::message;

const FUNCTIONS: &str = r#"set -eu
oc() { command oc --request-timeout=60s "$@"; }
fail() { echo "$1" >&2; exit 1; }
patiently() {
  deadline=$(($(date +%s) + ${REPAIR_PATIENCE:-300}))
  until "$@"; do [ "$(date +%s)" -lt "$deadline" ] || fail "Gave up waiting for: $*"; sleep 2; done
}
has_no_pod() {
  pods=$(oc get -n "$1" pods -o name --field-selector='status.phase!=Failed,status.phase!=Succeeded') &&
    ! echo "$pods" | grep -q "^pod/$2-"
}
"#;

pub struct Step {
    purpose: String,
    commands: Vec<String>,
    /// What puts things back if the script stops in or after this step. Each is harmless where it is not needed.
    undo: Vec<String>,
    is_undoing: bool,
}

impl Step {
    pub fn new(purpose: impl Into<String>, commands: impl IntoIterator<Item = String>) -> Self {
        Self {
            purpose: purpose.into(),
            commands: commands.into_iter().collect(),
            undo: Vec::new(),
            is_undoing: false,
        }
    }

    pub fn undone_by(self, commands: impl IntoIterator<Item = String>) -> Self {
        Self { undo: commands.into_iter().collect(), ..self }
    }

    /// It puts back what an earlier step stopped.
    pub fn undoing(self) -> Self {
        Self { is_undoing: true, ..self }
    }
}

/// `header` is sentences for whoever reads the script.
pub fn write(header: &[String], steps: &[Step]) -> String {
    let mut script = String::new();
    for sentence in header {
        let _ = writeln!(script, "# {}", message::line(sentence, 2000));
    }
    let _ = write!(
        script,
        "#\n# Nothing has been changed. Read the steps, save them to a file, and run that with sh.\n{FUNCTIONS}"
    );

    let first_stop = steps.iter().position(|step| !step.undo.is_empty());
    let last_stopped = steps.iter().rposition(|step| step.is_undoing || !step.undo.is_empty());
    if first_stop.is_some() {
        let undo: Vec<_> = steps.iter().rev().flat_map(|step| &step.undo).map(String::as_str).collect();
        let _ = write!(
            script,
            "unfinished() {{\n  cat >&2 <<'EOF'\nThe repair stopped early. The old object is saved in this folder. Mend the cause, and \
             then run this, which puts back all that it stopped:\n{}\nEOF\n}}\n",
            undo.join(" &&\n")
        );
    }
    for (index, step) in steps.iter().enumerate() {
        let _ = writeln!(script, "\n# {}. {}", index + 1, step.purpose);
        if Some(index) == first_stop {
            script.push_str("trap unfinished EXIT\ntrap 'exit 1' HUP INT PIPE TERM\n");
        }
        let _ = writeln!(script, "{}", step.commands.join("\n"));
        if Some(index) == last_stopped {
            script.push_str("trap - EXIT\n");
        }
    }
    script
}
