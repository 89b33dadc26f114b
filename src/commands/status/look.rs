//! Looking once, or until all is well.

use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use super::{Access, Check, CheckContext, Level, Report, verdict, without_a_snapshot};
use crate::{
    cluster::snapshot::Snapshot,
    commands::credentials::{self, OwnCredentials},
    diagnostics::Diagnostics,
    k8s::Reader,
    problem::Reason,
};

const POLL: Duration = Duration::from_secs(2);
/// Every look at the cloud is a login, and refused ones can lock the account.
const CLOUD_POLL: Duration = Duration::from_secs(15);
const REFUSED_POLL: Duration = Duration::from_mins(5);

/// What the flags say.
pub struct Options {
    pub credentials: OwnCredentials,
    pub skip_cloud: bool,
    pub wait: Option<Duration>,
    pub scope: Scope,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    All,
    /// What an install needs. Waiting ends at a trial, and at a fault that will not pass.
    Prerequisites,
}

impl Options {
    pub async fn report(&self, reader: Reader<'_>) -> Report {
        match (reader, self.wait) {
            (Reader::Dump(_), _) => self.look_without_the_cloud(reader, "a dump has no credentials").await,
            (_, Some(patience)) => Box::pin(self.wait(reader, Instant::now() + patience)).await,
            (_, None) => Box::pin(self.look(reader)).await,
        }
    }

    /// The cloud is asked only when the rest is well, and at the deadline.
    async fn wait(&self, reader: Reader<'_>, deadline: Instant) -> Report {
        while Instant::now() < deadline {
            let mut pause = POLL;
            let glance = self.look_without_the_cloud(reader, "").await;
            if is_worth_a_login(&glance) || self.is_final(&glance) {
                let report = Box::pin(self.look(reader)).await;
                if report.well || self.is_final(&report) {
                    return report;
                }
                pause = if report.has(Reason::LoginRefused) { REFUSED_POLL } else { CLOUD_POLL };
            }
            sleep_until(deadline.min(Instant::now() + pause)).await;
        }
        Box::pin(self.look(reader)).await
    }

    fn is_final(&self, report: &Report) -> bool {
        self.scope == Scope::Prerequisites && (report.trial || report.needs_a_person())
    }

    async fn look(&self, reader: Reader<'_>) -> Report {
        if self.skip_cloud {
            return self.look_without_the_cloud(reader, "--skip-cloud was given").await;
        }
        let mut snapshot = match Snapshot::take(reader).await {
            Ok(snapshot) => snapshot,
            Err(error) => return without_a_snapshot(reader, &error),
        };
        let chosen = async {
            Box::pin(credentials::choose(
                &self.credentials,
                reader,
                &mut snapshot,
                &mut Diagnostics::default(),
            ))
            .await?;
            credentials::use_the_objects_identity(reader, &mut snapshot).await
        };
        let access = chosen.await.map_or_else(Access::Lacking, |()| Access::Available);
        self.examine(reader, &snapshot, access).await
    }

    async fn look_without_the_cloud(&self, reader: Reader<'_>, why: &'static str) -> Report {
        match Snapshot::take_without_inputs(reader).await {
            Ok(snapshot) => self.examine(reader, &snapshot, Access::Skipped(why)).await,
            Err(error) => without_a_snapshot(reader, &error),
        }
    }

    async fn examine(&self, reader: Reader<'_>, snapshot: &Snapshot, access: Access) -> Report {
        let context = CheckContext::new(reader, snapshot);
        match self.scope {
            Scope::All if self.wait.is_some() => Box::pin(context.without_a_trial().examine(access)).await,
            Scope::All => Box::pin(context.examine(access)).await,
            Scope::Prerequisites => {
                Box::pin(context.examine(access)).await.of_the_prerequisites(context.now())
            }
        }
    }
}

/// The cloud may settle what the manager could not. It cannot mend anything else.
fn is_worth_a_login(report: &Report) -> bool {
    let is_in_the_way = |check: &Check| {
        check.level == Level::Fail
            || check.under_way
            || (check.could_not_look && !check.by_choice && check.name != verdict::NAME)
    };
    !report.checks.iter().any(is_in_the_way)
}
