//! The variables that one pool has for itself.

use std::{collections::BTreeSet, str::FromStr};

use serde_json::Value;

use super::{Class, as_list, patches, values_in, variables_of};
use crate::{
    report::{diagnostics::Diagnostics, error::Error},
    tenant::{
        api::cluster::{Cluster, Part},
        designs::metal3,
        parts::{
            Setting,
            values::{self, Values},
        },
    },
    text::message,
};

/// `POOL:` and then what the flag takes for the whole Cluster.
#[derive(Clone)]
pub struct ForPool<T> {
    pub pool: String,
    pub what: T,
}

impl<T: FromStr<Err: ToString>> FromStr for ForPool<T> {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (pool, what) =
            text.split_once(':').filter(|(pool, _)| !pool.contains('=')).ok_or("expected POOL: first")?;
        Ok(Self { pool: pool.into(), what: what.parse().map_err(|error: T::Err| error.to_string())? })
    }
}

pub struct Overrides {
    pub settings: Vec<ForPool<Setting>>,
    pub unset: Vec<ForPool<String>>,
}

impl Overrides {
    pub(super) fn apply(
        &self,
        cluster: &mut Cluster,
        class: &Class,
        diagnostics: &mut Diagnostics,
    ) -> Result<(), Error> {
        let shared = class.variables.with_defaults(&variables_of(cluster));
        let named =
            self.settings.iter().map(|each| &each.pool).chain(self.unset.iter().map(|each| &each.pool));
        let pools = &mut cluster.spec.topology.workers.machine_deployments;
        let known = message::list(pools.iter().map(Part::name));
        for name in named.collect::<BTreeSet<_>>() {
            let pool = pools.iter_mut().find(|pool| pool.name() == name);
            let pool =
                pool.ok_or_else(|| Error::new(format!("The Cluster has no pool {name}. It has {known}.")))?;
            let values = self.values_for(name, values_in(pool.overrides()), &shared, class, diagnostics)?;
            let listed = as_list(values, pool.overrides());
            if listed.is_empty() {
                // Cluster API refuses an empty list.
                pool.variables = None;
            } else {
                pool.variables.get_or_insert_default().overrides = listed;
            }
        }
        Ok(())
    }

    fn values_for(
        &self,
        pool: &str,
        mut own: Values,
        shared: &Value,
        class: &Class,
        diagnostics: &mut Diagnostics,
    ) -> Result<Values, Error> {
        for ForPool { what: path, .. } in self.unset.iter().filter(|each| each.pool == pool) {
            if !values::unset(&mut own, path) {
                return Err(Error::new(format!("The pool {pool} does not set {path}.")));
            }
        }
        let settings = self.settings.iter().filter(|each| each.pool == pool);
        let settings: Vec<_> = settings.map(|each| each.what.clone()).collect();
        if class.is_our_metal3() {
            metal3::begin_a_new_image(&mut own, &settings)?;
        }
        for variable in settings.iter().map(Setting::variable) {
            let is_known = class.is_ours() && class.variables.get(variable).is_some();
            if is_known && !patches::workers_read(&class.spec.patches, variable) {
                return Err(Error::new(format!(
                    "{variable} is for the whole Cluster, and not for a pool. Use --set."
                )));
            }
            // A pool's value replaces the Cluster's whole, so the other fields are carried over.
            if let Some(value) = shared.get(variable) {
                own.entry(variable).or_insert_with(|| value.clone());
            }
        }
        class.variables.clone().optional().apply(own, &settings, diagnostics)
    }
}
