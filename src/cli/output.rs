//! Standard output and error. A closed pipe is the reader's choice, and no failure.
//!
//! Messages quote other people's text, so control characters are made harmless here, for every
//! caller. They are escaped as JSON escapes them, so a JSON document keeps its exact value.

use std::{
    io::{self, IsTerminal, Write},
    pin::pin,
    process::ExitCode,
    time::Duration,
};

use clap::ValueEnum;
use serde_json::Value;

use crate::{
    commands::{Failure, create::Outcome},
    diagnostics::{Diagnostic, Diagnostics},
    k8s::Query,
    message, yaml,
};

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum Format {
    #[default]
    Yaml,
    Json,
}

/// Lines on standard output. Each may open with one coloured word.
pub fn print(text: &str) -> io::Result<()> {
    write_out(&harmless_lines(text))
}

/// One line on standard error, in one write.
pub fn note(line: &str) {
    let _ = io::stderr().write_all(format!("{}\n", harmless(line)).as_bytes());
}

/// On a terminal, shows `what` and the seconds while `work` takes long, and then erases that line.
pub async fn slowly<T>(what: &str, work: impl Future<Output = T>) -> T {
    let mut work = pin!(work);
    if !io::stderr().is_terminal() {
        return work.await;
    }
    let mut seconds = 0_u32;
    loop {
        if let Ok(result) = tokio::time::timeout(Duration::from_secs(1), &mut work).await {
            let _ = io::stderr().write_all(if seconds > 0 { b"\r\x1b[K" } else { b"" });
            return result;
        }
        seconds += 1;
        let _ = write!(io::stderr(), "\r{what}... {seconds} s");
    }
}

/// What became of an object under `--create`.
pub fn outcome(query: &Query, outcome: Outcome) {
    result(&format!("{query} {outcome}"));
}

/// One line on standard output.
pub fn result(line: &str) {
    let _ = write_out(&format!("{}\n", harmless(line)));
}

pub fn dry_result(line: &str) {
    result(&format!("{line} (dry run)"));
}

fn write_out(text: &str) -> io::Result<()> {
    match io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

fn harmless(line: &str) -> String {
    message::escape(line, char::is_control)
}

fn harmless_lines(text: &str) -> String {
    let lines = text.split('\n').map(|line| {
        let (word, rest) = split_coloured_word(line).unwrap_or(("", line));
        format!("{word}{}", harmless(rest))
    });
    lines.collect::<Vec<_>>().join("\n")
}

fn split_coloured_word(line: &str) -> Option<(&str, &str)> {
    const RESET: &str = "\x1b[0m";
    let (coloured, _) = line.split_once(RESET)?;
    let (colour, word) = coloured.strip_prefix("\x1b[")?.split_once('m')?;
    let is_ours = colour.parse::<u8>().is_ok() && !word.contains(char::is_control);
    is_ours.then(|| line.split_at(coloured.len() + RESET.len()))
}

/// What stopped a command, a line for each cause.
pub fn failure(error: &Failure) {
    error.to_string().lines().for_each(|cause| note(&format!("error: {cause}")));
}

pub fn warnings(diagnostics: &Diagnostics) {
    diagnostics.warnings().for_each(|warning| note(&format!("warning: {warning}")));
}

/// The warnings, and then the evidence.
pub fn diagnostics(diagnostics: &Diagnostics) {
    warnings(diagnostics);
    for each in &diagnostics.0 {
        match each {
            Diagnostic::Evidence(text) => note(text),
            Diagnostic::Credentials(text) => note(&format!("credentials: {text}")),
            Diagnostic::Warning(_) => {}
        }
    }
}

/// Ends a command whose result is printed, or is this failure. What was learned on the way follows either.
pub fn conclude(result: Result<(), Failure>, learned: &Diagnostics) -> ExitCode {
    let code = result.inspect_err(failure).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS);
    diagnostics(learned);
    code
}

/// A completion script, whose tabs must stay.
pub fn script(text: &str) -> io::Result<()> {
    write_out(text)
}

/// In a form that `oc create -f -` takes. One at a time, since together they can be large.
pub fn objects(objects: impl IntoIterator<Item = Value>, format: Format) -> Result<(), Failure> {
    let (head, separator, tail) = match format {
        Format::Json => {
            ("{\n  \"apiVersion\": \"v1\",\n  \"items\": [\n", ",\n", "\n  ],\n  \"kind\": \"List\"\n}\n")
        }
        Format::Yaml => ("", "---\n", ""),
    };
    write_out(head)?;
    for (n, object) in objects.into_iter().enumerate() {
        write_out(if n == 0 { "" } else { separator })?;
        write_out(&match format {
            Format::Json => format!("    {object:#}").replace('\n', "\n    "),
            Format::Yaml => yaml::document(&object)?,
        })?;
    }
    Ok(write_out(tail)?)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_colour_that_opens_a_line_reaches_the_terminal() {
        for (text, expected) in [
            ("\x1b[31mFAIL\x1b[0m a\nb\n", "\x1b[31mFAIL\x1b[0m a\nb\n"),
            ("\x1b[32mok\x1b[0m \x1b[31ma\x1b[0m", "\x1b[32mok\x1b[0m \\u001b[31ma\\u001b[0m"),
            ("\x1b[2Jm\x1b[0m", r"\u001b[2Jm\u001b[0m"),
            ("\x1b[31m\x07\x1b[0m", r"\u001b[31m\u0007\u001b[0m"),
            ("é\r\u{9b}2J", r"é\u000d\u009b2J"),
        ] {
            assert_eq!(harmless_lines(text), expected);
        }
    }

    #[test]
    fn json_keeps_its_value() {
        let value = json!({"all": ('\0'..='\u{ff}').collect::<String>()});
        assert_eq!(serde_json::from_str::<Value>(&harmless_lines(&format!("{value:#}"))).unwrap(), value);
    }
}
