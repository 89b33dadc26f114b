//! Neutron's filters and paging over lists in memory, with faults.

use std::{collections::BTreeMap, ops::Range, sync::Mutex, time::Duration};

use http::{HeaderMap, StatusCode};
use serde_json::{Value, json};

use crate::{
    platform::openstack::{service::Get, transport::Reply},
    report::problem::Problem,
};

pub const LATENCY: Duration = Duration::from_millis(10);

/// What the project can see, by kind.
pub type Lists = BTreeMap<&'static str, Vec<Value>>;

#[derive(Clone, Copy, Debug)]
pub enum Fault {
    /// 200, with only so many items and no next link.
    CutTo(usize),
    /// Neutron's own 403, 404 or 503.
    Refused(u16),
}

/// A fault in some of the calls whose path has `part`, counted from 0.
#[derive(Clone, Debug)]
pub struct Trouble {
    pub part: &'static str,
    pub calls: Range<usize>,
    pub fault: Fault,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub path: String,
    /// How many items the true reply has.
    pub items: usize,
}

pub struct FakeNeutron<'a> {
    pub lists: &'a Lists,
    pub page_size: usize,
    pub troubles: &'a [Trouble],
    /// Calls with this in their path take twice as long.
    pub slow: Option<&'static str>,
    pub calls: Mutex<Vec<Call>>,
}

impl Get for FakeNeutron<'_> {
    async fn get(&self, path: &str) -> Result<Reply, Problem> {
        let (kind, query) = path.split_once('?').unwrap();
        let (status, body) = self.answer(path, kind, query);
        let is_slow = self.slow.is_some_and(|part| path.contains(part));
        tokio::time::sleep(if is_slow { 2 * LATENCY } else { LATENCY }).await;
        Ok(Reply {
            from: format!("Neutron at /{kind}"),
            status: StatusCode::from_u16(status).unwrap(),
            headers: HeaderMap::new(),
            body: body.to_string().into(),
        })
    }
}

impl FakeNeutron<'_> {
    fn answer(&self, path: &str, kind: &str, query: &str) -> (u16, Value) {
        let mut filters = BTreeMap::<String, Vec<String>>::new();
        for (key, value) in form_urlencoded::parse(query.as_bytes()).into_owned() {
            filters.entry(key).or_default().push(value);
        }
        let fields = filters.remove("fields").unwrap();
        let start = filters.remove("marker").map_or(0, |marker| marker[0].parse().unwrap());
        let passes = |item: &&Value| filters.iter().all(|(key, values)| matches(&item[key], values));
        let shown = |item: &Value| fields.iter().map(|field| (field.clone(), item[field].clone())).collect();
        let page = self.lists[kind].iter().filter(passes).skip(start).take(self.page_size);
        let mut items: Vec<Value> = page.map(shown).collect();

        match self.record(Call { path: path.into(), items: items.len() }) {
            Some(Fault::Refused(status)) => (status, json!({"NeutronError": {"type": "HTTPNotFound"}})),
            Some(Fault::CutTo(length)) => {
                items.truncate(length);
                (200, json!({kind: items}))
            }
            None if items.len() == self.page_size => {
                let next = json!({"rel": "next", "href": format!("/?marker={}", start + items.len())});
                (200, json!({kind: items, format!("{kind}_links"): [next]}))
            }
            None => (200, json!({kind: items})),
        }
    }

    fn record(&self, call: Call) -> Option<Fault> {
        let mut calls = self.calls.lock().unwrap();
        let strikes = |trouble: &&Trouble| {
            let earlier = calls.iter().filter(|earlier| earlier.path.contains(trouble.part)).count();
            call.path.contains(trouble.part) && trouble.calls.contains(&earlier)
        };
        let fault = self.troubles.iter().find(strikes).map(|trouble| trouble.fault);
        calls.push(call);
        fault
    }
}

fn matches(field: &Value, values: &[String]) -> bool {
    match field {
        Value::String(text) => values.contains(text),
        Value::Array(fixed_ips) => fixed_ips
            .iter()
            .any(|fixed| values.contains(&format!("ip_address={}", fixed["ip_address"].as_str().unwrap()))),
        other => values.contains(&other.to_string()),
    }
}
