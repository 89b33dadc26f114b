//! Checking once, or until all is well.

use std::time::Duration;

use tokio::time::Instant;

use super::{Access, Check, CheckContext, CheckName, Level, Report, without_a_snapshot};
use crate::{
    cluster::snapshot::Snapshot,
    commands::{
        checklist::{Request, Scope},
        credentials::{self, OwnCredentials},
        poll::Poller,
    },
    k8s::Reader,
    report::{diagnostics::Diagnostics, problem::Reason},
};

/// Every check of the cloud is a login, and refused ones can lock the account.
const CLOUD_POLL: Duration = Duration::from_secs(15);
const REFUSED_POLL: Duration = Duration::from_mins(5);

/// What the flags say.
pub struct Options {
    pub credentials: OwnCredentials,
    pub request: Request,
}

impl Options {
    pub async fn report(&self, reader: Reader<'_>) -> Report {
        match (reader, self.request.wait) {
            (Reader::Dump(_), _) => self.check_without_the_cloud(reader, "a dump has no credentials").await,
            (_, Some(patience)) => Box::pin(self.wait(reader, Instant::now() + patience)).await,
            (_, None) => Box::pin(self.check(reader)).await,
        }
    }

    /// The cloud is asked only when the rest is well, and at the deadline.
    async fn wait(&self, reader: Reader<'_>, deadline: Instant) -> Report {
        let usual = Poller::until(Some(deadline));
        while usual.has_time_left() {
            let mut poller = usual;
            let began = Instant::now();
            let glance = self.check_without_the_cloud(reader, "").await;
            let took = began.elapsed();
            if is_worth_a_login(&glance) || self.is_final(&glance) {
                let report = Box::pin(self.check(reader)).await;
                if report.well || self.is_final(&report) {
                    return report;
                }
                poller =
                    usual.every(if report.has(Reason::LoginRefused) { REFUSED_POLL } else { CLOUD_POLL });
            }
            poller.pause_after(took).await;
        }
        Box::pin(self.check(reader)).await
    }

    fn is_final(&self, report: &Report) -> bool {
        self.request.scope == Scope::Prerequisites && (report.trial || report.needs_a_person())
    }

    async fn check(&self, reader: Reader<'_>) -> Report {
        if self.request.skip_cloud {
            return self.check_without_the_cloud(reader, "--skip-cloud was given").await;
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

    async fn check_without_the_cloud(&self, reader: Reader<'_>, why: &'static str) -> Report {
        match Snapshot::take_without_inputs(reader).await {
            Ok(snapshot) => self.examine(reader, &snapshot, Access::Skipped(why)).await,
            Err(error) => without_a_snapshot(reader, &error),
        }
    }

    async fn examine(&self, reader: Reader<'_>, snapshot: &Snapshot, access: Access) -> Report {
        let context = CheckContext::new(reader, snapshot);
        match self.request.scope {
            Scope::All if self.request.wait.is_some() => {
                Box::pin(context.without_a_trial().examine(access)).await
            }
            Scope::All => Box::pin(context.examine(access)).await,
            Scope::Prerequisites => Box::pin(context.examine(access)).await.keep_prerequisites(context.now()),
        }
    }
}

/// The cloud may settle what the manager could not. It cannot mend anything else.
fn is_worth_a_login(report: &Report) -> bool {
    let is_in_the_way = |check: &Check| {
        check.level == Level::Fail
            || check.under_way
            || (check.could_not_look && !check.by_choice && check.name != CheckName::Verified)
    };
    !report.checks.iter().any(is_in_the_way)
}
