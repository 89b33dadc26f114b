//! The next write that keeps the companions in step with the credentials.

use serde_json::json;

use crate::{
    cluster::{
        companions::{Standing, desired, outdated, standing},
        steps,
        targets::{CompanionTarget, Pair},
    },
    controller::decision::{Change, Step, Write},
    platform::Inputs,
    report::{diagnostics::Diagnostics, problem::Problem},
};

pub fn next_write(
    targets: &[&CompanionTarget],
    pair: &Pair,
    inputs: &Inputs,
    diagnostics: &mut Diagnostics,
) -> Result<Option<Write>, Problem> {
    let mut behind = Vec::new();
    for &target in targets {
        let Some(desired) = desired(target, pair, inputs, diagnostics)? else { continue };
        match standing(target, &desired) {
            Standing::Current => {}
            // This stops the Secret's write too: the old account must not get the new one's password.
            Standing::Stale if !target.is_secret() => return Err(outdated(target)),
            Standing::Missing | Standing::Stale => behind.push((target, desired)),
        }
    }
    let Some((target, desired)) = behind.into_iter().next() else { return Ok(None) };
    steps::check_served(&target.query, &target.served)?;
    let (step, change) = match &target.object {
        None => (Step::CreateCompanion, Change::Create(desired)),
        Some(secret) => {
            (Step::RotateSecret, Change::patch(&secret.metadata, json!({"data": desired.get("data")})))
        }
    };
    Ok(Some(Write { step, query: target.query.clone(), change }))
}
