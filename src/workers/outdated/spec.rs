//! Where a server's spec differs from its template's, by the rules of the provider that reads both.

use std::collections::BTreeSet;

use serde_json::Value;

use super::{BootImages, Difference, Effect};
use crate::platform::machines::{Paths, Rules};

/// They tell what the spec is, or which server it has become.
const ABOUT_ITSELF: Paths = &["apiVersion", "kind", "metadata", "providerID", "instanceID"];
/// Through 4.18, the machine-config operator also gives a set whose boot image it manages its own user data.
const MANAGED_USER_DATA: (&str, &str) = ("userDataSecret.name", "worker-user-data-managed");

pub struct Specs<'a> {
    /// The template as it is written.
    pub written: &'a Value,
    /// As a new Machine would hold it. That is `written` where nothing more is known.
    pub wanted: &'a Value,
    pub actual: &'a Value,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Knowledge {
    /// `wanted` has all that a new Machine would.
    Complete,
    /// The provider may add fields to it.
    WithoutWriteBacks,
    /// A webhook may add, drop and respell fields.
    WithoutDefaults,
}

pub struct Walk<'a> {
    pub rules: &'a Rules,
    pub boot_images: BootImages,
    pub knowledge: Knowledge,
}

/// Where the walk is.
#[derive(Clone, Default)]
struct Place {
    /// As the rules have it.
    path: String,
    /// With the indices.
    shown: String,
    /// The boot image that it is within.
    image: Option<Image>,
}

#[derive(Clone, Copy)]
struct Image {
    is_stock: bool,
    /// The template leaves it to the webhook.
    is_a_default: bool,
}

#[derive(Default)]
pub struct Found {
    pub certain: Vec<Difference>,
    pub uncertain: Vec<(Uncertainty, Difference)>,
}

/// The first counts most, since a dry run may settle it.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Uncertainty {
    /// It follows from the walk's [`Knowledge`].
    FilledIn,
    Fallback,
    WhoChangedTheImage,
    DefaultImage,
}

impl Walk<'_> {
    pub fn compare(&self, specs: &Specs<'_>) -> Found {
        let mut found = Found::default();
        self.visit(&Place::default(), specs, &mut found);
        found
    }

    fn visit(&self, place: &Place, specs: &Specs<'_>, found: &mut Found) {
        let &Specs { written, wanted, actual } = specs;
        let is_blank = |value| self.is_blank(place, value);
        if wanted == actual
            // The Machine was made while the webhook was down, or kept a field that it drops now.
            || written == actual
            || place.is_in(ABOUT_ITSELF)
            || (is_blank(wanted) && is_blank(actual))
            || (place.is_in(self.rules.written_back) && is_blank(wanted))
            // The webhook had no such default when the Machine was made.
            || (is_blank(written) && is_blank(actual) && *actual != false)
        {
            return;
        }
        if let Some(fallback) = self.rules.fallback.as_ref().filter(|fallback| place.is_in(&[fallback.path]))
        {
            let value = (fallback.value)();
            if is_blank(wanted) && *actual == value {
                return;
            }
            if is_blank(actual) && *wanted == value {
                found.uncertain.push((Uncertainty::Fallback, place.difference(specs)));
                return;
            }
        }
        let is_an_object = |value: &Value| value.is_object() || value.is_null();
        let is_switched = place.is_in(self.rules.set_by_presence) && wanted.is_null() != actual.is_null();
        match (wanted, actual) {
            _ if is_an_object(wanted) && is_an_object(actual) && !is_switched => {
                self.visit_fields(place, specs, found);
            }
            (Value::Array(new), Value::Array(old)) if place.is_in(self.rules.unordered) => {
                let has = |list: &[Value], item| list.iter().any(|other| self.are_alike(place, item, other));
                if !(new.iter().all(|item| has(old, item)) && old.iter().all(|item| has(new, item))) {
                    self.record(place, specs, found);
                }
            }
            (Value::Array(new), Value::Array(old)) if new.len() == old.len() => {
                for (n, (wanted, actual)) in new.iter().zip(old).enumerate() {
                    let item = Place { shown: format!("{}[{n}]", place.shown), ..place.clone() };
                    self.visit(
                        &item,
                        &Specs { written: written.get(n).unwrap_or(&Value::Null), wanted, actual },
                        found,
                    );
                }
            }
            _ if self.mean_the_same(place, wanted, actual) => {}
            _ => self.record(place, specs, found),
        }
    }

    fn visit_fields(&self, place: &Place, &Specs { written, wanted, actual }: &Specs<'_>, found: &mut Found) {
        let is_a_map = place.is_in(self.rules.maps);
        let mut seen = BTreeSet::new();
        for key in [wanted, actual].into_iter().filter_map(Value::as_object).flat_map(|fields| fields.keys())
        {
            if !seen.insert(if is_a_map { key.clone() } else { key.to_ascii_lowercase() }) {
                continue;
            }
            let holder = wanted;
            let [written, wanted, actual] =
                [written, wanted, actual].map(|object| field(object, key, is_a_map));
            let (mut inner, specs) = (place.field(key), Specs { written, wanted, actual });
            if inner.is_in(self.rules.boot_image) {
                let is_stock = (self.rules.is_stock_image)(holder);
                inner.image = Some(Image { is_stock, is_a_default: self.is_blank(&inner, written) });
            }
            if !is_a_map {
                self.visit(&inner, &specs, found);
            } else if text_of(wanted) != text_of(actual) {
                self.record(&inner, &specs, found);
            }
        }
    }

    fn mean_the_same(&self, place: &Place, wanted: &Value, actual: &Value) -> bool {
        let (Some(new), Some(old)) = (text_of(wanted), text_of(actual)) else { return false };
        new == old
            || (place.is_in(self.rules.caseless) && new.eq_ignore_ascii_case(&old))
            || (place.is_in(self.rules.respelled)
                && quantity_of(wanted).is_some()
                && quantity_of(wanted) == quantity_of(actual))
    }

    fn record(&self, place: &Place, specs: &Specs<'_>, found: &mut Found) {
        let is_managed_user_data = !self.rules.boot_image.is_empty()
            && place.is_in(&[MANAGED_USER_DATA.0])
            && specs.wanted == MANAGED_USER_DATA.1;
        let may_be_openshifts = is_managed_user_data || place.image.is_some_and(|image| image.is_stock);
        let uncertainty = match self.boot_images {
            BootImages::Managed if may_be_openshifts => return,
            _ if self.may_be_filled_in(place, specs) => Uncertainty::FilledIn,
            BootImages::Unknown if may_be_openshifts => Uncertainty::WhoChangedTheImage,
            _ if place.image.is_some_and(|image| image.is_a_default) => Uncertainty::DefaultImage,
            _ => return found.certain.push(place.difference(specs)),
        };
        found.uncertain.push((uncertainty, place.difference(specs)));
    }

    fn may_be_filled_in(&self, place: &Place, &Specs { wanted, actual, .. }: &Specs<'_>) -> bool {
        let lacks = |value: &Value| value.is_null() || value == "";
        match self.knowledge {
            Knowledge::Complete => false,
            Knowledge::WithoutWriteBacks => self.is_blank(place, wanted),
            Knowledge::WithoutDefaults => {
                lacks(wanted)
                    || lacks(actual)
                    || wanted == 0
                    || wanted.is_array()
                    || (place.is_in(self.rules.respelled) && quantity_of(wanted).is_none())
            }
        }
    }

    fn are_alike(&self, place: &Place, wanted: &Value, actual: &Value) -> bool {
        let mut found = Found::default();
        let strict = Walk { knowledge: Knowledge::Complete, ..*self };
        strict.visit(place, &Specs { written: wanted, wanted, actual }, &mut found);
        found.certain.is_empty() && found.uncertain.is_empty()
    }

    /// Go reads these as it reads nothing.
    fn is_blank(&self, place: &Place, value: &Value) -> bool {
        match value {
            Value::Null => true,
            _ if place.is_in(self.rules.set_by_presence) => false,
            Value::Bool(is_on) => !is_on,
            Value::Number(number) => number.as_f64() == Some(0.0),
            Value::String(text) => text.is_empty(),
            Value::Array(items) => items.is_empty(),
            Value::Object(fields) if place.is_in(self.rules.maps) => fields.is_empty(),
            Value::Object(fields) => {
                fields.iter().all(|(key, inner)| self.is_blank(&place.field(key), inner))
            }
        }
    }
}

impl Place {
    fn field(&self, key: &str) -> Self {
        let join = |before: &str| if before.is_empty() { key.into() } else { format!("{before}.{key}") };
        Self { path: join(&self.path), shown: join(&self.shown), image: self.image }
    }

    fn is_in(&self, paths: &[&str]) -> bool {
        paths.iter().any(|path| path.eq_ignore_ascii_case(&self.path))
    }

    fn difference(&self, specs: &Specs<'_>) -> Difference {
        Difference {
            field: self.shown.clone(),
            old: specs.actual.clone(),
            new: specs.wanted.clone(),
            effect: Effect::NewServer,
        }
    }
}

/// Go takes a field's name in any case, and of two spellings the one that sorts last.
fn field<'a>(object: &'a Value, key: &str, is_exact: bool) -> &'a Value {
    let mut fields = object.as_object().into_iter().flatten();
    let found = fields.rfind(|(own, _)| if is_exact { *own == key } else { own.eq_ignore_ascii_case(key) });
    found.map_or(&Value::Null, |(_, value)| value)
}

/// A price or a share of a processor, such as 0.05 or "50m".
fn quantity_of(value: &Value) -> Option<f64> {
    let text = text_of(value)?;
    let scaled = [('n', "e-9"), ('u', "e-6"), ('m', "e-3"), ('k', "e3")]
        .into_iter()
        .find_map(|(suffix, exponent)| Some(format!("{}{exponent}", text.strip_suffix(suffix)?)));
    scaled.unwrap_or(text).parse().ok()
}

/// A provider takes 2 for "2".
fn text_of(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(number) => number.as_f64().map(|number| number.to_string()),
        Value::Bool(is_on) => Some(is_on.to_string()),
        Value::Null | Value::Array(_) | Value::Object(_) => None,
    }
}
