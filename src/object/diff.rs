//! Where two JSON values differ. Which differences matter is for the caller to say.

use std::{collections::BTreeSet, fmt};

use serde_json::Value;

/// A side that lacks the field has null.
pub struct Difference<'a> {
    pub path: Path,
    pub desired: &'a Value,
    pub existing: &'a Value,
}

/// Prints as `spec.variables[region].value`.
#[derive(Clone, Default)]
pub struct Path(pub Vec<Step>);

#[derive(Clone, PartialEq)]
pub enum Step {
    Field(String),
    /// The item's name if it has one, or else its position.
    Item(String),
}

/// How the items of two lists are paired.
pub enum Pairing {
    /// Not at all: the list is one value.
    Whole,
    /// Lists of unequal length are one difference.
    ByPosition,
    /// In any order.
    #[cfg(feature = "tenant")]
    ByName,
}

/// In the order of the fields' names.
pub fn between<'a>(
    desired: &'a Value,
    existing: &'a Value,
    pairing: fn(&Path) -> Pairing,
) -> Vec<Difference<'a>> {
    let mut walk = Walk { pairing, path: Path::default(), found: Vec::new() };
    walk.compare(desired, existing);
    walk.found
}

struct Walk<'a> {
    pairing: fn(&Path) -> Pairing,
    path: Path,
    found: Vec<Difference<'a>>,
}

impl<'a> Walk<'a> {
    fn compare(&mut self, desired: &'a Value, existing: &'a Value) {
        match (desired, existing) {
            _ if desired == existing => {}
            (Value::Object(left), Value::Object(right)) => {
                for key in left.keys().chain(right.keys()).collect::<BTreeSet<_>>() {
                    self.descend(Step::Field(key.clone()), left.get(key), right.get(key));
                }
            }
            (Value::Array(left), Value::Array(right)) => match (self.pairing)(&self.path) {
                #[cfg(feature = "tenant")]
                Pairing::ByName => {
                    for (n, item) in left.iter().enumerate() {
                        let namesake = right.iter().find(|other| name(other) == name(item));
                        self.descend(Step::item(item, n), Some(item), namesake);
                    }
                    for (n, item) in right.iter().enumerate() {
                        if left.iter().all(|other| name(other) != name(item)) {
                            self.descend(Step::item(item, n), None, Some(item));
                        }
                    }
                }
                Pairing::ByPosition if left.len() == right.len() => {
                    for (n, item) in left.iter().enumerate() {
                        self.descend(Step::item(item, n), Some(item), right.get(n));
                    }
                }
                Pairing::ByPosition | Pairing::Whole => self.record(desired, existing),
            },
            _ => self.record(desired, existing),
        }
    }

    fn descend(&mut self, step: Step, desired: Option<&'a Value>, existing: Option<&'a Value>) {
        self.path.0.push(step);
        self.compare(desired.unwrap_or(&Value::Null), existing.unwrap_or(&Value::Null));
        self.path.0.pop();
    }

    fn record(&mut self, desired: &'a Value, existing: &'a Value) {
        self.found.push(Difference { path: self.path.clone(), desired, existing });
    }
}

fn name(item: &Value) -> Option<&str> {
    item.get("name")?.as_str()
}

impl Step {
    pub fn item(item: &Value, position: usize) -> Self {
        Self::Item(name(item).map_or_else(|| position.to_string(), Into::into))
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (n, step) in self.0.iter().enumerate() {
            match step {
                Step::Field(name) if n == 0 => f.write_str(name)?,
                Step::Field(name) => write!(f, ".{name}")?,
                Step::Item(name) => write!(f, "[{name}]")?,
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn the_pairing_decides_how_lists_differ() {
        let desired = json!({"a": [{"name": "x", "v": 1}, {"name": "y"}], "b": [1], "same": [1]});
        let existing = json!({"a": [{"name": "y"}, {"name": "x", "v": 2}], "b": [1, 2], "same": [1]});
        let paths = |pairing| {
            between(&desired, &existing, pairing)
                .iter()
                .map(|found| found.path.to_string())
                .collect::<Vec<_>>()
        };
        assert_eq!(paths(|_| Pairing::Whole), ["a", "b"]);
        assert_eq!(paths(|_| Pairing::ByPosition), ["a[x].name", "a[x].v", "a[y].name", "a[y].v", "b"]);
        #[cfg(feature = "tenant")]
        assert_eq!(paths(|_| Pairing::ByName), ["a[x].v"]);
    }
}
