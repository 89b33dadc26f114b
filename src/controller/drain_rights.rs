//! The rights of Cluster API's account, for the metric. No watch tells of a change, so they are asked for now and then.

use std::{future, time::Duration};

use tokio::{task::JoinSet, time::sleep};

use crate::{
    k8s::Kube,
    workers::rights::{self, Rights},
};

const INTERVAL: Duration = Duration::from_mins(2);
/// While someone may be mending them.
const INTERVAL_WHEN_NOT_GRANTED: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct DrainRights {
    latest: Option<Rights>,
    review: JoinSet<Rights>,
}

impl DrainRights {
    /// The latest answer. Asking for it keeps it fresh.
    pub fn latest(&mut self, kube: &Kube) -> Option<&Rights> {
        if self.review.is_empty() {
            let pause = match self.latest {
                None => Duration::ZERO,
                Some(Rights::Granted) => INTERVAL,
                Some(_) => INTERVAL_WHEN_NOT_GRANTED,
            };
            let kube = kube.clone();
            self.review.spawn(async move {
                sleep(pause).await;
                rights::of_the_usual_accounts(&kube).await
            });
        }
        self.latest.as_ref()
    }

    /// Returns with the next answer. Cancel-safe.
    pub async fn answered(&mut self) {
        match self.review.join_next().await {
            Some(answer) => self.latest = answer.ok(),
            None => future::pending().await,
        }
    }
}
