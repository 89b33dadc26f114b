//! Reads a document that no schema has checked, and keeps account of every field in it.
//!
//! So what was never read can be named afterwards, and nothing is dropped in silence.

use std::{cell::RefCell, collections::BTreeMap};

use serde_json::{Number, Value};

use crate::object::names::Labels;

const PROVIDER_SPEC: &str = "spec.template.spec.providerSpec.value";

pub struct Document<'a> {
    root: &'a Value,
    /// By the steps of each path.
    reads: RefCell<BTreeMap<Vec<String>, Read>>,
    faults: RefCell<Vec<String>>,
}

#[derive(Clone, Copy, PartialEq)]
enum Read {
    /// What is inside is accounted for one by one.
    Entered,
    Whole,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Switch {
    On,
    Off,
}

/// A place in a [`Document`]. One that is absent or null reads as empty.
#[derive(Clone)]
pub struct Field<'a> {
    document: &'a Document<'a>,
    path: Vec<String>,
    value: &'a Value,
}

impl<'a> Document<'a> {
    pub fn new(root: &'a Value) -> Self {
        Self { root, reads: RefCell::default(), faults: RefCell::default() }
    }

    pub fn root(&'a self) -> Field<'a> {
        Field { document: self, path: Vec::new(), value: self.root }
    }

    /// The values that are wrong, a sentence each.
    pub fn faults(&self) -> Vec<String> {
        distinct(self.faults.borrow().iter().cloned())
    }

    /// The fields that hold something and that nobody has read.
    pub fn unread(&'a self) -> Vec<Field<'a>> {
        let reads = self.reads.borrow();
        let mut unread = Vec::new();
        let mut open = self.root().children();
        open.reverse();
        while let Some(field) = open.pop() {
            match reads.get(&field.path) {
                None if !is_blank(field.value) => unread.push(field),
                Some(Read::Entered) => open.extend(field.children().into_iter().rev()),
                None | Some(Read::Whole) => {}
            }
        }
        unread
    }
}

impl<'a> Field<'a> {
    /// As an administrator would write it. The providerSpec's long path is cut short.
    pub fn name(&self) -> String {
        self.path.join(".").replace(".[", "[").replacen(PROVIDER_SPEC, "providerSpec", 1)
    }

    pub fn get(&self, key: &str) -> Self {
        if !self.value.is_object() && !self.value.is_null() {
            self.wrong_type("an object");
        }
        let mut fields = self.value.as_object().into_iter().flatten();
        // Of two spellings, Go takes the one that sorts last.
        let found = fields.rfind(|(own, _)| self.is_loose() && own.eq_ignore_ascii_case(key));
        found.map_or_else(|| self.exactly(key), |(own, _)| self.exactly(own))
    }

    fn exactly(&self, key: &str) -> Self {
        let field = self.child(key.into(), self.value.get(key).unwrap_or(&Value::Null));
        field.enter();
        field
    }

    /// The Machine API reads a providerSpec's keys in any case, and takes numbers and booleans for text.
    fn is_loose(&self) -> bool {
        self.path.join(".").starts_with(PROVIDER_SPEC)
    }

    pub fn items(&self) -> Vec<Self> {
        if !self.value.is_array() {
            return self.typed("a list", |_| None).unwrap_or_default();
        }
        let items = self.children();
        items.iter().for_each(Self::enter);
        items
    }

    /// An empty string counts as none, as it does in Go.
    pub fn text(&self) -> Option<String> {
        let read = |value: &Value| match value {
            Value::String(text) => Some(text.clone()),
            Value::Bool(on) if self.is_loose() => Some(on.to_string()),
            Value::Number(number) if self.is_loose() => as_go_prints(number),
            _ => None,
        };
        self.typed("a string", read).filter(|text| !text.is_empty())
    }

    pub fn required_text(&self) -> String {
        if self.value.is_null() || self.value == "" {
            self.fault("is missing");
        }
        self.text().unwrap_or_default()
    }

    /// Zero counts as none, as it does in Go.
    pub fn number(&self) -> Option<u32> {
        let whole = |value: &Value| value.as_u64().and_then(|number| number.try_into().ok());
        self.typed("a whole number", whole).filter(|&number| number > 0)
    }

    pub fn switch(&self) -> Option<Switch> {
        self.typed("true or false", Value::as_bool).map(|on| if on { Switch::On } else { Switch::Off })
    }

    pub fn is_on(&self) -> bool {
        self.switch() == Some(Switch::On)
    }

    pub fn texts(&self) -> Vec<String> {
        self.items().iter().filter_map(Self::text).collect()
    }

    /// Its values may be empty.
    pub fn labels(&self) -> Labels {
        let keys = self.typed("an object", Value::as_object).into_iter().flatten().map(|(key, _)| key);
        keys.map(|key| (key.clone(), self.exactly(key).text().unwrap_or_default())).collect()
    }

    pub fn is_present(&self) -> bool {
        !self.value.is_null()
    }

    /// Accounts for all that is in it, and returns whether there is anything.
    pub fn skip(&self) -> bool {
        self.document.reads.borrow_mut().insert(self.path.clone(), Read::Whole);
        !is_blank(self.value)
    }

    pub fn fault(&self, what: &str) {
        self.document.faults.borrow_mut().push(format!("{} {what}.", self.name()));
    }

    fn typed<T>(&self, expected: &str, read: impl Fn(&'a Value) -> Option<T>) -> Option<T> {
        self.skip();
        let value = read(self.value);
        if value.is_none() && self.is_present() {
            self.wrong_type(expected);
        }
        value
    }

    fn wrong_type(&self, expected: &str) {
        self.skip();
        self.fault(&format!("is not {expected}"));
    }

    fn enter(&self) {
        self.document.reads.borrow_mut().entry(self.path.clone()).or_insert(Read::Entered);
    }

    fn child(&self, step: String, value: &'a Value) -> Self {
        Self { document: self.document, path: [self.path.as_slice(), &[step]].concat(), value }
    }

    fn children(&self) -> Vec<Self> {
        match self.value {
            Value::Object(fields) => {
                fields.iter().map(|(key, value)| self.child(key.clone(), value)).collect()
            }
            Value::Array(items) => {
                (0..).zip(items).map(|(n, item)| self.child(format!("[{n}]"), item)).collect()
            }
            _ => Vec::new(),
        }
    }
}

/// `None` where Go would print an exponent.
#[expect(clippy::cast_possible_truncation, reason = "Go prints it with a float32's precision")]
fn as_go_prints(number: &Number) -> Option<String> {
    if !number.is_f64() {
        return Some(number.to_string());
    }
    let float = number.as_f64()? as f32;
    (1e-4..1e6).contains(&float.abs()).then(|| float.to_string())
}

fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.is_empty(),
        Value::Array(items) => items.is_empty(),
        Value::Object(fields) => fields.values().all(Value::is_null),
        Value::Bool(_) | Value::Number(_) => false,
    }
}

/// Without repeats, in the order of first mention.
pub fn distinct<T: Ord + Clone>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut seen = std::collections::BTreeSet::new();
    items.into_iter().filter(|item| seen.insert(item.clone())).collect()
}
