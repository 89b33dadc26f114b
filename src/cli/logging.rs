//! The log, and the Go original's `--zap-*` flags that steer it.

use std::{
    fmt,
    io::{self, IsTerminal},
};

use clap::{Args, ValueEnum};
use jiff::Timestamp;
use tracing::Level;
use tracing_subscriber::{
    filter::Targets,
    fmt::{format::Writer, time::FormatTime},
    prelude::*,
};

use super::{go, output};

#[derive(Args)]
#[command(next_help_heading = "Manager, logging")]
#[expect(clippy::struct_field_names, reason = "the fields name the flags")]
pub struct Logging {
    /// Default to the console encoder and the debug level
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, value_parser = go::boolean,
          default_value = "false", default_missing_value = "true", action = clap::ArgAction::Set)]
    zap_devel: bool,
    /// [default: console on a terminal, else json]
    #[arg(long, value_name = "FORMAT", ignore_case = true)]
    zap_encoder: Option<Encoder>,
    /// error, info, debug, or a number above 0 for debug [default: info]
    #[arg(long, value_name = "LEVEL", value_parser = level)]
    zap_log_level: Option<Level>,
    /// Accepted for compatibility; there are no stack traces
    #[arg(long, value_name = "LEVEL", ignore_case = true, value_parser = ["info", "error", "panic"])]
    zap_stacktrace_level: Option<String>,
    /// How times are written
    #[arg(long, value_name = "FORMAT", default_value = "rfc3339")]
    zap_time_encoding: TimeEncoding,
}

#[derive(Clone, Copy, ValueEnum)]
enum Encoder {
    Json,
    Console,
}

#[derive(Clone, Copy, ValueEnum)]
enum TimeEncoding {
    Rfc3339,
    Rfc3339nano,
    Iso8601,
    Epoch,
    Millis,
    Nanos,
}

fn level(text: &str) -> Result<Level, String> {
    match text.to_lowercase().as_str() {
        "error" | "panic" => Ok(Level::ERROR),
        "info" => Ok(Level::INFO),
        "debug" => Ok(Level::DEBUG),
        number if number.parse::<u8>().is_ok_and(|number| number > 0) => Ok(Level::DEBUG),
        _ => Err("expected error, info, debug or a number above 0".into()),
    }
}

/// klog's levels, on which kubectl shows its requests from 6 on.
fn verbose_level(verbosity: u8) -> Option<Level> {
    match verbosity {
        0 => None,
        1..6 => Some(Level::DEBUG),
        6.. => Some(Level::TRACE),
    }
}

impl Logging {
    pub fn install(&self, verbosity: u8) {
        let readable = self.zap_devel || io::stderr().is_terminal();
        let encoder = self.zap_encoder.unwrap_or(if readable { Encoder::Console } else { Encoder::Json });
        let usual = if self.zap_devel { Level::DEBUG } else { Level::INFO };
        let level = verbose_level(verbosity).or(self.zap_log_level).unwrap_or(usual);
        install(level, encoder, self.zap_time_encoding);
    }
}

/// A command has no log unless `-v` asks for one.
pub fn install_for_a_command(verbosity: u8) {
    if let Some(level) = verbose_level(verbosity) {
        install(level, Encoder::Console, TimeEncoding::Iso8601);
    }
}

fn install(level: Level, encoder: Encoder, time: TimeEncoding) {
    // Libraries stay silent at every level, because some of them log what they were sent.
    let mut ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
    if level == Level::TRACE {
        ours = ours.with_target(crate::net::REQUEST_LOG, level);
    }
    let lines =
        tracing_subscriber::fmt::layer().with_target(false).with_timer(time).with_writer(|| HarmlessLine);
    let lines = match encoder {
        Encoder::Json => lines.json().flatten_event(true).boxed(),
        Encoder::Console => lines.boxed(),
    };
    tracing_subscriber::registry().with(lines).with(ours).init();
}

/// Standard error. Each write is one entry, which other people's text must not make two.
struct HarmlessLine;

impl io::Write for HarmlessLine {
    fn write(&mut self, entry: &[u8]) -> io::Result<usize> {
        output::note(String::from_utf8_lossy(entry).trim_end());
        Ok(entry.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

impl FormatTime for TimeEncoding {
    fn format_time(&self, out: &mut Writer<'_>) -> fmt::Result {
        let now = Timestamp::now();
        match self {
            Self::Rfc3339 => write!(out, "{now:.0}"),
            Self::Rfc3339nano => write!(out, "{now:.9}"),
            Self::Iso8601 => write!(out, "{now:.3}"),
            Self::Epoch => write!(out, "{}", now.as_duration().as_secs_f64()),
            Self::Millis => write!(out, "{}", now.as_millisecond()),
            Self::Nanos => write!(out, "{}", now.as_nanosecond()),
        }
    }
}
