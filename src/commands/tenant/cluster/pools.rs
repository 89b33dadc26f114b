//! A Cluster's pools of workers. Each is a MachineDeployment or a MachinePool, as its worker class says.

use std::{collections::HashSet, str::FromStr};

use json_patch::merge;
use serde_json::{Value, json};

use super::Class;
use crate::{api::to_json, class::builder::WORKER_CLASS, error::Error, json::text_at, message, names};

pub const DEPLOYMENTS: &str = "machineDeployments";
const MACHINE_POOLS: &str = "machinePools";
const USUAL_NAME: &str = "workers";
const USUAL_REPLICAS: u16 = 3;
/// With either on a pool or its worker class, Cluster API's webhook refuses the pool's replicas.
const AUTOSCALER_ANNOTATIONS: [&str; 2] = [
    "cluster.x-k8s.io/cluster-api-autoscaler-node-group-min-size",
    "cluster.x-k8s.io/cluster-api-autoscaler-node-group-max-size",
];

/// `NAME,replicas=2,class=gpu,failure-domain=az1`. What it leaves out stays as it is, or gets the default.
#[derive(Clone, Default)]
pub struct Pool {
    name: String,
    replicas: Option<u16>,
    class: Option<String>,
    /// Empty removes it.
    failure_domain: Option<String>,
}

impl FromStr for Pool {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let mut parts = text.split(',');
        let name = names::name(parts.next().unwrap_or_default())
            .map_err(|fault| format!("first the name: {fault}"))?;
        let mut pool = Self { name, ..Self::default() };
        for part in parts {
            let is_repeated = match part.split_once('=') {
                Some(("replicas", count)) => {
                    pool.replicas.replace(count.parse().map_err(|_| "replicas must be a number")?).is_some()
                }
                Some(("class", class)) => pool.class.replace(class.into()).is_some(),
                Some(("failure-domain", domain)) => pool.failure_domain.replace(domain.into()).is_some(),
                _ => {
                    return Err(
                        "after the name, expected replicas=N, class=NAME or failure-domain=NAME".into()
                    );
                }
            };
            if is_repeated {
                return Err(format!("{part} repeats a key"));
            }
        }
        Ok(pool)
    }
}

pub struct Workers {
    pub pools: Vec<Pool>,
    /// A pool for each.
    pub failure_domains: Vec<String>,
    /// These two are for the pools above, or else for the only one.
    pub replicas: Option<u16>,
    pub class: Option<String>,
    pub removed: Vec<String>,
}

/// One of a topology's pools.
struct Entry {
    list: &'static str,
    fields: Value,
}

impl Entry {
    fn name(&self) -> &str {
        text_at(&self.fields, "name")
    }

    fn is_autoscaled(&self, class: &Class) -> bool {
        let workers = &class.spec.workers;
        let offered =
            if self.list == DEPLOYMENTS { &workers.machine_deployments } else { &workers.machine_pools };
        let its_class =
            offered.iter().find(|worker| self.fields.get("class").is_some_and(|name| *name == worker.class));
        AUTOSCALER_ANNOTATIONS.into_iter().any(|key| {
            let is_on_the_pool =
                self.fields.pointer("/metadata/annotations").and_then(|all| all.get(key)).is_some();
            let is_on_its_class = its_class.is_some_and(|worker| {
                worker.metadata.annotations.contains_key(key)
                    || worker.template.metadata.annotations.contains_key(key)
            });
            is_on_the_pool || is_on_its_class
        })
    }
}

impl Workers {
    /// A merge patch for `topology.workers`, which is `None` in a new Cluster.
    pub(super) fn patch(&self, class: &Class, existing: Option<&Value>) -> Result<Value, Error> {
        let mut entries = Vec::new();
        for list in [DEPLOYMENTS, MACHINE_POOLS] {
            let stored = existing.and_then(|workers| workers.get(list)?.as_array()).into_iter().flatten();
            entries.extend(stored.map(|fields| Entry { list, fields: fields.clone() }));
        }
        let wanted = self.wanted(class, existing.map(|_| entries.as_slice()))?;
        let mut seen = HashSet::new();
        if let Some(name) =
            wanted.iter().map(|pool| &pool.name).chain(&self.removed).find(|name| !seen.insert(*name))
        {
            return Err(Error::new(format!("The pool {name} is named twice.")));
        }
        for name in &self.removed {
            let position = entries.iter().position(|entry| entry.name() == name).ok_or_else(|| {
                Error::new(format!(
                    "The Cluster has no pool {name}. It has {}.",
                    message::list(entries.iter().map(Entry::name))
                ))
            })?;
            entries.remove(position);
        }
        for pool in wanted {
            let pool = Pool {
                replicas: pool.replicas.or(self.replicas),
                class: pool.class.or(self.class.clone()),
                ..pool
            };
            match entries.iter_mut().find(|entry| entry.name() == pool.name) {
                Some(entry) => pool.change(entry, class)?,
                None => entries.push(pool.create(class)?),
            }
        }
        let of = |list| {
            let listed: Vec<_> =
                entries.iter().filter(|entry| entry.list == list).map(|entry| &entry.fields).collect();
            Some(listed).filter(|listed| !listed.is_empty())
        };
        Ok(if entries.is_empty() {
            Value::Null
        } else {
            json!({DEPLOYMENTS: of(DEPLOYMENTS), MACHINE_POOLS: of(MACHINE_POOLS)})
        })
    }

    fn wanted(&self, class: &Class, existing: Option<&[Entry]>) -> Result<Vec<Pool>, Error> {
        let mut wanted = Vec::new();
        for domain in &self.failure_domains {
            let name = if self.failure_domains.len() == 1 { USUAL_NAME.into() } else { name_for(domain)? };
            wanted.push(Pool { name, failure_domain: Some(domain.clone()), ..Pool::default() });
        }
        wanted.extend(self.pools.iter().cloned());
        let name = match existing {
            _ if !wanted.is_empty() => return Ok(wanted),
            None if offered(class).is_empty() && self.replicas.unwrap_or(0) == 0 && self.class.is_none() => {
                return Ok(wanted);
            }
            None => USUAL_NAME,
            Some(_) if self.replicas.is_none() && self.class.is_none() => return Ok(wanted),
            Some([only]) => only.name(),
            Some(entries) => {
                return Err(Error::new(format!(
                    "The Cluster's pools are: {}. Name one, as in --pool NAME,replicas=N.",
                    message::list(entries.iter().map(Entry::name))
                )));
            }
        };
        Ok(vec![Pool { name: name.into(), ..Pool::default() }])
    }
}

impl Pool {
    fn create(self, class: &Class) -> Result<Entry, Error> {
        let (list, worker_class) = choose(class, self.class.as_deref())?;
        let fields = json!({"name": self.name, "class": worker_class, "replicas": USUAL_REPLICAS});
        let mut entry = Entry { list, fields };
        self.change(&mut entry, class)?;
        Ok(entry)
    }

    fn change(&self, entry: &mut Entry, class: &Class) -> Result<(), Error> {
        let stays = |name: &str| offered(class).contains(&(entry.list, name));
        if self.class.as_deref().is_some_and(|name| !stays(name)) {
            choose(class, self.class.as_deref())?;
            return Err(Error::new(format!(
                "The pool {} cannot change between a MachineDeployment and a MachinePool. Add a pool of another name.",
                self.name
            )));
        }
        merge(&mut entry.fields, &to_json(json!({"replicas": self.replicas, "class": self.class})));
        if entry.is_autoscaled(class) {
            if self.replicas.is_some() {
                return Err(Error::new(format!(
                    "The autoscaler sizes the pool {}, so it takes no replicas. Change its annotation {} instead.",
                    self.name,
                    AUTOSCALER_ANNOTATIONS.join(" or ")
                )));
            }
            merge(&mut entry.fields, &json!({"replicas": null}));
        }
        if let Some(domain) = &self.failure_domain {
            let domain = Some(domain).filter(|domain| !domain.is_empty());
            let patch = match entry.list {
                DEPLOYMENTS => json!({"failureDomain": domain}),
                _ => json!({"failureDomains": domain.map(|domain| [domain])}),
            };
            merge(&mut entry.fields, &patch);
        }
        Ok(())
    }
}

fn name_for(domain: &str) -> Result<String, Error> {
    let word = domain.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    names::name(&format!("{USUAL_NAME}-{word}")).map_err(|_| {
        Error::new(format!("No pool can be named after {domain}. Use --pool NAME,failure-domain={domain}."))
    })
}

/// Each worker class, with the list of the topology that its pools go into.
fn offered(class: &Class) -> Vec<(&'static str, &str)> {
    let workers = &class.spec.workers;
    let deployments = workers.machine_deployments.iter().map(|worker| (DEPLOYMENTS, worker.class.as_str()));
    deployments
        .chain(workers.machine_pools.iter().map(|worker| (MACHINE_POOLS, worker.class.as_str())))
        .collect()
}

fn choose<'a>(class: &'a Class, named: Option<&str>) -> Result<(&'static str, &'a str), Error> {
    let offered = offered(class);
    let wanted = match (named, offered.as_slice()) {
        (_, []) => return Err(Error::new("The class has no worker class. Leave the workers' flags out.")),
        (Some(named), _) => named,
        (None, [(_, only)] | [(DEPLOYMENTS, only), (MACHINE_POOLS, _), ..]) => only,
        (None, _) => WORKER_CLASS,
    };
    offered.iter().copied().find(|(_, name)| *name == wanted).ok_or_else(|| {
        Error::new(format!(
            "The class has no worker class {wanted:?}. It has {}: name one with --worker-class.",
            message::list(offered.iter().map(|(_, name)| name))
        ))
    })
}
