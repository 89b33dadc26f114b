//! Go's command-line syntax, so that the Go original's Deployment arguments work unchanged.

use std::{ffi::OsString, time::Duration};

/// Gives `-flag` and `-flag=value` their second dash.
pub fn normalize(command: &clap::Command, arguments: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let mut normalized: Vec<OsString> = Vec::new();
    let mut flags_ended = false;
    for argument in arguments {
        // A token can begin with a dash.
        let is_token = normalized.last().is_some_and(|previous| previous == "--token");
        flags_ended |= argument == "--";
        match argument.to_str() {
            Some(text) if !flags_ended && !is_token && lacks_a_dash(command, text) => {
                normalized.push(format!("-{text}").into());
            }
            _ => normalized.push(argument),
        }
    }
    normalized
}

fn lacks_a_dash(command: &clap::Command, argument: &str) -> bool {
    let Some(flag) = argument.strip_prefix('-') else { return false };
    let name = flag.split_once('=').map_or(flag, |(name, _)| name);
    let is_word = name.len() > 1 && name.starts_with(|c: char| c.is_ascii_alphabetic());
    let is_long = matches!(name, "help" | "version") || has_long(command, name);
    is_word && (is_long || !has_short(command, name))
}

fn has_long(command: &clap::Command, name: &str) -> bool {
    command.get_arguments().any(|flag| flag.get_long() == Some(name))
        || command.get_subcommands().any(|sub| has_long(sub, name))
}

/// Whether `name` reads as a short flag with its value attached, as in `-ojson`.
fn has_short(command: &clap::Command, name: &str) -> bool {
    command.get_arguments().filter_map(clap::Arg::get_short).any(|short| name.starts_with(short))
        || command.get_subcommands().any(|sub| has_short(sub, name))
}

pub fn boolean(text: &str) -> Result<bool, String> {
    match text {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Ok(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Ok(false),
        _ => Err("expected true or false".into()),
    }
}

/// `time.ParseDuration`, for a positive result of at most a year.
pub fn duration(text: &str) -> Result<Duration, String> {
    const YEAR: Duration = Duration::from_hours(24 * 365);
    let parsed = text.parse::<kube::core::Duration>().ok().filter(|duration| !duration.is_negative());
    match parsed.map(Duration::from) {
        Some(duration) if !duration.is_zero() && duration <= YEAR => Ok(duration),
        _ => Err("expected a positive duration with units, such as 137s, 1m30s or 500ms".into()),
    }
}

/// `host:port` or `:port`. "0" and "" pass, for the flag to give them a meaning.
pub fn address(text: &str) -> Result<String, String> {
    let is_address = text.rsplit_once(':').is_some_and(|(_, port)| port.parse::<u16>().is_ok());
    if is_address || matches!(text, "" | "0") {
        Ok(text.into())
    } else {
        Err("expected :PORT, HOST:PORT, or 0 for off".into())
    }
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    #[test]
    fn long_flags_get_a_second_dash_and_nothing_else_does() {
        let given = "-leader-elect=false --zap-devel -kubeconfig x -help -h -ojson -o -output - -1 -bogus -v6 -v=6 -token -abc -- -context";
        let fixed = "--leader-elect=false --zap-devel --kubeconfig x --help -h -ojson -o --output - -1 --bogus -v6 -v=6 --token -abc -- -context";
        let normalized = normalize(&crate::cli::Cli::command(), given.split(' ').map(Into::into));
        assert_eq!(normalized, fixed.split(' ').collect::<Vec<_>>());
    }

    #[test]
    fn durations_read_as_in_go() {
        for (text, millis) in [
            ("137s", 137_000),
            ("1m30s", 90_000),
            ("1.5h", 5_400_000),
            (".5s", 500),
            ("+2000µs", 2),
            ("1m.5s", 60_500),
            ("2.s", 2000),
            ("1000μs1000us1000000ns", 3),
            ("8760h", 31_536_000_000),
        ] {
            assert_eq!(duration(text), Ok(Duration::from_millis(millis)), "{text}");
        }
        for text in
            ["", "137", "0s", "-1s", "s", "1d", "1 s", "1..2s", "1m30", "8761h", "99999999999999999999h"]
        {
            assert!(duration(text).is_err(), "{text}");
        }
    }
}
