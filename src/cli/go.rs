//! Go's command-line syntax, so that the Go original's Deployment arguments work unchanged.

use std::{ffi::OsString, time::Duration};

/// Gives `-flag` and `-flag=value` their second dash.
pub fn normalize(command: &clap::Command, arguments: impl Iterator<Item = OsString>) -> Vec<OsString> {
    let mut ended = false;
    let fix = |argument: OsString| {
        ended |= argument == "--";
        let name =
            argument.to_str().and_then(|text| text.strip_prefix('-')).and_then(|text| text.split('=').next());
        let is_long = name.is_some_and(|name| {
            let is_word = name.len() > 1 && name.starts_with(|c: char| c.is_ascii_alphabetic());
            is_word
                && (["help", "version"].contains(&name)
                    || has_long(command, name)
                    || !has_short(command, name))
        });
        if is_long && !ended { [OsString::from("-"), argument].into_iter().collect() } else { argument }
    };
    arguments.map(fix).collect()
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
    let invalid = || "expected a positive duration with units, such as 137s, 1m30s or 500ms".to_owned();
    let is_numeric = |c: char| c.is_ascii_digit() || c == '.';
    let (mut rest, mut seconds) = (text.strip_prefix('+').unwrap_or(text), 0.0);
    while !rest.is_empty() {
        let (number, tail) = rest.split_at(rest.find(|c| !is_numeric(c)).ok_or_else(invalid)?);
        let (unit, tail) = tail.split_at(tail.find(is_numeric).unwrap_or(tail.len()));
        let unit = match unit {
            "ns" => 1e-9,
            "us" | "µs" | "μs" => 1e-6,
            "ms" => 1e-3,
            "s" => 1.0,
            "m" => 60.0,
            "h" => 3600.0,
            _ => return Err(invalid()),
        };
        seconds += unit * number.parse::<f64>().map_err(|_| invalid())?;
        rest = tail;
    }
    let sane = |duration: &Duration| !duration.is_zero() && *duration <= Duration::from_hours(24 * 365);
    Duration::try_from_secs_f64(seconds).ok().filter(sane).ok_or_else(invalid)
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
        let given = "-leader-elect=false --zap-devel -kubeconfig x -help -h -ojson -o -output - -1 -bogus -- -context";
        let fixed = "--leader-elect=false --zap-devel --kubeconfig x --help -h -ojson -o --output - -1 --bogus -- -context";
        let normalized = normalize(&crate::cli::Cli::command(), given.split(' ').map(Into::into));
        assert_eq!(normalized, fixed.split(' ').collect::<Vec<_>>());
    }

    #[test]
    fn durations_read_as_in_go() {
        for (text, millis) in
            [("137s", 137_000), ("1m30s", 90_000), ("1.5h", 5_400_000), (".5s", 500), ("+2000µs", 2)]
        {
            assert_eq!(duration(text), Ok(Duration::from_millis(millis)), "{text}");
        }
        for text in ["", "137", "0s", "-1s", "s", "1d", "1 s", "1..2s", "1m30", "99999999999999999999h"] {
            assert!(duration(text).is_err(), "{text}");
        }
    }
}
