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
    commands::Failure,
    report::diagnostics::{Diagnostic, Diagnostics},
    text::message,
    yaml,
};

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum Format {
    #[default]
    Yaml,
    Json,
}

/// Lines on standard output.
pub fn print(text: &str) -> io::Result<()> {
    write_out(&harmless_lines(text))
}

/// One line on standard output. On a terminal, its first word has the colour with that SGR code.
pub fn coloured(word: &str, colour: u8, rest: &str) -> io::Result<()> {
    let has_colours =
        io::stdout().is_terminal() && std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
    let word = if has_colours { format!("\x1b[{colour}m{}\x1b[0m", harmless(word)) } else { harmless(word) };
    write_out(&format!("{word}{}\n", harmless(rest)))
}

/// Of a report that is for people unless a program asks.
#[derive(Clone, Copy, ValueEnum)]
pub enum ReportFormat {
    Text,
    Json,
    Yaml,
}

pub fn report(
    report: &impl serde::Serialize,
    format: ReportFormat,
    print_text: impl FnOnce() -> io::Result<()>,
) -> Result<(), Failure> {
    match format {
        ReportFormat::Text => print_text()?,
        ReportFormat::Json => print(&(serde_json::to_string_pretty(report)? + "\n"))?,
        ReportFormat::Yaml => print(&yaml::document(&serde_json::to_value(report)?)?)?,
    }
    Ok(())
}

/// Writes over the line that standard error, which is a terminal, shows last.
pub fn overwrite(line: &str) {
    // With wrapping off, a line that is too long cannot leave a part of itself behind.
    let _ = write!(io::stderr(), "\r\x1b[K\x1b[?7l{}\x1b[?7h", harmless(line));
}

/// One line on standard error, in one write.
pub fn note(line: &str) {
    let _ = io::stderr().write_all(format!("{}\n", harmless(line)).as_bytes());
}

/// False unless a person on a terminal says yes.
pub fn confirm(question: &str) -> io::Result<bool> {
    if !io::stdin().is_terminal() {
        return Ok(false);
    }
    note(&format!("{question} Type yes to go on."));
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(matches!(answer.trim(), "y" | "yes"))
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
    message::escape(text, |c| c.is_control() && c != '\n')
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

/// Like `conclude`, but after a success the look-ups are left out unless the user asks for more.
pub fn conclude_briefly(result: Result<(), Failure>, learned: &Diagnostics, is_verbose: bool) -> ExitCode {
    if result.is_err() || is_verbose {
        return conclude(result, learned);
    }
    warnings(learned);
    ExitCode::SUCCESS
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
    fn no_control_character_but_the_line_break_reaches_the_terminal() {
        for (text, expected) in [
            ("a\nb\n", "a\nb\n"),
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
