//! A Cluster's pools of workers. Each is a MachineDeployment or a MachinePool, as its worker class says.

use std::{collections::HashSet, str::FromStr};

use super::Class;
use crate::{
    report::error::Error,
    tenant::{
        api::{
            class::WorkerClass,
            cluster::{Part, Pools},
        },
        names,
        parts::builder::WORKER_CLASS,
    },
    text::message,
};

const USUAL_NAME: &str = "workers";
const USUAL_REPLICAS: u64 = 3;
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

/// Of the Cluster.
#[derive(Clone, Copy)]
pub enum Origin {
    New,
    Stored,
}

#[derive(Clone, Copy, PartialEq)]
enum PoolKind {
    MachineDeployment,
    MachinePool,
}

impl PoolKind {
    fn classes(self, class: &Class) -> &[WorkerClass] {
        match self {
            Self::MachineDeployment => &class.spec.workers.machine_deployments,
            Self::MachinePool => &class.spec.workers.machine_pools,
        }
    }
}

/// One of a topology's pools.
struct Entry {
    kind: PoolKind,
    part: Part,
}

impl Entry {
    fn name(&self) -> &str {
        self.part.name()
    }

    fn is_autoscaled(&self, class: &Class) -> bool {
        let its_class =
            self.kind.classes(class).iter().find(|worker| self.part.class.as_ref() == Some(&worker.class));
        let annotations = self.part.rest.get("metadata").and_then(|metadata| metadata.get("annotations"));
        AUTOSCALER_ANNOTATIONS.into_iter().any(|key| {
            let is_on_the_pool = annotations.is_some_and(|all| all.get(key).is_some());
            let is_on_its_class = its_class.is_some_and(|worker| {
                worker.metadata.annotations.contains_key(key)
                    || worker.template.metadata.annotations.contains_key(key)
            });
            is_on_the_pool || is_on_its_class
        })
    }
}

impl Workers {
    pub(super) fn apply(&self, pools: &mut Pools, class: &Class, origin: Origin) -> Result<(), Error> {
        let deployments =
            pools.machine_deployments.drain(..).map(|part| Entry { kind: PoolKind::MachineDeployment, part });
        let machine_pools =
            pools.machine_pools.drain(..).map(|part| Entry { kind: PoolKind::MachinePool, part });
        let mut entries: Vec<_> = deployments.chain(machine_pools).collect();
        let existing = match origin {
            Origin::New => None,
            Origin::Stored => Some(entries.as_slice()),
        };
        let wanted = self.wanted(class, existing)?;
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
        for Entry { kind, part } in entries {
            match kind {
                PoolKind::MachineDeployment => pools.machine_deployments.push(part),
                PoolKind::MachinePool => pools.machine_pools.push(part),
            }
        }
        Ok(())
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
        let (kind, worker_class) = choose(class, self.class.as_deref())?;
        let part = Part {
            name: Some(self.name.clone()),
            class: Some(worker_class.into()),
            replicas: Some(USUAL_REPLICAS),
            ..Part::default()
        };
        let mut entry = Entry { kind, part };
        self.change(&mut entry, class)?;
        Ok(entry)
    }

    fn change(&self, entry: &mut Entry, class: &Class) -> Result<(), Error> {
        let stays = |name: &str| offered(class).contains(&(entry.kind, name));
        if self.class.as_deref().is_some_and(|name| !stays(name)) {
            choose(class, self.class.as_deref())?;
            return Err(Error::new(format!(
                "The pool {} cannot change between a MachineDeployment and a MachinePool. Add a pool of another name.",
                self.name
            )));
        }
        entry.part.replicas = self.replicas.map(u64::from).or(entry.part.replicas);
        entry.part.class = self.class.clone().or(entry.part.class.take());
        if entry.is_autoscaled(class) {
            if self.replicas.is_some() {
                return Err(Error::new(format!(
                    "The autoscaler sizes the pool {}, so it takes no replicas. Change its annotation {} instead.",
                    self.name,
                    AUTOSCALER_ANNOTATIONS.join(" or ")
                )));
            }
            entry.part.replicas = None;
        }
        if let Some(domain) = &self.failure_domain {
            let domain = Some(domain.clone()).filter(|domain| !domain.is_empty());
            match entry.kind {
                PoolKind::MachineDeployment => entry.part.failure_domain = domain,
                PoolKind::MachinePool => entry.part.failure_domains = domain.map(|domain| vec![domain]),
            }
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

/// Each worker class, with the kind of its pools.
fn offered(class: &Class) -> Vec<(PoolKind, &str)> {
    let of = |kind: PoolKind| kind.classes(class).iter().map(move |worker| (kind, worker.class.as_str()));
    of(PoolKind::MachineDeployment).chain(of(PoolKind::MachinePool)).collect()
}

fn choose<'a>(class: &'a Class, named: Option<&str>) -> Result<(PoolKind, &'a str), Error> {
    let offered = offered(class);
    let wanted = match (named, offered.as_slice()) {
        (_, []) => return Err(Error::new("The class has no worker class. Leave the workers' flags out.")),
        (Some(named), _) => named,
        (None, [(_, only)] | [(PoolKind::MachineDeployment, only), (PoolKind::MachinePool, _), ..]) => only,
        (None, _) => WORKER_CLASS,
    };
    offered.iter().copied().find(|(_, name)| *name == wanted).ok_or_else(|| {
        Error::new(format!(
            "The class has no worker class {wanted:?}. It has {}: name one with --worker-class.",
            message::list(offered.iter().map(|(_, name)| name))
        ))
    })
}
