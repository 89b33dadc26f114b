//! Standard output and error. A closed pipe is the reader's choice, and no failure.

use std::io::{self, Write};

use clap::ValueEnum;
use serde_json::{Value, json};

use super::Failure;
use crate::{
    notes::{Note, Notes},
    yaml,
};

#[derive(Clone, Copy, Default, ValueEnum)]
pub enum Format {
    #[default]
    Yaml,
    Json,
}

pub fn print(text: &str) -> io::Result<()> {
    match io::stdout().write_all(text.as_bytes()).and_then(|()| io::stdout().flush()) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written,
    }
}

/// One line on standard error, in one write.
pub fn note(line: &str) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

pub fn notes(notes: &Notes) {
    for each in &notes.0 {
        note(&match each {
            Note::Evidence(text) => text.clone(),
            Note::Credentials(text) => format!("credentials: {text}"),
            Note::Warning(text) => format!("warning: {text}"),
        });
    }
}

/// A string without its quotes, and anything else as JSON.
pub fn plain(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

/// In a form that `oc create -f -` takes.
pub fn objects(objects: &[Value], format: Format) -> Result<(), Failure> {
    let text = match format {
        Format::Json => format!("{:#}\n", json!({"apiVersion": "v1", "kind": "List", "items": objects})),
        Format::Yaml => objects.iter().map(yaml::document).collect::<Result<Vec<_>, _>>()?.join("---\n"),
    };
    Ok(print(&text)?)
}
