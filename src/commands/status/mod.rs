//! The checklist that `status` prints. It judges with the manager's own `observe` and `assess`.

mod cloud;
mod doubts;
mod leader;
mod manager;
mod objects;
mod operator;
mod options;
mod platform;
mod provider;
pub mod verdict;
mod workers;

use std::ops::RangeInclusive;

use jiff::Timestamp;

use crate::{
    cluster::{
        assess::Assessment,
        gate::GateState,
        snapshot::{self, Snapshot},
    },
    commands::checklist::{self, Check, CheckName, Level, Report, Topic},
    k8s::Reader,
};
use cloud::Access;
pub use options::Options;

/// What every check looks at.
pub struct CheckContext<'a> {
    reader: Reader<'a>,
    snapshot: &'a Snapshot,
    /// When the objects were read. A dump may not say.
    period: Option<RangeInclusive<Timestamp>>,
    /// What TechPreview brings is not expected yet.
    is_trial: bool,
}

impl<'a> CheckContext<'a> {
    pub fn new(reader: Reader<'a>, snapshot: &'a Snapshot) -> Self {
        let is_untouched = snapshot.pair.both().iter().all(|target| target.object.is_none());
        let period = match reader {
            Reader::Dump(dump) => dump.period(),
            _ => Some(Timestamp::now()..=Timestamp::now()),
        };
        Self { reader, snapshot, period, is_trial: snapshot.gate.state == GateState::Off && is_untouched }
    }

    /// For whoever waits for the objects, a gate that is still off is no success.
    pub fn without_a_trial(self) -> Self {
        Self { is_trial: false, ..self }
    }

    pub async fn examine(&self, access: Access) -> Report {
        let (provider, leader, manager, cloud, objects, workers) = tokio::join!(
            provider::checks(self),
            leader::check(self),
            manager::check(self),
            cloud::examine(self, access),
            objects::checks(self),
            workers::checks(self)
        );
        let is_maintained = match manager.level {
            Level::Ok => leader.level != Level::Fail,
            Level::Fail => false,
            Level::Warn | Level::Skipped => leader.level == Level::Ok,
        };
        let assessment = self.snapshot.assess(self.reader, cloud.compared.as_ref()).await;

        let mut checks = platform::checks(self);
        checks.extend(provider::untested_release(self));
        checks.extend(provider.into_iter().chain([operator::check(self, is_maintained), manager, leader]));
        checks.extend(cloud.checks.into_iter().chain(doubts::checks(
            self,
            &cloud.diagnostics,
            is_maintained,
        )));
        checks.extend(objects.into_iter().chain([self.verified(&assessment, is_maintained)]));
        checks.extend(verdict::drift(&assessment).into_iter().chain(workers));
        let mut report = Report::new(checks, self.now(), self.is_trial);
        report.drift = assessment.differences.unwrap_or_default();
        report.cluster = Some(checklist::Cluster {
            name: self.snapshot.infrastructure.status.infrastructure_name.clone(),
            platform: self.snapshot.platform.name,
            release: self.snapshot.release_version.clone(),
        });
        report
    }

    fn verified(&self, assessment: &Assessment, is_maintained: bool) -> Check {
        let target = &self.snapshot.pair.infra_cluster;
        if self.is_trial || (!target.is_live() && !self.reader.lacks(&target.query)) {
            return Level::Skipped.of(CheckName::Verified, "there is no InfraCluster to verify");
        }
        let stand_in = verdict::StandIn {
            reported: self.snapshot.reported(),
            is_maintained,
            is_by_choice: !matches!(self.reader, Reader::Dump(_)),
        };
        verdict::verified(assessment, &self.snapshot.pair, stand_in)
    }

    fn now(&self) -> Timestamp {
        self.period.as_ref().map_or_else(Timestamp::now, |period| *period.end())
    }
}

/// For when not even the platform is known.
pub fn without_a_snapshot(reader: Reader<'_>, error: &snapshot::Error) -> Report {
    Report::new(vec![platform::no_snapshot(reader, error)], Timestamp::now(), false)
}
