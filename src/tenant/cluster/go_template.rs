//! What can be told of a class's Go templates without running them.

/// A patch's `enabledIf`.
#[derive(Debug, PartialEq)]
pub enum Condition<'a> {
    /// It holds if each of these values is set. A patch with no condition has none.
    AllSet(Vec<&'a str>),
    /// All that is known is that it reads these values.
    Opaque(Vec<&'a str>),
}

impl<'a> Condition<'a> {
    /// Knows the forms that our classes have: `{{ if .a }}true{{ end }}` and `{{ if and .a .b }}true{{ end }}`.
    pub fn parse(template: &'a str) -> Self {
        let paths = paths_in(template).collect();
        if template.is_empty() || only_tests_presence(template) {
            Self::AllSet(paths)
        } else {
            Self::Opaque(paths)
        }
    }
}

fn only_tests_presence(template: &str) -> bool {
    let Some(rest) = template.strip_prefix("{{ if ") else { return false };
    let Some(test) = rest.strip_suffix(" }}true{{ end }}") else { return false };
    let terms = test.strip_prefix("and ").unwrap_or(test);
    terms.split(' ').all(|term| term.starts_with('.'))
}

/// The values that a template reads: `image.url` for `.image.url`.
pub fn paths_in(template: &str) -> impl Iterator<Item = &str> {
    let is_in_a_path = |c: char| c.is_alphanumeric() || matches!(c, '.' | '_');
    let words = template.split(move |c| !is_in_a_path(c));
    words.filter_map(|word| word.strip_prefix('.')).filter(|path| !path.is_empty())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_plain_test_of_presence_is_understood() {
        for (template, expected) in [
            ("", Condition::AllSet(vec![])),
            ("{{ if .image.url }}true{{ end }}", Condition::AllSet(vec!["image.url"])),
            ("{{ if and .a .b_c }}true{{ end }}", Condition::AllSet(vec!["a", "b_c"])),
            ("{{ if or .a .b }}true{{ end }}", Condition::Opaque(vec!["a", "b"])),
            ("{{ if .a }}false{{ end }}", Condition::Opaque(vec!["a"])),
            ("{{ range .a }}{{ . }}{{ end }}", Condition::Opaque(vec!["a"])),
        ] {
            assert_eq!(Condition::parse(template), expected);
        }
    }
}
