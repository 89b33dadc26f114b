//! OpenShift's minor releases.

use std::fmt;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Release {
    major: u32,
    minor: u32,
}

impl Release {
    /// The newest that this program was checked against. 4.23 has the same code.
    pub const NEWEST_KNOWN: Self = Self::new(5, 0);
    const LAST_KNOWN_OF_4: Self = Self::new(4, 23);

    pub fn is_newer_than_known(self) -> bool {
        self > Self::NEWEST_KNOWN || (self.major == 4 && self > Self::LAST_KNOWN_OF_4)
    }

    pub const fn new(major: u32, minor: u32) -> Self {
        Self { major, minor }
    }

    /// From a version such as "4.20.0-rc.1". `None` for a CI build's "0.0.1-…", which says nothing.
    pub fn of(version: &str) -> Option<Self> {
        let mut parts = version.split('.').map(str::parse);
        Some(Self::new(parts.next()?.ok()?, parts.next()?.ok()?)).filter(|release| release.major > 0)
    }
}

impl fmt::Display for Release {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}.{}", self.major, self.minor)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn releases_are_ordered_by_number() {
        let releases = ["4.9.59", "4.20.0-rc.1", "5.0.0"].map(|version| Release::of(version).unwrap());
        assert!(releases.is_sorted() && releases[1].to_string() == "4.20");
        assert_eq!(["", "4", "v4.20.0", "0.0.1-snapshot"].map(Release::of), [None; 4]);
    }
}
