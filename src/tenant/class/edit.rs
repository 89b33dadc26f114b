//! Changing a ClusterClass that exists. It keeps its templates, and whatever was edited by hand.

use json_patch::merge;
use serde_json::{Value, json};

use super::ClassRequest;
use crate::{
    api::cluster::Version,
    object::json::{at, items_at, text_at},
    report::{diagnostics::Diagnostics, error::Error},
    tenant::{
        api::providers::CLUSTER_CLASS,
        cluster::{Author, Class},
        designs::metal3,
        parts::{Installed, Pin, builder::WORKER_CLASS, health::HealthCheck, validation, values::Values},
        update::replaceable,
    },
};

impl ClassRequest {
    /// `class` is `existing`, as far as it is understood.
    pub(super) fn edit(
        &self,
        existing: &Value,
        class: &Class,
        installed: &Installed,
        diagnostics: &mut Diagnostics,
    ) -> Result<Value, Error> {
        // A patch has the shape of its template's version, whatever the cluster stores by now.
        let kind = installed.kind(&CLUSTER_CLASS);
        let pins = class.templates().map(|template| Pin::of(&template.kind, &template.api_version));
        let pinned = Installed::offline(pins.chain([Pin::of(kind.name, &kind.version)]).flatten().collect());
        let rendered = self.design.builder(&pinned)?.render(&class.name, &pinned)?;
        let current = rendered.last().map(|class| class.json(None)).unwrap_or_default();

        let mut changed = replaceable(existing);
        catch_up(&mut changed, &current, class.author);
        let built_in = Class::new(&class.name, None, &current.to_string())?.variables.defaults();
        let mut defaults = class.variables.defaults();
        for name in &self.unset {
            validation::field(class.variables.schema(), "", name).map_err(Error::new)?;
            defaults.remove(name);
            // The patches count on such a variable having a value.
            defaults.extend(built_in.get(name).map(|default| (name.clone(), default.clone())));
        }
        if class.is_our_metal3() {
            metal3::begin_a_new_image(&mut defaults, &self.defaults)?;
        }
        let variables = Class::new(&class.name, None, &changed.to_string())?.variables.optional();
        set_defaults(&mut changed, &variables.apply(defaults, &self.defaults, diagnostics)?);
        if let Some(is_on) = self.health_checks {
            switch_health_checks(&mut changed, &current, kind.version.parse()?, is_on);
        }
        Ok(changed)
    }
}

/// Adds the variables that this release has brought, with their patches. Those change no machine until they
/// are set. A class without a revision gets our other variables and patches anew too.
fn catch_up(class: &mut Value, current: &Value, author: Author) {
    let renews_all = author == Author::UsEarlier;
    let is_harmless = |variable: &Value| {
        variable.get("required").is_none_or(|required| required == false)
            && at(variable, "schema.openAPIV3Schema.default").is_null()
    };
    let known = items_at(class, "spec.variables");
    let is_new =
        |variable: &&Value| is_harmless(variable) && known.iter().all(|old| name(old) != name(variable));
    let new: Vec<_> = items_at(current, "spec.variables").iter().filter(is_new).map(name).collect();
    for field in ["variables", "patches"] {
        let mut items = items_at(at(class, "spec"), field).to_vec();
        // Patches build on those before them, so a new one follows its neighbour, wherever that now is.
        let mut next = 0;
        for item in items_at(at(current, "spec"), field) {
            if let Some((position, old)) =
                items.iter_mut().enumerate().find(|(_, old)| name(old) == name(item))
            {
                if renews_all {
                    old.clone_from(item);
                }
                next = position + 1;
            } else if renews_all || new.contains(&enabling_variable(item)) {
                items.insert(next, item.clone());
                next += 1;
            }
        }
        merge(class, &json!({"spec": {field: items}}));
    }
    if renews_all {
        merge(class, &json!({"metadata": {"labels": current.pointer("/metadata/labels")}}));
    }
}

fn set_defaults(class: &mut Value, defaults: &Values) {
    for variable in class.pointer_mut("/spec/variables").and_then(Value::as_array_mut).into_iter().flatten() {
        let default = defaults.get(name(variable)).cloned();
        if let Some(Value::Object(schema)) = variable.pointer_mut("/schema/openAPIV3Schema") {
            schema.remove("default");
            schema.extend(default.map(|default| ("default".into(), default)));
        }
    }
}

/// A check that the class has already keeps its own times.
fn switch_health_checks(class: &mut Value, current: &Value, version: Version, is_on: bool) {
    let field = HealthCheck::field(version);
    let switch = |part: &mut Value, ours: &str| {
        if !is_on {
            merge(part, &json!({field: null}));
        } else if part.get(field).is_none() {
            merge(part, &json!({field: current.pointer(ours).and_then(|ours| ours.get(field))}));
        }
    };
    if let Some(control_plane) = class.pointer_mut("/spec/controlPlane") {
        switch(control_plane, "/spec/controlPlane");
    }
    let workers = class.pointer_mut("/spec/workers/machineDeployments").and_then(Value::as_array_mut);
    for worker in workers.into_iter().flatten() {
        if worker.get("class").is_some_and(|name| name == WORKER_CLASS) {
            switch(worker, "/spec/workers/machineDeployments/0");
        }
    }
}

fn name(item: &Value) -> &str {
    text_at(item, "name")
}

/// A patch's name ends in it. For a variable, it is the variable itself.
fn enabling_variable(item: &Value) -> &str {
    name(item).rsplit('/').next().unwrap_or_default()
}
