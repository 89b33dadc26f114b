//! The log, in the shape of zap's, and the `--zap-*` flags that steer it.

use std::{
    fmt::{Debug, Write},
    io::{self, IsTerminal},
};

use clap::{Args, ValueEnum};
use jiff::Timestamp;
use serde_json::{Map, Value, json};
use tracing::{Event, Level, Subscriber, field::Field};
use tracing_subscriber::{Layer, filter::Targets, layer::Context, prelude::*};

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
        Zap { encoder, time: self.zap_time_encoding }.install(level);
    }
}

/// A command has no log unless `-v` asks for one.
pub fn install_for_a_command(verbosity: u8) {
    if let Some(level) = verbose_level(verbosity) {
        Zap { encoder: Encoder::Console, time: TimeEncoding::Iso8601 }.install(level);
    }
}

struct Zap {
    encoder: Encoder,
    time: TimeEncoding,
}

impl Zap {
    fn install(self, level: Level) {
        // Libraries stay silent at every level, because some of them log what they were sent.
        let mut ours = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
        if level == Level::TRACE {
            ours = ours.with_target(crate::net::REQUEST_LOG, level);
        }
        tracing_subscriber::registry().with(self).with(ours).init();
    }
}

impl<S: Subscriber> Layer<S> for Zap {
    fn on_event(&self, event: &Event<'_>, _: Context<'_, S>) {
        let mut message = String::new();
        let mut fields = Map::new();
        event.record(&mut |field: &Field, value: &dyn Debug| {
            let text = format!("{value:?}");
            if field.name() == "message" {
                message = text;
            } else {
                // Strings, numbers and booleans print as JSON already.
                fields
                    .insert(field.name().into(), serde_json::from_str(&text).unwrap_or(Value::String(text)));
            }
        });
        let level = event.metadata().level().as_str();
        let entry = Entry { level, time: self.time.encode(Timestamp::now()), message, fields };
        output::note(&match self.encoder {
            Encoder::Json => entry.json(),
            Encoder::Console => entry.console(),
        });
    }
}

struct Entry {
    level: &'static str,
    time: Value,
    message: String,
    fields: Map<String, Value>,
}

impl Entry {
    /// Written out, because a map would sort the keys.
    fn json(&self) -> String {
        let level = self.level.to_lowercase();
        let mut line = format!(r#"{{"level":"{level}","ts":{},"msg":{}"#, self.time, json!(self.message));
        for (name, value) in &self.fields {
            let _ = write!(line, r#","{name}":{value}"#);
        }
        line + "}"
    }

    fn console(&self) -> String {
        let mut line = format!("{} {:5} {}", output::plain(&self.time), self.level, self.message);
        for (name, value) in &self.fields {
            let _ = write!(line, "  {name}={}", output::plain(value));
        }
        line
    }
}

impl TimeEncoding {
    fn encode(self, now: Timestamp) -> Value {
        match self {
            Self::Rfc3339 => json!(format!("{now:.0}")),
            Self::Rfc3339nano => json!(format!("{now:.9}")),
            Self::Iso8601 => json!(format!("{now:.3}")),
            Self::Epoch => json!(now.as_duration().as_secs_f64()),
            Self::Millis => json!(now.as_millisecond()),
            Self::Nanos => json!(i64::try_from(now.as_nanosecond()).ok()),
        }
    }
}
