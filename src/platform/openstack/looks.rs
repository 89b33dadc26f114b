//! When to believe the cloud.
//!
//! A service that is starting answers 200 with empty lists. So an answer that rests on something being
//! absent counts only once two looks in a row give it.

use std::time::Duration;

use crate::report::{
    diagnostics::Diagnostics,
    problem::{Problem, Reason},
};

pub const BETWEEN_LOOKS: Duration = Duration::from_secs(3);
/// One bad look, and two that agree.
const LOOKS: usize = 3;

/// What an answer rests on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Basis {
    /// What the replies hold, so a longer reply would change nothing.
    Presence,
    /// Also what they lack, so an incomplete reply could have caused it.
    Absence,
}

pub trait Question {
    /// The service that is asked.
    const ASKS: &'static str;
    type Output: PartialEq;

    async fn ask(&self, diagnostics: &mut Diagnostics) -> Result<(Self::Output, Basis), Problem>;
}

/// `diagnostics` get the evidence of the last look only.
pub async fn confirmed<Q: Question>(
    question: &Q,
    diagnostics: &mut Diagnostics,
) -> Result<Q::Output, Problem> {
    let before = diagnostics.clone();
    let mut previous = None;
    for look in 1..=LOOKS {
        if look > 1 {
            tokio::time::sleep(BETWEEN_LOOKS).await;
            diagnostics.clone_from(&before);
        }
        match question.ask(diagnostics).await {
            Ok((answer, Basis::Presence)) => return Ok(answer),
            Ok((answer, Basis::Absence)) if previous.as_ref() == Some(&answer) => {
                diagnostics
                    .evidence(format!("confirmed: a second look, {BETWEEN_LOOKS:?} later, gave the same"));
                return Ok(answer);
            }
            Ok((answer, Basis::Absence)) => previous = Some(answer),
            Err(problem) if problem.reason == Reason::CloudRepliesDisagree && look == 1 => {}
            Err(problem) => return Err(problem),
        }
    }
    Err(Reason::CloudRepliesDisagree.because(format!(
        "{}'s lists changed between {LOOKS} looks that were {BETWEEN_LOOKS:?} apart. Check each of its servers, and \
         whether someone is making changes.",
        Q::ASKS
    )))
}
