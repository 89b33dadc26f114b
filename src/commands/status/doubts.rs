//! The checklist's lines on where the cloud's answer to us is no evidence for the provider.

use super::{Check, CheckContext, CheckName, Level};
use crate::{
    api::conditions::AnyCondition,
    cluster::assess,
    report::{
        diagnostics::{Diagnostics, Doubt},
        problem::Reason,
    },
    text::{message, shell},
};

pub fn checks(context: &CheckContext<'_>, diagnostics: &Diagnostics, is_maintained: bool) -> Vec<Check> {
    let mut checks = Vec::from_iter(proxy(context, diagnostics, is_maintained));
    // Later, the provider's own status tells.
    if context.is_trial
        && !context.snapshot.uses_own_credentials()
        && diagnostics.doubts().contains(&Doubt::ReadOtherwise)
    {
        checks.push(Check::not_checked(
            CheckName::Configuration,
            "the provider would not reach the cloud as this trial did. Correct what the warnings name, and try again.",
        ));
    }
    checks
}

/// Only the manager can try the direct way from inside the cluster.
fn proxy(context: &CheckContext<'_>, diagnostics: &Diagnostics, is_maintained: bool) -> Option<Check> {
    const NAME: CheckName = CheckName::Proxy;
    let origins: Vec<_> = diagnostics
        .doubts()
        .iter()
        .filter_map(|doubt| match doubt {
            Doubt::BehindTheProxy(origin) => Some(origin),
            Doubt::ReadOtherwise | Doubt::AskedThroughAProxy => None,
        })
        .collect();
    let first = origins.first()?;
    if is_maintained && !context.is_trial && has_the_manager_got_through(context) {
        return Some(
            Level::Ok
                .of(NAME, "the manager reaches the cloud without the cluster's proxy, as the provider must"),
        );
    }
    Some(Check::not_checked(
        NAME,
        format!(
            "the cluster reaches {} through Proxy cluster, but OpenShift gives the provider no proxy. Without a direct \
             way, it can make no worker. Test each address from a control-plane node: `oc debug node/NODE -- chroot \
             /host curl -ksSI -m 10 --noproxy '*' {}`. If all answer, add their hosts to spec.noProxy of Proxy \
             cluster, and try again.",
            message::list(&origins),
            shell::quote(first)
        ),
    ))
}

fn has_the_manager_got_through(context: &CheckContext<'_>) -> bool {
    context.snapshot.reported().is_some_and(|condition| {
        let reason = condition.reason.as_deref().and_then(Reason::named);
        condition.is_true() || reason.is_some_and(|reason| assess::is_settled(reason, &context.snapshot.pair))
    })
}
