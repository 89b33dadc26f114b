//! Other people's text in a command that we print.

use std::borrow::Cow;

/// One word for `sh`, whatever it holds. A plain word stays as it is.
pub fn quote(text: &str) -> Cow<'_, str> {
    // Only a NUL is refused, which no argument can hold.
    shlex::try_quote(text).unwrap_or(Cow::Borrowed("''"))
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    #[test]
    fn a_shell_reads_back_the_very_text() {
        for text in
            ["worker-0", "", "a b", "$(exit 3)", "`a`", "it's", r#"{"a":"\"$b'"}"#, "*", "a;b", "~", "!é"]
        {
            let run =
                Command::new("sh").args(["-c", &format!("printf '<%s>' {}", quote(text))]).output().unwrap();
            assert_eq!(String::from_utf8(run.stdout).unwrap(), format!("<{text}>"));
        }
        assert_eq!(quote("lab-x7k2p.worker-0"), "lab-x7k2p.worker-0");
    }
}
