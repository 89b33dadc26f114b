//! Whether a set's template stays although a new one would be spelled otherwise.
//!
//! A template's name follows its text, which depends on the API version and on whether the cloud was asked for ids.
//! Neither changes a server, so neither may replace a worker.

use serde_json::Value;

use super::{
    Context,
    record::{self, Choices, Lookup},
    source::Source,
};
use crate::{
    api::{Kind, Object, Unused},
    object::rendered::Rendered,
    report::{diagnostics::Diagnostics, error::Error},
    workers::{
        copy::{Blueprint, SetRequest},
        set::Set,
    },
};

/// Changes only with what the source says of a server.
pub(super) fn fingerprint(
    context: &Context<'_>,
    source: &Source,
    request: &SetRequest,
) -> Result<String, Error> {
    template_name(&context.convert(source).blueprint, request, context.support.template.kind.clone())
}

/// The spec of the set's template, if that stays in place of `template`, which is rendered from `blueprint`.
pub(super) async fn template_to_keep(
    context: &Context<'_>,
    set: &Set,
    (blueprint, template): (&Blueprint, &Rendered),
    choices: &Choices<'_>,
    request: &SetRequest,
) -> Result<Option<Value>, Error> {
    let earlier = record::rendering(set);
    let is_spelled_alike = earlier == Some((&*template.kind.version, choices.lookup));
    if is_spelled_alike || record::has_template(set, &template.name) {
        return Ok(None);
    }
    let kind = earlier.map_or(template.kind.clone(), |(version, _)| template.kind.at(version));
    let unresolved = context.convert(choices.source).blueprint;
    let renders_it = |blueprint| {
        template_name(blueprint, request, kind.clone()).is_ok_and(|name| record::has_template(set, &name))
    };
    let is_same_server = record::fingerprint(set) == Some(&choices.fingerprint)
        || record::has_source_changed(set, choices.source) == Some(false)
        || renders_it(blueprint)
        || renders_it(&unresolved);
    if is_same_server {
        let query = context.query(context.support.template, &set.template).await?;
        let kept: Option<Object<Value, Unused>> = context.reader().get(&query).await?;
        return Ok(kept.map(|template| template.spec));
    }
    let may_have_ids = earlier.is_none_or(|(_, lookup)| lookup == Lookup::Ids);
    if record::fingerprint(set).is_none() && may_have_ids && choices.lookup == Lookup::Filters {
        return Err(Error::new(format!(
            "Only the cloud can tell whether the servers of MachineSet {} differ from its source. Leave --skip-cloud \
             out this once.",
            set.name
        )));
    }
    Ok(None)
}

fn template_name(blueprint: &Blueprint, request: &SetRequest, template_kind: Kind) -> Result<String, Error> {
    let request = SetRequest { template_kind, ..request.clone() };
    let [template, _] = blueprint.render(&request, &mut Diagnostics::default())?;
    Ok(template.name)
}
