//! Names, labels, versions and ranges as the tenant commands' flags take them.

use ipnet::IpNet;

pub use crate::object::names::{Labels, label, name};
use crate::{api::is_name, report::error::Error};

pub fn namespace(text: &str) -> Result<String, &'static str> {
    name(text)
        .ok()
        .filter(|name| !name.contains('.'))
        .ok_or("expected at most 63 lower-case letters, digits and dashes")
}

pub fn domain(text: &str) -> Result<String, &'static str> {
    is_name(text).then(|| text.into()).ok_or("expected a lower-case DNS name, such as cluster.local")
}

pub fn labels(pairs: Vec<(String, String)>) -> Result<Labels, Error> {
    let mut labels = Labels::new();
    for (key, value) in pairs {
        if labels.insert(key.clone(), value.clone()).is_some_and(|earlier| earlier != value) {
            return Err(Error::new(format!("The label {key} is given two values.")));
        }
    }
    Ok(labels)
}

/// With exactly one `v`, as a Cluster's topology has it.
pub fn kubernetes_version(text: &str) -> Result<String, &'static str> {
    let bare = text.strip_prefix('v').unwrap_or(text);
    let (numbers, suffix) = bare.split_at(bare.find(['-', '+']).unwrap_or(bare.len()));
    let is_number = |part: &str| part.parse::<u32>().is_ok_and(|number| number.to_string() == part);
    let is_right = numbers.split('.').count() == 3
        && numbers.split('.').all(is_number)
        && suffix.len() != 1
        && suffix.chars().all(|c| c.is_ascii_alphanumeric() || "-+.".contains(c));
    is_right.then(|| format!("v{bare}")).ok_or("expected three numbers, such as 1.33.2")
}

/// 33 for v1.33.2.
pub fn minor_version(version: &str) -> Option<u32> {
    version.split('.').nth(1)?.parse().ok()
}

pub fn range(text: &str) -> Result<IpNet, String> {
    let range: IpNet = text.parse().map_err(|_| "expected a range such as 10.96.0.0/12")?;
    if range == range.trunc() { Ok(range) } else { Err(format!("that range begins at {}", range.trunc())) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_version_gets_exactly_one_v() {
        for (text, expected) in
            [("1.33.2", "v1.33.2"), ("v1.33.2", "v1.33.2"), ("1.34.0-rc.1+a", "v1.34.0-rc.1+a")]
        {
            assert_eq!(kubernetes_version(text).as_deref(), Ok(expected));
        }
        for text in
            ["", "v", "vv1.33.2", "1.33", "1.33.2.1", "1.033.2", "1.33.x", "1.33.2-", "1.33.2-a b", "+1.2.3"]
        {
            assert!(kubernetes_version(text).is_err(), "{text}");
        }
    }
}
